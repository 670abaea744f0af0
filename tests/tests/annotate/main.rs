//! `nvtx` under real tools: Nsight Systems, our own recorder, and beside NVIDIA's headers.
#![cfg(target_os = "linux")]

mod guards;
mod lints;
mod loader;
mod lock_free;
mod nsys;
mod plugin;
mod report;
mod workshop;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nvtx_kit_tests::example;

/// `cargo VERB` of `tests/programs/annotated`. It selects the whole workspace, as the test command
/// does, so that what that built is used.
fn cargo(verb: &str) -> [&str; 6] {
    [env!("CARGO"), verb, "--quiet", "--offline", "--example", "annotated"]
}

/// That program, built.
fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| example("annotated"));
    &PROGRAM
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A push/pop range of the program's `tasks`.
struct TaskRange {
    name: String,
    start: u64,
    end: u64,
    id: u64,
}

/// Each poll is outermost on its thread, and all else is directly inside a poll of its own task.
fn assert_balanced(threads: Vec<Vec<TaskRange>>) {
    let mut launches = [0; 1_000];
    let mut doomed = 0;
    assert!(threads.iter().filter(|ranges| !ranges.is_empty()).count() > 1);
    for mut ranges in threads {
        ranges.sort_by_key(|range| (range.start, range.name != "task"));
        let mut poll: Option<&TaskRange> = None;
        for range in &ranges {
            if range.name == "task" {
                assert!(
                    poll.is_none_or(|last| last.end <= range.start),
                    "a poll of task {} was left open",
                    range.id
                );
                poll = Some(range);
            } else {
                assert!(
                    poll.is_some_and(|poll| poll.id == range.id && range.end <= poll.end),
                    "task {}",
                    range.id
                );
                *if range.name == "launch" { &mut launches[range.id as usize] } else { &mut doomed } += 1;
            }
        }
    }
    assert_eq!((launches, doomed), ([3; 1_000], 100));
}
