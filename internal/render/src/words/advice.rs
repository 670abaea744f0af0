//! What to do about a finding.

use nvtx_analysis::findings::{Evidence, Finding};
use nvtx_analysis::{Cause, FULL_QUEUE, Steps, Summary};

use super::evidence::call_name;
use super::{memory, waits};

/// Host code that is shorter than this is cheaper to hide than to cut.
const SHORT_WAIT_NS: u64 = 30_000;
/// Host code with more waits than this in a step is what prepares each launch, such as a framework's.
const MANY_IN_A_STEP: u64 = 20;
/// With this many waits for the GPU in a step, a graph for the launches between each two is not practical.
pub(super) const MANY_WAITS: u64 = 4;
/// No queue of launches would hide host code that is longer than this.
const LONG_WAIT_NS: u64 = 1_000_000;
/// A stream-ordered allocation that is longer than this had to grow its pool.
const POOL_GROWTH_NS: u64 = 100_000;
/// Machine code never takes this long to load.
const COMPILING_NS: u64 = 100_000_000;

pub(super) fn advice(found: &Finding, summary: &Summary) -> &'static str {
    let has_page_faults =
        || summary.findings.iter().any(|other| matches!(other.evidence, Evidence::PageFaults { .. }));
    match found.evidence {
        Evidence::WaitsForThread { .. } => waits::advice(found.awaited(), false),
        Evidence::DataLoader { .. } => waits::advice(found.awaited(), true),
        Evidence::HostWork { asleep: Some(asleep), has_samples, .. } => {
            waits::own_advice(asleep, has_samples)
        }
        Evidence::HostWork { compiles: true, .. } if found.frequency.recurs() => {
            "Something makes it compile again and again, most often a shape that changes. Pad the shapes to a few \
             sizes, or choose a backend that does not compile."
        }
        Evidence::HostWork { compiles: true, .. } => {
            "Warm up before the part that matters, or keep the compiled kernels between runs."
        }
        Evidence::HostWork { dispatch: Some(_), .. } => {
            "Each operation costs the host more than the GPU. Make them fewer and larger: raise the batch size, \
             turn on the framework's fusion or compilation, or replay the step as a CUDA graph."
        }
        Evidence::HostWork { .. } if found.frequency.recurs() && has_page_faults() => {
            "If this code touches the managed memory, it faults too, and pulls the pages back from the GPU. \
             Prefetch them to the host first, or write to pinned memory and copy. If not, overlap it with GPU work."
        }
        Evidence::HostWork { has_samples, .. } => host_work(found, has_samples, summary.steps.as_ref()),
        Evidence::MemoryGrowth { .. } => memory::advice(found),
        Evidence::HostAllocator { .. } => {
            "Allocate the buffer once and reuse it, or reserve its capacity up front."
        }
        Evidence::GcPause { .. } => {
            "Collect or drop just after a launch, while the GPU is busy, or on another thread."
        }
        Evidence::PageableCopies { .. } => {
            "Pin the host buffer once (cudaMallocHost, cudaHostRegister, cudarc's alloc_pinned, PyTorch's \
             pin_memory) and copy asynchronously."
        }
        Evidence::SmallCopies { .. } => "Pack the data into one buffer and copy it once.",
        Evidence::Synchronization => {
            "Queue the next work before waiting. Wait only where the host needs a result, and order streams \
             with events."
        }
        Evidence::Allocation { releases_pool } => allocation(found, releases_pool),
        Evidence::TinyKernels { waits_in_step: MANY_WAITS.., .. } => {
            "A CUDA graph cannot span a wait, so first drop the waits that only read a value back, such as `.item()` \
             or an `if` on a tensor. Then capture the launches in a graph and replay it, or fuse the kernels."
        }
        Evidence::TinyKernels { .. } => {
            "Capture the launches in a CUDA graph and replay it, or fuse the kernels."
        }
        Evidence::ModuleLoading { .. } => module_loading(found),
        Evidence::SlowCalls => slow_calls(found),
        Evidence::UnseenWait { callback: Some(_), .. } => {
            "Keep the callback short: let it hand its work to another thread. If the later work does not need \
             its result, queue it on a stream of its own."
        }
        Evidence::UnseenWait { callback: None, .. } => {
            "Look at the events that its stream waits for, at host callbacks, and at what else uses this GPU \
             (nvidia-smi)."
        }
        Evidence::DebugBuild => "Build with `--release` and measure again before you change anything else.",
        Evidence::ProfilerOverhead => {
            "The program does not pay this unless it is profiled. Record less: fewer domains, or no API calls."
        }
        Evidence::MissingCalls => "Record API calls too, and start recording before the work is submitted.",
        Evidence::SerialStreams { .. } => {
            "If the streams' work is independent, drop the waits between them (cudaStreamWaitEvent), and join \
             them only where their results meet."
        }
        Evidence::NarrowKernels { .. } => {
            "If its work divides, launch it with more blocks: at least one for each multiprocessor. If not, \
             batch it, or run other work beside it on another stream."
        }
        Evidence::ExposedCopies { .. } if found.saving_ns == 0 => {
            "Overlapping them would hide little. Copy less: keep the data on the GPU, or send a smaller type and \
             convert it there."
        }
        Evidence::ExposedCollectives { .. } if found.saving_ns == 0 => {
            "Overlapping them would hide little, so send less, or less often. A collective also waits for the \
             slowest rank, so report the ranks together."
        }
        Evidence::ExposedCopies { .. } => {
            "If the kernels do not need all the data at once, copy the next piece on a second stream, from \
             pinned memory, while they work on this one. Or copy less, and keep the data on the GPU."
        }
        Evidence::ExposedCollectives { .. } => {
            "If other work does not need their result, run them on a stream of their own beside it, as with \
             gradients in buckets. Or send less. A collective also waits for the slowest rank, so report the \
             ranks together."
        }
        Evidence::PageFaults { .. } => {
            "Prefetch the managed memory before the launch (cudaMemPrefetchAsync), or use device memory and \
             copy it yourself."
        }
        Evidence::UnseenWork => {
            "There is nothing to save: this time is not idle. Profilers miss kernels in a graph's conditional \
             nodes and those launched from the device, and may lose records. `--graphs whole` times a graph \
             with all that is in it."
        }
    }
}

fn host_work(found: &Finding, has_samples: bool, steps: Option<&Steps>) -> &'static str {
    let (recurs, is_unnamed) = (found.frequency.recurs(), found.range.is_none() && !has_samples);
    let is_between_launches =
        steps.is_some_and(|steps| found.waits.count > MANY_IN_A_STEP * steps.all.len() as u64);
    let is_short = found.waits.costliest_ns < SHORT_WAIT_NS * if is_between_launches { 4 } else { 1 };
    let turns = steps.map_or(MANY_IN_A_STEP, |steps| steps.all.len() as u64);
    let is_dispatch =
        found.inner_ranges > 0 && found.waits.count > 2 * turns && found.waits.costliest_ns <= LONG_WAIT_NS;
    if recurs && found.pooled_ranges > 0 && found.waits.costliest_ns > LONG_WAIT_NS {
        "No one range has much of it. Look for what they have in common, and do that once or while the GPU has \
         work queued."
    } else if recurs && (found.pooled_ranges > 0 || is_short || is_dispatch) {
        "Each wait is short, but there are many. Queue work ahead of the GPU, give each launch more to do, or \
         replay the sequence as a CUDA graph."
    } else if recurs && is_unnamed {
        "Record with `--sample`, or add ranges, to name the code. Cache its result, or overlap it with GPU work: run \
         it after the launch and before the wait, or prepare the next step on another thread."
    } else if recurs {
        "Cache its result, or overlap it with GPU work: run it after the launch and before the wait, or \
         prepare the next step on another thread."
    } else if is_unnamed {
        "Record with `--sample`, or add ranges, to name the code. If it is only start-up, leave it out \
         with `--skip-warm-up`."
    } else {
        "Do it before the first GPU work, or while the GPU has work queued."
    }
}

fn allocation(found: &Finding, releases_pool: bool) -> &'static str {
    if !found.frequency.recurs() {
        "Allocate before the first GPU work and free after the last."
    } else if !releases_pool && !call_name(found).contains("Async") {
        "Allocate once outside the loop and reuse the memory, or use a pool (cudaMallocAsync)."
    } else if releases_pool {
        "Raise the pool's release threshold (cudaMemPoolAttrReleaseThreshold), or reuse the buffers."
    } else if found.waits.costliest_ns > POOL_GROWTH_NS {
        "The memory pool has to grow again, since by default it shrinks at every synchronisation. Raise \
         its release threshold (cudaMemPoolAttrReleaseThreshold), or reuse the buffers."
    } else {
        "Allocate once outside the loop and reuse the memory."
    }
}

fn module_loading(found: &Finding) -> &'static str {
    let hands_over_code = ["ModuleLoad", "Link", "JIT"].iter().any(|word| call_name(found).contains(word));
    if found.frequency.recurs() {
        "Compile and load the module once, and keep its functions."
    } else if hands_over_code && found.waits.costliest_ns > COMPILING_NS {
        "A load this slow is most likely the driver compiling PTX. Load a cubin that was built for this GPU, \
         or keep the driver's cache between runs (CUDA_CACHE_PATH)."
    } else {
        "Warm up: launch each kernel once before the part that matters, or set CUDA_MODULE_LOADING=EAGER."
    }
}

fn slow_calls(found: &Finding) -> &'static str {
    if call_name(found) == FULL_QUEUE {
        "This is the driver's back-pressure, and no cost of profiling. Look for what keeps the queued work from \
         running, such as a wait for another stream or GPU, or queue fewer and larger launches."
    } else if !found.frequency.recurs() {
        "A first call sets things up in the driver. Warm up before the part that matters."
    } else if found.cause == Cause::CopyCall {
        "Copy and set memory with the Async calls, and queue the next work before the last has ended."
    } else if call_name(found).contains("Graph") {
        "Put more work in each graph, or fuse its kernels."
    } else if found.cause == Cause::OtherCall {
        "Make the call once, outside the loop."
    } else {
        "Keep work queued ahead of the GPU, or replay the sequence as a CUDA graph."
    }
}
