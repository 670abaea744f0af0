//! Chooses the kernel that is most worth a look with Nsight Compute.

use nvtx_analysis::findings::Evidence;
use nvtx_analysis::graph::PathKind;
use nvtx_analysis::index::{function_name, names_a_collective, names_a_whole_graph};
use nvtx_analysis::{Analysis, Summary, most_time};
use nvtx_trace::WorkKind;

use crate::words;

/// A command to paste, and the words that lead up to it.
#[derive(Clone, Debug)]
pub(crate) struct NcuSuggestion {
    pub purpose: &'static str,
    pub command: String,
}

/// Suggests the kernel with the most time on the critical path or, failing that, in all. None if most of
/// what the GPU ran was not traced or is in doubt, since its top kernel is then unknown, or if the GPU is not NVIDIA's.
pub(crate) fn suggestion(analysis: &Analysis) -> Option<NcuSuggestion> {
    let summary = analysis.summary();
    if words::step::is_mostly_untraced(summary) || summary.is_advice_withdrawn() || is_another_makers(summary)
    {
        return None;
    }
    let is_candidate = |kernel: &str| {
        let has_page_faults = summary.findings.iter().any(|found| {
            matches!(&found.evidence, Evidence::PageFaults { kernel: stalled, .. } if stalled == kernel)
        });
        // Nsight Compute would explain none of these: their time is spent on something other than their code.
        !(has_page_faults || names_a_collective(kernel) || names_a_whole_graph(kernel))
    };
    let is_folded = |kernel: &str| summary.folded_names.iter().any(|folded| folded == kernel);

    let on_path = summary.critical_path.iter().filter(|part| part.kind == PathKind::Kernel);
    let on_path = on_path.map(|part| (&*part.name, part.ns)).filter(|&(name, _)| is_candidate(name));
    let in_all = summary.tables.kernels.iter().map(|row| &*row.name).find(|name| is_candidate(name));
    let (purpose, kernel) = match most_time(on_path).filter(|name| !is_folded(name)) {
        Some(kernel) if Some(function_name(kernel)) != in_all.map(function_name) => {
            ("To look inside the critical path's top kernel:", kernel)
        }
        // Nsight Compute needs a kernel's own name, and a folded one will not do.
        _ if is_folded(in_all?) => {
            ("To look inside the top kernel:", top_by_own_name(analysis, is_candidate)?)
        }
        _ => ("To look inside the top kernel:", in_all?),
    };
    Some(NcuSuggestion { purpose, command: words::ncu_command(kernel)? })
}

/// Whether the GPU is not NVIDIA's, by its name or by the prefix of its runtime's calls.
fn is_another_makers(summary: &Summary) -> bool {
    const MAKERS: [&str; 5] = ["AMD", "Radeon", "Instinct", "Intel", "MTIA"];
    let mut names = summary.devices.iter().filter_map(|device| device.name.as_deref());
    let calls = summary.tables.api_calls.iter().map(|call| call.name.trim_start_matches('_'));
    let is_prefixed = |name: &&str| name.starts_with(char::is_lowercase) && name.contains(char::is_uppercase);
    let mut prefixed = calls.filter(is_prefixed).peekable();
    names.any(|name| MAKERS.iter().any(|maker| name.contains(maker)))
        || (prefixed.peek().is_some() && prefixed.all(|name| !name.starts_with("cu")))
}

fn top_by_own_name(analysis: &Analysis, is_candidate: impl Fn(&str) -> bool) -> Option<&str> {
    if analysis.whole_capture().is_none() {
        // Of several inputs, these were made while the events were there.
        return analysis
            .tables_by_name()
            .kernels
            .iter()
            .map(|row| &*row.name)
            .find(|name| is_candidate(name));
    }
    let events = analysis.events();
    let all_work = events.capture.devices.iter().flat_map(|device| &device.work);
    let kernels = all_work.filter(|work| work.kind == WorkKind::Kernel);
    let times = kernels.map(|work| (events.index.work_names.get((&work).into()), work.end - work.start));
    most_time(times.filter(|&(name, _)| is_candidate(name)))
}
