//! Memory that runs out is one message, and never costs the recording.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;
use nvtx_trace::Capture;

use crate::subject::{DONE, LONG_NAMES, Playing};
use crate::support::{EXECUTABLE, Folder, Ran, Run};

/// `cargo nvtx` with 100 MB of address space, and `folder` as its temporary folder.
fn with_little_memory(folder: &Folder, words: &str) -> Command {
    let mut command = folder.command("sh");
    command.args(["-c", r#"ulimit -S -v 100000; exec "$@""#, "sh", EXECUTABLE]).args(words.split(' '));
    command.env("TMPDIR", folder.path(""));
    command
}

#[track_caller]
fn only_message(ran: &Ran) -> &str {
    let [message] = ran.err.lines().collect::<Vec<_>>()[..] else { panic!("not one line:\n{}", ran.err) };
    message
}

/// Members may be joined, and then unpack as one file.
fn gzip_member(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_small_gzip_of_gigabytes_gets_one_message() {
    let folder = Folder::new();
    // Each event is a megabyte, and names 50 counters with a megabyte each, so memory runs out soon.
    let series: String = (0..50).map(|index| format!(r#""{index}":1,"#)).collect();
    let rest_of_event = gzip_member(&format!(r#""args":{{{series}}},"name":"{}"}},"#, "a".repeat(1_000_000)));
    let mut events = Vec::new();
    for pid in 0..8 {
        events.extend(gzip_member(&format!(r#"{{"ph":"C","ts":1,"pid":{pid},"#)));
        events.extend(&rest_of_event);
    }
    folder.write("trace.gz", [gzip_member("["), events.repeat(500)].concat());
    let ran = with_little_memory(&folder, "report trace.gz").ends(1);
    assert!(only_message(&ran).starts_with("error: trace.gz: out of memory; "), "{ran:?}");
    assert_eq!(folder.names(), ["trace.gz"]);
}

#[test]
fn the_recording_is_kept_and_named() {
    for (words, role, code) in [
        ("exec --", "long names", 1),
        ("exec --save run.nvtx --", "long names", 1),
        ("exec --", "long names, then exit", 7),
    ] {
        let folder = Folder::new();
        let ran = with_little_memory(&folder, words).playing(role).ends(code);
        let message = only_message(&ran);
        assert!(message.starts_with("error: out of memory; "), "{message}");
        let kept = folder.path(message.split_once("which is kept as ").unwrap().1);
        let capture = Capture::read(File::open(kept).unwrap()).unwrap();
        let ranges: usize = capture.threads.iter().map(|thread| thread.ranges.len()).sum();
        assert_eq!(ranges, DONE as usize + 1 + LONG_NAMES);
    }
}

#[test]
fn control_c_during_the_report_leaves_nothing_behind() {
    let folder = Folder::new();
    let mut command = folder.nvtx("exec --events --");
    command.playing("return").env("TMPDIR", folder.path("")).stdout(Stdio::null()).stderr(Stdio::piped());
    // SAFETY: the closure makes one system call. A shell ignores the signal in its background jobs.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = command.spawn().unwrap();
    // The listing is longer than a pipe holds, so the report has begun and cannot end.
    let mut listing = child.stderr.take().unwrap();
    listing.read_exact(&mut [0]).unwrap();
    assert!(fs::exists(folder.path(&folder.names()[0]).join("journal.nvtx")).unwrap());
    // SAFETY: no pointers, and the child has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert_eq!(folder.names(), [""; 0]);
}
