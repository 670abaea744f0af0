//! The causes of idle time, and how often they come, as phrases.

use std::fmt::Display;

use nvtx_analysis::idle::Part;
use nvtx_analysis::index::{Hook, function_name};
use nvtx_analysis::tables::{CauseDetail, CauseTotal};
use nvtx_analysis::{Cause, Frequency, Site};

use super::{units, waits};

pub(crate) fn phrase(cause: Cause) -> &'static str {
    match cause {
        Cause::Unknown => "work with no known call",
        Cause::LaunchLatency => "launch latency",
        Cause::ModuleLoad => "loading a module",
        Cause::Profiler => "the profiler itself",
        Cause::Memory => "allocating or freeing",
        Cause::Sync => "synchronising",
        Cause::CopyCall => "inside the copy call",
        Cause::LaunchCall => "inside the launch call",
        Cause::OtherCall => "other CUDA calls",
        Cause::Host => "host code",
        // The enum is public, and so it is not exhaustive even here.
        other => other.as_str(),
    }
}

/// `host code in load`, or the cause alone outside every range.
pub(crate) fn in_range(cause: Cause, range: Option<impl Display>) -> String {
    match range {
        Some(range) => format!("{} in {range}", phrase(cause)),
        None => phrase(cause).to_owned(),
    }
}

/// What the host's time in a range is called, with the bytes that a hook's range handled.
pub(crate) fn host(range: Option<&Site>, bytes: Option<u64>) -> String {
    let what = match range.and_then(|range| Hook::of(range.domain.as_deref()?)) {
        Some(Hook::Allocator) => "host allocator",
        Some(Hook::Gc) => "garbage collection",
        None => phrase(Cause::Host),
    };
    match bytes {
        Some(bytes) => format!("{what}, {}", units::bytes(bytes)),
        None => what.to_owned(),
    }
}

/// A row's cause, as exactly as is known.
pub(crate) fn detailed(row: &CauseTotal) -> String {
    match &row.detail {
        CauseDetail::None if row.cause == Cause::Host => host(row.range.as_ref(), row.bytes),
        CauseDetail::None => phrase(row.cause).to_owned(),
        CauseDetail::Waiting(reason) => waits::waiting(*reason),
        CauseDetail::PageableCopies => "copying pageable memory".to_owned(),
        CauseDetail::PageMigration => "before a page migration".to_owned(),
        CauseDetail::FullQueue => "the driver's queue is full".to_owned(),
        CauseDetail::InsideCall(call) => format!("inside {call}"),
        CauseDetail::LoadingKernel(kernel) => format!("loading the module of {}", function_name(kernel)),
    }
}

/// The same for a part of a gap.
pub(crate) fn part(part: &Part) -> String {
    let host = || part.reason.map_or_else(|| host(part.range.as_ref(), part.bytes), waits::waiting);
    match (part.cause, &part.api, &part.mark) {
        (_, _, Some(mark)) => format!("{} after \"{mark}\"", host()),
        (Cause::Host, ..) => host(),
        (Cause::Profiler, Some(api), _) => format!("profiler: {api}"),
        (cause @ Cause::LaunchLatency, ..) | (cause, None, _) => phrase(cause).to_owned(),
        (_, Some(api), _) => api.clone(),
    }
}

pub(crate) fn frequency(frequency: Frequency) -> String {
    match frequency {
        Frequency::Once => "once".to_owned(),
        Frequency::MostlyOnce => "mostly once".to_owned(),
        Frequency::InWarmUp => "in warm-up".to_owned(),
        Frequency::MostlyInWarmUp => "mostly warm-up".to_owned(),
        Frequency::Times(count) => format!("{} times", units::count(count)),
        Frequency::EveryStep => "every step".to_owned(),
    }
}
