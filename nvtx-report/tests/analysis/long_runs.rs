//! Runs of many blocks of events, whose answers follow from those of one step.

use std::time::Duration;

use nvtx_report::{Filter, Report};
use nvtx_trace::Range;

use crate::build::Run;

const STEPS: u64 = 5000;

/// Steps of 1,000 ns, added last to first. In each, two threads launch on one GPU, which waits for
/// 300 ns of `load`. One range spans them all, and each step polls a future twice.
fn backwards() -> Report {
    let mut run = Run::new();
    for step in (0..STEPS).rev() {
        let at = step * 1000;
        run.on(0, 0).range("step", at, at + 1000).range("load", at, at + 300).launch(at + 300, 400);
        run.on(0, 1).launch(at + 700, 290).span("request", at, at + 900, 0);
        for poll in [at + 100, at + 800] {
            run.push("serve", Range { start: poll, end: poll + 20, task: step + 1, ..Range::default() });
        }
    }
    run.on(0, 0).range("main", 0, STEPS * 1000).report()
}

#[test]
fn sums_hold_over_many_blocks_in_any_order() {
    let report = backwards();
    let device = &report.devices()[0];
    assert_eq!(
        (device.busy_ns, device.idle_ns, device.gap_count),
        (STEPS * 690, (STEPS - 1) * 310, STEPS - 1)
    );
    let [main, load, request, serve] =
        ["main", "load", "request", "serve"].map(|name| report.range(name).unwrap());
    assert_eq!((main.gpu_ns, main.meanwhile_gpu_ns, main.self_ns), (STEPS * 400, STEPS * 290, 0));
    assert_eq!(load.idle_ns, (STEPS - 1) * 300);
    assert_eq!((request.self_ns, request.gpu_ns), (STEPS * 860, STEPS * 290));
    assert_eq!(
        (serve.count, serve.polls, serve.median_ns, serve.lifetime_ns),
        (STEPS, STEPS * 2, 40, Some(STEPS * 720))
    );
    assert_eq!((report.steps().unwrap().all.len() as u64, report.steps().unwrap().idle_ns), (STEPS, 310));
    assert!(report.gaps().map(|gap| gap.start_ns).eq((1..STEPS).map(|step| step * 1000)));
    assert!(report.longest_gaps(0, 3000).map(|gap| gap.start_ns).eq((1..=3000).map(|step| step * 1000)));
}

#[test]
fn narrowing_holds_over_many_blocks() {
    let (whole, at_step) = (backwards(), Duration::from_micros);
    let middle = whole.narrow(&Filter::new().since(at_step(1200)).until(at_step(4200))).unwrap();
    assert_eq!((middle.devices()[0].busy_ns, middle.devices()[0].idle_ns), (3000 * 690, 3000 * 310));
    assert_eq!((middle.range("main").unwrap().total_ns, middle.api_calls()[0].count), (3000 * 1000, 6000));
    let load = whole.narrow(&Filter::new().range("load")).unwrap();
    assert_eq!((load.devices()[0].busy_ns, load.devices()[0].idle_ns), (0, (STEPS - 1) * 300));
}
