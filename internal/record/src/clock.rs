//! The one clock of ranges, API calls and GPU work: the time-stamp counter where it can be trusted,
//! which is twice as quick to read, and `CLOCK_MONOTONIC` elsewhere. The reader converts.

use std::sync::atomic::{AtomicBool, Ordering};

use nvtx_journal::ClockReading;

use crate::os;

static CYCLE_COUNTER: AtomicBool = AtomicBool::new(false);

/// Whether this machine's counter runs at one rate, through sleep states, on all cores.
pub(crate) fn has_cycle_counter() -> bool {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has `cpuid`.
    #[allow(unused_unsafe, reason = "safe only in newer releases of Rust")]
    let invariant = unsafe { std::arch::x86_64::__cpuid(0x8000_0007) }.edx & 1 << 8 != 0;
    #[cfg(not(target_arch = "x86_64"))]
    let invariant = false;
    os::trusts_tsc() && invariant
}

pub(crate) fn select(cycle_counter: bool) {
    CYCLE_COUNTER.store(cycle_counter, Ordering::Relaxed);
}

/// Whether [`now`] is [`fastest`].
pub(crate) fn is_fastest() -> bool {
    !cfg!(target_arch = "x86_64") || CYCLE_COUNTER.load(Ordering::Relaxed)
}

#[inline(always)]
pub(crate) fn fastest() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has `rdtsc`.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    os::monotonic_ns()
}

#[inline]
pub(crate) fn now() -> u64 {
    if is_fastest() { fastest() } else { os::monotonic_ns() }
}

/// Both clocks at one instant: the tightest of a few tries, in case one is interrupted.
pub(crate) fn reading() -> ClockReading {
    let attempt = |_| {
        let (before, ns, after) = (now(), os::monotonic_ns(), now());
        (after.wrapping_sub(before), ClockReading { ticks: before.midpoint(after), ns })
    };
    (0..3).map(attempt).min().unwrap_or_default().1
}
