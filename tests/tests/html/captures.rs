//! Captures made up to be awkward to draw.

use nvtx_trace::*;

/// A loop that prepares and launches one kernel every 10 µs, and once stalls for 5 ms.
pub(crate) fn long_loop(steps: u32) -> Capture {
    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    let [step, prepare, stall] = ["step", "prepare", "stall"]
        .map(|name| capture.intern(name))
        .map(|name| capture.intern_label(Label { name, ..Label::default() }));
    let [launch, kernel] = ["cuLaunchKernel", "scale"].map(|name| capture.intern(name));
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
        capture.intern(&format!("</script><img src=x onerror=alert(1)> {what} '\"`<!--\nEVCXR_END_CONTENT\n"))
    };
    let [domain, file, category, payload, function] =
        ["domain", "file", "category", "payload", "function"].map(&mut name);
    let [thread_name, call, device, kernel, process_name, stream, wait] =
        ["thread", "call", "device", "kernel", "process", "stream", "wait"].map(&mut name);
    let [range, mark, counter] = ["range", "mark", "counter"]
        .map(name)
        .map(|name| capture.intern_label(Label { name, domain, file, line: 1, category, color: 0 }));
    let (payload, process) = (Some(Payload::Fields(payload)), ProcessId(0));
    let stack = capture.stacks.intern(vec![Frame { function, file, line: 2 }]);

    let thread = &mut capture.threads[0];
    thread.name = thread_name;
    thread.ranges.rewrite(|old| Range { label: range, payload, ..old });
    thread.events.push_mark(Mark { time: 60_000, label: mark, payload });
    thread.events.push_sample(Sample { time: 70_000, ns: 1_000_000, stack, blocked: true });
    thread.calls.rewrite(|old| Call { name: call, ..old });
    capture.devices[0].name = device;
    capture.devices[0].work.rewrite(|old| Work { name: kernel, ..old });
    capture.processes[0].name = process_name;
    capture.resources.push(Resource { process, kind: ResourceKind::Stream, id: 0, name: stream });

    let mut values = Track { owner: Owner::Counter(counter), ..Track::default() };
    for (time, value) in
        [(0, 1.0), (50_000, f64::NAN), (900_000, -4.5), (2_000_000, f64::INFINITY), (3_000_000, 7.0)]
    {
        values.events.push_counter_value(time, value);
    }
    let mut waits = Track::default();
    let arguments = [Some(Payload::Unsigned(7)), payload];
    waits
        .events
        .push(EventKind::Sync, Event::new(Interval::new(10_000, 900_000), Name::Text(wait), arguments));
    capture.tracks = vec![values, waits];
    capture.warn("</script><img src=x onerror=alert(1)> warning");
    capture
}
