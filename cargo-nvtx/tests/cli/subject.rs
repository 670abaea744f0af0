//! The program that the tests record: this executable again, running only [`act`].

use std::io::{Read, Write};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, io, ptr, thread};

const ROLE: &str = "CARGO_NVTX_TEST_ROLE";

/// The ranges called `done` that every role begins with.
pub(crate) const DONE: u64 = 5000;

/// How many ranges the role `long names` adds.
pub(crate) const LONG_NAMES: usize = 100_000;

pub(crate) trait Playing {
    /// Ends a command line with the program, in one of its roles.
    fn playing(&mut self, role: &str) -> &mut Self;
}

impl Playing for Command {
    fn playing(&mut self, role: &str) -> &mut Self {
        self.arg(env::current_exe().unwrap())
            .args(["--exact", "subject::act", "--ignored", "--nocapture"])
            .env(ROLE, role)
    }
}

#[test]
#[ignore = "not a test, but the program that the tests record"]
fn act() {
    let Ok(role) = env::var(ROLE) else { return };
    repeat("done", DONE);
    let _open = nvtx::range!("open");
    match role.as_str() {
        "return" => {}
        "exit" => process::exit(7),
        "abort" => process::abort(),
        // SAFETY: no pointers.
        "kill" => drop(unsafe { libc::raise(libc::SIGKILL) }),
        // SAFETY: none; it is meant to crash.
        "segfault" => unsafe { ptr::without_provenance_mut::<u8>(8).write_volatile(1) },
        "fork" => fork(),
        "flood" => {
            repeat("flood", 2_000_000);
            println!("survived");
        }
        "long names" => long_names(),
        "long names, then exit" => {
            long_names();
            process::exit(7);
        }
        "wait" => {
            println!("waiting as {}", process::id());
            io::stdout().flush().unwrap();
            let _ = io::stdin().read(&mut [0]);
        }
        "phases" => {
            nvtx::range!("early", domain = "other", {});
            thread::sleep(Duration::from_secs(1));
            nvtx::range!("late", { repeat("inner", 3) });
        }
        "profile" => {
            let ((), report) = nvtx_profile::profile(|| repeat("inner", 3)).unwrap();
            assert_eq!(report.range("inner").unwrap().count, 3);
            println!("{:?}", report.warnings());
        }
        "serve" => crate::serving::serve(),
        "spin" => spin_for_a_while(),
        other => panic!("there is no role called {other}"),
    }
}

fn repeat(name: &str, count: u64) {
    let name = nvtx::Name::new(name);
    for _ in 0..count {
        let _range = nvtx::range!(name);
    }
}

/// Ranges whose names are all different, and take more room than the tests of memory allow.
fn long_names() {
    let unlimited = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a local. The limit is meant for `cargo nvtx`, and not for this program.
    unsafe { libc::setrlimit(libc::RLIMIT_AS, &unlimited) };
    let padding = "x".repeat(900);
    for index in 0..LONG_NAMES {
        let _range = nvtx::range!("{index} {padding}");
    }
}

fn fork() {
    // SAFETY: the harness's only other thread is waiting for this one, and the pointer is to a local.
    unsafe {
        let child = libc::fork();
        repeat(if child == 0 { "in child" } else { "in parent" }, 100);
        if child == 0 {
            libc::_exit(0);
        }
        let mut status = 1;
        libc::waitpid(child, &mut status, 0);
        assert_eq!(status, 0);
    }
}

#[inline(never)]
fn spin_for_a_while() {
    let mut state = 1u64;
    let mut left = 60_000_000u64;
    while left > 0 {
        (state, left) = (state ^ (state << 7) ^ left, left - 1);
    }
    std::hint::black_box(state);
}
