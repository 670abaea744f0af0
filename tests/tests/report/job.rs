//! A made-up job that gives every table some rows.

use nvtx_trace::*;

pub(crate) const STEPS: u64 = 10;
const STEP_NS: u64 = 1_000_000;

/// Ranks that each have a GPU. In every step they load, upload, compute and reduce; rank 1 loads slowly.
pub(crate) fn job(ranks: impl IntoIterator<Item = u32>, step_name: fn(u64) -> String) -> Capture {
    let mut capture = Capture::default();
    for rank in ranks {
        add_rank(&mut capture, rank, step_name);
    }
    capture.warn(Warning::Truncated);
    capture
}

fn label(capture: &mut Capture, name: &str) -> LabelId {
    let (name, file) = (capture.intern(name), capture.intern("src/train.rs"));
    capture.intern_label(Label { name, file, line: 7, ..Label::default() })
}

fn add_rank(capture: &mut Capture, rank: u32, step_name: fn(u64) -> String) {
    let [host, main, upload, launch, gemm, reduce, parse, file] = [
        "node",
        "main",
        "cudaMemcpyAsync",
        "cudaLaunchKernel",
        "gemm",
        "ncclAllReduce",
        "parse",
        "src/io.rs",
    ]
    .map(|text| capture.intern(text));
    let [load, loaded, loss] = ["load", "loaded", "loss"].map(|name| label(capture, name));
    let stack = capture.stacks.intern(vec![Frame { function: parse, file, line: 3 }]);
    let process = ProcessId::new(capture.processes.len());
    let mut thread = Thread { process, tid: 200 + u64::from(rank), name: main, ..Thread::default() };
    let mut device = Device { ordinal: rank, host, ..Device::default() };
    let mut counter = Track { process, owner: Owner::Counter(loss), ..Track::default() };
    let copy = WorkKind::Copy { direction: Direction::HostToDevice, pageable: true };

    let (mut correlation, mut wake_ups) = (0, Vec::new());
    let mut reader =
        Thread { process, tid: 300 + u64::from(rank), name: capture.intern("reader"), ..Thread::default() };
    for step in 0..STEPS {
        let (start, end) = (step * STEP_NS, (step + 1) * STEP_NS);
        let ready = start + if rank == 1 { 600_000 } else { 100_000 + 1000 * u64::from(rank) };
        let step_label = label(capture, &step_name(step));
        thread.ranges.push(Range { start, end, label: step_label, ..Range::default() });
        let payload = Some(Payload::Unsigned(step));
        thread.ranges.push(Range {
            start: start + 20_000,
            end: ready,
            label: load,
            payload,
            ..Range::default()
        });
        thread.events.push_sample(Sample { time: start + 50_000, ns: 40_000, stack, blocked: false });
        // The main thread asks a reader for something, and waits for it.
        let (asked, answered) = (start + 20_000, start + 40_000);
        thread.events.push_sample(Sample { time: asked, ns: answered - asked, stack, blocked: true });
        reader.events.push_sample(Sample { time: asked + 10_000, ns: 20_000, stack, blocked: false });
        reader.events.push_sample(Sample {
            time: answered,
            ns: asked + STEP_NS - answered,
            stack,
            blocked: true,
        });
        wake_ups.extend([(0, answered, reader.tid), (1, asked + STEP_NS, thread.tid)]);
        thread.events.push_mark(Mark { time: ready, label: loaded, payload });
        counter.events.push_counter_value(ready, 1.0 / (step + 1) as f64);
        let pieces = [
            (upload, copy, Str::EMPTY, ready + 3000, ready + 50_000),
            (launch, WorkKind::Kernel, gemm, ready + 50_000, ready + 300_000),
            (launch, WorkKind::Kernel, reduce, ready + 300_000, end),
        ];
        for (called, (call, kind, name, start, end)) in (ready..).step_by(2000).zip(pieces) {
            correlation += 1;
            thread.calls.push(Call { start: called, end: called + 2000, name: call, correlation });
            let site = Event::new(Interval::new(called, called), Name::Stack(stack), []);
            thread.events.push(EventKind::CallSite, Event { correlation, ..site });
            device.work.push(Work {
                start,
                end,
                kind,
                name,
                bytes: 1 << 20,
                process,
                stream: 7,
                correlation,
                ..Work::default()
            });
        }
    }
    let name = capture.intern("compute");
    capture.resources.push(Resource { process, kind: ResourceKind::Stream, id: 7, name });
    capture.processes.push(Process { pid: 100 + rank, host, rank: Some(rank), ..Process::default() });
    let first = capture.threads.len();
    capture.threads.extend([thread, reader]);
    for (woken, at, waker) in wake_ups {
        let (time, waker) = (Interval::new(at, at), Some(waker));
        let ready = Ready { time, by: Readied::Woken, waker, traced: true, uninterruptible: false };
        capture.push_ready(ThreadId::new(first + woken), ready);
    }
    capture.devices.push(device);
    capture.tracks.push(counter);
    // `load` allocates once.
    let block =
        MemoryArguments { bytes: Some(1 << 20), thread: Some(200 + u64::from(rank)), ..Default::default() };
    let name = Name::Text(capture.intern(MemoryOperation::Allocate.name()));
    let arguments = <[_; MAX_ARGUMENTS]>::from(block).map(|number| number.map(Payload::Unsigned));
    let mut memory = Track { process, owner: Owner::Device(rank), ..Track::default() };
    memory.events.push(EventKind::Memory, Event::new(Interval::new(60_000, 60_000), name, arguments));
    capture.tracks.push(memory);
}
