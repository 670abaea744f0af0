//! Which of CUPTI's records a recording asks for.

use std::sync::OnceLock;

use nvtx_journal::Options;

use super::cupti::Cupti;
use super::layout::*;
use super::{call_sites, calls, graphs, host_functions, memory, unpooled_frees, whole_graphs};

/// The kinds that are always recorded.
const WORK: [u32; 4] = [
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
];
/// The kinds that are recorded only if API calls are.
const CALLS: [u32; 7] = [
    CUPTI_ACTIVITY_KIND_DRIVER,
    CUPTI_ACTIVITY_KIND_RUNTIME,
    CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API,
    CUPTI_ACTIVITY_KIND_OVERHEAD,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
    CUPTI_ACTIVITY_KIND_MEMORY2,
    CUPTI_ACTIVITY_KIND_MEMORY_POOL,
];
/// CUPTI 13.1, which is the first to say when host functions run.
const HOST_RUNS_VERSION: u32 = 130_100;

/// Turns all that the options ask for on or off.
pub(super) fn set(cupti: &Cupti, options: &Options, on: bool) -> Result<(), String> {
    // In this order, no work is ever recorded without the call that submitted it.
    let mut kinds = Vec::new();
    if options.api_calls {
        kinds.extend(CALLS);
        kinds.retain(|&kind| kind != CUPTI_ACTIVITY_KIND_MEMORY2 || !on || !unpooled_frees::has_happened());
        // Before 12.8, event records come along with synchronisations, and asking for them is refused. In 12.8 and
        // 12.9, asking has the GPU time each event, which can make streams wait for each other, so we do without.
        kinds.extend(cupti.can_leave_events_untimed().then_some(CUPTI_ACTIVITY_KIND_CUDA_EVENT));
    }
    kinds.extend(WORK);
    if !on {
        kinds.reverse();
    }
    let outcome = kinds.into_iter().map(|kind| cupti.set_kind(kind, on)).fold(Ok(()), Result::and);
    // Releases before 12.8 refuse this, and no GPU that they support can do it.
    let _ = cupti.set_kind(CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS, on);
    graphs::record(on && !options.whole_graphs);
    whole_graphs::record(on);
    call_sites::record(on && options.api_calls && options.call_sites);
    if options.api_calls {
        memory::record(on);
        host_functions::record(on, set_host_runs(cupti, options, on));
        if on {
            leave_out_noise(cupti, options);
        }
    }
    outcome
}

/// Returns whether CUPTI will say when each host function ran. Nothing else depends on these kinds.
fn set_host_runs(cupti: &Cupti, options: &Options, on: bool) -> bool {
    if !cupti.version().is_ok_and(|version| version >= HOST_RUNS_VERSION) {
        return false;
    }
    if !options.whole_graphs {
        let _ = cupti.set_kind(CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE, on);
    }
    cupti.set_kind(CUPTI_ACTIVITY_KIND_HOST_LAUNCH, on).is_ok()
}

/// Turns off the records that say nothing about the program, as far as this release can.
fn leave_out_noise(cupti: &Cupti, options: &Options) {
    // CUDA's runtime asks for the kernel's name before every launch that is traced. That call is not the
    // program's, so it is left out even when all calls are asked for.
    static NOT_THE_PROGRAMS: OnceLock<Vec<(u32, u32)>> = OnceLock::new();
    static STATE_READERS: OnceLock<Vec<(u32, u32)>> = OnceLock::new();
    let always = NOT_THE_PROGRAMS.get_or_init(|| calls::find(cupti, |name| name == b"cuKernelGetName"));
    let readers = STATE_READERS.get_or_init(|| calls::find(cupti, calls::only_reads_state));
    for &(domain, id) in always.iter().chain(readers.iter().filter(|_| !options.all_calls)) {
        cupti.leave_out_call(domain, id);
    }
    cupti.keep_unfinished_queries(false);
}
