//! How a Rust program takes its turns. `turns.h` describes the exchange and the timing.

use std::time::{Duration, Instant};

/// Says that the program is ready, and yields the name of a form for each turn.
pub fn forms() -> impl Iterator<Item = String> {
    println!("ready {}", std::process::id());
    std::io::stdin().lines().map(|line| line.expect("a form's name"))
}

/// Warms a loop up, and prints its step and its whole time in nanoseconds.
pub fn time_loop(steps: u32, mut step: impl FnMut(), finish_gpu_work: impl Fn()) {
    (0..10).for_each(|_| step());
    finish_gpu_work();
    let mut starts = vec![Instant::now()];
    for _ in 0..steps {
        step();
        starts.push(Instant::now());
    }
    finish_gpu_work();
    let whole = starts[0].elapsed();
    let mut times: Vec<Duration> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    times.sort();
    let median = times[times.len() / 2];
    let ran_ahead = whole - times.iter().sum() > 2 * median;
    println!("{} {}", if ran_ahead { whole / steps } else { median }.as_nanos(), whole.as_nanos());
}
