//! When `profile` finalises CUPTI, and when it waits for the GPU, with the stand-in for both.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

use nvtx_profile::{Graphs, Profiler, profile};
use serde_json::{Value, json};

use crate::cupti::{Machine, NEW_GRAPH, function, outcome, with_graph_calls};

fn finalized() -> usize {
    fs::read_to_string(env::var_os("FINALIZED").unwrap()).unwrap_or_default().len()
}

fn call(name: &std::ffi::CStr) {
    // SAFETY: the stand-in's calls that are named here read no argument.
    assert_eq!(unsafe { function::<extern "C" fn() -> i32>(name) }(), 0);
}

/// Does something every 10 ms, and returns whether CUPTI was finalised within so many `turns`.
fn is_finalized_within(turns: u32, meanwhile: fn()) -> bool {
    let before = finalized();
    (0..turns).any(|_| {
        meanwhile();
        thread::sleep(Duration::from_millis(10));
        finalized() > before
    })
}

/// Prints the JSON of the case that `CASE` names.
#[test]
#[ignore = "the other tests run it"]
fn subject() {
    let counts = |recordings| {
        (0..recordings).map(|_| profile(|| ()).map(|_| finalized()).unwrap()).collect::<Vec<_>>()
    };
    let warnings = |profiler: Profiler| {
        profiler.profile(|| nvtx_profile::wall_time(|| ())).unwrap().1.warnings().join(" ")
    };
    let result = match env::var("CASE").unwrap().as_str() {
        "many" => json!([counts(8), is_finalized_within(1000, || ())]),
        "old" => json!([counts(2), is_finalized_within(150, || ())]),
        "threads" => {
            let (done, wait) = (AtomicBool::new(false), || call(c"cudaStreamSynchronize"));
            let beside_another = thread::scope(|scope| {
                profile(|| scope.spawn(wait).join().unwrap()).unwrap();
                scope.spawn(|| {
                    while !done.load(Relaxed) {
                        wait();
                        thread::sleep(Duration::from_millis(1));
                    }
                });
                let seen = finalized() > 0 || is_finalized_within(250, wait);
                done.store(true, Relaxed);
                seen
            });
            json!([beside_another, is_finalized_within(1000, wait)])
        }
        "nodes" => {
            let record = |_| profile(|| call(c"cuGraphLaunch")).map(|_| finalized()).unwrap();
            json!([(0..5).map(record).collect::<Vec<_>>(), counts(1), is_finalized_within(150, || ())])
        }
        "graphs" => {
            let before = counts(5)[4];
            warnings(Profiler::new().graphs(Graphs::Whole));
            json!([finalized() - before, warnings(Profiler::new()).contains("graphs may be missing")])
        }
        _ => {
            let (_, report) = profile(|| call(c"cuStreamBeginCapture_v2")).unwrap();
            call(c"cuStreamEndCapture");
            json!(report.warnings())
        }
    };
    println!("\n{}", json!({ "result": result }));
}

/// Runs a case with that release of CUPTI, which replays the `records` if there are any.
fn run(machine: &Machine, case: &str, version: &str, records: Option<&Path>) -> Value {
    let mut command = machine.subject(Command::new(env::current_exe().unwrap()), "detaching::subject");
    command.env_remove("RECORDS").envs(records.map(|records| ("RECORDS", records)));
    command.env("CASE", case).env("API_VERSION", version).env("FINALIZED", machine.0.path().join(version));
    outcome(&mut command).1["result"].take()
}

#[test]
fn cupti_is_finalised_at_once_and_then_only_when_recordings_stop() {
    let Some(machine) = Machine::usual() else { return };
    assert_eq!(run(&machine, "many", "130001", None), json!([[1, 2, 3, 4, 4, 4, 4, 4], true]));
}

#[test]
fn a_release_that_cannot_be_finalised_safely_never_is() {
    let Some(machine) = Machine::usual() else { return };
    assert_eq!(run(&machine, "old", "22", None), json!([[0, 0], false]));
}

#[test]
fn cupti_is_not_finalised_until_only_one_thread_calls_cuda() {
    let Some(machine) = Machine::usual() else { return };
    assert_eq!(run(&machine, "threads", "130001", None), json!([false, true]));
}

#[test]
fn after_timing_graphs_whole_cupti_is_finalised_at_once_if_they_are_gone_or_the_next_recording_warns() {
    let destroyed = [&NEW_GRAPH[..], &[("cuGraphExecDestroy", 1)]].concat();
    for (calls, version, expected) in [
        (&destroyed[..], "130001", json!([1, false])),
        (&NEW_GRAPH, "130001", json!([0, true])),
        (&destroyed, "22", json!([0, true])),
    ] {
        let Some(machine) = Machine::usual() else { return };
        let records = with_graph_calls(&machine, calls);
        // Only the callbacks are kept. The replayed calls are another thread's, and the work is that of other graphs.
        let lines = fs::read_to_string(&records).unwrap();
        let kept = lines.lines().filter(|line| line.starts_with("00000000"));
        fs::write(&records, kept.map(|line| format!("{line}\n")).collect::<String>()).unwrap();
        assert_eq!(run(&machine, "graphs", version, Some(&records)), expected, "{calls:?}");
    }
}

#[test]
fn cupti_is_never_finalised_once_a_graph_that_it_timed_may_have_been_launched_since() {
    let Some(machine) = Machine::usual() else { return };
    assert_eq!(run(&machine, "nodes", "130001", None), json!([[1, 2, 3, 4, 4], [4], false]));
}

/// The stand-in aborts if the GPU is waited for during a capture.
#[test]
fn an_open_stream_capture_is_not_ruined() {
    let Some(machine) = Machine::usual() else { return };
    let warnings = run(&machine, "capture", "130001", None).to_string();
    assert!(warnings.contains("without waiting for the GPU"), "{warnings}");
}
