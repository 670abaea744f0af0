//! The flight recorder.

use nvtx_trace::{Capture, Payload, Range};

use crate::server::{Server, troubles};
use crate::stand_in::steps;
use crate::subject::Playing;
use crate::support::{Folder, Run, count};

/// A slow request takes 600 ms, which leaves a busy machine room for the others.
const LIMIT_NS: u64 = 500_000_000;

fn in_rust(options: &str) -> Server {
    let folder = Folder::new();
    let mut command = folder.nvtx(&format!("exec --standby {options} --"));
    Server::start(folder, command.playing("serve"))
}

/// The saved ranges of this name that took too long.
fn slow_calls(server: &Server, file: &str, name: &str) -> Vec<Range> {
    let capture = Capture::read(std::fs::File::open(server.folder.path(file)).unwrap()).unwrap();
    assert_eq!(capture.warnings, []);
    let ranges = capture.threads.iter().flat_map(|thread| thread.ranges.iter().chain(thread.spans.iter()));
    ranges
        .filter(|range| {
            &capture.strings[capture.labels[range.label].name] == name && range.end - range.start > LIMIT_NS
        })
        .collect()
}

fn saved_files(server: &Server) -> Vec<String> {
    server.folder.names().into_iter().filter(|name| name.ends_with(".nvtx")).collect()
}

#[test]
fn a_slow_call_saves_the_ranges_before_it_and_a_gpu_window_that_catches_its_repeat() {
    let options = "--standby --when request>500ms --duration 4s --max-saves 1 --save slow.nvtx";
    let Some(mut server) = Server::in_c(options) else { return };
    server.folder.write("slow.1.nvtx", "of an earlier run");
    server.order("slow");
    server.wait_until(|| server.has_thread("nvtx-flush"));
    while !server.log().contains("Recorded") {
        server.order("slow");
    }
    server.wait_until(|| server.log().contains("has reached its --max-saves"));
    server.order("slow");
    server.end();

    assert_eq!(saved_files(&server), ["slow.1.nvtx", "slow.2.gpu.nvtx", "slow.2.nvtx"]);
    assert_eq!(server.folder.read("slow.1.nvtx"), "of an earlier run");
    assert_eq!(["request", "tokenize"].map(|name| slow_calls(&server, "slow.2.nvtx", name).len()), [1, 1]);
    assert!(
        steps(&server.folder.report("slow.2.gpu.nvtx")) > 0
            && steps(&server.folder.report("slow.2.nvtx")) == 0
    );
    assert!(!slow_calls(&server, "slow.2.gpu.nvtx", "request").is_empty());
    assert!(
        server.log().contains("`request` took") && server.log().contains("a call was slow again"),
        "{}",
        server.log()
    );
}

#[test]
fn a_range_that_a_dead_process_left_open_is_no_slow_call() {
    let Some(mut server) = Server::in_c("--standby --when request>500ms --duration 0") else { return };
    server.order("errand");
    server.order("slow");
    server.end();
    assert_eq!(saved_files(&server), ["slow-call.1.nvtx"]);
    assert_eq!(slow_calls(&server, "slow-call.1.nvtx", "request").len(), 1);
}

#[test]
fn every_kind_of_range_is_timed() {
    // A future with a lifetime, a future without, a start/end range, a plain range, and one whose name is formatted.
    for (name, saved_as) in [
        ("request", "request"),
        ("polls", ""),
        ("queued", "queued"),
        ("tokenize", "tokenize"),
        ("part_1", "part_1"),
    ] {
        let mut server = in_rust(&format!("--when {name}>500ms"));
        server.order("slow");
        server.end();
        assert_eq!(saved_files(&server), ["slow-call.1.nvtx"], "{name}: {}", server.log());
        assert_eq!(
            slow_calls(&server, "slow-call.1.nvtx", saved_as).len(),
            usize::from(!saved_as.is_empty()),
            "{name}"
        );
    }
}

#[test]
fn the_ring_keeps_the_latest_events_however_many_came_before() {
    let mut server = in_rust("--when request>500ms");
    server.order("flood");
    server.order("slow");
    server.end();
    let [call] = slow_calls(&server, "slow-call.1.nvtx", "request")[..] else { panic!("{}", server.log()) };
    assert!(matches!(call.payload, Some(Payload::Unsigned(_))) && !call.cut_short);
    let report = server.folder.report("slow-call.1.nvtx");
    assert!(
        count(&report, "done") == 0 && count(&report, "flood") < 100_000 && troubles(&report).is_empty(),
        "{report}"
    );
}

#[test]
fn slow_calls_are_ignored_during_the_delay_and_the_cooldown() {
    for (options, saves) in [("--delay 1h", 0), ("--cooldown 1h", 1), ("--cooldown 0", 2)] {
        let mut server = in_rust(&format!("--when request>500ms {options}"));
        server.order("slow");
        server.wait_until(|| saves == 0 || server.log().contains("Saved"));
        server.order("slow");
        // The first save may not quite have ended when that began.
        while server.log().matches("`request` took").count() < saves {
            server.order("slow");
        }
        server.end();
        assert_eq!(saved_files(&server).len().min(2), saves, "{options}: {}", server.log());
    }
}

#[test]
fn a_name_that_never_came_is_pointed_out() {
    let mut server = in_rust("--when reqest>1ns");
    server.end();
    assert!(server.log().contains("--when watches `reqest`, and no range has had that name"));
    assert_eq!(saved_files(&server), [""; 0]);
    server
        .folder
        .nvtx("exec --standby --when a>1s --save no/slow.nvtx -- true")
        .ends(1)
        .says("there is no folder no");
}
