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

/// Twelve steps that each prepare for 60 µs, launch for 10 µs from a known line, and wait 5 µs for a kernel of
/// 25 µs. The first two prepare for 300 µs, the eighth for 80 µs, and the kernel of the sixth takes 28 µs.
pub(crate) fn short_loop() -> Capture {
    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    let [step, prepare, forward] = ["step", "prepare", "forward"]
        .map(|name| capture.intern(name))
        .map(|name| capture.intern_label(Label { name, ..Label::default() }));
    let [launch, kernel, function, file] =
        ["cuLaunchKernel", "scale", "model::forward", "src/model.rs"].map(|name| capture.intern(name));
    let stack = Name::Stack(capture.stacks.intern(vec![Frame { function, file, line: 19 }]));
    let (mut thread, mut device, mut start) = (Thread::default(), Device::default(), 0);
    for correlation in 1..=12 {
        let preparing_ns = match correlation {
            1 | 2 => 300_000,
            8 => 80_000,
            _ => 60_000,
        };
        let ready = start + preparing_ns;
        let (returned, began) = (ready + 10_000, ready + 15_000);
        let end = began + if correlation == 6 { 28_000 } else { 25_000 };
        for (start, end, label) in [(start, end, step), (start, ready, prepare), (ready, returned, forward)] {
            thread.ranges.push(Range { start, end, label, ..Range::default() });
        }
        thread.calls.push(Call { start: ready, end: returned, name: launch, correlation });
        let noted = Event { correlation, ..Event::new(Interval::new(ready, ready), stack, []) };
        thread.events.push(EventKind::CallSite, noted);
        device.work.push(Work { start: began, end, name: kernel, correlation, ..Work::default() });
        start = end;
    }
    Capture { threads: vec![thread], devices: vec![device], ..capture }
}

/// 1,500 ranges, each shorter than the one before. Inside the last is one with the most calls and the least time.
pub(crate) fn many_rows() -> Capture {
    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    let (file, mut thread) = (capture.intern("src/main.rs"), Thread::default());
    let mut add = |name: &str, line, start, ns| {
        let name = capture.intern(name);
        let label = capture.intern_label(Label { name, file, line, ..Label::default() });
        thread.ranges.push(Range { start, end: start + ns, label, ..Range::default() });
    };
    for index in 0..1500 {
        add(&format!("range_{index}"), index + 2, u64::from(index) * 10_000, 5000 - u64::from(index));
    }
    for call in 0..5 {
        add("frequent", 1, 14_990_000 + 10 * call, if call == 2 { 3 } else { 1 });
    }
    Capture { threads: vec![thread], ..capture }
}

/// A sampled run with no ranges or calls, in which each process runs for so many milliseconds.
pub(crate) fn sampled(processes: &[(&str, u64)]) -> Capture {
    let mut capture = Capture::default();
    let function = capture.intern("main");
    let stack = capture.stacks.intern(vec![Frame { function, ..Frame::default() }]);
    for (pid, &(name, ms)) in (1..).zip(processes) {
        let name = capture.intern(name);
        capture.processes.push(Process { pid, name, ..Process::default() });
        let mut thread = Thread { process: ProcessId(pid - 1), tid: pid.into(), ..Thread::default() };
        for time in (0..ms).map(|ms| ms * 1_000_000) {
            thread.events.push_sample(Sample { time, ns: 1_000_000, stack, blocked: false });
        }
        capture.threads.push(thread);
    }
    capture
}

/// Requests of 1 ms, each with a range that carries its id on another thread. That of the one with id 49 takes 30 ms.
pub(crate) fn server() -> Capture {
    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    let [request, tokenize] = ["request", "tokenize"]
        .map(|name| capture.intern(name))
        .map(|name| capture.intern_label(Label { name, ..Label::default() }));
    let (mut runtime, mut tokenizer) = (Thread::default(), Thread { tid: 1, ..Thread::default() });
    for id in 0..100 {
        let (start, payload) = (id * 40_000_000, Some(Payload::Unsigned(id)));
        let end = start + if id == 49 { 30_000_000 } else { 500_000 };
        tokenizer.ranges.push(Range { start, end, label: tokenize, payload, ..Range::default() });
        let life =
            Range { start, end: end + 500_000, label: request, payload, task: id + 1, cut_short: false };
        runtime.ranges.push(Range { start: life.end - 1000, ..life });
        runtime.spans.push(life);
    }
    Capture { threads: vec![runtime, tokenizer], ..capture }
}
