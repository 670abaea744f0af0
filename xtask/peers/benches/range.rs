//! `cargo bench`: each subject beside its peers, with no tool attached.

use std::time::Instant;

use criterion::{Criterion, criterion_group, criterion_main};
use peers::{ALLOCATORS, LAYERS, RANGES};

fn detached(criterion: &mut Criterion) {
    for (group, subjects) in [("range", &RANGES[..]), ("allocation", &ALLOCATORS), ("span", &LAYERS)] {
        let mut group = criterion.benchmark_group(group);
        for &(name, work) in subjects {
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|count| {
                    let start = Instant::now();
                    work(count);
                    start.elapsed()
                });
            });
        }
    }
}

criterion_group!(benches, detached);
criterion_main!(benches);
