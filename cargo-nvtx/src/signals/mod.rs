//! Makes a program that `cargo nvtx` runs see the signals that it would see alone.
//!
//! | module | job |
//! | --- | --- |
//! | `set` | sets of signals, and the system calls that block and take them |
//! | `action` | what this process does on a signal, and how it dies of one |
//! | `inherited` | the dispositions and the mask that this process was started with |
//! | `relay` | passes on the signals that come while the program runs |
//! | `witness` | a process that tells which of those the program has had already |
//! | `descendants` | kills the program and its children once this process has been killed |
//! | `afterwards` | the signals that come while the capture is saved and reported on |
//! | `interruptions` | those that come while a window of another program is recorded |
//!
//! Programs are recorded only on Linux. Elsewhere, `portable` runs them and leaves signals alone.

#[cfg(target_os = "linux")]
mod action;
#[cfg(target_os = "linux")]
mod afterwards;
#[cfg(target_os = "linux")]
mod descendants;
#[cfg(target_os = "linux")]
mod inherited;
#[cfg(target_os = "linux")]
mod interruptions;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(target_os = "linux")]
mod relay;
#[cfg(target_os = "linux")]
mod set;
#[cfg(target_os = "linux")]
mod witness;

#[cfg(not(target_os = "linux"))]
pub(crate) use portable::*;
#[cfg(target_os = "linux")]
pub(crate) use {
    action::{die_like, prepare},
    afterwards::{Postponement, RemoveOnSignal},
    descendants::end_with_us,
    interruptions::Interruptions,
    relay::Relay,
    witness::serve_if_witness,
};
