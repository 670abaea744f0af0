//! A capture of more launches than a GPU could be made to run in a benchmark's time.

use lessons::Result;
use nvtx_trace::{Call, Capture, Device, Label, Process, Range, Thread, Work};

/// Saves the worst case for the analysis. Each launch is a range, a call and a kernel, and ends a gap of
/// three parts: host code, the call and its latency.
pub(crate) fn launches(count: u64, path: &str) -> Result {
    let mut capture = Capture::default();
    let [name, call, kernel] = ["launch", "cuLaunchKernel", "spin"].map(|text| capture.intern(text));
    let label = capture.intern_label(Label { name, ..Label::default() });
    let (mut thread, mut device) = (Thread::default(), Device::default());
    for (index, correlation) in (0..count).zip(1..) {
        let at = index * 8000;
        thread.ranges.push(Range { start: at, end: at + 7000, label, ..Range::default() });
        thread.calls.push(Call { start: at + 2000, end: at + 6000 + index % 100, name: call, correlation });
        device.work.push(Work {
            start: at + 7000,
            end: at + 8000,
            name: kernel,
            correlation,
            ..Work::default()
        });
    }
    (capture.processes, capture.threads, capture.devices) =
        (vec![Process::default()], vec![thread], vec![device]);
    Ok(capture.save(path)?)
}
