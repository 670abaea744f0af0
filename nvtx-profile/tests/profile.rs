//! `profile` on the host side, which is the same with and without a GPU.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use nvtx_profile::{Error, Profiler, Report, profile, wall_time};

/// A profile sees every thread, so the tests take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn counts(report: &Report) -> Vec<(&str, u64)> {
    let mut counts: Vec<_> =
        report.ranges().iter().map(|range| (range.site.name.as_str(), range.count)).collect();
    counts.sort_unstable();
    counts
}

#[test]
fn it_returns_the_value_and_ranges_with_their_place_and_true_time() {
    let _turn = turn();
    let (line, sleep) = (line!() + 2, Duration::from_millis(30));
    let ((inner, outer), report) = profile(|| {
        wall_time(|| nvtx::range!("nap", { wall_time(|| thread::sleep(sleep)).1 })) //
    })
    .unwrap();
    let nap = report.range("nap").unwrap();
    assert_eq!((nap.site.line, nap.site.domain.as_deref()), (Some(line), Some("profile")));
    assert!(nap.site.file.as_ref().unwrap().ends_with("profile.rs"));
    let slack = Duration::from_micros(20);
    assert!(
        inner >= sleep && (inner - slack..outer + slack).contains(&Duration::from_nanos(nap.total_ns)),
        "{nap:?}"
    );
}

#[test]
fn each_of_many_calls_has_only_its_own_events_and_still_knows_categories_and_thread_names() {
    #[derive(nvtx::Category)]
    enum Stage {
        Decode,
    }
    let _turn = turn();
    let calls = || {
        for round in 1..=200 {
            drop(nvtx::range!("between"));
            let ((), report) =
                profile(|| (0..round).for_each(|_| drop(nvtx::range!("inside", category = Stage::Decode))))
                    .unwrap();
            assert_eq!(counts(&report), [("inside", round)]);
            assert_eq!(report.ranges()[0].categories, ["Decode"]);
            assert_eq!(report.threads()[0].name.as_deref(), Some("a name longer than the kernel keeps"));
        }
    };
    thread::Builder::new()
        .name("a name longer than the kernel keeps".into())
        .spawn(calls)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_nested_call_fails_before_its_closure_runs_and_spares_the_outer_one() {
    let _turn = turn();
    let ((), report) = profile(|| {
        let _outer = nvtx::range!("outer");
        assert_eq!(profile(|| unreachable!()).unwrap_err(), Error::AlreadyProfiling);
        assert_eq!(Profiler::new().benchmark(1, || unreachable!()).unwrap_err(), Error::AlreadyProfiling);
        assert_eq!(thread::spawn(|| profile(|| ()).unwrap_err()).join().unwrap(), Error::AlreadyProfiling);
        drop(nvtx::range!("after"));
    })
    .unwrap();
    assert_eq!(counts(&report), [("after", 1), ("outer", 1)]);
}

#[test]
fn a_panic_goes_on_and_the_next_call_works() {
    let _turn = turn();
    let doomed = || profile(|| nvtx::range!("doomed", { panic::resume_unwind(Box::new(7_u8)) }));
    let payload = panic::catch_unwind(AssertUnwindSafe(doomed)).map(|_: Result<((), _), _>| ()).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7_u8));
    assert_eq!(counts(&profile(|| drop(nvtx::range!("next"))).unwrap().1), [("next", 1)]);
}

#[test]
fn threads_that_come_and_go_lose_nothing_across_many_chunks() {
    let _turn = turn();
    let work = |count| (0..count).for_each(|index: u64| drop(nvtx::range!("work", payload = index % 2)));
    let ((), report) =
        profile(|| thread::scope(|scope| (0..40).for_each(|n| drop(scope.spawn(move || work(n * 200))))))
            .unwrap();
    let work = report.range("work").unwrap();
    assert_eq!((work.count, work.cut_short), (156_000, 0));
    assert_eq!(work.payloads.as_ref().unwrap().sum, Some(78_000.0));
}

#[test]
fn a_range_across_an_edge_is_cut_short_or_left_out_and_pops_nobody_else() {
    let _turn = turn();
    let earlier = nvtx::range!("earlier");
    let (open, first) = profile(|| {
        drop(earlier);
        nvtx::range!("open")
    })
    .unwrap();
    assert_eq!((counts(&first), first.ranges()[0].cut_short), (vec![("open", 1)], 1));
    assert!(first.warnings().iter().any(|warning| warning.contains("1 range was still open")));

    let ((), second) = profile(|| {
        let _whole = nvtx::range!("whole");
        drop(open);
        thread::sleep(Duration::from_millis(2));
    })
    .unwrap();
    assert_eq!((counts(&second), second.ranges()[0].cut_short), (vec![("whole", 1)], 0));
    assert!(second.ranges()[0].total_ns > 1_900_000);
}

#[test]
fn a_start_end_range_ends_on_a_thread_that_began_recording_earlier() {
    let _turn = turn();
    let ((), report) = profile(|| {
        let (send, receive) = mpsc::channel();
        thread::spawn(move || send.send(nvtx::start!("handed over")).unwrap()).join().unwrap();
        drop(receive.recv().unwrap());
    })
    .unwrap();
    assert_eq!((counts(&report), report.ranges()[0].cut_short), (vec![("handed over", 1)], 0));
}

#[test]
fn attaching_beside_busy_threads_never_unbalances_them() {
    let (_turn, done) = (turn(), AtomicBool::new(false));
    let busy = || {
        while !done.load(Ordering::Relaxed) {
            nvtx::range!("outer", { nvtx::range!("inner", { thread::yield_now() }) });
        }
    };
    thread::scope(|scope| {
        let _ = [scope.spawn(busy), scope.spawn(busy)];
        let start = Instant::now();
        let reports = (0..300)
            .take_while(|_| start.elapsed().as_secs() < 3)
            .map(|_| profile(thread::yield_now).unwrap().1);
        let reports: Vec<_> = reports.collect();
        done.store(true, Ordering::Relaxed);
        for report in reports {
            assert!(report.warnings().iter().all(|warning| !warning.contains("popped")), "{report}");
            assert!(
                report.tree().iter().all(|node| node.depth <= usize::from(node.site.name == "inner")),
                "{report}"
            );
        }
    });
}

#[test]
fn a_handle_outlives_the_thread_that_started_it_and_dropping_one_discards_it() {
    let _turn = turn();
    let start = || thread::spawn(|| Profiler::new().start().unwrap()).join().unwrap();
    let discarded = start();
    drop(nvtx::range!("discarded"));
    assert_eq!(Profiler::new().start().unwrap_err(), Error::AlreadyProfiling);
    drop(discarded);

    let kept = start();
    drop(nvtx::range!("kept"));
    assert_eq!(profile(|| unreachable!()).unwrap_err(), Error::AlreadyProfiling);
    let report = thread::spawn(|| kept.stop()).join().unwrap();
    drop(nvtx::range!("after"));
    assert_eq!(counts(&report), [("kept", 1)]);
}

#[test]
fn a_benchmark_warms_up_unrecorded_and_then_repeats() {
    let (_turn, mut calls) = (turn(), 0);
    let report = Profiler::new().warm_up(2).benchmark(5, || nvtx::range!("body", { calls += 1 })).unwrap();
    assert_eq!((calls, counts(&report)), (7, vec![("body", 5), ("run", 5)]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_forked_inside_the_closure_can_go_on_and_profile_itself() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(pid: i32, status: &mut i32, options: i32) -> i32;
        safe fn _exit(code: i32) -> !;
    }
    let _turn = turn();
    let (status, report) = profile(|| {
        let (inherited, mut status) = (nvtx::range!("parent"), -1);
        // SAFETY: the child only records, and leaves without running the parent's exit handlers.
        match unsafe { fork() } {
            0 => {
                drop(inherited);
                let own = profile(|| drop(nvtx::range!("child")));
                _exit(i32::from(!own.is_ok_and(|(_, report)| counts(&report) == [("child", 1)])));
            }
            // SAFETY: it only writes the status.
            child => unsafe { waitpid(child, &mut status, 0) },
        };
        status
    })
    .unwrap();
    assert_eq!((status, counts(&report)), (0, vec![("parent", 1)]));
}
