//! The saved layout.

use nvtx_journal::wire::{Put, Take};
use nvtx_trace::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::files::SAVED_V2;
use crate::{read, seeded, write};

/// The strings that the generated rows refer to, by position.
const TEXTS: [&str; 5] = ["", "step", "日本語", "nul\0", "src/main.rs"];
const LABELS: u32 = 3;

/// Of any magnitude, so that every length of number is written.
fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 14..64_u32).prop_map(|(bits, shift)| bits >> shift)
}

fn text() -> impl Strategy<Value = Str> {
    (0..TEXTS.len()).prop_map(Str::new)
}

fn payload() -> impl Strategy<Value = Option<Payload>> {
    prop_oneof![
        Just(None),
        any::<u64>().prop_map(Payload::Unsigned).prop_map(Some),
        any::<i64>().prop_map(Payload::Signed).prop_map(Some),
        any::<f64>().prop_map(Payload::Float).prop_map(Some),
        text().prop_map(Payload::Fields).prop_map(Some),
    ]
}

prop_compose! {
    fn range()(
        (start, ns) in (number(), number()), label in 0..LABELS, payload in payload(),
        task in select(vec![0, 0, u64::MAX]), cut_short: bool,
    ) -> Range {
        Range { start, end: start + ns, label: LabelId(label), payload, task, cut_short }
    }
}

prop_compose! {
    fn work()(
        (start, ns) in (number(), number()), kind in 0..14_u32, name in text(), bytes in number(),
        process in 0..2_u32, stream: u32, correlation: u32,
        (blocks, block_threads) in prop_oneof![Just((0, 0)), any::<(u32, u32)>()],
        graph_node in prop_oneof![Just(0), any::<u64>()],
    ) -> Work {
        let (kind, process) = (WorkKind::from_code(kind).unwrap(), ProcessId(process));
        Work { start, end: start + ns, kind, name, bytes, process, stream, correlation, blocks, block_threads, graph_node }
    }
}

prop_compose! {
    fn event()(
        kind in select(EventKind::ALL), (start, ns) in (number(), number()), correlation: u32,
        name in prop_oneof![
            text().prop_map(Name::Text),
            (0..LABELS).prop_map(|label| Name::Label(LabelId(label))),
            Just(Name::Stack(StackId(0))),
        ],
        arguments in vec(payload(), 0..=MAX_ARGUMENTS),
    ) -> (EventKind, Event) {
        (kind, Event { correlation, ..Event::new(Interval::new(start, start + ns), name, arguments) })
    }
}

/// A capture of two processes that has each row `copies` times.
fn capture_of(ranges: &[Range], work: &[Work], general: &[(EventKind, Event)], copies: usize) -> Capture {
    let mut capture = Capture::default();
    let [_, step, wide, nul, file] = TEXTS.map(|text| capture.intern(text));
    for line in 0..LABELS {
        capture.intern_label(Label { domain: wide, name: step, file, line, category: nul, color: u32::MAX });
    }
    capture.stacks.intern(vec![Frame { function: step, file, line: 9 }, Frame::default()]);
    for (pid, rank) in [(7, None), (u32::MAX, Some(u32::MAX))] {
        capture.processes.push(Process { pid, name: step, host: wide, rank, debug_build: rank.is_none() });
    }
    let process = ProcessId(1);
    capture.resources.push(Resource { process, kind: ResourceKind::Stream, id: u64::MAX, name: nul });
    let mut events = Events::default();
    general.repeat(copies).into_iter().for_each(|(kind, event)| events.push(kind, event));
    for owner in [Owner::Process, Owner::Device(3), Owner::Counter(LabelId(2))] {
        capture.tracks.push(Track { process, owner, events: events.clone() });
    }
    let (ranges, work) = (ranges.repeat(copies), work.repeat(copies));
    let call = |&Work { start, end, name, correlation, .. }| Call { start, end, name, correlation };
    capture.threads.push(Thread {
        process,
        tid: u64::MAX,
        name: wide,
        ranges: ranges.iter().copied().collect(),
        spans: ranges.iter().copied().step_by(2).collect(),
        calls: work.iter().map(call).collect(),
        events,
    });
    capture.devices.push(Device {
        ordinal: 3,
        uuid: step,
        host: wide,
        name: nul,
        multiprocessors: 132,
        work: work.into_iter().collect(),
    });
    capture.windows = vec![Interval::new(1, 5), Interval::new(9, 1 << 52)];
    (capture.start_unix_ns, capture.start_monotonic_ns) = (u64::MAX, 3);
    capture.recorder = Recorder::Nsight;
    capture.costs.insert("launch".to_owned(), Cost { bare_ns: 2500.5, recorded_ns: 4000.0, inside_ns: 0.0 });
    capture.warn("Something was guessed.");
    capture.warn(Warning::StoppedEarly { cause: Stop::Os(28), max_bytes: 1 << 40, lost: 9 });
    capture.warn(Warning::EventsLost { cause: nvtx_trace::Loss::Os(24), count: 9, pid: 7, others: 1 });
    capture.finish();
    capture
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn what_is_saved_comes_back_exactly(
        ranges in vec(range(), 0..40), work in vec(work(), 0..40), events in vec(event(), 0..40),
        // Enough copies fill several blocks.
        copies in select(vec![1, 1, 1, 150]),
    ) {
        let capture = capture_of(&ranges, &work, &events, copies);
        prop_assert!(read(&write(&capture)) == capture);
    }
}

/// One block of a saved file, with the numbers that `docs/internals/capture-format.md` gives.
struct Block {
    kind: u32,
    owner: u32,
    rows: Vec<u8>,
}

/// The golden capture, read after `change` has been made to its blocks. The last of those is the end.
fn changed(change: impl FnOnce(&mut Vec<Block>)) -> Capture {
    let (preamble, mut rest) = SAVED_V2.split_at(16);
    let mut blocks = Vec::new();
    while let Some(header) = rest.split_off(..12) {
        let [kind, owner, len] = [0, 1, 2].map(|index| u32::from_le_bytes(header.as_chunks().0[index]));
        blocks.push(Block { kind, owner, rows: rest.split_off(..len as usize).unwrap().to_vec() });
    }
    change(&mut blocks);
    let mut file = preamble.to_vec();
    for Block { kind, owner, rows } in blocks {
        file.extend([kind, owner, rows.len() as u32].map(u32::to_le_bytes).as_flattened());
        file.extend(rows);
    }
    read(&file)
}

fn numbers(numbers: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|&number| bytes.uint(number));
    bytes
}

#[test]
fn unknown_blocks_event_kinds_warnings_and_resources_are_skipped_and_counted() {
    let capture = changed(|blocks| {
        blocks.insert(1, Block { kind: 999, owner: 77, rows: vec![0xff; 100] });
        let later = [
            // Five events of kind 999, on the first thread.
            Block { kind: 20, owner: 0, rows: [numbers(&[999, 5]), vec![0xff; 50]].concat() },
            // A warning of kind 99, and a resource of kind 99, each after its length.
            Block { kind: 2, owner: 0, rows: numbers(&[2, 99, 1]) },
            Block { kind: 10, owner: 0, rows: numbers(&[4, 0, 99, 1, 1]) },
        ];
        let end = blocks.len() - 1;
        blocks.splice(end..end, later);
    });
    let mut expected = read(SAVED_V2);
    expected.warn(Warning::UnknownRecords { count: 8 });
    assert_eq!(capture, expected);
}

#[test]
fn fields_at_the_end_of_a_definition_are_ignored() {
    let capture = changed(|blocks| {
        // A string is its whole row, so it alone cannot grow.
        for block in blocks.iter_mut().filter(|block| matches!(block.kind, 1..=3 | 5..=11)) {
            let (mut rows, mut longer) = (Take(&block.rows), Vec::new());
            while !rows.is_empty() {
                // The zero is the recorder or the multiprocessors, which this file leaves out.
                longer.bytes(&[rows.bytes().unwrap(), &[0, 0x81, 0x01, 0x05]].concat());
            }
            block.rows = longer;
        }
    });
    assert_eq!(capture, read(SAVED_V2));
}

#[test]
fn arguments_past_the_last_that_we_have_room_for_are_ignored() {
    let capture = changed(|blocks| {
        // Two overheads, each of which starts 10 ns after the last, takes 5 ns and has nine arguments.
        let row =
            [numbers(&[20, 5, 0, 0, 9]), (0..9).flat_map(|value| numbers(&[1, value])).collect()].concat();
        let rows = [numbers(&[EventKind::Overhead.code().into(), 2]), row.clone(), row].concat();
        blocks.insert(blocks.len() - 1, Block { kind: 21, owner: 0, rows });
    });
    let event = |start| {
        let arguments = (0..).map(|value| Some(Payload::Unsigned(value)));
        Event::new(Interval::new(start, start + 5), Name::default(), arguments)
    };
    assert!(capture.tracks[0].events.of(EventKind::Overhead).iter().eq([event(10), event(20)]));
    assert_eq!(capture.warnings, read(SAVED_V2).warnings);
}
