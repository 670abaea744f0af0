//! What `nvtx-profile` and the recorder promise, on a real GPU.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{panic, thread};

use cudarc::driver::CudaGraph;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use lessons::{Gpu, Result, Spin};
use nvtx::FutureExt;
use nvtx::cudarc::SetName;
use nvtx_profile::{Graphs, Profiler, Report, profile};

use crate::{memory_kib, micros};

pub(crate) fn open() -> Result<(Gpu, Spin)> {
    let gpu = Gpu::open()?;
    Ok((gpu.clone(), gpu.spin()?))
}

/// How many kernels a report with no warnings holds.
pub(crate) fn kernels(report: &Report) -> u64 {
    assert_eq!(report.warnings(), [""; 0]);
    report.kernels().iter().map(|kernel| kernel.count).sum()
}

fn error(measured: Duration, known: Duration) -> f64 {
    (measured.as_secs_f64() / known.as_secs_f64() - 1.0).abs()
}

pub(crate) fn timers() -> Result {
    let ((gpu, spin), known) = (open()?, micros(10_000));
    let launch = || spin.launch(&gpu, known).expect("it launches");
    let (on_gpu, wall) = (nvtx_profile::gpu_time(launch)?.1, nvtx_profile::wall_time(launch).1);
    let report = Profiler::new().benchmark(15, launch)?;
    let median = Duration::from_nanos(report.kernels()[0].median_ns);
    println!("a {known:?} kernel: gpu_time {on_gpu:?}, wall_time {wall:?}, benchmark {median:?}");
    assert!([on_gpu, wall, median].iter().all(|&time| error(time, known) < 0.03));
    assert_eq!((kernels(&report), report.range("run").map(|run| run.count)), (15, Some(15)));
    Ok(())
}

/// CUDA starts inside the closure, on another thread and in a context of its own, and nobody waits.
pub(crate) fn in_flight() -> Result {
    let work = || -> Result<_> {
        let gpu = Gpu { stream: cudarc::driver::CudaContext::new_non_primary(0, 0)?.new_stream()? };
        let spin = gpu.spin()?;
        spin.launch(&gpu, micros(80_000))?;
        Ok((gpu, spin))
    };
    let (kept, report) = profile(|| thread::spawn(work).join().expect("no panic"))?;
    kept?;
    assert_eq!(kernels(&report), 2);
    assert!(error(Duration::from_nanos(report.kernels()[0].max_ns), micros(80_000)) < 0.03);
    assert!(report.devices()[0].name.as_ref().is_some_and(|name| name.contains("NVIDIA")));
    println!("the kernel left in flight is in the report");
    Ok(())
}

/// The host runs so far ahead that it waits for room, which CUPTI describes in memory that we free.
pub(crate) fn queue_full() -> Result {
    let (gpu, spin) = open()?;
    let (outcome, report) = profile(|| (0..20_000).try_for_each(|_| spin.launch(&gpu, micros(30))))?;
    outcome?;
    assert_eq!(kernels(&report), 20_000);
    assert!(report.listing().to_string().contains("Command Buffer Full"));
    println!("all 20,000 kernels of a full queue are there");
    Ok(())
}

/// Contexts that were made inside the closure are destroyed while `profile` waits for them.
pub(crate) fn vanishing_contexts() -> Result {
    let busy_context = || -> Result<_> {
        let gpu = Gpu { stream: cudarc::driver::CudaContext::new_non_primary(0, 0)?.new_stream()? };
        let spin = gpu.spin()?;
        spin.launch(&gpu, micros(200_000))?;
        Ok((gpu, spin))
    };
    let work = || -> Result<_> {
        let made = thread::spawn(move || (0..3).map(|_| busy_context()).collect::<Result<Vec<_>>>());
        let contexts = made.join().expect("no panic")?;
        Ok(thread::spawn(|| contexts.into_iter().rev().for_each(drop)))
    };
    let (destroyer, report) = profile(work)?;
    destroyer?.join().expect("no panic");
    assert_eq!(kernels(&report), 6);
    println!("three contexts were destroyed as the recording ended, and their kernels are there");
    Ok(())
}

fn on_threads(count: usize, gpu: &Gpu, work: impl Fn(&Gpu) -> Result + Sync) -> Result {
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(|| work(&gpu.with_new_stream()?))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })
}

pub(crate) fn threads_and_panic() -> Result {
    let (gpu, spin) = open()?;
    let doomed = || {
        let _range = nvtx::range!("doomed");
        spin.launch(&gpu, micros(5000)).expect("it launches");
        panic::resume_unwind(Box::new("planned"))
    };
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| profile::<()>(doomed))).is_err());

    let launches =
        |gpu: &Gpu| (0..500).try_for_each(|_| nvtx::range!("worker", { spin.launch(gpu, micros(1)) }));
    let (outcome, report) = profile(|| on_threads(8, &gpu, launches))?;
    outcome?;
    assert_eq!(kernels(&report), 4000);
    assert_eq!(report.range("worker").map(|worker| worker.gpu_ns), Some(report.kernels()[0].total_ns));
    assert!(report.range("doomed").is_none());
    println!("after a panic, 4,000 kernels from 8 threads are all credited to their ranges");
    Ok(())
}

/// Attaches and lets go while other threads are inside CUDA.
pub(crate) fn racing(captures: u64) -> Result {
    let ((gpu, spin), done) = (open()?, AtomicBool::new(false));
    let launches = |gpu: &Gpu| {
        while !done.load(Ordering::Relaxed) {
            nvtx::range!("racing", { spin.launch(gpu, micros(1)) })?;
            gpu.stream.synchronize()?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let others = scope.spawn(|| on_threads(4, &gpu, launches));
        // The first capture is to meet them in the middle of their launches.
        thread::sleep(micros(50_000));
        let seen = (0..captures)
            .map(|_| profile(|| thread::sleep(micros(1000))).map(|(_, report)| report.kernels().len()));
        let seen: std::result::Result<usize, _> = seen.sum();
        done.store(true, Ordering::Relaxed);
        let seen = seen?;
        println!("{seen} of {captures} captures beside 4 launching threads saw their kernels");
        others.join().expect("no panic")
    })
}

pub(crate) fn repeated(calls: u64) -> Result {
    let (gpu, spin) = open()?;
    let repeat = |calls| -> Result<u64> {
        for _ in 0..calls {
            let (outcome, report) = profile(|| nvtx::range!("once", { spin.launch(&gpu, micros(1)) }))?;
            outcome?;
            assert_eq!(kernels(&report), 1);
        }
        memory_kib("VmRSS")
    };
    let (before, start, after) = (repeat(50)?, Instant::now(), repeat(calls)?);
    let (grown, each) = (after.saturating_sub(before), start.elapsed() / calls as u32);
    println!("{calls} calls of {each:.1?} each grew the process by {grown} KiB");
    assert!(grown < 4096);
    Ok(())
}

/// Each task's kernels take a time that tells which task it is.
pub(crate) fn tasks() -> Result {
    let ((gpu, spin), runtime) =
        (open()?, tokio::runtime::Builder::new_multi_thread().worker_threads(4).build()?);
    let time = |id: u64| micros(20 + id % 10 * 30);
    // Every tenth is cancelled after its second kernel, and every tenth but one panics there.
    let launches = |id: u64| if id % 10 >= 8 { 2 } else { 3 };
    let task = |id: u64| {
        let (gpu, spin) = (gpu.clone(), spin.clone());
        let work = async move {
            for _ in 0..launches(id) {
                spin.launch(&gpu, time(id)).expect("it launches");
                tokio::task::yield_now().await;
            }
            match id % 10 {
                8 => panic::resume_unwind(Box::new("planned")),
                9 => std::future::pending::<()>().await,
                _ => {}
            }
        };
        runtime.spawn(work.annotate(nvtx::task!("task {}", id)))
    };
    let ((), report) = profile(|| {
        let tasks: Vec<_> = (0..1000).map(task).collect();
        thread::sleep(micros(500_000));
        for task in tasks {
            task.abort();
            let _ = runtime.block_on(task);
        }
    })?;
    assert_eq!(kernels(&report), (0..1000).map(launches).sum::<u64>());
    for id in 0..1000 {
        let range = report.range(&format!("task {id}")).ok_or("a task is missing")?;
        let over = range.gpu_ns as i64 - (time(id).as_nanos() as u64 * launches(id)) as i64;
        assert!((-2000..15_000).contains(&over) && range.count == 1, "{range:?}");
    }
    println!("1,000 tasks on 4 threads, 100 cancelled and 100 panicking: each has its own kernels' time");
    Ok(())
}

/// A graph of what `queue` submits.
pub(crate) fn graph_of(gpu: &Gpu, queue: impl FnOnce() -> Result) -> Result<CudaGraph> {
    gpu.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    queue()?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(gpu.stream.end_capture(flags)?.ok_or("nothing was captured")?)
}

/// Graphs are timed by node and whole, in turn. One that is older than its recording can only be timed by node.
pub(crate) fn graph_modes() -> Result {
    const NODES: u64 = 10;
    const REPLAYS: u64 = 5;
    let (gpu, spin) = open()?;
    let make = || graph_of(&gpu, || (0..NODES).try_for_each(|_| spin.launch(&gpu, micros(100))));
    let replay = |graph: &CudaGraph| -> Result { Ok((0..REPLAYS).try_for_each(|_| graph.launch())?) };
    let (older, whole) = (make()?, Profiler::new().graphs(Graphs::Whole));
    let (outcome, by_node) = profile(|| replay(&older))?;
    outcome?;
    assert_eq!(kernels(&by_node), REPLAYS * NODES);

    // Only launching an older graph is a trouble, and not destroying one.
    let doomed = make()?;
    let (outcome, report) = whole.profile(|| make().and_then(|new| replay(&new).map(|()| drop(doomed))))?;
    outcome?;
    assert!(kernels(&report) == REPLAYS && report.kernels()[0].name.starts_with("CUDA graph "), "{report}");
    assert!(error(Duration::from_nanos(report.devices()[0].busy_ns), micros(100 * NODES * REPLAYS)) < 0.1);

    let (outcome, report) = profile(|| replay(&older))?;
    outcome?;
    if report.warnings().iter().any(|warning| warning.contains("could not safely be reset")) {
        println!("new graphs are timed whole, and a CUPTI that is too old to be reset says so");
        return Ok(());
    }

    let (outcome, report) = whole.profile(|| replay(&older))?;
    outcome?;
    assert!(report.kernels()[0].count == REPLAYS * NODES && report.warnings().len() == 1, "{report}");

    let (outcome, report) = whole.profile(|| make().and_then(|new| replay(&new).and(replay(&older))))?;
    outcome?;
    assert!(report.warnings().iter().any(|warning| warning.contains("instantiated before")), "{report}");
    println!("new graphs are timed whole, and older ones by node, with a warning");
    Ok(())
}

/// Each recording starts counting afresh, and has the faults from just before its end.
pub(crate) fn managed() -> Result {
    let gpu = Gpu::open()?;
    for _ in 0..6 {
        let (outcome, report) = profile(|| -> Result<_> {
            // SAFETY: any bytes are valid, and they are written before they are read.
            let mut memory = unsafe { gpu.stream.context().alloc_unified::<u8>(1 << 20, true) }?;
            memory.as_mut_slice()?.fill(1);
            Ok(memory)
        })?;
        outcome?;
        assert!(report.listing().to_string().contains("CPU Page Fault"), "{:?}", report.warnings());
    }
    println!("six recordings in a row have managed memory's faults");
    Ok(())
}

pub(crate) fn names() -> Result {
    let (gpu, spin) = open()?;
    gpu.with_new_stream()?.stream.set_nvtx_name("destroyed before the capture");
    gpu.stream.set_nvtx_name("compute");
    let (outcome, report) = profile(|| {
        gpu.stream.context().default_stream().set_nvtx_name("default");
        spin.launch(&gpu, micros(100))
    })?;
    outcome?;
    let stream = report.resources().iter().find(|resource| resource.name == "compute").ok_or("no name")?;
    assert_eq!((stream.kind, stream.gpu_ns), ("stream", Some(report.kernels()[0].total_ns)));
    println!("a named stream has its work, and a destroyed one does no harm");
    Ok(())
}

pub(crate) fn sampled() -> Result {
    #[inline(never)]
    fn stall() -> u64 {
        (0..2_000_000).fold(1_u64, |hash, step| std::hint::black_box(hash.wrapping_mul(31) ^ step))
    }
    let (gpu, spin) = open()?;
    let steps = || (0..100).try_for_each(|_| spin.launch(&gpu, micros(stall() % 2 + 1)));
    let (outcome, report) = Profiler::new().sample().profile(steps)?;
    outcome?;
    let top = report.hot_functions().first().ok_or_else(|| format!("no samples: {:?}", report.warnings()))?;
    println!("{} has {} samples", top.frame.function, top.samples);
    assert!(top.frame.function.contains("stall"));
    Ok(())
}

/// Launches from 8 threads, under `cargo nvtx`. Prints the memory in use after a tenth of them, and after all.
pub(crate) fn soak(launches: u64) -> Result {
    let (gpu, spin) = open()?;
    for share in [1, 9] {
        let each = launches / 80 * share;
        on_threads(8, &gpu, |gpu| {
            (0..each).try_for_each(|_| nvtx::range!("launch", { spin.launch(gpu, Duration::ZERO) }))
        })?;
        gpu.stream.context().synchronize()?;
        println!("{}", memory_kib("VmRSS")?);
    }
    Ok(())
}
