//! Device memory: its level, who allocated it, and what is said when it grows.

mod growth;

use std::collections::BTreeMap;
use std::time::Duration;

use nvtx_report::{Filter, Finding, FindingKind, Loader, MemoryCoverage, Report};
use nvtx_trace::MemoryOperation::*;
use nvtx_trace::{
    Event, EventKind, Interval, MemoryArguments, MemoryOperation, Name, Owner, Payload, Track, Warning,
};
use proptest::prelude::*;

use crate::build::{Run, seeded, training};

const MIB: u64 = 1 << 20;
/// The length of a step of [`steps`].
const STEP: u64 = 1000;

impl Run {
    fn memory(
        &mut self,
        owner: Owner,
        time: u64,
        operation: MemoryOperation,
        arguments: MemoryArguments,
    ) -> &mut Self {
        let (process, name) = (self.thread().process, Name::Text(self.text(operation.name())));
        let arguments = <[_; 6]>::from(arguments).map(|number| number.map(Payload::Unsigned));
        let tracks = &mut self.capture.tracks;
        if tracks.iter().all(|track| (track.process, track.owner) != (process, owner)) {
            tracks.push(Track { process, owner, ..Track::default() });
        }
        let track = tracks.iter_mut().find(|track| (track.process, track.owner) == (process, owner)).unwrap();
        track.events.push(EventKind::Memory, Event::new(Interval::new(time, time), name, arguments));
        self
    }

    fn note(&mut self, time: u64, operation: MemoryOperation) -> &mut Self {
        self.memory(Owner::Process, time, operation, MemoryArguments::default())
    }

    fn block(&mut self, address: u64, bytes: u64) -> MemoryArguments {
        let thread = Some(self.thread().tid);
        MemoryArguments { bytes: Some(bytes), address: Some(address), thread, ..MemoryArguments::default() }
    }

    fn allocate(&mut self, time: u64, address: u64, bytes: u64) -> &mut Self {
        let block = self.block(address, bytes);
        self.memory(Owner::Device(0), time, Allocate, block)
    }

    fn free(&mut self, time: u64, address: u64, bytes: u64) -> &mut Self {
        let block = self.block(address, bytes);
        self.memory(Owner::Device(0), time, Free, block)
    }
}

/// Steps that each use 64 MiB for a while, and keep as much as is given, which line 7 allocates in `load`.
fn steps(kept: impl IntoIterator<Item = u64>) -> Run {
    let kept: Vec<_> = kept.into_iter().collect();
    let mut run = training(kept.iter().map(|_| (10, STEP - 20)));
    for (step, bytes) in (0..).zip(kept) {
        let start = step * STEP;
        run.allocate(start + 100, u64::MAX, 64 * MIB).free(start + 900, u64::MAX, 64 * MIB);
        if bytes > 0 {
            run.call_from(7, "cuMemAllocAsync", start + 2, start + 6).allocate(start + 5, step, bytes);
        }
    }
    run
}

fn from_start(mut run: Run) -> Run {
    run.note(0, FromStart);
    run
}

fn growth(report: &Report) -> Option<&Finding> {
    report.findings().iter().find(|found| found.kind == FindingKind::MemoryGrowth)
}

fn first_screen(report: &Report) -> String {
    report.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_leak_has_its_size_its_range_and_its_line_and_saves_no_time() {
    let report = from_start(steps([4 * MIB; 40])).report();
    let found = growth(&report).unwrap();
    assert_eq!(
        found.evidence,
        "4.00 MiB more is live on GPU 0 each step, with no sign of stopping: it rose by 152 MiB over 39 steps, to \
         156 MiB. It is allocated in train (app.rs:7)."
    );
    assert_eq!(
        (&*found.range.as_ref().unwrap().name, found.call_site.as_ref().unwrap().line),
        ("load", Some(7))
    );
    assert_eq!((found.ns, found.saving_ns, found.step_saving_ns), (0, 0, Some(0)));
    let rows = report.allocations().iter();
    let rows =
        rows.map(|row| (&*row.range.as_ref().unwrap().name, row.bytes, row.peak_bytes, row.kept_bytes));
    let expected = [
        ("load", 160 * MIB, Some(160 * MIB), Some(160 * MIB)),
        ("step", 2560 * MIB, Some(64 * MIB), Some(0)),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    let counter = &report.counters()[0];
    assert_eq!((&*counter.site.name, counter.max), ("GPU 0 bytes allocated", (224 * MIB) as f64));
    assert!(first_screen(&report).contains("Device memory: peak 224 MiB, 160 MiB at the end."), "{report}");
}

#[test]
fn a_leak_is_on_the_first_screen_however_many_findings_save_time() {
    let mut run = Run::new();
    for step in 0..40 {
        let start = step * 5_000_000;
        run.range("step", start, start + 5_000_000).allocate(start + 1, step, 512);
        for (index, name) in (0..).zip(["read", "decode", "augment", "pad", "log"]) {
            let start = start + index * 1_000_000;
            run.range(name, start, start + 500_000).launch(start + 500_000, 499_990);
        }
    }
    let report = from_start(run).report();
    assert_eq!(report.findings().iter().position(|found| found.kind == FindingKind::MemoryGrowth), Some(5));
    for text in [report.to_string(), format!("{report:#}")] {
        assert!(text.contains("Device memory grows by 512 B in read, every step"), "{text}");
    }
    assert!(report.to_string().lines().count() <= 50);
}

#[test]
fn a_late_start_gives_changes_and_no_level() {
    let leak = steps([4 * MIB; 40]).report();
    let row = &leak.memory()[0];
    assert_eq!((row.coverage, row.peak_bytes, row.live_bytes), (MemoryCoverage::LateStart, None, None));
    assert_eq!(
        (row.peak_rise_bytes, &*leak.counters()[0].site.name),
        (Some(224 * MIB), "GPU 0 bytes allocated, change")
    );
    assert!(
        first_screen(&leak).contains("peak 224 MiB above its level at the start, which was not recorded"),
        "{leak}"
    );
    assert!(growth(&leak).unwrap().evidence.contains("over 39 steps. It is allocated in train"), "{leak}");

    // A queue that is longer than the recording: nothing that was seen allocated is seen freed.
    let mut queue = steps([4 * MIB; 40]);
    (0..40).for_each(|step| _ = queue.free(step * STEP + 50, 1000 + step, 4 * MIB));
    assert_eq!(growth(&queue.report()), None);
    // A smaller leak beside it is not laid at the queue's door.
    (0..40).for_each(|step| _ = queue.allocate(step * STEP + 60, 2000 + step, MIB));
    let report = queue.report();
    let found = growth(&report).unwrap();
    assert!(
        found.evidence.starts_with("1.00 MiB more") && found.evidence.contains("Where is not known"),
        "{report}"
    );
    assert_eq!((&found.range, &found.call_site), (&None, &None));

    let mut claims_too_much = from_start(steps([0; 10]));
    assert_eq!(claims_too_much.free(50, 1234, MIB).report().memory()[0].coverage, MemoryCoverage::LateStart);
}

#[test]
fn a_pause_or_lost_records_withdraw_the_level_and_the_finding() {
    let faults: [fn(&mut Run); 4] = [
        |run| _ = run.note(20 * STEP, Resumed),
        |run| _ = run.note(99 * STEP, Missed),
        |run| run.capture.warn(Warning::MissingChunks { count: 1 }),
        |run| _ = run.call("cudaLaunchKernel", 5_000_000, 5_000_010).launch(6_000_000, 10),
    ];
    for (index, fault) in faults.into_iter().enumerate() {
        let mut run = from_start(steps([4 * MIB; 40]));
        fault(&mut run);
        let report = run.report();
        let row = &report.memory()[0];
        assert_eq!(
            (row.coverage, row.peak_bytes, row.peak_rise_bytes),
            (MemoryCoverage::Gaps, None, None),
            "{index}"
        );
        assert!(growth(&report).is_none() && report.counters().is_empty(), "{report}");
        assert!(report.allocations().iter().all(|row| row.count == 40 && row.kept_bytes.is_none()));
        assert!(first_screen(&report).contains("its level and growth are not known"), "{report}");
    }
    let paused = from_start(steps([4 * MIB; 40])).note(20 * STEP, Resumed).report();
    let after = paused.narrow(&Filter::new().since(Duration::from_nanos(20 * STEP + 1))).unwrap();
    assert!(after.memory()[0].coverage == MemoryCoverage::LateStart && growth(&after).is_some(), "{after}");
}

#[test]
fn a_process_that_died_is_judged_by_the_steps_that_have_their_records() {
    let mut run = from_start(steps([4 * MIB; 40]));
    (40..43).for_each(|step| _ = run.range("step", step * STEP, (step + 1) * STEP));
    run.capture.warn(Warning::AbnormalExit { pid: 100 });
    assert!(growth(&run.report()).is_some(), "{}", run.report());
}

#[test]
fn a_pools_reserve_is_not_live_and_a_context_takes_only_its_own_blocks_along() {
    let mut run = from_start(training([(10, 990)]));
    let (gpu, pool) = (Owner::Device(0), |id, mib: u64| (Some(id), Some(mib * MIB)));
    let changes = [
        (Allocate, 1, 2, pool(9, 32)),
        (Allocate, 2, 8, (Some(1), None)),
        (AllocateManaged, 3, 4, (Some(1), None)),
        // This pool is the host's.
        (PoolResized, 0, 0, pool(8, 512)),
    ];
    for (time, (operation, address, mib, (owner, reserved))) in (1..).zip(changes) {
        let block = MemoryArguments { owner, reserved, ..run.block(address, mib * MIB) };
        run.memory(gpu, time, operation, block);
    }
    run.memory(
        Owner::Process,
        50,
        ContextDestroyed,
        MemoryArguments { owner: Some(1), ..Default::default() },
    );
    let report = run.free(51, 3, 4 * MIB).report();
    let row = &report.memory()[0];
    let figures = [row.peak_bytes, row.peak_reserved_bytes, row.peak_managed_bytes, row.live_bytes];
    assert_eq!(figures, [14, 44, 4, 2].map(|mib| Some(mib * MIB)));
    assert_eq!(report.allocations()[0].kept_bytes, Some(14 * MIB));
}

#[test]
fn each_process_and_gpu_has_its_own_row_and_merging_names_the_worst_leak() {
    let mut run = from_start(steps([MIB; 20]));
    let other_gpu = run.block(1, 3 * MIB);
    run.memory(Owner::Device(1), 50, Allocate, other_gpu).gpu(1).launch(60, 10);
    run.on(1, 5).note(0, FromStart).allocate(70, 1, 2 * MIB).gpu(0).launch(30 * STEP, 10);
    let report = run.report();
    let rows = |report: &Report| -> Vec<_> {
        report.memory().iter().map(|row| (row.pid, row.device, row.live_bytes.unwrap() / MIB)).collect()
    };
    assert_eq!(rows(&report), [(100, 0, 20), (100, 1, 3), (101, 0, 2)]);
    assert_eq!(rows(&report.narrow(&Filter::new().device(1)).unwrap()), [(100, 1, 3)]);
    assert_eq!(rows(&report.narrow(&Filter::new().process(101)).unwrap()), [(101, 0, 2)]);

    let folder = tempfile::tempdir().unwrap();
    let files = [1, 4].map(|mib| {
        let file = folder.path().join(format!("{mib}.nvtx"));
        from_start(steps([mib * MIB; 20])).report().save(&file).unwrap();
        file
    });
    let merged = Loader::new().load(&files).unwrap();
    assert!(
        growth(&merged).unwrap().evidence.starts_with("2 inputs have it, and rank 1 most. 4.00 MiB"),
        "{merged}"
    );
    assert_eq!(rows(&merged), [(100, 0, 80), (100, 0, 20)]);
    let load = &merged.allocations()[0];
    assert_eq!((load.peak_bytes, load.kept_bytes), (Some(80 * MIB), Some(100 * MIB)));
}

#[test]
fn narrowing_to_a_range_keeps_the_level_and_counts_only_its_allocations() {
    let report = from_start(steps([4 * MIB; 40])).report().narrow(&Filter::new().range("load")).unwrap();
    let row = &report.memory()[0];
    assert_eq!((row.allocated_bytes, row.freed_bytes, row.peak_bytes), (160 * MIB, 0, Some(160 * MIB)));
}

proptest! {
    #![proptest_config(seeded(200))]

    /// Each turn allocates an address that is free, or frees one that is not.
    #[test]
    fn any_stretch_has_the_levels_of_a_plain_count(
        turns in prop::collection::vec((0..6_u64, 1..1000_u64), 1..60), from in 0..60_u64, length in 1..60_u64,
    ) {
        let mut run = from_start(training([(10, 2000)]));
        let (mut live, mut levels) = (BTreeMap::new(), vec![0]);
        for (turn, (address, bytes)) in (1..).zip(turns) {
            match live.remove(&address) {
                Some(bytes) => run.free(turn * 10, address, bytes),
                None => run.allocate(turn * 10, address, *live.entry(address).or_insert(bytes)),
            };
            levels.push(live.values().sum::<u64>());
        }
        let (from, last) = (from.clamp(1, levels.len() as u64 - 1), levels.len() - 1);
        let at = |turn: u64| Duration::from_nanos(turn * 10 + 5);
        let part = run.report().narrow(&Filter::new().since(at(from)).until(at(from + length))).unwrap();
        let (row, expected) = (&part.memory()[0], &levels[from as usize..=last.min((from + length) as usize)]);
        prop_assert_eq!((row.peak_bytes, row.live_bytes), (expected.iter().max().copied(), expected.last().copied()));
        prop_assert_eq!(expected[0] + row.allocated_bytes - row.freed_bytes, row.live_bytes.unwrap());
        prop_assert_eq!(part.counters()[0].max as u64, row.peak_bytes.unwrap());
    }

    #[test]
    fn no_events_of_memory_overflow(
        events in prop::collection::vec(
            (0..20 * STEP, 0..9_usize, prop::array::uniform6(prop::option::of(prop_oneof![0..3_u64, Just(u64::MAX)]))),
            0..80,
        ),
    ) {
        let mut run = training([(10, STEP - 20); 20]);
        for &(time, operation, arguments) in &events {
            run.memory(Owner::Device(0), time, MemoryOperation::NAMES[operation].0, arguments.into());
        }
        let report = run.report();
        prop_assert!(report.memory().iter().all(|row| row.live_bytes <= row.peak_bytes));
    }
}
