//! Latencies, the slowest calls, and where their time went.

use std::time::Duration;

use nvtx_report::CallPartKind::{Gpu, Inner, Linked, Own, Waiting};
use nvtx_report::{CallPartKind, Filter, Layout, Loader, Report, SlowCall, Table};
use nvtx_trace::{Payload, Range};
use proptest::prelude::*;

use crate::build::{Run, noise, seeded};
use crate::server::*;

fn slowest<'a>(report: &'a Report, name: &str) -> &'a SlowCall {
    report.slowest_calls().find(|call| call.range.name == name).expect(name)
}

/// The kind, the range, the time and the usual time of each part.
fn parts(call: &SlowCall) -> Vec<(CallPartKind, &str, u64, u64)> {
    let parts = call.parts.iter();
    parts
        .map(|it| (it.kind, it.range.as_ref().map_or("", |range| &*range.name), it.ns, it.median_ns))
        .collect()
}

fn lifetimes(report: &Report, name: &str) -> Option<[u64; 3]> {
    let row = report.range(name).unwrap();
    Some([row.lifetime_median_ns?, row.lifetime_p99_ns?, row.lifetime_max_ns?])
}

/// The first screen, with single spaces between its words.
fn first_screen(report: &Report) -> String {
    let text = report.to_string();
    assert!(text.lines().count() <= 50, "{text}");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Calls of `request` on one thread, 100 ms apart. `fill` is given the id and the start, and returns the end.
fn calls(count: u64, mut fill: impl FnMut(&mut Run, u64, u64) -> u64) -> Run {
    let mut run = Run::new();
    for id in 0..count {
        let start = id * 100 * MS;
        let end = fill(run.on(0, 0), id, start);
        run.on(0, 0).push("request", carrying(id, start, end));
    }
    run
}

#[test]
fn the_p99_is_exact_and_only_futures_and_start_end_ranges_have_lifetimes() {
    for count in [1, 101, 20_001] {
        let (mut run, mut lengths) = (Run::new(), noise(1, 3000).take(count).collect::<Vec<_>>());
        for (start, ns) in (0..).step_by(3000).zip(&lengths) {
            run.range("pushed", start, start + ns).span("started", start, start + ns, 0);
        }
        lengths.sort_unstable();
        let (report, expected) =
            (run.report(), [50, 99, 100].map(|percent| lengths[(count - 1) * percent / 100]));
        assert_eq!(report.range("pushed").unwrap().p99_ns, expected[1]);
        assert_eq!((lifetimes(&report, "pushed"), lifetimes(&report, "started")), (None, Some(expected)));
    }
}

#[test]
fn a_server_has_its_latency_and_its_slow_request_on_the_first_screen() {
    let report = server_with(1000, |id| id % 50 == 49).report();
    assert_eq!(lifetimes(&report, "request"), Some([MS, 31 * MS, 31 * MS]));
    assert_eq!(report.range("request").unwrap().p99_ns, 20 * US);
    let call = slowest(&report, "request");
    assert_eq!(
        (call.payload.as_deref(), call.ns, call.median_ns, call.outlier),
        (Some("49"), 31 * MS, MS, true)
    );
    let expected = [
        (Linked, "tokenize", 30_100 * US, 100 * US),
        (Waiting, "", 880 * US, 880 * US),
        (Own, "", 20 * US, 20 * US),
    ];
    assert_eq!(parts(call), expected);

    let text = first_screen(&report);
    for words in [
        "request 1,000 1.00 ms 31.0 ms 31.0 ms",
        "Slow calls of request: 20 of 1,000 took over 2.00 ms",
        "31.0 ms, payload 49, at 50.5 ms: 30.1 ms (usually 100 µs) in tokenize on thread tokenizer.",
    ] {
        assert!(text.contains(words), "{words} in {text}");
    }
    assert!(!text.contains("Slow calls of tokenize") && !text.contains("steps"), "{text}");
}

#[test]
fn one_slow_request_among_many_is_named_beside_gpu_steps_too() {
    let mut run = server_with(3000, |id| id == 2998);
    assert!(
        first_screen(&run.report()).contains("payload 2998, at 3.03 s: 30.1 ms (usually 100 µs) in tokenize")
    );
    run.capture.finish();
    for batch in &run.on(0, WORKER).thread().ranges.clone() {
        run.launch(batch.start, 500 * US);
    }
    let report = run.report();
    let text = first_screen(&report);
    assert!(report.steps().is_some() && text.contains("request 3,000 1.00 ms 1.00 ms 31.0 ms"), "{text}");
    assert!(text.contains("payload 2998") && text.contains("in tokenize"), "{text}");
}

#[test]
fn a_slow_request_stands_out_though_the_others_vary_widely() {
    let batch = |id: u64| if id == 90 { 30 * MS } else { [1, 1, 1, 12, 12][id as usize % 5] * MS };
    let report = server((0..100).map(|id| Stages { batch: batch(id), ..USUAL })).report();
    assert!(first_screen(&report).contains("1. 30.2 ms, payload 90"), "{report}");
}

#[test]
fn a_server_with_no_tail_has_its_latency_and_no_slow_call() {
    let report = server(noise(1, 300 * US).take(500).map(|ns| Stages { tokenize: ns, ..USUAL })).report();
    let text = first_screen(&report);
    assert!(text.contains("median lifetime") && !text.contains("Slow"), "{text}");
    assert!(!slowest(&report, "request").outlier);
}

#[test]
fn a_futures_payload_counts_once_and_is_the_last_that_it_was_given() {
    let payloads = server_with(10, |_| false).report().range("request").unwrap().payloads.unwrap();
    assert_eq!((payloads.count, payloads.sum, &*payloads.last), (10, Some(45.0), "9"));

    for (last_poll, life) in [(200, 7), (7, 200)] {
        let (mut run, piece) =
            (Run::new(), |payload, start, end| Range { task: 1, ..carrying(payload, start, end) });
        run.push("f", piece(7, 1, 10)).push("f", piece(last_poll, 50, 60)).push_span("f", piece(life, 0, 61));
        let payloads = run.report().range("f").unwrap().payloads.unwrap();
        assert_eq!((payloads.count, payloads.sum), (1, Some(200.0)));
    }
}

#[test]
fn a_size_that_equals_an_id_by_chance_is_no_culprit() {
    // The batch of the request with id 3 has the size 3, and is slow. Nothing shows that it is this request's.
    let run = calls(100, |run, id, start| {
        let end = start + if id == 3 { 30 * MS } else { MS };
        run.on(0, 1).push("batch", carrying(3, start + 1, end));
        if id == 3 {
            run.on(0, 2).push("evict", carrying(3, start + 2, end));
        }
        end
    });
    assert_eq!(parts(slowest(&run.report(), "request")), [(Own, "", 30 * MS, MS)]);
}

#[test]
fn a_payload_that_repeats_is_no_id() {
    let mut run = Run::new();
    for (index, start) in (0..100).map(|index| (index, index * 100 * MS)) {
        let (size, end) = (512 << (index % 3), start + if index == 7 { 30 * MS } else { MS });
        run.on(0, 0).push_span("request", carrying(size, start, end));
        run.on(0, 1).push("prefetch", carrying(size, start + 1, end));
    }
    assert_eq!(parts(slowest(&run.report(), "request")), [(Waiting, "", 30 * MS, MS)]);
}

#[test]
fn a_range_that_only_the_slow_call_has_is_found_and_one_that_outlasts_it_is_not_blamed() {
    let run = calls(400, |run, id, start| {
        let end = start + if id == 321 { 30 * MS } else { MS };
        if id == 321 {
            run.on(0, 1).push("reload", carrying(id, start + MS, end)).range("read", start + 2 * MS, end);
        }
        run.on(0, 2).push("audit", carrying(id, start + MS / 2, start + 90 * MS));
        end
    });
    let expected = [(Linked, "read", 28 * MS, 0), (Linked, "reload", MS, 0), (Own, "", MS, MS)];
    assert_eq!(parts(slowest(&run.report(), "request")), expected);
}

#[test]
fn an_id_is_found_among_fields_and_only_in_its_own_process() {
    let mut run = Run::new();
    for (id, start) in (0..50).map(|id| (id, id * 100 * MS)) {
        let end = start + if id == 20 { 30 * MS } else { MS };
        let mut with = |json: String, start| Range {
            start,
            end,
            payload: Some(Payload::Fields(run.text(&json))),
            ..Range::default()
        };
        let request = with(format!(r#"{{"id":"r{id}","status":200}}"#), start);
        let (query, other) =
            (with(format!(r#"{{"of":"r{id}"}}"#), start), with(r#"{"status":200}"#.into(), start + 1));
        run.on(0, 0)
            .push_span("request", request)
            .on(0, 1)
            .push("query", query)
            .on(0, 2)
            .push("probe", other);
        run.on(1, 0).push("elsewhere", Range { start: start + 2, ..query });
    }
    assert_eq!(parts(slowest(&run.report(), "request")), [(Linked, "query", 30 * MS, MS)]);
}

#[test]
fn an_id_stays_one_in_the_calls_that_ended_with_a_field() {
    let mut run = Run::new();
    for (id, start) in (0..50).map(|id| (id, id * 100 * MS)) {
        let mut call = carrying(id, start, start + if id == 20 { 30 * MS } else { MS });
        run.on(0, 1).push("query", call);
        if id % 2 == 0 {
            call.payload =
                Some(Payload::Fields(run.text(&format!(r#"{{"payload":{id},"error":"timeout"}}"#))));
        }
        run.on(0, 0).push_span("request", call);
    }
    assert_eq!(parts(slowest(&run.report(), "request")), [(Linked, "query", 30 * MS, MS)]);
}

#[test]
fn an_inner_range_is_named_without_any_payload_and_though_each_call_has_its_own_name() {
    for is_numbered in [false, true] {
        let mut run = Run::new();
        for (id, start) in (0..200).map(|id| (id, id * 100 * MS)) {
            let parsed = start + if id == 150 { 30 * MS } else { MS };
            let name = if is_numbered { format!("request {id}") } else { "request".to_owned() };
            run.range(&name, start, parsed + MS).range("parse", start, parsed);
        }
        let (report, name) = (run.report(), if is_numbered { "request 150" } else { "request" });
        assert_eq!(parts(slowest(&report, name)), [(Inner, "parse", 30 * MS, MS), (Own, "", MS, MS)]);
        assert!(first_screen(&report).contains("30.0 ms (usually 1.00 ms) in parse"), "{report}");
    }
}

#[test]
fn a_future_that_the_call_awaits_has_the_time_between_its_polls() {
    let mut run = Run::new();
    for (id, start) in (0..50).map(|id| (id, id * 100 * MS)) {
        let answered = start + if id == 20 { 30 * MS } else { MS };
        for at in [start, answered] {
            run.push("request", Range { start: at, end: at + 30, task: 2 * id + 1, ..Range::default() });
            run.push("query", Range { start: at + 10, end: at + 20, task: 2 * id + 2, ..Range::default() });
        }
    }
    let expected = [(Inner, "query", 30 * MS - 10, MS - 10), (Own, "", 40, 40)];
    assert_eq!(parts(slowest(&run.report(), "request")), expected);
}

#[test]
fn gpu_work_has_the_time_that_the_call_waits_for_it_and_not_what_host_code_hides() {
    let run = |waits: bool| {
        calls(50, |run, id, start| {
            let end = start + if id == 20 { 30 * MS } else { MS };
            run.launch(start, end - start - 10);
            if waits {
                run.call("cudaStreamSynchronize", start + 10, end);
            }
            end
        })
    };
    assert_eq!(
        parts(slowest(&run(true).report(), "request")),
        [(Gpu, "", 30 * MS - 10, MS - 10), (Own, "", 10, 10)]
    );
    assert_eq!(parts(slowest(&run(false).report(), "request")), [(Own, "", 30 * MS, MS)]);
}

/// Start/end ranges called `request`, of which one is slow. `fill` is given the start and the end of each.
fn started(mut fill: impl FnMut(&mut Run, u64, u64)) -> Report {
    let mut run = Run::new();
    for (id, start) in (0..40).map(|id| (id, id * 100 * MS)) {
        let end = start + if id == 20 { 40 * MS } else { 3 * MS };
        fill(run.on(0, 0).span("request", start, end, 0), start, end);
    }
    run.report()
}

#[test]
fn a_start_end_range_has_the_ranges_and_the_gpu_work_of_its_thread() {
    let report = started(|run, start, end| _ = run.range("parse", start + MS, end));
    assert_eq!(
        parts(slowest(&report, "request")),
        [(Inner, "parse", 39 * MS, 2 * MS), (Waiting, "", MS, MS)]
    );

    let report = started(|run, start, end| _ = run.range("respond", start, end + US));
    assert_eq!(parts(slowest(&report, "request")), [(Inner, "respond", 40 * MS, 3 * MS)]);

    let report = started(|run, start, end| _ = run.launch(start, end - start - 10));
    assert_eq!(parts(slowest(&report, "request"))[0], (Gpu, "", 40 * MS - 10, 3 * MS - 10));
}

#[test]
fn a_start_end_range_is_not_blamed_for_a_thread_that_serves_others() {
    let others: [fn(&mut Run, u64, u64); 3] = [
        |run, start, _| _ = run.span("request", start + US, start + 3 * MS, 0),
        |run, start, _| {
            _ = run.push("timer", Range { start, end: start + US, task: start + 1, ..Range::default() })
        },
        |run, _, end| _ = run.range("next", end - US, end + MS),
    ];
    for other in others {
        let report = started(|run, start, end| other(run.range("parse", start + MS, end - MS), start, end));
        assert_eq!(parts(slowest(&report, "request"))[0].0, Waiting);
    }
}

#[test]
fn a_call_has_the_same_parts_however_the_report_is_narrowed() {
    let mut run = server_with(100, |id| id == 49);
    run.capture.finish();
    // The tokenizer's work runs on the second GPU, in the time of the batch.
    for tokenize in &run.on(0, TOKENIZER).thread().ranges.clone() {
        run.gpu(1).call("cudaLaunchKernel", tokenize.start, tokenize.start + 10);
        run.kernel("embed", tokenize.end, tokenize.end + 500 * US);
    }
    let whole = run.on(0, 9).gpu(0).launch(0, US).report();
    let expected = parts(slowest(&whole, "request"));
    assert_eq!(expected[..2], [(Linked, "tokenize", 30_100 * US, 100 * US), (Gpu, "", 500 * US, 500 * US)]);
    for filter in [
        Filter::new().range("request"),
        Filter::new().device(0),
        Filter::new().device(1).range("request").since(Duration::from_millis(20)),
    ] {
        let narrowed = whole.narrow(&filter).unwrap();
        assert_eq!(parts(slowest(&narrowed, "request")), expected, "{filter:?}");
        assert!(narrowed.to_html().contains("Slowest calls"));
    }
}

#[test]
fn a_shared_batch_is_told_of_but_not_blamed() {
    let mut run = server((0..100).map(|id| Stages { batch: if id == 60 { 30 * MS } else { MS }, ..USUAL }));
    run.capture.finish();
    for batch in &run.on(0, WORKER).thread().ranges.clone() {
        run.launch(batch.start, batch.end - batch.start - 10);
    }
    let report = run.report();
    let call = slowest(&report, "request");
    assert_eq!((call.parts[0].kind, call.meanwhile_gpu_ns), (Waiting, 30 * MS - 10));
    assert!(first_screen(&report).contains("Meanwhile the GPU ran for 30.0 ms"), "{report}");
}

#[test]
fn calls_that_the_recording_cut_are_neither_short_nor_long() {
    let mut run = server_with(30, |_| false);
    let piece = |task, start, end, cut_short| Range { start, end, task, cut_short, ..Range::default() };
    // Two lives began before the recording, and two had not ended.
    run.on(0, 7).push("request", piece(100, 0, 10, false)).push("request", piece(101, 10, 20, false));
    run.push("request", piece(101, 30 * MS, 30 * MS + 10, false));
    for (task, start) in [(102, 20), (103, 32 * MS - 10)] {
        run.push("request", piece(task, start, start + 5, false))
            .push_span("request", piece(task, start, 32 * MS, true));
    }
    run.on(0, 8).push("tokenize", piece(0, MS, 32 * MS, true));
    let report = run.report();
    assert_eq!((lifetimes(&report, "request"), report.range("request").unwrap().count), (Some([MS; 3]), 34));
    assert_eq!(report.range("tokenize").unwrap().p99_ns, 100 * US);
    assert!(report.slowest_calls().all(|call| !call.outlier));
    assert!(first_screen(&report).contains("cut, left out request 30 1.00 ms 1.00 ms 1.00 ms 4"), "{report}");
}

#[test]
fn a_life_that_began_when_a_tool_attached_is_told_by_its_missing_payload() {
    let mut run = server_with(30, |_| false);
    let piece = |start, end| Range { start, end, task: 100, ..Range::default() };
    run.on(0, 7)
        .push("request", piece(0, 10))
        .push("request", piece(50, 60))
        .push_span("request", piece(0, 60));
    assert!(first_screen(&run.report()).contains("cut, left out request 30 1.00 ms 1.00 ms 1.00 ms 1"));
}

#[test]
fn start_end_ranges_that_overlap_are_no_steps() {
    let run =
        |ns| (0..50).fold(Run::new(), |mut run, at| run.span("in queue", at * MS, at * MS + ns, 0).clone());
    assert_eq!([MS, 4 * MS].map(|ns| run(ns).report().steps().is_some()), [true, false]);
}

#[test]
fn narrowing_leaves_out_the_calls_that_it_cuts_with_or_without_a_range_for_their_life() {
    for has_life in [true, false] {
        let mut run = Run::new();
        (0..100).for_each(|id| _ = run.request(id, id * MS, USUAL, has_life));
        let filter = Filter::new().since(Duration::from_micros(10_050)).until(Duration::from_micros(60_050));
        let report = run.report().narrow(&filter).unwrap();
        assert!(first_screen(&report).contains("request 49 1.00 ms 1.00 ms 1.00 ms 2"), "{report}");
    }
}

#[test]
fn several_inputs_have_the_percentiles_and_the_slowest_calls_of_all() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [0, 1].map(|rank| {
        let path = folder.path().join(format!("{rank}.nvtx"));
        server_with(100, |id| rank == 1 && id % 25 == 24).report().save(&path).unwrap();
        path
    });
    let report = Loader::new().load(&paths).unwrap();
    assert_eq!(lifetimes(&report, "request"), Some([MS, 31 * MS, 31 * MS]));
    let call = slowest(&report, "request");
    assert_eq!((call.rank, call.payload.as_deref(), parts(call)[0].1), (Some(1), Some("24"), "tokenize"));
    assert!(
        first_screen(&report).contains("4 of 200 took over") && report.to_html().contains("Slowest calls")
    );
}

#[test]
fn every_format_has_the_slow_call_and_the_page_leads_to_it() {
    let report = server_with(100, |id| id == 49).report();
    let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    let call = &json["slowest_calls"][0];
    assert_eq!((&call["payload"], &call["parts"][0]["kind"]), (&"49".into(), &"linked".into()));
    let mut csv = Vec::new();
    report.write_csv(&mut csv, Table::SlowestCalls, &Layout::new()).unwrap();
    assert!(String::from_utf8(csv).unwrap().contains("request,,,,49,100,,50490000,31000000,1000000,true"));
    assert!(format!("{report:#}").contains("payload 49"));

    let page = report.to_html();
    let section = page.split("<section id=").find(|section| section.starts_with("slowest_calls")).unwrap();
    let rows: Vec<_> = section.split("<tr ").skip(1).take(2).collect();
    assert!(rows.iter().all(|row| row.starts_with("data-show=")) && rows[1].contains("tokenize"), "{rows:?}");
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_parts_of_a_call_sum_to_it_whatever_overlaps(
        events in prop::collection::vec((0..3u64, 0..4usize, 0..40u64, 0..2 * MS, 0..9 * MS), 0..150),
    ) {
        let mut run = Run::new();
        (0..40).for_each(|id| _ = run.request(id, id * MS, Stages { batch: id * id * 5 * US, ..USUAL }, id % 9 > 0));
        for (thread, shape, id, delay, ns) in events {
            let range = carrying(id, id * MS + delay, id * MS + delay + ns);
            let run = run.on(0, thread);
            match shape {
                0 => run.push("pushed", range),
                1 => run.push_span("started", range),
                2 => run.push("polled", Range { task: 100 + id, ..range }),
                _ => run.launch(range.start, ns).call("cudaDeviceSynchronize", range.start + 10, range.end + 10),
            };
        }
        let report = run.report();
        prop_assert!(report.slowest_calls().count() >= 5);
        for call in report.slowest_calls() {
            prop_assert_eq!(call.parts.iter().map(|part| part.ns).sum::<u64>(), call.ns);
        }
    }
}
