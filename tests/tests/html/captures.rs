//! Captures made up to be awkward to draw.

use nvtx_trace::*;

/// A loop that prepares and launches one kernel every 10 µs, and once stalls for 5 ms.
pub(crate) fn long_loop(steps: u32) -> Capture {
    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    let [step, prepare, stall] = ["step", "prepare", "stall"]
        .map(|name| capture.labels.intern(Label { name: capture.strings.intern(name), ..Label::default() }));
    let [launch, kernel] = ["cuLaunchKernel", "scale"].map(|name| capture.strings.intern(name));
    let (mut thread, mut device, mut start) = (Thread::default(), Device::default(), 0);
    for correlation in 1..=steps {
        let (label, ns) = if correlation == steps / 2 { (stall, 5_000_000) } else { (prepare, 2000) };
        let ready = start + 1000 + ns;
        thread.ranges.push(Range { start, end: ready + 6000, label: step, ..Range::default() });
        thread.ranges.push(Range { start: start + 1000, end: ready, label, ..Range::default() });
        thread.calls.push(Call { start: ready, end: ready + 2000, name: launch, correlation });
        device.work.push(Work {
            start: ready + 3000,
            end: ready + 7000,
            name: kernel,
            correlation,
            ..Work::default()
        });
        start = ready + 7000;
    }
    Capture { threads: vec![thread], devices: vec![device], ..capture }
}

/// One with markup in every place that holds a name.
pub(crate) fn hostile() -> Capture {
    let mut capture = long_loop(10);
    let mut name = |what: &str| {
        capture
            .strings
            .intern(&format!("</script><img src=x onerror=alert(1)> {what} '\"`<!--\nEVCXR_END_CONTENT\n"))
    };
    let (domain, file, category) = (name("domain"), name("file"), name("category"));
    let [range, mark, counter] = ["range", "mark", "counter"].map(|what| {
        capture.labels.intern(Label { name: name(what), domain, file, line: 1, category, color: 0 })
    });
    let payload = Some(Payload::Fields(name("payload")));
    let stack = capture.stacks.intern(vec![Frame { function: name("function"), file, line: 2 }]);

    let thread = &mut capture.threads[0];
    thread.name = name("thread");
    thread.ranges = thread.ranges.iter().map(|old| Range { label: range, payload, ..old }).collect();
    thread.marks.push(Mark { time: 60_000, label: mark, payload });
    thread.samples.push(Sample { time: 70_000, ns: 1_000_000, stack, blocked: true });
    thread.calls.iter_mut().for_each(|call| call.name = name("call"));
    capture.devices[0].name = name("device");
    capture.devices[0].work.iter_mut().for_each(|work| work.name = name("kernel"));
    capture.processes[0].name = name("process");
    capture.resources.push(Resource { process: 0, kind: ResourceKind::Stream, id: 0, name: name("stream") });
    let values =
        vec![(0, 1.0), (50_000, f64::NAN), (900_000, -4.5), (2_000_000, f64::INFINITY), (3_000_000, 7.0)];
    capture.counters.push(Counter { process: 0, label: counter, values });
    capture.warn("</script><img src=x onerror=alert(1)> warning");
    capture
}
