//! Telling change from noise.

use nvtx_report::{Diff, Report, Subject, Verdict};

use crate::build::{Run, noise, training};

/// Steps whose load and kernel each wander by up to `jitter`.
fn noisy(seed: u8, steps: usize, (load, kernel): (u64, u64), jitter: u64) -> Report {
    let jitters = noise(seed, jitter).zip(noise(seed + 100, jitter)).take(steps);
    training(jitters.map(|(of_load, of_kernel)| (load + of_load, kernel + of_kernel))).report()
}

fn regressions(diff: &Diff) -> Vec<(Subject, &str)> {
    let mut found: Vec<_> =
        diff.regressions().map(|row| (row.subject, row.name.as_deref().unwrap_or(""))).collect();
    found.sort();
    found
}

#[test]
fn a_slowdown_of_a_tenth_is_caught_where_it_is() {
    let before = noisy(1, 50, (10_000, 30_000), 200);
    let kernel = Diff::new(&before, &noisy(2, 50, (10_000, 33_000), 200));
    assert_eq!(regressions(&kernel), [(Subject::Busy, ""), (Subject::Range, "step")]);
    let host = Diff::new(&before, &noisy(2, 50, (11_000, 30_000), 200));
    assert_eq!(regressions(&host), [(Subject::Idle, ""), (Subject::Range, "load")]);
    assert!(host.to_string().contains("host code in load"), "{host}");
    assert_eq!(host.threshold(0.15).to_string(), "");
}

#[test]
fn a_move_within_the_spread_is_noise() {
    let diff = Diff::new(&noisy(1, 200, (10_000, 30_000), 8000), &noisy(2, 200, (11_500, 30_000), 8000));
    assert!(diff.comparisons().iter().any(|row| row.verdict == Verdict::Noise));
    assert_eq!(diff.changes().count(), 0);
}

#[test]
fn a_longer_run_with_a_longer_warm_up_is_no_regression() {
    let run = |first, steps: u64| {
        let mut run = training([(first, 300)].into_iter().chain((0..steps).map(|_| (100, 300))));
        run.range("main", 0, first + 310 + steps * 410).report()
    };
    assert_eq!(regressions(&Diff::new(&run(900, 100), &run(2000, 400))), []);
}

#[test]
fn with_one_sample_the_threshold_alone_decides() {
    let run = |ns| Run::new().range("once", 0, ns).range("trifle", ns, ns + ns / 500).report();
    assert_eq!(regressions(&Diff::new(&run(10_000), &run(10_500))), []);
    assert_eq!(regressions(&Diff::new(&run(10_000), &run(10_501))), [(Subject::Range, "once")]);
    assert_eq!(
        Diff::new(&run(20_000), &run(10_000)).changes().map(|row| row.verdict).collect::<Vec<_>>(),
        [Verdict::Faster]
    );
}

#[test]
fn a_renamed_range_is_no_regression_and_a_kernel_is_known_however_it_was_demangled() {
    let run = |range, kernel| Run::new().range(range, 0, 100).kernel(kernel, 0, 100).report();
    let diff = Diff::new(&run("old", "_Z4tinyIfLi2EEvPT_"), &run("new", "void tiny<float, (int)2>(T1 *)"));
    assert_eq!(diff.changes().map(|row| row.verdict).collect::<Vec<_>>(), [Verdict::Added, Verdict::Removed]);
    assert_eq!(regressions(&diff), []);
}
