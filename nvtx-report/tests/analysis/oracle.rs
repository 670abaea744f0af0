//! Random captures against the idle rule as it is written, applied to one nanosecond at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use nvtx_report::{Cause, Diff, Filter, Layout, Report, Table};
use nvtx_trace::list::Row;
use nvtx_trace::{Call, Capture, EventKind, LabelId, Range, Sample, Thread, Work};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::build::{Run, seeded};

const END: u64 = 300;
const CALLS: [(&str, Cause); 6] = [
    ("cuLibraryLoadData", Cause::ModuleLoad),
    ("cudaFree", Cause::Memory),
    ("cudaStreamSynchronize", Cause::Sync),
    ("cudaMemcpy", Cause::CopyCall),
    ("cudaLaunchKernel", Cause::LaunchCall),
    ("cudaSetDevice", Cause::OtherCall),
];

/// One event of a random capture. Its times are in units.
#[derive(Clone, Debug)]
enum Action {
    Range {
        ns: u64,
    },
    Span {
        ns: u64,
        task: u64,
    },
    Mark,
    Overhead {
        ns: u64,
        name: &'static str,
    },
    Orphan,
    Sample {
        ns: u64,
        blocked: bool,
    },
    /// Each kernel's delay and length.
    Call {
        ns: u64,
        name: &'static str,
        kernels: Vec<(u64, u64)>,
    },
}

/// An action with its process, thread, GPU, start and name.
type Placed = ((u32, u64, usize), u64, &'static str, Action);

/// Intervals overlap, tie and are empty in every way, far more often than in life.
fn actions() -> impl Strategy<Value = Vec<Placed>> {
    select(vec![1, 5]).prop_flat_map(|grid: u64| {
        let below = move |bound: u64| (0..bound / grid).prop_map(move |steps| steps * grid);
        let action = prop_oneof![
            3 => below(80).prop_map(|ns| Action::Range { ns }),
            1 => (below(80), 0..2u64).prop_map(|(ns, task)| Action::Span { ns, task }),
            1 => Just(Action::Mark),
            1 => (below(20), select(vec!["Buffer flush", "JIT"])).prop_map(|(ns, name)| Action::Overhead { ns, name }),
            1 => Just(Action::Orphan),
            1 => (below(20), any::<bool>()).prop_map(|(ns, blocked)| Action::Sample { ns, blocked }),
            3 => (below(20), select(CALLS.to_vec()), vec((below(60), below(15)), 0..3))
                .prop_map(|(ns, (name, _), kernels)| Action::Call { ns, name, kernels }),
        ];
        vec(((0..2u32, 0..2u64, 0..2usize), below(200), select(vec!["a", "b", "c", "step"]), action), 0..90)
    })
}

fn capture_of(actions: &[Placed], unit: u64) -> Capture {
    let mut run = Run::new();
    let stack = run.capture.stacks.intern(vec![Default::default()]);
    run.launch(0, 1).gpu(1).launch(0, 1);
    for &((process, tid, gpu), start, name, ref action) in actions {
        run.on(process, tid).gpu(gpu);
        let (start, after) = (start * unit, |ns: u64| (start + ns) * unit);
        match *action {
            Action::Range { ns } => _ = run.range(name, start, after(ns)),
            Action::Span { ns, task } => _ = run.span(name, start, after(ns), task),
            Action::Mark => _ = run.mark(name, start),
            Action::Overhead { ns, name } => _ = run.overhead(name, start, after(ns)),
            Action::Orphan => _ = run.orphan(start, after(3)),
            Action::Sample { ns, blocked } => {
                run.thread().events.push_sample(Sample { time: start, ns: ns * unit, stack, blocked });
            }
            Action::Call { ns, name: function, ref kernels } => {
                run.call(function, start, after(ns));
                for &(delay, ns) in kernels {
                    let begins = after(delay).saturating_sub(5);
                    run.kernel(name, begins, begins + ns * unit);
                }
            }
        }
    }
    run.capture.finish();
    run.capture
}

fn submitter<'a>(capture: &'a Capture, work: &Work) -> Option<(&'a Thread, Call)> {
    let threads = capture.threads.iter().filter(|thread| thread.process == work.process);
    threads
        .flat_map(|thread| thread.calls.iter().map(move |call| (thread, call)))
        .find(|it| it.1.correlation == work.correlation)
}

fn innermost<T: Row>(rows: impl Iterator<Item = T>, time: u64) -> Option<T> {
    rows.filter(|row| row.interval().contains(time)).last()
}

/// The cause, the range and the mark of one idle nanosecond.
type Blame = (Cause, Option<String>, Option<String>);

fn blame(capture: &Capture, work: &[Work], time: u64) -> Option<Blame> {
    if work.iter().any(|work| (work.start..work.end).contains(&time)) {
        return None;
    }
    let gap_start = work.iter().map(|work| work.end).filter(|&end| end <= time).max()?;
    let gap_end = work.iter().map(|work| work.start).filter(|&start| start > time).min()?;
    let submitters =
        work.iter().filter(|work| work.start == gap_end).filter_map(|work| submitter(capture, work));
    let Some((thread, submitting)) = submitters.min_by_key(|it| it.1.start) else {
        return Some((Cause::Unknown, None, None));
    };
    let name = |label: LabelId| capture.strings[capture.labels[label].name].to_owned();
    let range_at = |time| {
        let span = || innermost(thread.spans.iter().filter(|span| span.task == 0), time);
        innermost(thread.ranges.iter(), time).or_else(span).map(|range| name(range.label))
    };
    let overhead =
        innermost(thread.events.of(EventKind::Overhead).iter(), time).map(|it| capture.name(it.name));
    let cause = match (overhead, innermost(thread.calls.iter(), time).map(|it| &capture.strings[it.name])) {
        _ if time >= submitting.end => return Some((Cause::LaunchLatency, range_at(submitting.start), None)),
        (Some("JIT"), _) => Cause::ModuleLoad,
        (Some(_), _) => Cause::Profiler,
        (None, Some(call)) => CALLS.iter().find(|known| known.0 == call)?.1,
        (None, None) => Cause::Host,
    };
    let mark = thread
        .events
        .marks()
        .filter(|mark| cause == Cause::Host && (gap_start..=time).contains(&mark.time))
        .last();
    Some((cause, range_at(time), mark.map(|mark| name(mark.label))))
}

/// What the report says of each idle nanosecond of a device.
fn reported(report: &Report, device: usize) -> BTreeMap<u64, Blame> {
    let mut instants = BTreeMap::new();
    for gap in report.gaps().filter(|gap| gap.device_index == device) {
        let mut time = gap.start_ns;
        for part in gap.parts {
            let blame = (part.cause, part.range.map(|range| range.name), part.mark);
            instants.extend((time..time + part.ns).map(|instant| (instant, blame.clone())));
            time += part.ns;
        }
        assert_eq!(time, gap.end_ns, "parts sum to their gap");
    }
    instants
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_nanosecond_has_the_cause_that_the_rule_gives_it(actions in actions()) {
        let capture = capture_of(&actions, 1);
        let report = Report::new(capture.clone());
        for (index, (device, work)) in
            report.devices().iter().zip(capture.devices.iter().map(|it| it.work.iter().collect::<Vec<_>>())).enumerate()
        {
            let expected: BTreeMap<_, _> =
                (0..END).filter_map(|time| Some((time, blame(&capture, &work, time)?))).collect();
            assert_eq!(reported(&report, index), expected);
            let span = work.iter().map(|work| work.end).max().unwrap() - work[0].start;
            assert_eq!(
                (device.idle_ns, device.busy_ns + device.idle_ns),
                (expected.len() as u64, span)
            );
            assert_eq!(
                device.causes.iter().map(|cause| cause.ns).sum::<u64>(),
                device.idle_ns
            );
        }
        let idle: u64 = report.devices().iter().map(|device| device.idle_ns).sum();
        assert!(report.findings().iter().map(|found| found.ns).sum::<u64>() <= idle);
    }

    #[test]
    fn self_time_and_gpu_time_are_what_counting_gives(actions in actions()) {
        let mut capture = capture_of(&actions, 1);
        capture.threads.iter_mut().for_each(|thread| thread.spans = Default::default());
        for row in Report::new(capture.clone()).ranges() {
            let is_row = |range: &Range| capture.strings[capture.labels[range.label].name] == row.site.name;
            let own = |thread: &Thread| {
                (0..END).filter_map(|time| innermost(thread.ranges.iter(), time)).filter(is_row).count()
            };
            let gpu = capture.devices.iter().flat_map(|device| &device.work).filter_map(|work| {
                let (thread, call) = submitter(&capture, &work)?;
                let around = thread
                    .ranges
                    .iter()
                    .filter(is_row)
                    .filter(|range| (range.start..range.end).contains(&call.start));
                Some(around.count() as u64 * (work.end - work.start))
            });
            let expected = (capture.threads.iter().map(own).sum::<usize>() as u64, gpu.sum());
            assert_eq!((row.self_ns, row.gpu_ns), expected);
        }
    }

    #[test]
    fn narrowing_in_time_keeps_those_nanoseconds_as_they_were(actions in actions(), tenths in 0..10u64) {
        let whole = Report::new(capture_of(&actions, 1));
        let cut = 1 + tenths * whole.duration_ns() / 11;
        let filters =
            [Filter::new().until(Duration::from_nanos(cut)), Filter::new().since(Duration::from_nanos(cut))];
        let halves = filters.map(|filter| whole.narrow(&filter).unwrap());
        for (index, device) in whole.devices().iter().enumerate() {
            assert_eq!(
                halves.iter().map(|half| half.devices()[index].busy_ns).sum::<u64>(),
                device.busy_ns
            );
            let joined: BTreeMap<_, _> = halves.iter().flat_map(|half| reported(half, index)).collect();
            assert_eq!(joined, reported(&whole, index));
        }
    }

    #[test]
    fn any_capture_can_be_narrowed_written_and_compared(
        actions in actions(),
        unit in select(vec![1, 1, u64::MAX / END]),
        width in 40..140usize,
        rows in select(vec![0, 1, 12, usize::MAX]),
    ) {
        // Times come from files, so some runs are long enough for their sums to overflow.
        let whole = Report::new(capture_of(&actions, unit));
        let filters = [
            Filter::new(),
            Filter::new().range("a"),
            Filter::new().process(101).skip_warm_up(true),
            Filter::new().device(1),
        ];
        for report in filters.iter().filter_map(|filter| whole.narrow(filter).ok()) {
            let layout = Layout::new().width(width).rows(rows);
            let texts = [report.to_text(&layout), Diff::new(&whole, &report).to_text(&layout)];
            assert!(
                texts
                    .iter()
                    .flat_map(|text| text.lines())
                    .all(|line| line.chars().count() <= width),
                "{texts:#?}"
            );
            assert!(serde_json::from_str::<serde_json::Value>(&report.to_json()).is_ok());
            Table::ALL.iter().for_each(|&table| report.write_csv(Vec::new(), table, &layout).unwrap());
            assert!(report.listing().to_string().lines().count() >= report.gaps().count());
            assert_eq!(Diff::new(&report, &report).threshold(0.0).to_string(), "");
        }
    }
}
