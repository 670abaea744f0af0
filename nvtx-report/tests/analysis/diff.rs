//! Telling change from noise.

use nvtx_report::{Diff, Report, Subject, Verdict};
use nvtx_trace::Range;

use crate::build::{Run, noise, training};
use crate::server::{MS, RUNTIME, SLOW, Stages, US, USUAL, WORKER, carrying, server, server_with};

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

/// A server on a machine that holds up one batch in 30 for up to `held_ns`, and that stalls once.
fn noisy_server(seed: u8, held_ns: u64, tokenize: impl Fn(u64) -> u64) -> Report {
    let stall = noise(seed, 990).next().unwrap();
    let draws = noise(seed, 30).zip(noise(seed + 100, held_ns)).zip(noise(seed + 50, 200 * US));
    let requests = (0..1000).zip(draws).map(|(id, ((chance, held), jitter))| {
        let stalled = if (stall..stall + 12).contains(&id) { 25 * MS } else { 0 };
        Stages {
            tokenize: tokenize(id),
            batch: USUAL.batch + jitter + stalled + if chance == 0 { held } else { 0 },
        }
    });
    server(requests).report()
}

fn longer_tails(before: &Report, after: &Report) -> Vec<String> {
    let diff = Diff::new(before, after);
    let tails = regressions(&diff).into_iter().filter(|(subject, _)| *subject == Subject::Tail);
    tails.map(|(_, name)| name.to_owned()).collect()
}

#[test]
fn a_tail_that_the_median_hides_is_a_regression() {
    let (before, after) =
        (server_with(500, |_| false).report(), server_with(500, |id| id % 50 == 49).report());
    assert_eq!(longer_tails(&before, &after), ["request", "tokenize"]);
    let diff = Diff::new(&before, &after);
    let row =
        diff.regressions().find(|row| row.subject == Subject::Tail && row.name.as_deref() == Some("request"));
    assert_eq!(row.map(|row| (row.before_ns, row.after_ns)), Some((MS, 31 * MS)));
    assert!(diff.to_string().contains("Tails, p99"), "{diff}");
    let back = Diff::new(&after, &before);
    assert!(back.changes().any(|row| (row.subject, row.verdict) == (Subject::Tail, Verdict::Faster)));
}

#[test]
fn a_small_tail_is_caught_if_another_range_shows_that_the_machine_was_quiet() {
    let after = server(
        (0..500).map(|id| Stages { tokenize: if id % 50 == 49 { 4 * MS } else { 100 * US }, ..USUAL }),
    );
    assert_eq!(longer_tails(&server_with(500, |_| false).report(), &after.report()), ["request", "tokenize"]);
}

#[test]
fn stalls_and_a_busy_machine_make_no_tail_and_hide_none() {
    for seed in 0..20 {
        let [first, second] =
            [seed % 4, seed / 4 % 4].map(|load| [MS / 10, MS, 4 * MS, 10 * MS][usize::from(load)]);
        let before = noisy_server(seed, first, |_| USUAL.tokenize);
        let after = noisy_server(seed + 20, second, |_| USUAL.tokenize);
        assert_eq!(longer_tails(&before, &after), [""; 0], "seed {seed}");
        let slow = noisy_server(seed + 20, second, |id| if id % 50 == 49 { SLOW } else { USUAL }.tokenize);
        assert!(longer_tails(&before, &slow).contains(&"tokenize".to_owned()), "seed {seed}");
    }
}

#[test]
fn more_traffic_is_no_regression_but_a_slower_call_is() {
    let before = server_with(200, |_| false);
    // With no loop in either, their totals are compared.
    let idle = |mut run: Run| run.on(0, 9).range("idle", 0, 5000 * MS).report();
    let (before, busier) = (idle(before), idle(server_with(600, |_| false)));
    assert_eq!(regressions(&Diff::new(&before, &busier)), []);
    let slower = idle(server([Stages { batch: 900 * US, ..USUAL }; 600]));
    assert_eq!(
        regressions(&Diff::new(&before, &slower)),
        [(Subject::Range, "batch"), (Subject::Latency, "request")]
    );
}

/// Requests that begin every `every` ns, whatever became of the earlier ones. Each has `queries` of 2 ms.
fn open_server(requests: u64, every: u64, queries: u64, life: impl Fn(u64) -> Option<u64>) -> Report {
    let (mut run, end_of_run) = (Run::new(), (requests + 1) * every + 50 * MS);
    for id in 0..requests {
        let start = (id + 1) * every;
        let (end, cut_short) = life(id).map_or((end_of_run, true), |ns| (start + ns, false));
        let of_future = |start, end| Range { task: id + 1, ..carrying(id, start, end) };
        run.on(0, RUNTIME).push("request", of_future(start, start + US));
        run.push_span("request", Range { cut_short, ..of_future(start, end) });
        for query in 0..queries {
            let start = start + 2 * US + query * 2 * MS;
            run.on(0, WORKER + id % 2).range("query", start, start + 2 * MS);
        }
    }
    run.report()
}

#[test]
fn a_server_whose_every_request_waits_longer_has_a_regression() {
    let with_life = |ms: u64| open_server(300, 10 * MS, 0, |id| Some(ms * MS + id % 7 * 100 * US));
    let diff = Diff::new(&with_life(20), &with_life(36));
    assert_eq!(regressions(&diff), [(Subject::Latency, "request")]);
    let row = diff.regressions().next().unwrap();
    assert_eq!((row.before_ns, row.after_ns), (20_300 * US, 36_300 * US));
    assert!(diff.to_string().contains("Latency, median"), "{diff}");

    // A median that wanders as far within a run tells nothing.
    let wandering = open_server(300, 10 * MS, 0, |id| Some(if id < 60 { 20 } else { 24 } * MS));
    assert_eq!(regressions(&Diff::new(&with_life(21), &wandering)), []);
}

#[test]
fn requests_that_never_end_lengthen_the_tail() {
    let healthy = open_server(300, 10 * MS, 0, |_| Some(20 * MS));
    let hanging = open_server(300, 10 * MS, 0, |id| (id % 5 != 4).then_some(20 * MS));
    assert_eq!(longer_tails(&healthy, &hanging), ["request"]);
    let stopped = open_server(300, 10 * MS, 0, |id| (id < 296).then_some(20 * MS));
    assert_eq!(regressions(&Diff::new(&healthy, &stopped)), []);
}

#[test]
fn a_range_that_each_request_calls_more_often_is_a_regression_whatever_the_traffic() {
    let before = open_server(300, 10 * MS, 1, |_| Some(20 * MS));
    for requests in [300, 301, 450] {
        let [same, tripled] =
            [1, 3].map(|queries| open_server(requests, 10 * MS, queries, |_| Some(20 * MS)));
        assert_eq!(regressions(&Diff::new(&before, &same)), [], "{requests}");
        assert_eq!(regressions(&Diff::new(&before, &tripled)), [(Subject::Range, "query")], "{requests}");
    }
}

#[test]
fn a_gpu_that_serves_more_requests_is_no_slower_unless_each_takes_it_longer() {
    let serving = |requests: u64, kernel_ns: u64| {
        let mut run = server_with(requests, |_| false);
        // At no rhythm, so that totals are compared.
        for (id, late) in (1..=requests).zip(noise(1, 400 * US)) {
            run.on(0, 9).launch(id * MS + late, kernel_ns);
        }
        run.range("serve", 0, (requests + 20) * MS).report()
    };
    let before = serving(300, 400 * US);
    assert_eq!(regressions(&Diff::new(&before, &serving(400, 400 * US))), []);
    assert_eq!(regressions(&Diff::new(&before, &serving(400, 500 * US))), [(Subject::Busy, "")]);
}

#[test]
fn a_few_stalls_in_a_servers_range_are_no_regression() {
    let idle = |mut run: Run| run.on(0, 9).range("idle", 0, 5000 * MS).report();
    let stalled = server_with(500, |id| (100..120).contains(&id));
    assert_eq!(regressions(&Diff::new(&idle(server_with(500, |_| false)), &idle(stalled))), []);
}
