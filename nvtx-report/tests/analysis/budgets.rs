//! What counts against a budget, and what leaves it unchecked. Thread 0 is the checking one.

use nvtx_analysis::budget::{Budget, Doubt, Limited, Threads, Unknown, Verdict};
use nvtx_render::text::budget as words;
use nvtx_trace::{Direction, Label, Range, Warning, Work, WorkKind};
use proptest::prelude::*;

use crate::build::{Run, seeded};

use Limited::*;

fn judge(run: &Run, threads: Threads, limits: &[(Limited, u64)]) -> Verdict {
    let mut capture = run.capture.clone();
    capture.finish();
    Budget { range: "step".into(), limits: limits.iter().copied().collect(), warm_up: 0, threads }
        .judge(&capture, 0)
}

fn doubts(verdict: Verdict) -> Vec<Doubt> {
    let Verdict::Unknown(Unknown::InDoubt(excesses)) = verdict else { panic!("{verdict:?}") };
    excesses.iter().flat_map(|excess| &excess.lines).filter_map(|(line, _)| line.doubt).collect()
}

fn copy(direction: Direction, pageable: bool) -> Work {
    Work { start: 30, end: 40, kind: WorkKind::Copy { direction, pageable }, ..Work::default() }
}

#[test]
fn each_call_breaks_the_limits_that_it_should_and_no_other() {
    use Direction::*;
    let cases: &[(&str, Option<Work>, &[Limited])] = &[
        (
            "cuCtxSynchronize cudaDeviceSynchronize cuStreamSynchronize_ptsz cudaEventSynchronize",
            None,
            &[Syncs],
        ),
        ("cuMemFree cudaFree cudaFreeHost", None, &[Syncs]),
        ("cudaFreeArray cudaFreeMipmappedArray cuArrayDestroy cuMipmappedArrayDestroy", None, &[Syncs]),
        ("cudaMallocArray cudaMalloc3DArray cudaMallocMipmappedArray cuArrayCreate", None, &[Allocations]),
        (
            "cuMemAllocPitch cuMemAllocHost cuMemAllocManaged cuMemHostRegister cudaHostAlloc",
            None,
            &[Allocations],
        ),
        (
            "cuMemAlloc cudaMallocAsync cuMemAllocFromPoolAsync cudaMallocManaged cuMemCreate",
            None,
            &[Allocations],
        ),
        ("cuMemHostAlloc cudaHostRegister cuArray3DCreate cuMipmappedArrayCreate", None, &[Allocations]),
        ("cudaLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel cuGraphLaunch", None, &[Launches]),
        (
            "cuEventQuery cuStreamWaitEvent cuEventRecord cuMemFreeAsync cuMemAddressFree cuMemsetD8",
            None,
            &[],
        ),
        (
            "cuLaunchHostFunc cuMemGetAllocationGranularity cuGraphAddMemAllocNode cuLibraryLoadData",
            None,
            &[],
        ),
        ("cuMemcpyDtoD cudaMemcpy cudaMemcpyAsync", Some(copy(DeviceToDevice, false)), &[]),
        ("cuMemcpyHtoDAsync", Some(copy(HostToDevice, false)), &[]),
        ("cuMemcpyDtoHAsync", Some(copy(DeviceToHost, false)), &[]),
        ("cuMemcpyHtoD cudaMemcpy", Some(copy(HostToDevice, false)), &[Syncs]),
        ("cuMemcpyHtoDAsync", Some(copy(HostToDevice, true)), &[PageableCopies]),
        ("cuMemcpyDtoHAsync cudaMemcpy", Some(copy(DeviceToHost, true)), &[Syncs, PageableCopies]),
        ("cuGraphLaunch", Some(copy(DeviceToHost, true)), &[PageableCopies, Launches]),
    ];
    for &(names, work, expected) in cases {
        for name in names.split(' ') {
            let mut run = Run::new();
            run.range("step", 10, 50).call(name, 20, 30);
            work.map(|work| run.work(work));
            let broken = match judge(
                &run,
                Threads::Unknown,
                &[Syncs, Allocations, PageableCopies, Launches].map(|kind| (kind, 0)),
            ) {
                Verdict::Kept => Vec::new(),
                Verdict::Exceeded(excesses) => excesses.iter().map(|excess| excess.limited).collect(),
                unknown => panic!("{name}: {unknown:?}"),
            };
            assert_eq!(broken, expected, "{name}");
        }
    }
}

#[test]
fn a_call_inside_another_counts_once_and_a_recursive_range_is_one_call() {
    let mut run = Run::new();
    run.range("step", 0, 100).range("step", 5, 50).launch(60, 5);
    run.call("cudaLaunchKernel", 10, 30).call("cuLaunchKernel", 12, 28).kernel("k", 30, 40);
    assert_eq!(judge(&run, Threads::Unknown, &[(Launches, 2)]), Verdict::Kept);
    let Verdict::Exceeded(excesses) = judge(&run, Threads::Unknown, &[(Launches, 1)]) else { panic!() };
    assert_eq!((excesses[0].calls, excesses[0].most), (1, 2));
}

#[test]
fn missing_records_are_never_taken_for_good_behaviour() {
    let mut run = Run::new();
    run.range("step", 10, 50).call("cudaMemcpyAsync", 20, 30);
    for limited in [Syncs, PageableCopies] {
        assert_eq!(doubts(judge(&run, Threads::Own, &[(limited, 0)])), [Doubt::NoCopyRecord]);
    }
    let is_lost =
        |run: &Run| matches!(judge(run, Threads::Own, &[(Launches, 1)]), Verdict::Unknown(Unknown::Lost(_)));
    assert!(!is_lost(&run) && is_lost(run.clone().orphan(20, 30)));
    run.capture.warn(Warning::MissingChunks { count: 1 });
    assert!(is_lost(&run));
}

#[test]
fn work_that_is_queued_for_another_thread_and_submitted_later_is_in_doubt() {
    let mut run = Run::new();
    run.range("step", 10, 20).on(0, 1).call("cuMemAlloc", 30, 40);
    for threads in [Threads::Unknown, Threads::All] {
        assert_eq!(doubts(judge(&run, threads, &[(Allocations, 0)])), [Doubt::Late]);
    }
    // The range is seen to wait for its worker, so what that does afterwards is the test's.
    run.call("cuEventRecord", 12, 14);
    assert_eq!(judge(&run, Threads::All, &[(Allocations, 0)]), Verdict::Kept);
}

#[test]
fn overlapping_calls_share_a_wait_but_not_a_count_of_launches() {
    let mut run = Run::new();
    run.span("step", 0, 100, 0).span("step", 10, 110, 0).launch(20, 1).launch(40, 1).call(
        "cuCtxSynchronize",
        60,
        70,
    );
    assert_eq!(judge(&run, Threads::Own, &[(Launches, 2)]), Verdict::Kept);
    assert_eq!(doubts(judge(&run, Threads::Own, &[(Launches, 1)])), [Doubt::SeveralCalls]);
    assert!(matches!(judge(&run, Threads::Own, &[(Syncs, 0)]), Verdict::Exceeded(_)));
}

#[test]
fn the_message_has_each_line_or_its_range_and_cannot_steer_a_terminal() {
    let mut run = Run::new();
    run.range("app::step", 0, 100).range("app::step", 100, 200);
    let label =
        Label { name: run.text("sam\x1bple"), file: run.text("app.rs"), line: 20, ..Label::default() };
    let label = run.capture.intern_label(label);
    run.thread().ranges.push(Range { start: 140, end: 190, label, ..Range::default() });
    for at in [10, 110, 120] {
        run.call_from(7, "cuLaunchKernel", at, at + 5).kernel("k", at + 5, at + 6);
    }
    run.call_from(9, "cuLaunchKernel", 130, 135).kernel("k", 135, 136).call("cuStreamSynchronize", 150, 160);
    let Verdict::Exceeded(excesses) = judge(&run, Threads::Unknown, &[(Syncs, 0), (Launches, 2)]) else {
        panic!()
    };
    let expected = r"`step` is over its budget.
Of its 2 calls, 1 made 1 synchronising call, and may make none:
  1× cuStreamSynchronize in sam\u{1b}ple (app.rs:20)
Of its 2 calls, 1 made 3 launches, and may make 2:
  2× cuLaunchKernel in train (app.rs:7), inside app::step
  1× cuLaunchKernel in train (app.rs:9), inside app::step";
    assert_eq!(words::exceeded("step", &excesses), expected);
}

proptest! {
    #![proptest_config(seeded(200))]

    /// Each step has its own launches, another thread's meanwhile, and some of its own thread's after it.
    #[test]
    fn the_verdict_is_that_of_counting_by_hand(
        steps in prop::collection::vec((1..4_u64, 0..3_u64, 0..3_u64), 1..5),
        limit in 0..6_u64,
    ) {
        let mut run = Run::new();
        for (&(own, others, after), start) in steps.iter().zip((0..).step_by(1000)) {
            run.on(0, 0).range("step", start, start + 500);
            for (tid, from, count) in [(0, 0, own), (1, 5, others), (0, 500, after)] {
                (0..count).for_each(|index| _ = run.on(0, tid).launch(start + from + 20 * index, 1));
            }
        }
        let own = steps.iter().map(|step| step.0).max().unwrap();
        let all = steps.iter().map(|step| step.0 + step.1).max().unwrap();
        for (threads, sure, possible) in [(Threads::Own, own, own), (Threads::All, all, all), (Threads::Unknown, own, all)] {
            match judge(&run, threads, &[(Launches, limit)]) {
                Verdict::Kept => prop_assert!(possible <= limit),
                Verdict::Exceeded(excesses) => {
                    let listed: u64 = excesses[0].lines.iter().map(|(_, count)| count).sum();
                    prop_assert!(sure > limit && excesses[0].most == sure && (limit == 0 || listed == sure));
                }
                Verdict::Unknown(_) => prop_assert!(sure <= limit && possible > limit),
            }
        }
    }
}
