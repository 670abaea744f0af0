//! `profile` with a stand-in for the driver and CUPTI. Each test runs `subject` in a process of its own.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, mem};

use nvtx_kit_tests::{data, dependencies, root, syncs, tools};
use nvtx_profile::{Graphs, Profiler};
use nvtx_trace::{Capture, EventKind};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Profiles twice, and prints the second report and what is loaded.
#[test]
#[ignore = "the other tests run it"]
fn subject() {
    let loaded = || fs::read_to_string("/proc/self/maps").unwrap().contains("libcupti");
    drop(nvtx::range!("before"));
    assert!(!loaded(), "CUPTI is loaded though nobody has profiled");
    // The stand-in aborts if it is asked about a stream, as the real one crashes on a destroyed one.
    // SAFETY: no tool is attached yet, so nothing looks at the handle now.
    unsafe { nvtx::name::stream(0x1234_5678_9000 as *mut std::ffi::c_void, "destroyed") };
    let is_set = |name| env::var_os(name).is_some();
    let profiler = Profiler::new().api_calls(!is_set("NO_CALLS")).all_calls(is_set("ALL_CALLS"));
    let profiler = profiler.graphs(if is_set("WHOLE_GRAPHS") { Graphs::Whole } else { Graphs::Nodes });
    // `wall_time` waits for the GPU, which is when the stand-in makes its callbacks.
    let run = || profiler.profile(|| nvtx::range!("work", { nvtx_profile::wall_time(|| 42).0 })).unwrap();
    let (_, (value, report)) = (run(), run());
    assert_eq!((value, report.range("work").unwrap().count), (42, 1));
    if let Some(path) = env::var_os("SAVE") {
        report.save(path).unwrap();
    }
    let busy = nvtx_profile::gpu_time(|| ())
        .map(|((), busy)| busy.as_nanos() as u64)
        .map_err(|error| error.to_string());
    let report: Value = serde_json::from_str(&report.to_json()).unwrap();
    println!(
        "\n{}",
        json!({ "report": report, "busy_ns": busy.as_ref().ok(), "refusal": busy.as_ref().err() })
    );
}

/// Calls the stand-in's runtime from two lines, in each of two recordings.
#[test]
#[ignore = "`a_profiled_closure_gets_its_lines` runs it"]
fn subject_of_call_sites() {
    // SAFETY: that is the signature of the stand-in's function.
    let memset: extern "C" fn(u64, i32, usize) -> i32 = unsafe { function(c"cudaMemset") };
    let first_line = line!() + 2;
    let work = || {
        assert_eq!(memset(0, 0, 1), 0);
        (0..3).for_each(|_| assert_eq!(memset(0, 1, 1), 0));
    };
    let json = |profiler: Profiler| -> Value {
        serde_json::from_str(&profiler.call_sites(true).profile(work).unwrap().1.to_json()).unwrap()
    };
    let reports = [json(Profiler::new()), json(Profiler::new()), json(Profiler::new().api_calls(false))];
    println!("\n{}", json!({ "first_line": first_line, "reports": reports }));
}

/// One of the stand-in's functions.
///
/// # Safety
/// `F` is its type.
pub(crate) unsafe fn function<F>(name: &CStr) -> F {
    unsafe extern "C" {
        fn dlopen(path: *const c_char, flags: i32) -> usize;
        fn dlsym(library: usize, name: *const c_char) -> usize;
    }
    // SAFETY: both names end in a NUL, and the caller promises the type.
    unsafe { mem::transmute_copy(&dlsym(dlopen(c"libcuda.so.1".as_ptr(), 1), name.as_ptr())) }
}

/// A machine whose driver is the stand-in, with CUPTI in `cupti`, a path within its folder.
pub(crate) struct Machine(pub(crate) TempDir);

impl Machine {
    fn new(cupti: &str) -> Option<Self> {
        let (cc, folder) = (tools::program("cc")?, tempfile::tempdir().unwrap());
        let (driver, cupti) = (folder.path().join("driver/libcuda.so.1"), folder.path().join(cupti));
        [&driver, &cupti].iter().for_each(|file| fs::create_dir_all(file.parent().unwrap()).unwrap());
        let mut cc = Command::new(cc);
        cc.args(["-shared", "-fPIC", "-o"]).arg(&driver).arg(root().join("tests/programs/fake_cupti.c"));
        assert!(cc.status().unwrap().success());
        std::os::unix::fs::symlink(driver, cupti).unwrap();
        Some(Self(folder))
    }

    pub(crate) fn usual() -> Option<Self> {
        Self::new("driver/libcupti.so.13")
    }

    pub(crate) fn subject(&self, mut command: Command, test: &str) -> Command {
        command.args(["--exact", test, "--ignored", "--nocapture"]);
        command
            .env("LD_LIBRARY_PATH", self.0.path().join("driver"))
            .env("RECORDS", data("cupti/records-13.txt"));
        command
    }

    /// What the subject printed: all of it, and its JSON.
    fn run(&self, variables: &[(&str, &Path)]) -> (String, Value) {
        outcome(
            self.subject(Command::new(env::current_exe().unwrap()), "cupti::subject")
                .envs(variables.iter().copied()),
        )
    }

    /// What the subject captured from these records.
    pub(crate) fn capture(&self, records: &Path, variables: &[(&str, &str)]) -> Capture {
        let file = self.0.path().join("capture.nvtx");
        let variables = variables.iter().map(|&(name, value)| (name, Path::new(value)));
        self.run(&variables.chain([("RECORDS", records), ("SAVE", &file)]).collect::<Vec<_>>());
        Capture::read(fs::File::open(file).unwrap()).unwrap()
    }

    fn warnings(&self, fault: &str) -> (String, Value) {
        let (_, result) = self.run(&[("FAULT", Path::new(fault))]);
        (result["report"]["warnings"].to_string(), result)
    }
}

pub(crate) fn outcome(command: &mut Command) -> (String, Value) {
    let output = command.output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    let result = serde_json::from_str(printed.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
    (printed, result)
}

/// The stand-in moves times onto our clock by measuring that clock, so they are not exact.
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 0.25, "{value} is not near {expected}");
}

#[test]
fn real_records_of_cupti_12_and_13_give_their_kernels_copies_calls_and_causes() {
    let Some(machine) = Machine::usual() else { return };
    // The kernels' and the copies' nanoseconds, summed from each file's bytes.
    for (file, kernels, copies) in
        [("cupti/records-12.txt", 8896.0, 21024.0), ("cupti/records-13.txt", 9024.0, 21536.0)]
    {
        let (_, result) = machine.run(&[("RECORDS", &data(file))]);
        let (report, device) = (&result["report"], &result["report"]["devices"][0]);
        assert_eq!(report["warnings"], json!([]));
        assert_eq!(device["name"], "Replayed GPU");
        assert_eq!(device["uuid"], "00112233-4455-6677-8899-aabbccddeeff");
        assert_eq!(
            (&report["kernels"][0]["name"], &report["kernels"][0]["count"]),
            (&json!("trig(double*)"), &json!(4))
        );
        assert_near(&report["kernels"][0]["total_ns"], kernels);
        assert_near(&device["busy_ns"], kernels + copies);
        assert_near(&result["busy_ns"], kernels + copies);
        for kind in ["host_to_device", "device_to_host"] {
            let copy = report["copies"].as_array().unwrap().iter().find(|copy| copy["kind"] == kind).unwrap();
            assert_eq!(
                (&copy["count"], &copy["bytes"], &copy["pageable"]),
                (&json!(4), &json!(4 * 4096 * 8), &json!(4))
            );
        }
        let calls = report["api"].as_array().unwrap();
        assert!(calls.iter().any(|call| call["name"] == "cudaLaunchKernel" && call["count"] == 4));
        assert!(calls.iter().any(|call| call["name"] == "cuDeviceTotalMem"));
        let causes: Vec<_> =
            device["causes"].as_array().unwrap().iter().map(|row| row["cause"].as_str().unwrap()).collect();
        assert!(
            ["host", "module_load", "launch_call", "copy_call"].iter().all(|cause| causes.contains(cause)),
            "{causes:?}"
        );
        assert!(!causes.contains(&"unknown"));
    }
}

#[test]
fn a_profiled_closure_gets_its_lines() {
    let Some(machine) = Machine::usual() else { return };
    let mut subject =
        machine.subject(Command::new(env::current_exe().unwrap()), "cupti::subject_of_call_sites");
    let (_, result) = outcome(subject.env_remove("RECORDS"));
    let first_line = result["first_line"].as_u64().unwrap();
    for report in [&result["reports"][0], &result["reports"][1]] {
        let rows = report["call_sites"].as_array().unwrap();
        assert!(
            rows.iter().all(|row| row["api"] == "cudaMemset" && row["file"].to_string().contains("cupti.rs"))
        );
        let mut lines: Vec<_> =
            rows.iter().map(|row| ["line", "count"].map(|key| row[key].as_u64().unwrap())).collect();
        lines.sort_unstable();
        assert_eq!(lines, [[first_line, 1], [first_line + 1, 3]]);
        assert_eq!(report["warnings"], json!([]));
    }
    assert!(result["reports"][2]["warnings"].to_string().contains("Call sites were not recorded"));
}

/// To make a file, run `tests/programs/syncs.cu` under `bare_cupti.c` with `DUMP` set.
#[test]
fn real_synchronisation_records_of_cupti_12_and_13_match_their_calls() {
    let Some(machine) = Machine::usual() else { return };
    let capture = machine.0.path().join("syncs.nvtx");
    // They are from CUPTI 12.0 and 13.0, on an H200.
    for (file, version) in [("cupti/syncs-12.txt", "18"), ("cupti/syncs-13.txt", "130001")] {
        machine.run(&[("RECORDS", &data(file)), ("API_VERSION", Path::new(version)), ("SAVE", &capture)]);
        let seen = syncs::check(&capture, version == "18").unwrap();
        assert!(
            seen.starts_with("cudaStreamWaitEvent: Stream Wait Event stream=14 event=1 context=1, "),
            "{seen}"
        );
    }
}

/// Replays made-up synchronisation records, of `size` bytes each, and describes the events that they give.
fn replay_syncs(machine: &Machine, size: usize, variables: &[(&str, &str)]) -> Vec<String> {
    const NONE: u32 = u32::MAX;
    const NOT_READY: u32 = 600;
    // The type, stream, event, event-sync id and result.
    let syncs = [(2, 13, 5, 9, 0), (1, NONE, 5, 9, NOT_READY), (1, NONE, 5, NONE, 0), (4, NONE, NONE, 0, 0)];
    let mut lines = String::new();
    for ((sync_type, stream, event, sync_id, result), correlation) in syncs.into_iter().zip(1..) {
        let (start, end, context) = (correlation * 1000, correlation * 1000 + 500, 7);
        let words: [u32; 14] =
            [38, sync_type, start, 1, end, 1, correlation, context, stream, event, sync_id, 0, result, 0];
        lines.extend(
            words.iter().flat_map(|word| word.to_le_bytes()).take(size).map(|byte| format!("{byte:02x}")),
        );
        lines.push_str(" -\n");
    }
    let records = machine.0.path().join("records.txt");
    fs::write(&records, lines).unwrap();
    let capture = machine.capture(&records, variables);
    let events = capture.tracks.iter().flat_map(|track| track.events.of(EventKind::Sync));
    events.map(|event| format!("#{} {}", event.correlation, syncs::describe(&capture, &event))).collect()
}

#[test]
fn a_synchronisation_has_only_the_ids_that_apply_and_that_its_release_gives() {
    let Some(machine) = Machine::usual() else { return };
    assert_eq!(
        replay_syncs(&machine, 56, &[]),
        [
            "#1 Stream Wait Event stream=13 event=5 context=7 event_sync=9",
            "#3 Event Synchronize event=5 context=7",
            "#4 Context Synchronize context=7",
        ]
    );
    // CUPTI 12.6 has no event-sync id, and cannot leave out a query that found the work unfinished.
    assert_eq!(
        replay_syncs(&machine, 40, &[("API_VERSION", "24")]),
        [
            "#1 Stream Wait Event stream=13 event=5 context=7",
            "#2 Event Synchronize event=5 context=7",
            "#3 Event Synchronize event=5 context=7",
            "#4 Context Synchronize context=7",
        ]
    );
    assert_eq!(replay_syncs(&machine, 56, &[("NO_CALLS", "1")]), [""; 0]);
}

/// To make a file, run `tests/programs/dependencies.cu` under `bare_cupti.c` with `DUMP` set.
#[test]
fn real_records_of_cupti_12_and_13_say_what_waits_for_what() {
    use dependencies::{event_records, graph_nodes, grids, host_callbacks, managed_memory};
    let Some(machine) = Machine::usual() else { return };
    // They are from CUPTI 12.9 and 13.0, on an H100.
    for (file, version) in [("cupti/dependencies-12.txt", "28"), ("cupti/dependencies-13.txt", "130001")] {
        let capture = machine.capture(&data(file), &[("API_VERSION", version)]);
        assert_eq!(capture.warnings, []);
        for check in [grids, host_callbacks, graph_nodes, managed_memory] {
            check(&capture).unwrap_or_else(|wrong| panic!("{file}: {wrong}"));
        }
        // CUPTI 12.9 is not asked for event records, since it would have the GPU time them.
        assert_eq!(event_records(&capture).is_ok(), version != "28", "{file}");
        let callbacks = capture.tracks.iter().flat_map(|track| track.events.of(EventKind::HostCallback));
        assert_eq!(
            callbacks.map(|callback| capture.name(callback.name)).collect::<Vec<_>>(),
            ["queued_function"; 2]
        );
    }
}

/// No driver that we have recorded on gives these records, so they are made up and added to real ones.
#[test]
fn a_host_function_has_the_times_of_its_run_where_cupti_gives_them() {
    let Some(machine) = Machine::usual() else { return };
    let mut lines = fs::read_to_string(data("cupti/dependencies-13.txt")).unwrap();
    let calls = |name: &str| -> Vec<[u64; 2]> {
        let records = lines.lines().filter(|line| line.starts_with("05000000") && line.contains(name));
        let word =
            |line: &str, at: usize| u64::from_str_radix(&line[2 * at..][..16], 16).unwrap().swap_bytes();
        records.map(|line| [word(line, 8), word(line, 32) & u64::from(u32::MAX)]).collect()
    };
    // A kind and a stream, a correlation id, and a run of 2 ms that starts 50 µs after the call.
    let [start, correlation] = calls("cudaLaunchHostFunc")[0];
    let mut records = vec![vec![58 | 13 << 32, 0, correlation, 0, start + 50_000, start + 2_050_000]];
    for [start, correlation] in calls("cudaGraphLaunch") {
        records.push(vec![56 | 13 << 32, 0, correlation, 0, 0, start + 50_000, start + 2_050_000]);
    }
    for words in records {
        lines.extend(words.iter().map(|word| format!("{:016x}", word.swap_bytes())));
        lines.push_str(" -\n");
    }
    let file = machine.0.path().join("records.txt");
    fs::write(&file, lines).unwrap();
    let seen = dependencies::host_callbacks(&machine.capture(&file, &[("API_VERSION", "130100")])).unwrap();
    assert!(seen.contains("its times"), "{seen}");
}

/// The real records of whole graphs, after made-up callbacks of these calls, each with a graph's handle.
pub(crate) fn with_graph_calls(machine: &Machine, calls: &[(&str, u32)]) -> PathBuf {
    let mut lines = String::new();
    for (&(name, graph), site) in calls.iter().flat_map(|call| [(call, 0), (call, 1)]) {
        let id = match name {
            "cuGraphLaunch" => 514,
            "cuGraphExecDestroy" => 516,
            _ => 643,
        };
        lines.extend(
            [0, 1, id, site, 0, graph, 0, 0, 0, 0].map(|word: u32| format!("{:08x}", word.swap_bytes())),
        );
        lines += &format!(" {name}\n");
    }
    let file = machine.0.path().join("records.txt");
    fs::write(&file, lines + &fs::read_to_string(data("cupti/whole-graphs-13.txt")).unwrap()).unwrap();
    file
}

pub(crate) const NEW_GRAPH: [(&str, u32); 2] = [("cuGraphInstantiateWithFlags", 1), ("cuGraphLaunch", 1)];

#[test]
fn a_whole_graph_is_one_kernel() {
    let Some(machine) = Machine::usual() else { return };
    let capture = machine.capture(&with_graph_calls(&machine, &NEW_GRAPH), &[("WHOLE_GRAPHS", "1")]);
    dependencies::whole_graphs(&capture).unwrap();
    assert!(capture.threads.iter().all(|thread| thread.events.of(EventKind::GraphNode).is_empty()));
    assert_eq!(capture.warnings, []);
}

/// The stand-in aborts if it is to time such a graph whole, as the real one crashes.
#[test]
fn a_graph_that_is_older_than_the_recording_is_not_timed_whole() {
    let Some(machine) = Machine::usual() else { return };
    let older = [("cuGraphLaunch", 2)];
    for (calls, effect) in [
        ([&older[..], &NEW_GRAPH].concat(), "were timed by node"),
        ([&NEW_GRAPH[..], &older].concat(), "may be missing"),
    ] {
        let capture = machine.capture(&with_graph_calls(&machine, &calls), &[("WHOLE_GRAPHS", "1")]);
        assert!(format!("{:?}", capture.warnings).contains(effect), "{:?}", capture.warnings);
    }
}

#[test]
fn calls_that_only_read_state_are_recorded_only_if_asked_for() {
    let Some(machine) = Machine::usual() else { return };
    let recorded = |variables: &[(&str, &str)]| {
        let capture = machine.capture(&data("cupti/dependencies-13.txt"), variables);
        let calls = || capture.threads.iter().flat_map(|thread| &thread.calls);
        ["cudaGetDevice", "cuDeviceGetAttribute", "cudaMalloc", "cuKernelGetName"]
            .map(|name| calls().any(|call| &capture.strings[call.name] == name))
    };
    assert_eq!(recorded(&[]), [false, false, true, false]);
    assert_eq!(recorded(&[("ALL_CALLS", "1")]), [true, true, true, false]);
}

#[test]
fn a_refusal_to_count_managed_memory_is_a_warning_only_for_a_program_that_uses_it() {
    let Some(machine) = Machine::usual() else { return };
    let capture = |file| machine.capture(&data(file), &[("FAULT", "no-managed")]);
    assert_eq!(capture("cupti/records-13.txt").warnings, []);
    let capture = capture("cupti/dependencies-13.txt");
    assert!(format!("{:?}", capture.warnings).contains("page faults and migrations were not recorded"));
    dependencies::grids(&capture).unwrap();
}

#[test]
fn api_calls_can_be_left_out() {
    let Some(machine) = Machine::usual() else { return };
    let report = &machine.run(&[("NO_CALLS", Path::new("1"))]).1["report"];
    assert_eq!((&report["api"], &report["kernels"][0]["count"]), (&json!([]), &json!(4)));
}

#[test]
fn cupti_is_found_in_a_toolkits_extras_in_a_wheel_and_by_name() {
    for (variable, value, cupti) in [
        ("CUDA_HOME", "cuda", "cuda/extras/CUPTI/lib64/libcupti.so.12"),
        ("VIRTUAL_ENV", "venv", "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13"),
        ("PATH", "venv/bin", "venv/lib/python3.9/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"),
        ("NVTX_KIT_CUPTI", "odd/name.so", "odd/name.so"),
    ] {
        let Some(machine) = Machine::new(cupti) else { return };
        let (_, result) = machine.run(&[(variable, &machine.0.path().join(value))]);
        assert_eq!(
            result["report"]["kernels"][0]["count"], 4,
            "{variable}: {}",
            result["report"]["warnings"]
        );
    }
}

#[test]
fn each_reason_for_having_no_device_is_given_and_the_ranges_are_kept() {
    let Some(machine) = Machine::usual() else { return };
    for (fault, reason) in [
        ("no-device", "CUDA_ERROR_NO_DEVICE"),
        ("mismatch", "newer than the driver"),
        ("taken", "Another CUPTI client"),
    ] {
        let (warnings, result) = machine.warnings(fault);
        assert!(
            warnings.contains(reason) && result["refusal"].as_str().unwrap().contains(reason),
            "{result}"
        );
        assert_eq!(result["report"]["devices"], json!([]));
    }
    let (_, result) = machine.run(&[("NVTX_KIT_CUPTI", Path::new("/nowhere/libcupti.so"))]);
    assert!(result["report"]["warnings"][0].as_str().unwrap().contains("NVTX_KIT_CUPTI"));
}

#[test]
fn lost_records_are_counted_and_the_rest_kept() {
    let Some(machine) = Machine::usual() else { return };
    let (warnings, result) = machine.warnings("unfinished");
    assert!(warnings.contains("2 GPU records were left out"), "{warnings}");
    assert_eq!(result["report"]["kernels"][0]["count"], 2);
    assert!(machine.warnings("dropped").0.contains("CUPTI dropped 7"));
    let (warnings, result) = machine.warnings("incomplete");
    assert!(warnings.contains("hid those after it"), "{warnings}");
    assert_eq!(result["report"]["copies"][0]["count"], 1);
}

#[test]
fn gpu_time_is_an_error_if_work_was_lost_and_only_then() {
    let Some(machine) = Machine::usual() else { return };
    for (fault, reason) in [
        ("unfinished", "left out"),
        ("dropped", "dropped 7"),
        ("incomplete", "hid those"),
        ("fatal", "gave up"),
        ("old-gpu", "does not support"),
    ] {
        let result = machine.warnings(fault).1;
        assert!(result["refusal"].as_str().is_some_and(|error| error.contains(reason)), "{fault}: {result}");
    }
    let managed = [("FAULT", Path::new("no-managed")), ("RECORDS", &data("cupti/dependencies-13.txt"))];
    assert!(machine.run(&managed).1["busy_ns"].is_u64());
}

/// No GPU that we have recorded on gives these records, so they are made up.
#[test]
fn batched_copies_decompression_and_the_drivers_own_launches_are_read() {
    let Some(machine) = Machine::usual() else { return };
    const T: u64 = 1 << 40;
    let records: [&[u64]; 4] = [
        &[48, T, T + 500, 77 << 32, 1],
        // A copy within the device that stands for 5, and the unpacking of 300 bytes.
        &[1 | 8 << 32, 700, T + 1000, T + 2000, 0, 7 | 1 << 32, 0, 0, 0, 0, 0, 5],
        &[54, 7 << 32, 0, 1, 300, 0, T + 3000, T + 4000],
        // The overhead of a flush, on a thread whose id is part of a `pthread_t`.
        &[17 | 1 << 48, 2, 555_741_184, T, T + 100, 0, 0],
    ];
    let line = |words: &[u64]| {
        words.iter().map(|word| format!("{:016x}", word.swap_bytes())).collect::<String>() + " -\n"
    };
    let file = machine.0.path().join("records.txt");
    fs::write(&file, records.map(line).concat()).unwrap();
    let capture = machine.capture(&file, &[]);
    assert!(capture.threads.iter().all(|thread| thread.tid != 555_741_184));
    let report = nvtx_report::Report::new(capture);
    let [copies] = report.copies() else { panic!("{report}") };
    assert_eq!((copies.kind, copies.count, copies.bytes), ("device_to_device", 6, 1000));
    assert_eq!((report.api_calls().len(), report.warnings()), (1, &[][..]));
}

#[test]
fn when_cupti_gives_up_the_report_says_why_and_the_next_call_starts_afresh() {
    let Some(machine) = Machine::usual() else { return };
    let warnings = machine.warnings("fatal").0;
    assert!(warnings.contains("later GPU work is missing (error 8: Out of device memory)."), "{warnings}");
}

#[test]
fn under_nsight_systems_it_steps_aside_and_brackets_the_closure() {
    let (Some(machine), Some(nsys)) = (Machine::usual(), tools::program("nsys")) else { return };
    let mut command = Command::new(nsys);
    command
        .args(["profile", "-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o"])
        .arg(machine.0.path().join("timeline"));
    // Nsight Systems itself must not find the stand-in.
    command.arg(format!("--env-var=LD_LIBRARY_PATH={}", machine.0.path().join("driver").display()));
    command.arg(env::current_exe().unwrap());
    let (printed, result) = outcome(machine.subject(command, "cupti::subject").env_remove("LD_LIBRARY_PATH"));
    let calls: Vec<_> =
        printed.lines().filter_map(|line| line.rsplit_once("cuProfilerSt")).map(|(_, call)| call).collect();
    assert_eq!(calls[..4], ["art", "op", "art", "op"]);
    assert!(result["report"]["warnings"][0].as_str().unwrap().starts_with("Nsight Systems is attached"));
    assert_eq!(result["report"]["devices"], json!([]));
}

#[test]
fn valgrind_finds_no_fault_and_no_leak() {
    let (Some(machine), Some(valgrind)) = (Machine::usual(), tools::program("valgrind")) else { return };
    let mut command = Command::new(valgrind);
    command.args([
        "-q",
        "--error-exitcode=9",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite",
        "--show-leak-kinds=definite",
    ]);
    command.arg(env::current_exe().unwrap()).env("FAULT", "queue-full");
    assert_eq!(
        outcome(&mut machine.subject(command, "cupti::subject")).1["report"]["kernels"][0]["count"],
        4
    );
}
