//! Budgets in real tests, with the stand-in for the driver and CUPTI. Each of `subjects` passes if its budget does
//! what it should, and runs in a process that has the stand-in.

use std::env;
use std::ffi::c_char;
use std::process::Command;

use nvtx_kit_tests::{root, tools};

use crate::cupti::{Machine, function};

fn launch_kernel(name: &'static std::ffi::CStr) -> i32 {
    // SAFETY: that is the signature of the stand-in's function, which keeps the name.
    unsafe { function::<extern "C" fn(*const c_char, u32) -> i32>(c"launch")(name.as_ptr(), 7) }
}

pub(crate) fn launch() -> i32 {
    launch_kernel(c"step")
}

/// Runs the subjects whose names have this prefix, side by side in one process. There must be `count` of them.
fn run(prefix: &str, count: usize, variables: &[(&str, &str)]) {
    let Some(machine) = Machine::usual() else { return };
    let mut tests = Command::new(env::current_exe().unwrap());
    tests.args([&format!("budgets::subjects::{prefix}"), "--ignored", "--test-threads=8"]);
    tests.env("LD_LIBRARY_PATH", machine.0.path().join("driver")).envs(variables.iter().copied());
    let output = tests.output().unwrap();
    let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap()).concat();
    assert!(output.status.success() && printed.contains(&format!(" {count} passed")), "{printed}");
}

#[test]
fn tests_that_run_side_by_side_each_get_their_own_verdict() {
    run("parallel", 7, &[]);
}

#[test]
fn a_test_with_no_budget_that_uses_the_same_range_meanwhile_is_not_blamed() {
    run("neighbours", 2, &[]);
}

#[test]
fn with_no_gpu_or_under_another_profiler_nothing_passes() {
    for (variable, reason) in [
        (("FAULT", "no-device"), "no usable GPU"),
        (("FAULT", "taken"), "Another CUPTI client"),
        (("NSYS_PROFILING_SESSION_ID", "1"), "Nsight Systems"),
        (("NVTX_KIT_JOURNAL", "unused"), "`cargo nvtx` is recording"),
    ] {
        run("no_gpu", 1, &[variable, ("REASON", reason)]);
    }
}

#[test]
fn a_tool_that_launched_the_test_sees_it_run() {
    let (Some(cc), folder) = (tools::program("cc"), tempfile::tempdir().unwrap()) else { return };
    let (tool, mut cc) = (folder.path().join("tool.so"), Command::new(cc));
    cc.args(["-shared", "-fPIC", "-DENTRIES=8", "-o"])
        .arg(&tool)
        .arg(root().join("tests/programs/bridge_tool.c"));
    assert!(cc.status().unwrap().success());
    run(
        "under_a_tool",
        1,
        &[("NVTX_INJECTION64_PATH", tool.to_str().unwrap()), ("NVTX_KIT_JOURNAL", "unused")],
    );
}

#[test]
fn with_lost_records_nothing_passes() {
    run("lost", 1, &[("FAULT", "dropped"), ("REASON", "dropped 7 GPU records")]);
    run("lost", 1, &[("FAULT", "incomplete"), ("REASON", "may be missing")]);
    run("lost", 1, &[("FAULT", "old-gpu"), ("REASON", "does not support GPU 0")]);
    run("failed", 1, &[]);
}

mod subjects {
    use std::panic::catch_unwind;
    use std::sync::Barrier;
    use std::time::Duration;
    use std::{env, thread};

    use nvtx_profile::{Budget, BudgetError, Threads};

    use super::{function, launch, launch_kernel};

    /// The stand-in's calls.
    #[derive(Clone, Copy)]
    struct Cuda {
        wait: extern "C" fn(usize) -> i32,
        allocate: extern "C" fn(&mut u64, usize) -> i32,
        upload: extern "C" fn(i32) -> i32,
        launch: extern "C" fn(*const super::c_char, u32) -> i32,
    }

    fn cuda() -> Cuda {
        // SAFETY: those are the signatures of the stand-in's functions.
        unsafe {
            Cuda {
                wait: function(c"cudaStreamSynchronize"),
                allocate: function(c"cuMemAlloc_v2"),
                upload: function(c"upload"),
                launch: function(c"launch"),
            }
        }
    }

    fn wait() -> i32 {
        (cuda().wait)(0)
    }

    fn strict() -> Budget {
        Budget::new("step").no_syncs().no_allocations().no_pageable_copies().max_launches(2)
    }

    fn exceeded<T: std::fmt::Debug>(outcome: Result<T, BudgetError>) -> String {
        let Err(BudgetError::Exceeded { message, .. }) = outcome else { panic!("{outcome:?}") };
        message
    }

    #[track_caller]
    fn assert_unchecked<T: std::fmt::Debug>(outcome: Result<T, BudgetError>, reason: &str) {
        let Err(BudgetError::Unchecked { message, .. }) = outcome else { panic!("{outcome:?}") };
        assert!(message.contains("could not be checked") && message.contains(reason), "{message}");
    }

    #[nvtx::annotate]
    fn step(cuda: Cuda) {
        (cuda.upload)(0);
        launch();
        launch();
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn parallel_planted_faults_have_their_lines() {
        let (cuda, first_line) = (cuda(), line!() + 3);
        let flawed = || {
            let _step = nvtx::range!("step");
            assert_eq!((cuda.wait)(0), 0);
            assert_eq!((cuda.allocate)(&mut 0, 1), 0);
            assert_eq!((cuda.upload)(1), 0);
            (0..3).for_each(|_| assert_eq!((cuda.launch)(c"step".as_ptr(), 7), 0));
        };
        let budget = Budget::new("step");
        for ((budget, offence), line) in [
            (budget.clone().no_syncs(), "1× cudaStreamSynchronize in "),
            (budget.clone().no_allocations(), "1× cuMemAlloc in "),
            (budget.clone().no_pageable_copies(), "1× cuMemcpyHtoDAsync in "),
            (budget.max_launches(2), "3× cuLaunchKernel in "),
        ]
        .into_iter()
        .zip(first_line..)
        {
            let message = exceeded(budget.check(flawed));
            let [_, _, listed] = message.lines().collect::<Vec<_>>()[..] else { panic!("{message}") };
            assert!(listed.contains(offence) && listed.contains(&format!("budgets.rs:{line})")), "{message}");
        }
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn parallel_the_fixed_program_passes_every_time_whatever_is_done_around_the_range() {
        for round in 0..1000 {
            let value = strict().assert(|| {
                (cuda().allocate)(&mut 0, 1);
                (0..3).for_each(|_| step(cuda()));
                wait();
                round
            });
            assert_eq!(value, round);
        }
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn parallel_warm_up_is_judged_unless_it_is_left_out() {
        let steps = || {
            nvtx::range!("step", { (cuda().allocate)(&mut 0, 1) });
            nvtx::range!("step", { launch() })
        };
        assert!(exceeded(strict().check(steps)).contains("leave them out with `warm_up`"));
        strict().warm_up(1).assert(steps);
        assert_unchecked(strict().warm_up(2).check(steps), "2 calls, and none after the warm-up");
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn parallel_work_that_is_handed_to_another_thread_never_passes_unasked() {
        let hand_over = || nvtx::range!("step", { thread::spawn(wait).join().unwrap() + launch() });
        assert_unchecked(strict().check(hand_over), "Threads::All");
        assert!(exceeded(strict().threads(Threads::All).check(hand_over)).contains(", on thread "));
        strict().threads(Threads::Own).assert(hand_over);

        let elsewhere = || thread::spawn(|| step(cuda())).join().unwrap();
        assert_unchecked(strict().check(elsewhere), "only on other threads");
        strict().threads(Threads::All).assert(elsewhere);
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn parallel_the_polls_of_a_future_are_one_call() {
        #[nvtx::annotate]
        async fn step(launches: u32) {
            for _ in 0..launches {
                launch();
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_time()
            .build()
            .unwrap()
            .block_on(async {
                strict().check_async(step(2)).await.unwrap();
                assert!(exceeded(strict().check_async(step(3)).await).contains("It made 3 launches"));
                let side_by_side = async |launches| {
                    for task in [2, launches, 2].map(step).map(tokio::spawn) {
                        task.await.unwrap();
                    }
                };
                let budget = strict().threads(Threads::All);
                budget.check_async(side_by_side(2)).await.unwrap();
                assert!(
                    exceeded(budget.check_async(side_by_side(3)).await).contains("Of its 3 calls, 1 made 3")
                );
            });
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn parallel_a_check_of_nothing_does_not_pass() {
        assert_unchecked(
            strict().check(|| nvtx::range!("stop", { launch() })),
            "never ran. These did: `stop`.",
        );
        assert_unchecked(strict().check(|| nvtx::range!("step").end()), "no CUDA call at all");
        assert_unchecked(strict().check(|| (nvtx::range!("step"), launch())), "still open");
        assert_unchecked(Budget::new("step").check(|| step(cuda())), "no limit");
        let panic = catch_unwind(|| strict().assert(|| ())).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("could not be checked"));
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn parallel_a_panic_or_a_nested_check_harms_no_other() {
        let panic = catch_unwind(|| strict().assert(|| panic!("the test's own"))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"the test's own"));
        strict().assert(|| {
            assert_unchecked(strict().check(|| step(cuda())), "This thread is already");
            step(cuda());
        });
    }

    static MEETING: Barrier = Barrier::new(2);

    #[test]
    #[ignore = "it needs the stand-in"]
    fn neighbours_with_a_budget() {
        strict().assert(|| nvtx::range!("step", { [MEETING.wait(), MEETING.wait()].map(|_| launch()) }));
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn neighbours_with_none() {
        MEETING.wait();
        assert_eq!(nvtx::range!("step", { wait() }), 0);
        MEETING.wait();
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn no_gpu() {
        let outcome = strict().check(|| unreachable!());
        let Err(BudgetError::NoGpu { message, .. }) = outcome else { panic!("{outcome:?}") };
        assert!(
            message.contains("could not be checked") && message.contains(&env::var("REASON").unwrap()),
            "{message}"
        );
        assert!(catch_unwind(|| strict().assert(|| ())).is_err());
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn under_a_tool() {
        let mut has_run = false;
        let outcome = strict().check(|| nvtx::range!("step", { has_run = launch() == 0 }));
        assert!(has_run && matches!(outcome, Err(BudgetError::NoGpu { .. })), "{outcome:?}");
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn lost() {
        assert_unchecked(strict().check(|| step(cuda())), &env::var("REASON").unwrap());
    }

    #[test]
    #[ignore = "it needs the stand-in"]
    fn failed() {
        assert_unchecked(strict().check(|| nvtx::range!("step", { launch_kernel(c"fails") })), "failed");
    }
}
