//! Reading other profilers' files, and writing for other tools.

mod bad_input;
mod bad_records;
mod folded;
mod nsys;
mod other_formats;
mod parquet;
mod perfetto;
mod pytorch;
mod waits;

use std::fs;
use std::io::{Read, Write};
use std::process::Command;

use flate2::Compression;
use nvtx_kit_tests::{data, root, tools};
use nvtx_report::import;
use nvtx_trace::{Capture, Device, Range, Warning};
use serde_json::Value;

/// A fixture as a capture.
fn open(fixture: &str) -> Capture {
    import::open(data(fixture)).unwrap()
}

/// A fixture's bytes, decompressed if it is gzipped.
fn bytes(fixture: &str) -> Vec<u8> {
    let stored = fs::read(data(fixture)).unwrap();
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(&*stored).read_to_end(&mut plain).map_or(stored.clone(), |_| plain)
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

/// A script in `tests/programs`, ready to be given its arguments.
fn python(script: &str) -> Option<Command> {
    let mut command = Command::new(tools::installed("venv/bin/python")?);
    command.arg(root().join("tests/programs").join(script));
    Some(command)
}

/// Runs a script that prints the rows of each query as a line of JSON.
fn answers(command: &mut Command) -> Vec<Value> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The SQL blocks of a page of the manual.
fn documented_queries(page: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join("docs").join(page)).unwrap();
    text.split("```sql\n").skip(1).map(|block| block.split("```").next().unwrap().to_owned()).collect()
}

/// Busy and idle time, worked out without the analysis.
fn busy_and_idle(device: &Device) -> (u64, u64) {
    let (first, mut busy) = (device.work.extent().unwrap().start, 0);
    let last = device.work.iter().fold(first, |until, work| {
        busy += work.end.saturating_sub(until.max(work.start));
        until.max(work.end)
    });
    (busy, last - first - busy)
}

/// Every range of either kind that has this name.
fn ranges(capture: &Capture, name: &str) -> Vec<Range> {
    let all = capture.threads.iter().flat_map(|thread| thread.ranges.iter().chain(thread.spans.iter()));
    all.filter(|range| capture.strings[capture.labels[range.label].name] == *name).collect()
}

#[track_caller]
fn assert_warns(capture: &Capture, words: &str) {
    assert!(
        capture
            .warnings
            .iter()
            .any(|warning| matches!(warning, Warning::Note { sentence } if sentence.contains(words))),
        "{words} in {:#?}",
        capture.warnings
    );
}
