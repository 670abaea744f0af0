//! `--standby`, `capture`, and `--duration` on a program that runs on.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Child;

use nvtx_kit_tests::tools;
use serde_json::Value;

use crate::server::{Server, troubles};
use crate::stand_in::steps;
use crate::subject::Playing;
use crate::support::{EXECUTABLE, Folder, Run, assert_warns, count, may_sample};

const BRIEFLY: &str = "--duration 300ms";

fn signal(pid: u32, signal: i32) {
    // SAFETY: no pointers.
    unsafe { libc::kill(pid as i32, signal) };
}

/// A capture that would last an hour, once it is recording.
fn long_capture(server: &Server) -> Child {
    let capture = server.capture(server.pid, "--duration 1h --save long.nvtx").spawn().unwrap();
    server.wait_until(|| {
        let partial = server.folder.names().into_iter().find(|name| name.starts_with("long.nvtx.partial"));
        let read = partial
            .map(|name| server.folder.nvtx(&format!("report --format json {name}/journal.nvtx")).ran());
        read.is_some_and(|read| read.status.success() && steps(&read.json()) > 0)
    });
    capture
}

fn report_of(capture: Child) -> Value {
    let output = capture.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_program_is_captured_again_and_again_and_left_as_it_was() {
    let Some(mut server) = Server::in_c("--standby") else { return };
    let about = |what: &str| format!("/proc/{}/{what}", server.pid);
    let descriptors = || fs::read_dir(about("fd")).unwrap().count();
    let maps = fs::read_to_string(about("maps")).unwrap();
    assert!(
        !maps.contains("cupti") && !maps.contains("journal") && !server.has_thread("nvtx-flush"),
        "{maps}"
    );
    assert!(server.log().contains(&format!("cargo nvtx capture {} ", server.command_pid())));

    let mut after_first = None;
    for pid in [server.command_pid(), server.pid, server.pid, server.command_pid()] {
        let report = server.capture(pid, BRIEFLY).ends(0).json();
        assert_eq!(troubles(&report), [""; 0]);
        let requests = count(&report, "request");
        // CUPTI starts a moment before the ranges, and stops a moment after.
        assert!(requests > 0 && steps(&report) + 1 >= requests, "{report}");
        assert_eq!((count(&report, "serving"), &report["threads"][0]["name"]), (0, &"acceptor".into()));
        assert_eq!(descriptors(), *after_first.get_or_insert(descriptors()));
    }
    server.wait_until(|| server.folder.path("finalized").exists() && !server.has_thread("nvtx-finalize"));
    assert!(!server.has_thread("nvtx-flush"));
    assert!(steps(&server.capture(server.pid, BRIEFLY).ends(0).json()) > 0);
    assert_eq!(fs::read_dir(server.folder.path("tmp")).unwrap().count(), 0);
    server.end();
}

#[test]
fn a_journal_takes_no_room_once_its_capture_has_ended() {
    let Some(server) = Server::in_c("--standby") else { return };
    let capture = long_capture(&server);
    let partial = server.folder.names().into_iter().find(|name| name.contains("partial")).unwrap();
    let journal = fs::File::open(server.folder.path(&partial).join("journal.nvtx")).unwrap();
    let blocks = journal.metadata().unwrap().blocks();
    signal(capture.id(), libc::SIGTERM);
    assert!(steps(&report_of(capture)) > 0);
    assert!(journal.metadata().unwrap().blocks() < blocks);
}

#[test]
fn a_second_capture_is_refused_until_the_first_has_ended_or_been_killed() {
    let Some(mut server) = Server::in_c("--standby") else { return };
    let mut first = long_capture(&server);
    server
        .capture(server.command_pid(), BRIEFLY)
        .ends(1)
        .says("another capture of this program is under way");
    first.kill().and_then(|()| first.wait()).unwrap();
    server.wait_until(|| !server.has_thread("nvtx-flush"));
    assert!(steps(&server.capture(server.pid, BRIEFLY).ends(0).json()) > 0);
    server.end();
}

#[test]
fn a_program_that_ends_in_a_window_loses_no_work() {
    let Some(mut server) = Server::in_c("--standby") else { return };
    let capture = long_capture(&server);
    server.end();
    let report = report_of(capture);
    assert!(steps(&report) + 1 >= count(&report, "request"), "{report}");
    assert_eq!(troubles(&report).len(), 1, "{report}");
    assert_warns(&report, "ended, or began to run another program, before the window did");
}

#[test]
fn a_forked_worker_is_captured_with_its_parent_or_alone() {
    let Some(mut server) = Server::in_c("--standby") else { return };
    let worker = server.order("fork");
    for (pid, has_requests) in [(server.pid, true), (worker, false), (server.command_pid(), true)] {
        let report = server.capture(pid, BRIEFLY).ends(0).json();
        assert_eq!(
            (count(&report, "job") > 0, count(&report, "request") > 0),
            (true, has_requests),
            "{report}"
        );
        assert_eq!(troubles(&report), [""; 0]);
    }
    server.end();
}

#[test]
fn short_lived_workers_are_recorded_from_their_first_event_and_share_one_warning() {
    let Some(mut server) = Server::in_c("--standby") else { return };
    let capture = long_capture(&server);
    (0..20).for_each(|_| _ = server.order("errand"));
    signal(capture.id(), libc::SIGTERM);
    let report = report_of(capture);
    assert_eq!((count(&report, "errand"), troubles(&report).len()), (20, 1), "{report}");
    assert_warns(&report, "20 processes, such as");
}

#[test]
fn a_program_whose_main_thread_has_left_ends_with_its_last_thread() {
    let Some(mut server) = Server::in_c("--standby") else { return };
    server.order("leave");
    server.wait_until(|| !fs::exists(format!("/proc/{}", server.pid)).unwrap());
    server.end();
}

#[test]
fn memory_is_bounded_however_many_names_are_registered_or_ranges_left_open() {
    let Some(mut server) = Server::in_c("--standby --when request>1h") else { return };
    let mut kib_after_litter = || {
        let status = fs::read_to_string(format!("/proc/{}/status", server.order("litter"))).unwrap();
        let line = status.lines().find(|line| line.starts_with("RssAnon")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    let [first, _, third] = [(); 3].map(|()| kib_after_litter());
    assert!(third < first + 512, "{first} KiB, then {third} KiB");
}

#[test]
fn cupti_stays_where_detaching_could_crash_the_program_and_the_report_says_so() {
    for (order, until) in
        [("crowd", "at most one of its threads has called CUDA"), ("graph", "could break CUDA graphs")]
    {
        let Some(mut server) = Server::in_c("--standby") else { return };
        server.order(order);
        assert_warns(&server.capture(server.pid, BRIEFLY).ends(0).json(), until);
        assert_eq!(server.has_thread("nvtx-finalize"), order == "crowd");
        assert!(!server.folder.path("finalized").exists());
        server.end();
    }
}

#[test]
fn a_rust_program_evaluates_nothing_between_captures_and_can_be_sampled_in_one() {
    let folder = Folder::new();
    let mut command = folder.nvtx("exec --standby --");
    let mut server = Server::start(folder, command.playing("serve"));
    server.order("is quiet");
    let sampling = if may_sample() { "--sample" } else { "" };
    let report = server.capture(server.pid, &format!("--duration 1s {sampling}")).ends(0).json();
    assert!(count(&report, "request") > 0 && count(&report, "done") == 0, "{report}");
    assert!(sampling.is_empty() || report["hot_functions"].to_string().contains("tokenize"), "{report}");
    server.order("is quiet");
    server.end();
}

#[test]
fn a_wrong_process_is_a_clear_error() {
    let folder = Folder::new();
    let capture = |pid: u32| folder.nvtx(&format!("capture {pid} {BRIEFLY}"));
    capture(u32::MAX).ends(1).says("there is no process 4294967295");
    capture(0).ends(1).says("there is no process 0");
    capture(std::process::id()).ends(1).says("is not standing by; start its program with");
    folder.nvtx("capture 1").ends(2).says("--duration");
    folder.nvtx("capture 1 --duration 0").ends(2).says("more than 0");

    let mut command = folder.nvtx("exec --standby -- sh -c");
    let server = Server::start(folder, command.arg("while read order; do echo $$; done"));
    server.capture(server.pid, BRIEFLY).ends(1).says("has made no NVTX or CUDA call yet");
}

#[test]
fn only_the_same_user_can_ask() {
    // SAFETY: no pointers.
    if unsafe { libc::geteuid() } != 0 {
        return tools::skip("becoming another user needs root");
    }
    let Some(mut server) = Server::in_c("--standby") else { return };
    let open = Folder::plain();
    fs::set_permissions(open.path(""), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    fs::copy(EXECUTABLE, open.path("cargo-nvtx")).unwrap();
    let mut other = open.command(open.path("cargo-nvtx"));
    other.args(["capture", &server.pid.to_string(), "--duration=1s"]).uid(65534);
    other.ends(1).says("belongs to user 0, and only that user can capture it");
    let environment = fs::read_to_string(format!("/proc/{}/environ", server.pid)).unwrap();
    let board = environment.split('\0').find_map(|entry| entry.strip_prefix("NVTX_KIT_STANDBY=")).unwrap();
    open.command("cat").arg(board).env("LC_ALL", "C").uid(65534).ends(1).says("Permission denied");
    server.order("setuid");
    server.capture(server.command_pid(), BRIEFLY).ends(1).says("perhaps after a change of user");
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    let folder = Folder::new();
    for (options, complaint) in [
        ("--standby -o report.html", "give the output and narrowing options to `cargo nvtx capture`"),
        ("--standby --save run.nvtx", "give the recording options to `cargo nvtx capture`"),
        ("--standby --call-sites", "give the recording options"),
        ("--standby --when a>1s --inside b", "cannot be used with --domain or --inside"),
        ("--when a>1s", "--standby"),
        ("--standby --cooldown 1s", "--when"),
        ("--standby --when request", "'request>20ms'"),
    ] {
        folder.nvtx(&format!("exec {options} -- true")).ends(2).says(complaint);
    }
    folder.nvtx("exec --standby -- sh -c").arg("exit 7").ends(7);
}

#[test]
fn the_report_comes_when_the_duration_is_up() {
    let Some(mut server) = Server::in_c("--duration 2s --save run.nvtx -o run.json") else { return };
    server.wait_until(|| server.log().contains("no longer recorded"));
    let report = server.folder.json("run.json");
    assert!(steps(&report) > 0 && steps(&report) + 1 >= count(&report, "request"), "{report}");
    assert_eq!(troubles(&report), [""; 0]);
    assert_eq!(server.order("ready"), server.pid);
    assert!(!server.folder.names().iter().any(|name| name.contains("partial")));
    server.end();
    assert_eq!(server.log().matches("Saved").count(), 1);
}
