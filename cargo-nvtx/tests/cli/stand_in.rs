//! What is kept of GPU work, and which CUPTI is loaded, with the stand-in for the driver and CUPTI.

use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use nvtx_kit_tests::{root, tools};
use serde_json::Value;

use crate::support::{Folder, Run, assert_warns};

/// A folder that has the stand-in as its driver.
pub(crate) fn with_driver() -> Option<Folder> {
    let (cc, folder) = (tools::program("cc")?, Folder::new());
    let source = root().join("tests/programs/fake_cupti.c");
    folder.command(cc).args(["-shared", "-fPIC", "-o", "libcuda.so.1"]).arg(source).ends(0);
    Some(folder)
}

/// The same with `stand_in_client.c`, and no CUPTI.
fn with_client() -> Option<Folder> {
    let folder = with_driver()?;
    folder.compile_with("stand_in_client", &["-L.", "-l:libcuda.so.1"])?;
    Some(folder)
}

fn machine() -> Option<Folder> {
    with_client().inspect(|folder| symlink("libcuda.so.1", folder.path("libcupti.so.13")).unwrap())
}

/// Builds a library from C, under its file's name. What it lacks, it takes from the stand-in.
fn library(folder: &Folder, path: &str, source: &str, flags: &[&str]) {
    folder.write(&format!("{path}.c"), source);
    let name = format!("-Wl,--no-as-needed,-soname,{}", path.rsplit('/').next().unwrap());
    let mut cc = folder.command("cc");
    cc.args(["-shared", "-fPIC", &name, &format!("{path}.c"), "-o", path, "-L.", "-l:libcuda.so.1"])
        .args(flags)
        .ends(0);
}

fn exec(folder: &Folder, options: &str, mode: &str) -> Command {
    let mut exec =
        folder.nvtx(&format!("exec --no-calibration --save run.nvtx {options} -- ./stand_in_client {mode}"));
    exec.env("LD_LIBRARY_PATH", folder.path("")).env_remove("NVTX_KIT_CUPTI");
    exec
}

pub(crate) fn steps(report: &Value) -> u64 {
    let mut kernels = report["kernels"].as_array().unwrap().iter();
    kernels.find(|kernel| kernel["name"] == "step").map_or(0, |kernel| kernel["count"].as_u64().unwrap())
}

/// Runs a mode that waits for its input, until the journal shows the kernels that it has finished.
fn report_after_flush(folder: &Folder, mode: &str) -> Value {
    let mut running = exec(folder, "", mode).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let on_disk = |_| {
        thread::sleep(Duration::from_millis(100));
        let partial = folder.names().into_iter().find(|name| name.contains("partial"))?;
        let read = folder.nvtx(&format!("report --format json {partial}/journal.nvtx")).ran();
        read.status.success().then(|| steps(&read.json())).filter(|&steps| steps > 1080)
    };
    let seen = (0..200).find_map(on_disk);
    drop(running.stdin.take());
    running.wait().unwrap();
    assert!(seen.is_some(), "{:?}", folder.names());
    folder.report("run.nvtx")
}

#[test]
fn work_that_finished_beside_a_running_kernel_survives_a_kill_and_the_rest_is_counted() {
    let Some(folder) = machine() else { return };
    let report = report_after_flush(&folder, "killed-beside-endless");
    // The running kernel hides the few that follow it in its buffer.
    assert_warns(&report, &format!("{} of 1,101 launches", 1101 - steps(&report)));
    assert_eq!(report["devices"][0]["name"], "Replayed GPU");
}

#[test]
fn work_that_was_read_early_is_not_written_again() {
    let Some(folder) = machine() else { return };
    let report = report_after_flush(&folder, "beside-endless");
    assert_eq!((steps(&report), &report["api"][0]["count"]), (1100, &1101.into()));
}

#[test]
fn a_failed_gpu_loses_no_finished_kernel_and_the_call_and_the_kernel_are_named() {
    let Some(folder) = machine() else { return };
    for (options, mode, unfinished) in [
        ("", "fails", "finished is fails, submitted in lookup."),
        ("", "fails-and-aborts", "finished is fails, submitted in lookup."),
        ("--no-api-calls", "fails-and-aborts", "finished is fails."),
        ("", "fails-in-two-streams", "in each of 2 streams, is fails, submitted in lookup; other."),
    ] {
        exec(&folder, options, mode).ran().says("The GPU failed with CUDA_ERROR_ASSERT");
        let report = folder.report("run.nvtx");
        assert_eq!(steps(&report), 100, "{mode}");
        assert_warns(&report, "cudaStreamSynchronize returned that first");
        assert_warns(&report, unfinished);
    }
}

#[test]
fn a_range_that_opens_the_gate_does_not_wait_for_a_flush() {
    let Some(folder) = machine() else { return };
    exec(&folder, "--inside window", "annotates-during-flush").env("SLOW_FLUSH", "flushing").ends(0);
    assert_eq!(steps(&folder.report("run.nvtx")), 5);
}

#[test]
fn a_library_that_is_loaded_later_gets_its_own_newer_cupti() {
    let Some(folder) = with_client() else { return };
    library(&folder, "libcupti.so.12", "", &[]);
    library(&folder, "wheel/libcupti.so.12", "void added_later(void) {}", &[]);
    let source = "void added_later(void); void profile(void) { added_later(); }";
    let own = ["wheel/libcupti.so.12", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/wheel"];
    library(&folder, "plugin.so", source, &own);
    exec(&folder, "", "loads ./plugin.so").ends(0);
    assert_eq!(steps(&folder.report("run.nvtx")), 100);
}

#[test]
fn a_cupti_that_is_broken_or_refused_or_too_new_for_the_gpu_gives_way_to_the_next() {
    const NVML: &str = "int nvmlInit_v2(void) { return 0; } int nvmlShutdown(void) { return 0; }
        int nvmlDeviceGetCount_v2(int* count) { *count = 1; return 0; }
        int nvmlDeviceGetHandleByIndex_v2(void) { return 0; }
        int nvmlDeviceGetCudaComputeCapability(void* gpu, int* major, int* minor) { *major = 7, *minor = 0; return 0; }";
    const REFUSED: &str = "int cuptiSubscribe(void) { return 15; }";
    const FROM_TURING: &str = "int cuptiActivityEnable(void) { return 0; }
        int cuptiComputeCapabilitySupported(int major, int minor, int* is) { *is = 10 * major + minor >= 75; return 0; }";
    let Some(folder) = with_client() else { return };
    library(&folder, "libnvidia-ml.so.1", NVML, &[]);
    library(&folder, "libcupti.so.12", "", &[]);
    for source in [Some(REFUSED), Some(FROM_TURING), None] {
        match source {
            Some(source) => library(&folder, "libcupti.so.13", source, &[]),
            None => folder.write("libcupti.so.13", "\x7fELF\x02 and no more"),
        }
        exec(&folder, "", "steps").ends(0);
        assert_eq!(steps(&folder.report("run.nvtx")), 100, "{source:?}");
    }
    exec(&folder, "", "steps").env("FAULT", "old-gpu").ends(0).says("does not support GPU 0");
}

#[test]
fn a_newer_major_release_is_named_and_can_be_tried() {
    let Some(folder) = with_client() else { return };
    library(&folder, "libcupti.so.14", "", &[]);
    let mut alone = exec(&folder, "", "steps");
    alone.env("PATH", "").env_remove("CUDA_HOME").ends(0);
    // A machine that has a toolkit would find that instead.
    if !fs::exists("/usr/local/cuda").unwrap() {
        assert_warns(
            &folder.report("run.nvtx"),
            "libcupti.so.14 is newer than any CUPTI that this release knows",
        );
    }
    exec(&folder, "", "steps").env("NVTX_KIT_CUPTI", folder.path("libcupti.so.14")).ends(0);
    assert_eq!(steps(&folder.report("run.nvtx")), 100);
}
