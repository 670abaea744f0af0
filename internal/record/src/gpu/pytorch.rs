//! Notices PyTorch's profiler, which goes without GPU records while we hold CUPTI.
//!
//! CUPTI does not tell its client that it has turned another away, so this asks PyTorch. Its profiler
//! waits for the device just before it stops, which is the moment to ask.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cupti::Cupti;
use super::errors;
use crate::os::Library;

super::functions! {
    struct Functions {
        // `torch::profiler::impl::profilerType()`, which reads the calling thread's state.
        profiler_type = c"_ZN5torch8profiler4impl12profilerTypeEv" fn();
    }
}

/// `ActiveProfilerType::KINETO`, the one that uses CUPTI.
const KINETO: u32 = 2;

static PYTORCH: OnceLock<Option<Functions>> = OnceLock::new();

pub(super) fn is_loaded() -> bool {
    let find = || Library::open(Path::new("libtorch_cpu.so"), true).and_then(Functions::load).ok();
    PYTORCH.get_or_init(find).is_some()
}

/// Warns, once, if the calling thread is under PyTorch's profiler.
pub(super) fn check(cupti: &Cupti) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    let Some(Some(pytorch)) = PYTORCH.get() else { return };
    // SAFETY: it takes nothing, and returns an enumeration.
    if unsafe { (pytorch.profiler_type)() } == KINETO && !WARNED.swap(true, Ordering::Relaxed) {
        let effect = if cupti.is_private {
            "The GPU work is in this report, and missing from PyTorch's trace"
        } else {
            "From then on, GPU work may be missing from this report or from PyTorch's trace"
        };
        errors::add(format!(
            "PyTorch's profiler ran while we held CUPTI, which has one client at a time. {effect}."
        ));
    }
}
