//! Budgets on a real GPU: each kind catches its planted fault at its line, and passes the fixed program.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaFunction, CudaSlice, LaunchConfig, PinnedHostSlice};
use lessons::{Gpu, Result};
use nvtx_profile::{Budget, BudgetError, Threads};

const LEN: usize = 1024;
const LAUNCHES: u64 = 3;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Sync,
    Download,
    Allocation,
    PageableCopy,
    ExtraLaunch,
}

struct Model {
    gpu: Gpu,
    kernel: CudaFunction,
    pinned: PinnedHostSlice<f32>,
    device: CudaSlice<f32>,
}

impl Model {
    fn load(gpu: Gpu) -> Result<Self> {
        const PTX: &str = ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry nothing() { ret; }";
        let kernel = gpu.stream.context().load_module(PTX.into())?.load_function("nothing")?;
        // SAFETY: it is filled before it is read.
        let mut pinned = unsafe { gpu.stream.context().alloc_pinned(LEN) }?;
        pinned.as_mut_slice()?.fill(1.0);
        Ok(Self { device: gpu.stream.alloc_zeros(LEN)?, gpu, kernel, pinned })
    }

    /// Returns the line of the `fault`, or 0.
    #[nvtx::annotate]
    fn step(&mut self, fault: Option<Fault>) -> Result<u32> {
        let (stream, one, mut host) = (&self.gpu.stream, LaunchConfig::for_num_elems(1), vec![0.0; LEN]);
        stream.memcpy_htod(&self.pinned, &mut self.device)?;
        let (launches, mut line) = (LAUNCHES + u64::from(matches!(fault, Some(Fault::ExtraLaunch))), 0);
        for _ in 0..launches {
            // SAFETY: the kernel takes no arguments, and does nothing.
            line = unsafe { stream.launch_builder(&self.kernel).launch(one) }.and(Ok(line!()))?;
        }
        Ok(match fault {
            Some(Fault::Sync) => stream.synchronize().and(Ok(line!()))?,
            Some(Fault::Download) => stream.memcpy_dtoh(&self.device, &mut host).and(Ok(line!()))?,
            Some(Fault::Allocation) => stream.alloc_zeros::<f32>(LEN).and(Ok(line!()))?,
            Some(Fault::PageableCopy) => stream.memcpy_htod(&host, &mut self.device).and(Ok(line!()))?,
            Some(Fault::ExtraLaunch) => line,
            None => 0,
        })
    }

    /// Three steps, of which the second has the fault, and then a wait that is in none.
    fn run(&mut self, fault: Option<Fault>) -> Result<u32> {
        let line = [None, fault, None].into_iter().map(|fault| self.step(fault)).sum();
        self.gpu.stream.synchronize()?;
        line
    }
}

fn strict() -> Budget {
    Budget::new("step").no_syncs().no_allocations().no_pageable_copies().max_launches(LAUNCHES)
}

fn exceeded<T>(outcome: std::result::Result<Result<T>, BudgetError>) -> Result<String> {
    match outcome {
        Err(BudgetError::Exceeded { message, .. }) => Ok(message),
        Err(other) => Err(other.into()),
        Ok(outcome) => outcome.and(Err("a budget passed a planted fault".into())),
    }
}

/// Each limit is judged by itself, so `count` checks of one budget with all four are `count` of each kind.
pub(crate) fn planted_and_fixed(count: u64) -> Result {
    let (mut model, budget, start) = (Model::load(Gpu::open()?)?, Budget::new("step"), Instant::now());
    let planted = [
        (Fault::Sync, budget.clone().no_syncs(), "1× cuStreamSynchronize"),
        (Fault::Download, budget.clone().no_syncs(), "1× cuMemcpyDtoH"),
        (Fault::Allocation, budget.clone().no_allocations(), "1× cuMemAlloc"),
        (Fault::PageableCopy, budget.clone().no_pageable_copies(), "1× cuMemcpyHtoD"),
        (Fault::ExtraLaunch, budget.max_launches(LAUNCHES), "4× cuLaunchKernel"),
    ];
    for (fault, alone, offence) in planted {
        for budget in [alone.clone(), strict()] {
            let mut line = 0;
            let message = exceeded(budget.check(|| model.run(Some(fault)).map(|planted| line = planted)))?;
            let is_its_line =
                |listed: &str| listed.contains(offence) && listed.contains(&format!("budgets.rs:{line})"));
            let mut listed = message.lines().filter(|listed| listed.starts_with(' ')).peekable();
            assert!(
                listed.peek().is_some() && listed.all(is_its_line),
                "{fault:?} is at line {line}:\n{message}"
            );
        }
        alone.check(|| model.run(None))??;
    }
    let planted_time = start.elapsed();

    let (budget, mut times) = (strict(), Vec::new());
    for round in 1..=count {
        let start = Instant::now();
        budget.check(|| model.run(None)).map_err(|error| format!("in check {round}: {error}"))??;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    let (Some(median), Some(longest)) = (times.get(times.len() / 2), times.last()) else {
        return Err("give a count of 1 or more".into());
    };
    println!(
        "5 planted faults have their lines ({planted_time:.1?}); all four limits passed {count} checks in a row, \
         of {median:.1?} each and {longest:.1?} at most"
    );
    Ok(())
}

/// What real tests do: set up inside the check, replay graphs, hand work over, and run side by side.
pub(crate) fn cases() -> Result {
    let gpu = Gpu::open()?;
    let load_and_run = |fault| Model::load(gpu.with_new_stream()?)?.run(fault);
    // The kernel is loaded lazily, at its first launch, which is in the range.
    strict().check(|| load_and_run(None))??;

    let mut model = Model::load(gpu.clone())?;
    model.run(None)?;
    gpu.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    for _ in 0..10 {
        // SAFETY: the kernel takes no arguments, and does nothing.
        unsafe { gpu.stream.launch_builder(&model.kernel).launch(LaunchConfig::for_num_elems(1)) }?;
    }
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = gpu.stream.end_capture(flags)?.ok_or("nothing was captured")?;
    let replay = || -> Result { Ok(nvtx::range!("step", { graph.launch() })?) };
    strict().max_launches(1).check(replay)??;
    let message = exceeded(strict().max_launches(0).check(replay))?;
    assert!(message.contains("1× cuGraphLaunch"), "{message}");

    let wait = || -> Result { Ok(gpu.stream.synchronize()?) };
    let hand_over =
        || nvtx::range!("step", { thread::scope(|scope| scope.spawn(wait).join().expect("no panic")) });
    let outcome = strict().check(hand_over);
    assert!(matches!(outcome, Err(BudgetError::Unchecked { .. })), "{outcome:?}");
    exceeded(strict().threads(Threads::All).check(hand_over))?;

    let test = |fault: Option<Fault>| -> Result {
        (0..3).try_for_each(|_| match fault {
            Some(_) => exceeded(strict().check(|| load_and_run(fault))).map(drop),
            None => strict().check(|| load_and_run(None))?.map(drop),
        })
    };
    thread::scope(|scope| {
        let tests = [None, Some(Fault::Sync), None, None].map(|fault| scope.spawn(move || test(fault)));
        tests.into_iter().try_for_each(|test| test.join().expect("no panic"))
    })?;
    println!(
        "lazy loading and a graph pass, handed work does not, and 4 tests side by side get their own verdicts"
    );
    Ok(())
}

/// A test with no budget breaks every limit in a range of the same name, all the while.
pub(crate) fn beside_a_busy_thread(count: u64) -> Result {
    let (gpu, done) = (Gpu::open()?, AtomicBool::new(false));
    let (mut model, budget) = (Model::load(gpu.with_new_stream()?)?, strict().threads(Threads::Own));
    let busy = || -> Result {
        let mut model = Model::load(gpu.with_new_stream()?)?;
        let faults = [Fault::Download, Fault::Allocation, Fault::ExtraLaunch].into_iter().cycle();
        faults.take_while(|_| !done.load(Relaxed)).try_for_each(|fault| model.run(Some(fault)).map(drop))
    };
    let errors = thread::scope(|scope| {
        let other = scope.spawn(busy);
        let outcomes = (0..count).map(|_| -> Result<u32> { budget.check(|| model.run(None))? });
        let errors: Vec<_> = outcomes.filter_map(Result::err).collect();
        done.store(true, Relaxed);
        other.join().expect("no panic").map(|()| errors)
    })?;
    assert!(errors.is_empty(), "{} of {count} checks did not pass. The first: {}", errors.len(), errors[0]);
    println!("{count} checks passed beside a thread that broke the budget all the while");
    Ok(())
}
