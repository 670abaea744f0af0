//! What is said of a GPU that failed.

use nvtx_analysis::index::function_name;
use nvtx_analysis::{GpuFailure, Located};

use super::names::{in_function_at, in_range_at};
use super::units::{count, instant};

/// How many pieces of unfinished work are named.
const MOST_NAMED: usize = 3;

pub(super) fn gpu_failed(failure: &GpuFailure) -> String {
    let GpuFailure { pid, error, at_ns, call, unfinished } = failure;
    let error = error.map(|error| format!(" with {error}")).unwrap_or_default();
    let noticed = match &call.name {
        Some(name) => format!("{name} returned that first, at {}{}.", instant(*at_ns), place(call)),
        None => "No call of the program's returned that before the recording ended.".to_owned(),
    };
    let named: Vec<_> = unfinished.iter().take(MOST_NAMED).map(work).collect();
    let culprit = match unfinished.len() {
        0 => "Which work failed is not known.".to_owned(),
        1 => format!("The first work that never finished is {}.", named[0]),
        streams => {
            let others = match streams - named.len() {
                0 => String::new(),
                others => format!("; and {} more", count(others as u64)),
            };
            format!(
                "The first work that never finished, in each of {streams} streams, is {}{others}.",
                named.join("; ")
            )
        }
    };
    format!(
        "The GPU failed{error} in process {pid}. {noticed} {culprit} `cargo nvtx sanitize` finds the line."
    )
}

fn work(work: &Located) -> String {
    let short = |name| Some(function_name(name)).filter(|short| !short.is_empty()).unwrap_or(name);
    let name = work.name.as_deref().map_or("a copy or a memset", short);
    match place(work) {
        place if place.is_empty() => name.to_owned(),
        place => format!("{name}, submitted{place}"),
    }
}

/// With its leading space, or nothing.
fn place(Located { range, caller, .. }: &Located) -> String {
    match (caller, range) {
        (Some(caller), range) => in_function_at(caller, range.as_ref()),
        (None, range) => range.as_ref().map(in_range_at).unwrap_or_default(),
    }
}
