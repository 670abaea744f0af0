//! A sampler that is short of something.

use std::sync::Barrier;

use super::*;

/// Runs the calling test in a process of its own, after some shell commands. True in that process.
fn alone(setup: &str) -> bool {
    if env::var_os("ALONE").is_some() {
        return true;
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup} && exec \"$@\""), "sh"]).arg(env::current_exe().unwrap());
    let run =
        shell.args(["--exact", std::thread::current().name().unwrap()]).env("ALONE", "1").output().unwrap();
    let printed = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && printed.contains("1 passed"), "{printed}");
    false
}

#[test]
fn half_of_the_descriptors_are_left_to_the_program() {
    let Some(_turn) = turn() else { return };
    let limit = 64 + 4 * fs::read_to_string("/proc/stat").unwrap().matches("cpu").count();
    if !alone(&format!("ulimit -n {limit}")) {
        return;
    }
    let (barrier, mut capture) = (Barrier::new(limit + 1), Capture::default());
    let opened = std::thread::scope(|scope| {
        (0..limit).for_each(|_| drop(scope.spawn(|| barrier.wait())));
        let sampler = Sampler::this_process(DEFAULT_RATE);
        let files: io::Result<Vec<_>> = (0..limit / 2 - 12).map(|_| fs::File::open("/dev/null")).collect();
        barrier.wait();
        sampler.unwrap().stop().add_to(&mut capture);
        files.is_ok()
    });
    assert!(opened && warns(&capture, "threads were not sampled") && capture.threads.len() > 4);
}

#[test]
fn a_full_buffer_is_reported() {
    let Some(_turn) = turn() else { return };
    if !alone("true") {
        return;
    }
    // The child stops this process, collector and all, while it works.
    let script = "kill -STOP $PPID; \"$0\" spin 400000000; kill -CONT $PPID";
    let capture = sample(Command::new("sh").args(["-c", script]).arg(subject("spin").get_program()));
    assert!(warns(&capture, "fell behind") && share(&capture, "subject::lookup", false) >= 80);
}
