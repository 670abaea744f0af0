//! What the end of an in-process recording does to the rest of the program, on a real GPU.

use std::sync::Barrier;
use std::time::Instant;
use std::{fs, thread};

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use lessons::{Gpu, Result};
use nvtx_profile::{Graphs, Profiler, profile};

use crate::checks::{graph_of, kernels, open};
use crate::micros;

/// Another thread begins a stream capture during the recording, and ends it soon after the closure, or long after.
pub(crate) fn open_capture() -> Result {
    let (gpu, spin) = open()?;
    for (lasts, warnings) in [(micros(100_000), 0), (micros(1_500_000), 1)] {
        let (own, meeting) = (Gpu { stream: gpu.stream.context().new_stream()? }, Barrier::new(2));
        let capture = || -> Result {
            meeting.wait();
            own.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
            spin.launch(&own, micros(1))?;
            meeting.wait();
            thread::sleep(lasts);
            let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
            own.stream.end_capture(flags)?.ok_or("nothing was captured")?.launch()?;
            Ok(own.stream.synchronize()?)
        };
        thread::scope(|scope| -> Result {
            let other = scope.spawn(capture);
            let (outcome, report) =
                profile(|| spin.launch(&gpu, micros(1)).inspect(|()| _ = [(); 2].map(|()| meeting.wait())))?;
            outcome?;
            assert!(report.kernels()[0].count == 1 && report.warnings().len() == warnings, "{report}");
            other.join().expect("no panic")
        })?;
    }
    println!("a stream capture outlives the recording, whether or not that can wait for it");
    Ok(())
}

/// After many recordings CUPTI is finalised in a call of the one thread that goes on launching.
pub(crate) fn finalised_later() -> Result {
    let (gpu, spin) = open()?;
    let is_waiting = || {
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        threads
            .filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok())
            .any(|name| name.contains("nvtx-finalize"))
    };
    for _ in 0..3 {
        for _ in 0..6 {
            let (outcome, report) = profile(|| spin.launch(&gpu, micros(1)))?;
            outcome?;
            assert_eq!(kernels(&report), 1);
        }
        thread::sleep(micros(10_000));
        let start = Instant::now();
        while is_waiting() {
            spin.launch(&gpu, micros(1))?;
            gpu.stream.synchronize()?;
            assert!(start.elapsed().as_secs() < 5, "CUPTI was never finalised");
        }
    }
    println!("recordings go on after CUPTI was finalised under a launching thread");
    Ok(())
}

/// A graph is launched between recordings, and for long after the last, which would be time enough to finalise CUPTI.
pub(crate) fn graph_outlives(timing: Graphs) -> Result {
    let ((gpu, spin), profiler) = (open()?, Profiler::new().graphs(timing));
    let make = || graph_of(&gpu, || spin.launch(&gpu, micros(10)));
    let graph = profiler.profile(|| make().and_then(|graph| Ok(graph.launch().map(|()| graph)?)))?.0?;
    let replay = || graph.launch().and_then(|()| gpu.stream.synchronize());
    for _ in 0..if timing == Graphs::Nodes { 6 } else { 0 } {
        replay()?;
        profiler.profile(replay)?.0?;
    }
    let start = Instant::now();
    while start.elapsed() < micros(2_000_000) {
        replay()?;
    }
    println!("a graph that was timed as {timing:?} still runs");
    Ok(())
}

/// The GPU writes to an address that is not there.
pub(crate) fn failed() -> Result {
    const PTX: &str = ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry writes_nowhere() {\n\
        .reg .b64 a; mov.u64 a, 0; st.global.u64 [a], a; ret; }";
    let (gpu, spin) = open()?;
    let kernel = gpu.stream.context().load_module(PTX.into())?.load_function("writes_nowhere")?;
    let (outcome, report) = profile(|| -> Result {
        (0..100).try_for_each(|_| spin.launch(&gpu, micros(1)))?;
        // SAFETY: the kernel takes no arguments, and harms only its own context.
        unsafe { gpu.stream.launch_builder(&kernel).launch(cudarc::driver::LaunchConfig::for_num_elems(1)) }?;
        Ok(())
    })?;
    outcome?;
    let warning = &report.warnings()[0];
    let is_whole = report.kernels().first().is_some_and(|spins| spins.count == 100);
    let is_said_to_lack = report.warnings().iter().any(|warning| warning.contains("were left out"));
    assert!(
        if is_whole {
            warning.contains("is writes_nowhere")
        } else {
            warning.contains("not known") && is_said_to_lack
        },
        "{report}"
    );
    assert!(warning.contains("No call of the program's"), "{warning}");
    assert!(nvtx_profile::gpu_time(|| ()).is_err());
    println!("{warning}");
    Ok(())
}
