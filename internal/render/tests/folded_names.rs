//! What people are shown of a run that gives every range and kernel a name of its own.

use std::io;

use nvtx_analysis::Analysis;
use nvtx_render::{Document, Layout, html, json, text};
use nvtx_trace::{Call, Capture, Device, Label, Process, Range, Thread, Work};

/// Each request keeps the GPU waiting, and then launches a kernel. That of request 7 is the longest.
fn requests() -> Document {
    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    let (mut thread, mut device) = (Thread::default(), Device::default());
    let launch = capture.intern("cudaLaunchKernel");
    for (correlation, start) in (1..=1200).zip((0..).step_by(100_000)) {
        let [name, kernel] =
            ["request ", "kernel_"].map(|stem| capture.intern(&format!("{stem}{correlation}")));
        let label = capture.intern_label(Label { name, ..Label::default() });
        let (called, began) = (start + 80_000, start + 81_000);
        let end = began + if correlation == 7 { 9000 } else { 5000 };
        thread.ranges.push(Range { start, end: called, label, ..Range::default() });
        thread.calls.push(Call { start: called, end: began, name: launch, correlation });
        device.work.push(Work { start: began, end, name: kernel, correlation, ..Work::default() });
    }
    Document::new(Analysis::new(Capture { threads: vec![thread], devices: vec![device], ..capture }))
}

#[test]
fn only_programs_pay_for_a_row_for_each_name() {
    let document = requests();
    let size = || format!("{document:?}").len();
    let before = size();
    assert!(text::report(&document, &Layout::new()).contains("Each of request {id}, kernel_{id} stands for"));
    assert!(html::report(&document).contains("Each of request {id}, kernel_{id} stands for"));
    assert_eq!(size(), before);
    json::write_report(io::sink(), &document, &Layout::new()).unwrap();
    assert!(size() > before);
}

#[test]
fn a_finding_says_that_its_range_stands_for_many() {
    let document = requests();
    let found = &document.findings()[0];
    assert_eq!(found.range.as_ref().unwrap().name, "request {id}");
    assert!(
        found.evidence.ends_with(" request {id} stands for more than 1,000 names."),
        "{}",
        found.evidence
    );
}

#[test]
fn the_ncu_command_names_a_kernel_that_exists() {
    assert_eq!(requests().ncu_command().unwrap(), "cargo nvtx ncu --kernel kernel_7");
}
