//! Random captures against the idle rule as it is written, applied to one nanosecond at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use nvtx_trace::{Call, Capture, Range, Sample, Thread, Work};
use nvtx_report::{Cause, Diff, Filter, Layout, Report, Table};

use crate::build::{Random, Run};

const END: u64 = 300;
const CALLS: [(&str, Cause); 6] = [
    ("cuLibraryLoadData", Cause::ModuleLoad),
    ("cudaFree", Cause::Memory),
    ("cudaStreamSynchronize", Cause::Sync),
    ("cudaMemcpy", Cause::CopyCall),
    ("cudaLaunchKernel", Cause::LaunchCall),
    ("cudaSetDevice", Cause::OtherCall),
];

/// Intervals overlap, tie and are empty in every way, far more often than in life.
fn random_capture(seed: u64, unit: u64) -> Capture {
    let (mut run, random) = (Run::new(), &mut Random(seed));
    let grid = random.pick(&[1, 5]);
    let time = |random: &mut Random, below: u64| random.below(below / grid) * grid * unit;
    let stack = run.capture.stacks.intern(vec![Default::default()]);
    run.launch(0, 1).gpu(1).launch(0, 1);
    for _ in 0..random.below(90) {
        run.on(random.below(2) as u32, random.below(2)).gpu(random.below(2) as usize);
        let start = time(random, 200);
        let (long, short) = (start + time(random, 80), start + time(random, 20));
        let name = random.pick(&["a", "b", "c", "step"]);
        match random.below(11) {
            0..=2 => run.range(name, start, long),
            3 => run.span(name, start, long, random.below(2)),
            4 => run.mark(name, start),
            5 => run.overhead(random.pick(&["Buffer flush", "JIT"]), start, short),
            6 => run.orphan(start, start + 3 * unit),
            7 => {
                run.thread().samples.push(Sample {
                    time: start,
                    ns: short - start,
                    stack,
                    blocked: long % 2 == 0,
                });
                &mut run
            }
            _ => {
                run.call(random.pick(&CALLS).0, start, short);
                for _ in 0..random.below(3) {
                    let begins = (start + time(random, 60)).saturating_sub(5);
                    run.kernel(name, begins, begins + time(random, 15));
                }
                &mut run
            }
        };
    }
    run.capture.finish();
    run.capture
}

fn submitter<'a>(capture: &'a Capture, work: &Work) -> Option<(&'a Thread, &'a Call)> {
    let threads = capture.threads.iter().filter(|thread| thread.process == work.process);
    threads
        .flat_map(|thread| thread.calls.iter().map(move |call| (thread, call)))
        .find(|it| it.1.correlation == work.correlation)
}

fn innermost(mut ranges: impl DoubleEndedIterator<Item = Range>, time: u64) -> Option<Range> {
    ranges.rfind(|range| (range.start..range.end).contains(&time))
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
    let name = |label: u32| capture.strings[capture.labels[label].name].to_owned();
    let range_at = |time| {
        let span = || innermost(thread.spans.iter().filter(|span| span.task == 0), time);
        innermost(thread.ranges.iter(), time).or_else(span).map(|range| name(range.label))
    };
    let inside = |calls: &[Call]| {
        calls
            .iter()
            .rfind(|call| (call.start..call.end).contains(&time))
            .map(|call| &capture.strings[call.name])
    };
    let cause = match (inside(&thread.overhead), inside(&thread.calls)) {
        _ if time >= submitting.end => return Some((Cause::LaunchLatency, range_at(submitting.start), None)),
        (Some("JIT"), _) => Cause::ModuleLoad,
        (Some(_), _) => Cause::Profiler,
        (None, Some(call)) => CALLS.iter().find(|known| known.0 == call)?.1,
        (None, None) => Cause::Host,
    };
    let mark =
        thread.marks.iter().rfind(|mark| cause == Cause::Host && (gap_start..=time).contains(&mark.time));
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

#[test]
fn every_nanosecond_has_the_cause_that_the_rule_gives_it() {
    for seed in 0..250 {
        let capture = random_capture(seed, 1);
        let report = Report::new(capture.clone());
        for (index, (device, work)) in
            report.devices().iter().zip(capture.devices.iter().map(|it| &it.work)).enumerate()
        {
            let expected: BTreeMap<_, _> =
                (0..END).filter_map(|time| Some((time, blame(&capture, work, time)?))).collect();
            assert_eq!(reported(&report, index), expected, "seed {seed}");
            let span = work.iter().map(|work| work.end).max().unwrap() - work[0].start;
            assert_eq!(
                (device.idle_ns, device.busy_ns + device.idle_ns),
                (expected.len() as u64, span),
                "seed {seed}"
            );
            assert_eq!(
                device.causes.iter().map(|cause| cause.ns).sum::<u64>(),
                device.idle_ns,
                "seed {seed}"
            );
        }
        let idle: u64 = report.devices().iter().map(|device| device.idle_ns).sum();
        assert!(report.findings().iter().map(|found| found.ns).sum::<u64>() <= idle, "seed {seed}");
    }
}

#[test]
fn self_time_and_gpu_time_are_what_counting_gives() {
    for seed in 0..200 {
        let mut capture = random_capture(seed, 1);
        capture.threads.iter_mut().for_each(|thread| thread.spans = Default::default());
        for row in Report::new(capture.clone()).ranges() {
            let is_row = |range: &Range| capture.strings[capture.labels[range.label].name] == row.site.name;
            let own = |thread: &Thread| {
                (0..END).filter_map(|time| innermost(thread.ranges.iter(), time)).filter(is_row).count()
            };
            let gpu = capture.devices.iter().flat_map(|device| &device.work).filter_map(|work| {
                let (thread, call) = submitter(&capture, work)?;
                let around = thread
                    .ranges
                    .iter()
                    .filter(is_row)
                    .filter(|range| (range.start..range.end).contains(&call.start));
                Some(around.count() as u64 * (work.end - work.start))
            });
            let expected = (capture.threads.iter().map(own).sum::<usize>() as u64, gpu.sum());
            assert_eq!((row.self_ns, row.gpu_ns), expected, "seed {seed}");
        }
    }
}

#[test]
fn narrowing_in_time_keeps_those_nanoseconds_as_they_were() {
    for seed in 0..200 {
        let whole = Report::new(random_capture(seed, 1));
        let cut = 1 + seed % 10 * whole.duration_ns() / 11;
        let filters =
            [Filter::new().until(Duration::from_nanos(cut)), Filter::new().since(Duration::from_nanos(cut))];
        let halves = filters.map(|filter| whole.narrow(&filter).unwrap());
        for (index, device) in whole.devices().iter().enumerate() {
            assert_eq!(
                halves.iter().map(|half| half.devices()[index].busy_ns).sum::<u64>(),
                device.busy_ns,
                "seed {seed}"
            );
            let joined: BTreeMap<_, _> = halves.iter().flat_map(|half| reported(half, index)).collect();
            assert_eq!(joined, reported(&whole, index), "seed {seed}");
        }
    }
}

#[test]
fn any_capture_can_be_narrowed_written_and_compared() {
    for seed in 0..100 {
        // Times come from files, so some runs are long enough for their sums to overflow.
        let whole = Report::new(random_capture(seed, if seed % 3 == 0 { u64::MAX / END } else { 1 }));
        let filters = [
            Filter::new(),
            Filter::new().range("a"),
            Filter::new().process(101).skip_warm_up(true),
            Filter::new().device(1),
        ];
        for report in filters.iter().filter_map(|filter| whole.narrow(filter).ok()) {
            let layout =
                Layout::new().width(40 + seed as usize).rows([0, 1, 12, usize::MAX][seed as usize % 4]);
            let texts = [report.to_text(&layout), Diff::new(&whole, &report).to_text(&layout)];
            assert!(
                texts
                    .iter()
                    .flat_map(|text| text.lines())
                    .all(|line| line.chars().count() <= 40 + seed as usize),
                "{texts:#?}"
            );
            assert!(serde_json::from_str::<serde_json::Value>(&report.to_json()).is_ok());
            Table::ALL.iter().for_each(|&table| report.write_csv(Vec::new(), table, &layout).unwrap());
            assert!(report.listing().to_string().lines().count() >= report.gaps().count());
            assert_eq!(Diff::new(&report, &report).threshold(0.0).to_string(), "");
        }
    }
}
