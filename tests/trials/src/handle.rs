//! A recording that one thread starts and another stops, on a real GPU.

use std::thread;

use lessons::Result;
use nvtx_profile::Profiler;

use crate::checks::{kernels, open};
use crate::micros;

/// Neither thread has a current context, and the work is still in flight. Every other recording is dropped.
pub(crate) fn across_threads() -> Result {
    let (gpu, spin) = open()?;
    for launches in 1..=10 {
        let recording = thread::spawn(|| Profiler::new().start()).join().expect("no panic")?;
        (0..launches).try_for_each(|_| spin.launch(&gpu, micros(1000)))?;
        if launches % 2 == 0 {
            let report = thread::spawn(|| recording.stop()).join().expect("no panic");
            assert_eq!(kernels(&report), launches, "{report}");
        }
    }
    println!("each handle has just its own kernels, whichever threads start and stop it");
    Ok(())
}
