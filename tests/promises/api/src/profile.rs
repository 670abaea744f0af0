//! The API of `nvtx-profile`.

use std::fmt::{Debug, Display};
use std::time::Duration;

use criterion::measurement::Measurement;
use nvtx_profile::{
    Budget, BudgetError, Error, GpuTime, Graphs, Measuring, Profiler, Recording, Report, Threads, gpu_time,
    profile, wall_time,
};

use crate::check::{Auto, functions, implements, variants};

const _: fn(Report) -> nvtx_report::Report = |report| report;
const _: fn(nvtx_profile::report::Filter) -> nvtx_report::Filter = |filter| filter;

implements!(Error: Auto + Clone + Debug + Display + Eq + std::error::Error);
variants!(Error { AlreadyProfiling });

fn reason(error: Error) -> Option<String> {
    match error {
        Error::NoGpu { reason, .. } => Some(reason),
        _ => None,
    }
}

implements!(Graphs: Auto + Copy + Debug + Default + Eq);
variants!(Graphs { Nodes, Whole });

implements!(Profiler: Auto + Clone + Debug + Default);
implements!(GpuTime: Auto + Debug + Measurement<Intermediate = Measuring, Value = Duration>);
implements!(Measuring: Auto + Debug);
implements!(Recording: Send + Sync + Unpin + Debug);

implements!(Budget: Auto + Clone + Debug);
implements!(BudgetError: Auto + Clone + Debug + Display + Eq + std::error::Error);
implements!(Threads: Auto + Copy + Debug + Default + Eq);
variants!(Threads { Unknown, Own, All });

fn message(error: BudgetError) -> Option<String> {
    match error {
        BudgetError::Exceeded { message, .. }
        | BudgetError::NoGpu { message, .. }
        | BudgetError::Unchecked { message, .. } => Some(message),
        _ => None,
    }
}

functions! {
    Profiler::new: fn() -> Profiler;
    Profiler::api_calls: fn(Profiler, bool) -> Profiler;
    Profiler::all_calls: fn(Profiler, bool) -> Profiler;
    Profiler::call_sites: fn(Profiler, bool) -> Profiler;
    Profiler::graphs: fn(Profiler, Graphs) -> Profiler;
    Profiler::warm_up: fn(Profiler, u32) -> Profiler;
    Profiler::sample: fn(Profiler) -> Profiler;
    Profiler::sample_rate: fn(Profiler, u32) -> Profiler;
    Profiler::start: fn(&Profiler) -> Result<Recording, Error>;
    Recording::stop: fn(Recording) -> Report;
    Budget::new: fn(&'static str) -> Budget;
    Budget::new: fn(String) -> Budget;
    Budget::no_syncs: fn(Budget) -> Budget;
    Budget::no_allocations: fn(Budget) -> Budget;
    Budget::no_pageable_copies: fn(Budget) -> Budget;
    Budget::max_launches: fn(Budget, u64) -> Budget;
    Budget::warm_up: fn(Budget, u32) -> Budget;
    Budget::threads: fn(Budget, Threads) -> Budget;
    GpuTime::new: fn() -> Result<GpuTime, Error>;
}

/// Neither the closures nor their value need be `Send` or `'static`.
fn generic_functions<T, Once: FnOnce() -> T, Many: FnMut() -> T>() {
    type Profiled<T> = Result<(T, Report), Error>;
    let _: fn(Once) -> Profiled<T> = profile::<T>;
    let _: fn(Once) -> Result<(T, Duration), Error> = gpu_time::<T>;
    let _: fn(Once) -> (T, Duration) = wall_time::<T>;
    let _: fn(&Profiler, Once) -> Profiled<T> = Profiler::profile::<T>;
    let _: fn(&Profiler, u32, Many) -> Result<Report, Error> = Profiler::benchmark::<T>;
    let _: fn(&Budget, Once) -> T = Budget::assert::<T>;
    let _: fn(&Budget, Once) -> Result<T, BudgetError> = Budget::check::<T>;
}

async fn check_async<T>(budget: &Budget, work: impl Future<Output = T>) -> Result<T, BudgetError> {
    budget.check_async(work).await
}
