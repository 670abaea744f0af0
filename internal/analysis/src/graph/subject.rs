//! The run that is replayed.

use nvtx_trace::{Capture, Interval, StackId};

use crate::base::Windows;
use crate::events::Events;
use crate::steps::Steps;

/// What the earlier stages know of it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub events: &'a Events,
    pub steps: Option<&'a Steps>,
    /// From the first event to the last.
    pub extent: Interval,
    /// The time that was recorded, and that the analysis is about.
    pub counted: &'a Windows,
    /// No device was left out, so a wait that outlasts all the work waits for some that was not traced.
    pub has_every_device: bool,
    /// The function that a sample of a stack counts for.
    pub function_of: fn(&Capture, StackId) -> Option<String>,
}
