//! Text, JSON and CSV.

use nvtx_report::{Layout, Report, Table};
use nvtx_trace::{Label, Range};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::build::{Run, training};

fn named(name: &str) -> Report {
    Run::new()
        .launch(0, 10)
        .range(name, 20, 500)
        .mark(name, 30)
        .launch(490, 10)
        .kernel(name, 500, 600)
        .report()
}

fn csv(report: &Report, table: Table) -> String {
    let mut bytes = Vec::new();
    report.write_csv(&mut bytes, table, &Layout::new()).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn json_has_the_published_keys() {
    let json: Value = serde_json::from_str(&named("r").to_json()).unwrap();
    assert_eq!(json["schema_version"], 1);
    for (pointer, keys) in [
        ("", "ranges marks kernels copies api devices findings host_stacks warnings"),
        ("/ranges/0", "domain name file line count total_ns self_ns gpu_ns min_ns median_ns max_ns"),
        ("/marks/0", "domain name count"),
        ("/kernels/0", "name count total_ns"),
        ("/api/0", "name count total_ns"),
        ("/devices/0", "id uuid host name busy_ns idle_ns gap_count"),
        ("/devices/0/causes/0", "cause range domain file line ns"),
        ("/devices/0/gaps/0", "start_ns end_ns before after"),
        ("/devices/0/gaps/0/parts/0", "cause range domain file line api mark ns"),
        ("/findings/0", "cause range domain file line ns count recurring advice"),
    ] {
        keys.split(' ')
            .for_each(|key| assert!(json.pointer(&format!("{pointer}/{key}")).is_some(), "{pointer}/{key}"));
    }
    assert_eq!(json["ranges"][0]["domain"], Value::Null);
}

#[test]
fn any_number_of_gaps_come_longest_first() {
    let report = training((0..150).map(|step| (100 + step * 7 % 31, 50))).report();
    for (asked, expected) in [(0, 0), (120, 120), (usize::MAX, 149)] {
        let mut bytes = Vec::new();
        report.write_json(&mut bytes, &Layout::new().gaps(asked)).unwrap();
        let json: Value = serde_json::from_slice(&bytes).unwrap();
        assert_eq!(json["devices"][0]["gaps"].as_array().unwrap().len(), expected);
    }
    let mut all: Vec<_> = report.gaps().collect();
    all.sort_by_key(|gap| std::cmp::Reverse(gap.ns()));
    assert_eq!(report.longest_gaps(0, usize::MAX).collect::<Vec<_>>(), all);
}

#[test]
fn names_stay_text() {
    let name = "a\"b\\c,\u{1b}[2J\n\0\u{202e}é😀";
    let report = named(name);
    assert_eq!(serde_json::from_str::<Value>(&report.to_json()).unwrap()["ranges"][0]["name"], name);
    for text in [report.to_string(), report.listing().to_string()] {
        assert!(!text.contains(['\u{1b}', '\0', '\u{202e}']) && text.contains(r"\u{1b}[2J\n"), "{text}");
    }
    assert!(csv(&named("a,\"b\""), Table::Marks).contains(",\"a,\"\"b\"\"\","));
    for formula in ["=1+1", "+A1", "-2+3", " =1"] {
        assert!(csv(&named(formula), Table::Ranges).contains(&format!(",'{formula},")));
    }
}

#[test]
fn text_fits_any_width_and_colour_adds_only_colour() {
    let report = named(&"長い名前::".repeat(40));
    for width in [40, 57, 80, 100, 200] {
        let plain = report.to_text(&Layout::new().width(width));
        assert!(plain.lines().all(|line| line.width() <= width && !line.ends_with(' ')), "{plain}");
        assert_eq!(format!("{report:width$}"), plain.trim_end());
        let coloured = report.to_text(&Layout::new().width(width).color(true));
        let pieces = coloured.split('\u{1b}').skip(1).map(|piece| piece.split_once('m').unwrap().1);
        assert_eq!(pieces.collect::<String>(), plain);
    }
}

#[test]
fn an_empty_capture_has_a_report_and_every_table_a_header() {
    let report = Report::new(Default::default());
    assert!(report.to_string().starts_with("No GPU work"));
    for &table in Table::ALL {
        assert_eq!(csv(&report, table).lines().count(), 1);
        assert_eq!(table.as_str().parse::<Table>().unwrap(), table);
    }
}

#[test]
fn the_listing_is_in_time_order_and_shows_nesting() {
    let report = Run::new().range("outer", 0, 100).launch(5, 10).mark("m", 50).launch(60, 10).report();
    let expected = "\
0.000000 ms   100 ns  thread 0  outer
0.000005 ms    10 ns  thread 0    cudaLaunchKernel
0.000015 ms    10 ns  GPU 0     k
0.000025 ms    45 ns  GPU 0     (idle: host code in outer)
0.000050 ms           thread 0    * m
0.000060 ms    10 ns  thread 0    cudaLaunchKernel
0.000070 ms    10 ns  GPU 0     k
";
    assert_eq!(report.listing().to_string(), expected);
}

#[test]
fn a_ranges_place_comes_last_and_outlasts_its_extremes() {
    let mut run = training([(100, 300), (200, 300)]);
    let (name, file) = (run.text("placed"), run.text("src/main.rs"));
    let label = run.capture.intern_label(Label { name, file, line: 7, ..Label::default() });
    for (start, end) in [(2000, 2100), (2200, 2500)] {
        run.thread().ranges.push(Range { start, end, label, ..Range::default() });
    }
    for (width, has_extremes) in [(120, true), (76, false)] {
        let text = run.report().to_text(&Layout::new().width(width));
        let line = |start| text.lines().find(|line| line.starts_with(start)).unwrap();
        assert!(line("  placed").ends_with("src/main.rs:7"), "{text}");
        assert_eq!(line("Ranges").contains("min"), has_extremes, "{text}");
    }
}

#[test]
fn a_path_loses_whole_folders_and_only_when_it_must() {
    let mut run = Run::new();
    let (name, file) = (run.text("app::Tunings::lookup"), run.text("examples/examples/gap.rs"));
    let label = run.capture.intern_label(Label { name, file, line: 24, ..Label::default() });
    run.launch(0, 10).thread().ranges.push(Range { start: 20, end: 9000, label, ..Range::default() });
    let report = run.launch(9000, 10).report();
    for (width, place) in
        [(96, "  examples/examples/gap.rs:24"), (79, "  …/examples/gap.rs:24"), (70, "  …/gap.rs:24")]
    {
        let text = report.to_text(&Layout::new().width(width));
        let line = text.lines().find(|line| line.contains("host code  ")).unwrap();
        assert!(line.contains("app::Tunings::lookup") && line.ends_with(place), "{text}");
    }
}

#[test]
fn small_one_off_causes_are_not_listed_while_larger_ones_are_left_out() {
    let mut run = Run::new();
    run.launch(0, 10);
    let recurring = (0..4 * 20).map(|index| (format!("recurring {}", index % 20), 1000));
    let mut now = 20;
    for (name, ns) in recurring.chain([("trifle".to_owned(), 500)]) {
        run.range(&name, now, now + ns).launch(now + ns, 10);
        now += ns + 20;
    }
    let causes = |layout| {
        let text = run.report().to_text(&layout);
        text[..text.find("What to do").unwrap()].to_owned()
    };
    let brief = causes(Layout::new());
    assert!(!brief.contains("trifle") && brief.contains("smaller causes"), "{brief}");
    assert!(causes(Layout::new().rows(usize::MAX)).contains("trifle"));
}
