//! What was seen of a finding, in a few sentences.

use nvtx_analysis::findings::{Copies, Dispatch, Evidence, Finding, HotSpot, Inputs, Waits};
use nvtx_analysis::index::function_name;
use nvtx_analysis::{Cause, FULL_QUEUE, Site, Summary};

use super::advice::MANY_WAITS;
use super::cells::thread_state;
use super::names::{bracketed, folded_names, function_in_sentence, in_function_at};
use super::units::{bytes, count, counted, time};
use super::{memory, waits};

pub(super) fn evidence(found: &Finding, summary: &Summary) -> String {
    let mut sentences: Vec<_> = found.inputs.map(on_which_inputs).into_iter().collect();
    // The waits are those of one input, which may have several GPUs.
    sentences.push(what_was_seen(found, summary.devices.len() > 1 && found.inputs.is_none()));
    if let Some(site) = &found.call_site
        && !matches!(found.evidence, Evidence::MemoryGrowth { .. })
    {
        let call = if found.cause == Cause::Host { "The next CUDA call was" } else { "The calls were" };
        sentences.push(format!("{call} mostly made{}.", in_function_at(site, None)));
    }
    if is_beside_hot_spots(found, summary) {
        sentences.push("That leaves out the functions that have findings of their own.".to_owned());
    }
    if found.pooled_ranges > 0 {
        sentences.push(format!("It is spread thinly over {}.", counted(found.pooled_ranges, "range")));
    }
    if found.inner_ranges > 0 {
        sentences.push(format!("That includes {} inside it.", counted(found.inner_ranges, "range")));
    }
    if let Some(range) = found.range.as_ref().filter(|range| summary.folded_names.contains(&range.name)) {
        sentences.extend(folded_names(std::slice::from_ref(&range.name)));
    }
    sentences.join(" ")
}

/// Whether it is the rest of some host code, whose hottest functions are findings of their own.
fn is_beside_hot_spots(found: &Finding, summary: &Summary) -> bool {
    matches!(found.evidence, Evidence::HostWork { hot_spot: None, asleep: None, .. })
        && summary.findings.iter().any(|other| {
            matches!(other.evidence, Evidence::HostWork { hot_spot: Some(_), asleep: None, .. })
                && (&other.range, other.frequency.recurs()) == (&found.range, found.frequency.recurs())
        })
}

/// The call that has the most of a finding's time.
pub(super) fn call_name(found: &Finding) -> &str {
    found.call.as_ref().map_or("the driver", |call| &call.name)
}

fn on_which_inputs(Inputs { count, worst_rank }: Inputs) -> String {
    let worst = worst_rank.map_or_else(|| "a shared GPU".to_owned(), |rank| format!("rank {rank}"));
    if count == 1 { format!("On {worst}.") } else { format!("{count} inputs have it, and {worst} most.") }
}

/// The start of the main sentence.
fn how_long(Waits { count, total_ns, typical_ns, costliest_ns }: Waits, has_several_gpus: bool) -> String {
    if count <= 1 {
        return format!("The GPU waited {}", time(total_ns));
    }
    let each = if costliest_ns / 4 <= typical_ns {
        format!("typically {} each", time(typical_ns))
    } else if costliest_ns > total_ns / 2 {
        format!("mostly in one of {}", time(costliest_ns))
    } else {
        format!("mostly in waits of about {}", time(costliest_ns))
    };
    let waited = if has_several_gpus { "The GPUs together waited" } else { "The GPU waited" };
    format!("{waited} {} over {}, {each},", time(total_ns), counted(count, "gap"))
}

/// The main sentence, and any that follow from it.
fn what_was_seen(found: &Finding, has_several_gpus: bool) -> String {
    let call = call_name(found);
    // One call is not given the time of others.
    let is_alone = found.call.as_ref().is_none_or(|call| call.is_alone);
    let calls = if is_alone { call.to_owned() } else { format!("calls such as {call}") };
    let (waited, total) = (how_long(found.waits, has_several_gpus), time(found.ns));
    match &found.evidence {
        Evidence::HostWork { dispatch: Some(Dispatch { launches, framework }), .. } => format!(
            "{waited} while {} prepared its {} launches a step.",
            framework.as_deref().unwrap_or("a framework"),
            count(*launches)
        ),
        Evidence::HostWork { mark, hot_spot, asleep, compiles, .. } => {
            let running = if *compiles {
                "while the host compiled kernels."
            } else {
                "while the host ran its own code."
            };
            let what = asleep.map_or(running, waits::own_evidence);
            format!("{waited} {what}{}", host_code(mark.as_deref(), hot_spot.as_deref()))
        }
        Evidence::WaitsForThread { awaited: Some(awaited) }
        | Evidence::DataLoader { awaited: Some(awaited) } => {
            format!("{waited} {}", waits::evidence(awaited))
        }
        Evidence::WaitsForThread { awaited: None } => {
            format!(
                "{waited} while the submitting thread, or one that it waited for, was ready to run and had no CPU."
            )
        }
        Evidence::DataLoader { awaited: None } => format!("{waited} for the data loader's next batch."),
        Evidence::MemoryGrowth { growth } => memory::evidence(found, growth),
        Evidence::DebugBuild => format!(
            "The program was built without optimisation, and the GPU waited {} for its code.",
            time(found.waits.total_ns)
        ),
        Evidence::HostAllocator { bytes, inside } => {
            let details = hook_details(*bytes, inside.as_ref());
            format!("{waited} while the host allocated or freed memory{details}.")
        }
        Evidence::GcPause { bytes, inside } => {
            let details = hook_details(*bytes, inside.as_ref());
            format!("{waited} while memory was collected or dropped{details}.")
        }
        Evidence::PageableCopies { copies } => format!("{waited} {}", pageable_copies(&calls, *copies)),
        Evidence::SmallCopies { mean_bytes } => {
            format!("{waited} between copies of about {}.", bytes(*mean_bytes))
        }
        Evidence::Synchronization => {
            format!("{waited} from when its queue ran dry in {call} until the next work arrived.")
        }
        Evidence::Allocation { releases_pool: false } => format!("{waited} inside {calls}."),
        Evidence::Allocation { releases_pool: true } => {
            format!(
                "{waited} inside {calls}. The memory pool gives its memory back whenever the program waits."
            )
        }
        Evidence::TinyKernels { kernel, waits_in_step } => {
            let mut sentences = format!("{waited} for the next launch.");
            if let Some((name, median_ns)) = kernel {
                sentences += &format!(" {} runs for {}.", function_name(name), time(*median_ns));
            }
            if *waits_in_step >= MANY_WAITS {
                sentences +=
                    &format!(" The host waits for the GPU {} times in a step.", count(*waits_in_step));
            }
            sentences
        }
        Evidence::ModuleLoading { work } if found.waits.count > 1 => {
            format!("{waited} while kernels such as {} were loaded.", function_name(work))
        }
        Evidence::ModuleLoading { work } => {
            format!("{waited} for {call}, before {} could run.", function_name(work))
        }
        Evidence::SlowCalls if found.cause == Cause::LaunchLatency => {
            format!("{waited} for work to start after {call} had returned.")
        }
        Evidence::SlowCalls if call == FULL_QUEUE => {
            format!(
                "{waited} mostly while the driver held a call back, because its queue of commands was full."
            )
        }
        Evidence::SlowCalls => format!("{waited} mostly inside {call}."),
        Evidence::UnseenWait { work, callback: Some(callback), .. } => {
            format!("{waited} while {} was held up by {}.", function_name(work), host_callback(callback))
        }
        Evidence::UnseenWait { work, usual_latency_ns, callback: None } => format!(
            "{waited} after {call} had submitted {}. That is far above the usual launch latency of {}, so the \
             work waited on something unseen: another device, another process or a host callback.",
            function_name(work),
            time(*usual_latency_ns)
        ),
        Evidence::ProfilerOverhead => format!(
            "{waited} for the profiler: {}.",
            call.trim_start_matches("[the profiler's ").trim_end_matches(']')
        ),
        Evidence::MissingCalls => format!("{waited} for work whose submitting call is not in the capture."),
        Evidence::SerialStreams { streams, waits } => format!(
            "{} took turns for {total} and did not overlap, because of {} for each other's events.",
            counted(*streams, "stream"),
            counted(*waits, "wait")
        ),
        Evidence::NarrowKernels { kernel, blocks, multiprocessors, median_ns } => format!(
            "The kernel {} has {} for the GPU's {}, so the others have nothing of it to run. It took {total} over {}, \
             typically {} each.",
            function_name(kernel),
            counted((*blocks).into(), "block"),
            counted((*multiprocessors).into(), "multiprocessor"),
            counted(found.count, "run"),
            time(*median_ns)
        ),
        Evidence::ExposedCopies { bytes: moved, busy_ns } => format!(
            "For {total} of the {} that the GPU was busy, it only copied: {} in {}, with no kernel running.",
            time(*busy_ns),
            bytes(*moved),
            counted(found.count, "transfer")
        ),
        Evidence::ExposedCollectives { kernel, busy_ns } => format!(
            "For {total} of the {} that the GPU was busy, it ran only collectives, such as {}.",
            time(*busy_ns),
            function_name(kernel)
        ),
        Evidence::PageFaults { kernel, faults, bytes: moved } => format!(
            "The kernel {} stalled for {total} over {}{}, while {} of managed memory migrated.",
            function_name(kernel),
            counted(found.count, "run"),
            if *faults == 0 { String::new() } else { format!(" and {}", counted(*faults, "page fault")) },
            bytes(*moved)
        ),
        Evidence::UnseenWork => format!(
            "The GPU looks idle for {total}, but the host was waiting for it all that time, long after the \
             last work that the capture has."
        ),
    }
}

/// `name` is the callback's range or its demangled symbol, and may be empty.
fn host_callback(name: &str) -> String {
    match name.split_once("::{lambda") {
        Some((outer, _)) => format!("a host callback, a lambda in {}", function_name(outer)),
        None if name.is_empty() => "a host callback".to_owned(),
        None => format!("the host callback {}", name.trim_end_matches("(void*)")),
    }
}

/// With what marks and samples say about the code.
fn host_code(mark: Option<&str>, hot_spot: Option<&HotSpot>) -> String {
    let mut text = String::new();
    if let Some(mark) = mark {
        text += &format!(" Most of it came after the mark \"{mark}\".");
    }
    if let Some(HotSpot { function, all_samples }) = hot_spot {
        text += &format!(
            " It was {} in {}{} in {} of {}.",
            thread_state(function.blocked),
            function_in_sentence(&function.frame),
            bracketed(function.frame.location()),
            count(function.samples),
            counted(*all_samples, "sample"),
        );
    }
    text
}

/// What an allocator or GC range handled, and the range around it.
fn hook_details(handled: Option<u64>, inside: Option<&Site>) -> String {
    bracketed(handled.map(bytes)) + &inside.map(|range| format!(", inside {range}")).unwrap_or_default()
}

fn pageable_copies(calls: &str, copies: Copies) -> String {
    if copies.count == 0 {
        return format!("while {calls} staged pageable memory.");
    }
    let (size, count) = (bytes(copies.bytes), counted(copies.count, "call"));
    let mut text = format!("while {calls} staged {size} of pageable memory in {count}.");
    if copies.saving_ns > 0 {
        text +=
            &format!(" The transfers took up to {} longer than pinned ones would.", time(copies.saving_ns));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callback_is_named_as_its_author_would() {
        let lambda = "run(std::string const&)::{lambda(void*)#1}::_FUN(void*)";
        let expected = ["a host callback", "the host callback decode", "a host callback, a lambda in run"];
        assert_eq!(["", "decode(void*)", lambda].map(host_callback), expected);
    }
}
