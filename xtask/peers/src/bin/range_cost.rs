//! Prints, as JSON, what a range costs through C, NVIDIA's crate and ours. With no tool attached it
//! also gives the allocator hook, the `tracing` layer, and our share of a recorded range.
//! Run it bare, and under `nsys profile`.
//!
//! The subjects take turns, in short rounds. `ns` is the median over rounds, and `ratio` the median
//! of ours divided by the first subject's in the same round, which a busy machine disturbs least.

use std::time::Instant;

use peers::{ALLOCATORS, ALLOCATORS_ONE_BLOCK, FORMS, LAYERS, RANGES, Subject};

fn main() {
    let tool = nvtx::enabled();
    print!("{{\"tool\": {tool}, \"range\": ");
    if tool {
        // Few enough for the tool to keep them all.
        print!("{}", compare(&RANGES, 151, 1_000));
    } else {
        print!("{}", compare(&RANGES, 301, 50_000));
        print!(", \"allocation\": {}", compare(&ALLOCATORS, 1001, 20_000));
        print!(", \"allocation_one_block\": {}", compare(&ALLOCATORS_ONE_BLOCK, 301, 20_000));
        print!(", \"span\": {}", compare(&LAYERS, 301, 2_000));
        peers::attach_empty_recorder();
        print!(", \"empty_recorder\": {}", compare(&FORMS, 301, 5_000));
    }
    println!("}}");
}

/// The first subject is the baseline, and the last is ours.
fn compare(subjects: &[Subject], rounds: usize, count: u64) -> String {
    let mut times = vec![Vec::new(); subjects.len()];
    for round in 0..rounds {
        for turn in 0..subjects.len() {
            let index = (round + turn) % subjects.len();
            let start = Instant::now();
            subjects[index].1(count);
            times[index].push(start.elapsed().as_nanos() as f64 / count as f64);
        }
    }
    let ratios = times[subjects.len() - 1].iter().zip(&times[0]).map(|(ours, baseline)| ours / baseline);
    let ratio = median(ratios.collect());
    let each =
        subjects.iter().zip(times).map(|((name, _), times)| format!("\"{name}_ns\": {:.3}, ", median(times)));
    format!("{{{}\"ratio\": {ratio:.4}}}", each.collect::<String>())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
