//! Which futures count as cut, where whole ones look much the same.

use std::time::Duration;

use nvtx_report::{Filter, Report};
use nvtx_trace::{Interval, Range, Recorder};

use crate::build::Run;
use crate::server::*;

const POLL: u64 = 10 * US;

/// What `recorded` holds of 300 requests, one every 10 ms. One with no `wait` has a single poll.
fn requests(has_life: bool, recorded: Interval, wait: impl Fn(u64) -> u64) -> Run {
    let mut run = Run::new();
    run.capture.recorder = Recorder::NvtxKit;
    run.capture.windows.extend((recorded != Interval::ALWAYS).then_some(recorded));
    for (id, start) in (1..=300).map(|id| (id, id * 10 * MS)) {
        let piece = |start, end| Range { start, end, task: id, ..Range::default() };
        let polls = [start, start + wait(id)].into_iter().take(if wait(id) == 0 { 1 } else { 2 });
        for at in polls.filter(|&at| recorded.contains(at)) {
            run.push("request", piece(at, at + POLL));
        }
        if has_life {
            run.push_span("request", piece(start - US, start + wait(id) + POLL));
        }
    }
    run
}

/// Nine in twenty are cache hits, one takes 2 s, and the rest from 5 to 104 ms.
fn hits_and_one_slow(id: u64) -> u64 {
    match id {
        52 => 2000 * MS,
        _ if id % 20 < 9 => 0,
        _ => (5 + id * 37 % 100) * MS,
    }
}

/// How many are whole, and how many were cut.
fn counts(report: &Report) -> (u64, u64) {
    let text = report.to_string();
    let mut table = text.lines().skip_while(|line| !line.starts_with("Latency"));
    let has_cut = table.next().unwrap().contains("cut, left out");
    let row: Vec<_> = table.next().unwrap().split_whitespace().collect();
    (row[1].parse().unwrap(), if has_cut { row[row.len() - 1].parse().unwrap() } else { 0 })
}

fn median(report: &Report) -> u64 {
    report.range("request").unwrap().lifetime_median_ns.unwrap()
}

#[test]
fn cache_hits_are_whole_beside_a_slow_future_whoever_recorded_them() {
    let mut waits: Vec<_> = (1..=300).map(hits_and_one_slow).collect();
    waits.sort_unstable();
    for recorder in [Recorder::NvtxKit, Recorder::Nsight] {
        let mut run = requests(false, Interval::ALWAYS, hits_and_one_slow);
        run.capture.recorder = recorder;
        let report = run.report();
        assert_eq!((counts(&report), median(&report)), ((300, 0), waits[149].midpoint(waits[150]) + POLL));
    }
}

#[test]
fn cache_hits_are_whole_though_many_futures_wait_for_most_of_the_run() {
    let wait = |id: u64| [0, 0, 20, 20, 2000][id as usize % 5] * MS;
    assert_eq!(counts(&requests(false, Interval::ALWAYS, wait).report()), (300, 0));
}

#[test]
fn the_start_of_a_program_cuts_nothing() {
    let run = requests(false, Interval::ALWAYS, |id| if id <= 5 { 0 } else { 100 * MS });
    assert_eq!(counts(&run.report()), (300, 0));
}

#[test]
fn a_window_cuts_the_futures_that_wait_across_its_edges_and_no_more_for_a_slow_one() {
    let window = Interval::new(505 * MS, 2505 * MS);
    let run = requests(false, window, |id| if id == 60 { 1800 * MS } else { 100 * MS });
    assert_eq!(counts(&run.report()), (190, 20));

    // Twelve misses are waiting at each edge, and look like the hits.
    let run = requests(false, window, |id| if id % 5 < 2 { 0 } else { 200 * MS });
    let (report, missed) = (run.report(), 200 * MS + POLL);
    assert!(counts(&report).1 <= 26 && median(&report) == missed, "{report}");
}

#[test]
fn narrowing_to_their_own_range_leaves_futures_their_latencies() {
    for has_life in [true, false] {
        let whole = requests(has_life, Interval::ALWAYS, hits_and_one_slow).report();
        let narrowed = whole.narrow(&Filter::new().range("request")).unwrap();
        assert_eq!((counts(&narrowed), median(&narrowed)), ((300, 0), median(&whole)));
    }
}

#[test]
fn narrowing_cuts_exactly_the_futures_that_lose_a_poll() {
    let wait = |id: u64| if id % 5 < 2 { 0 } else { 200 * MS };
    for has_life in [true, false] {
        let mut run = requests(has_life, Interval::ALWAYS, wait);
        let whole = run.on(0, 1).range("phase", 505 * MS, 2505 * MS).report();
        let time = Filter::new().since(Duration::from_millis(505)).until(Duration::from_millis(2505));
        for filter in [time, Filter::new().range("phase")] {
            assert_eq!(counts(&whole.narrow(&filter).unwrap()), (188, 24));
        }
    }
}
