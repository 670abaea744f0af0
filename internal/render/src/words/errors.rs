//! Why a filter keeps nothing, and why there is no prediction.

use nvtx_analysis::graph::WhatIfError;
use nvtx_analysis::{FilterError, Summary};
use nvtx_trace::{Error, ErrorKind};

use super::units::{instant, number};

/// The error that a user sees.
pub fn filter_error(error: FilterError) -> Error {
    let message = match error {
        FilterError::EmptyTime => {
            "that window of time is empty; its start must come before its end".to_owned()
        }
        FilterError::TimeOutsideRun { extent } => format!(
            "nothing happened in that window of time; the events run from {} to {}",
            instant(extent.start),
            instant(extent.end)
        ),
        FilterError::NoSuchProcess { pid, present } => {
            missing(&format!("process {pid}"), present.iter().map(|pid| format!("process {pid}")))
        }
        FilterError::NoSuchDevice { ordinal, present } => {
            missing(&format!("device {ordinal}"), present.iter().map(|ordinal| format!("device {ordinal}")))
        }
        FilterError::NoSuchRange { name, present } => {
            missing(&format!("range called `{name}`"), present.iter().map(|name| format!("`{name}`")))
        }
    };
    Error::new(ErrorKind::NotFound, message)
}

fn missing(wanted: &str, present: impl Iterator<Item = String>) -> String {
    let mut present: Vec<_> = present.collect();
    if present.len() > FilterError::LISTED {
        present.truncate(FilterError::LISTED);
        present.push("…".to_owned());
    }
    let present = if present.is_empty() { "none".to_owned() } else { present.join(", ") };
    format!("there is no {wanted}; the capture has {present}")
}

/// The error that a user sees. `summary` is that of the analysis that was asked.
pub fn what_if_error(error: WhatIfError, summary: &Summary) -> Error {
    let (kind, message) = match error {
        WhatIfError::NoSuchName { name, near } => {
            (ErrorKind::NotFound, misspelt("kernel, sampled function or range", &name, &near))
        }
        WhatIfError::NoSuchRange { name, near } => (ErrorKind::NotFound, misspelt("range", &name, &near)),
        WhatIfError::BadFactor { name, factor } => {
            let cure = if factor.is_finite() && factor > 0.0 {
                "that is too large a factor to replay"
            } else {
                "give a finite factor of 0 or more, such as 0.5 to halve it"
            };
            (ErrorKind::InvalidArgument, format!("`{name}` cannot be scaled by {}; {cure}", number(factor)))
        }
        WhatIfError::NoGpuWork => (ErrorKind::NotFound, nothing_to_replay(summary).to_owned()),
        WhatIfError::SeveralInputs => (
            ErrorKind::Unsupported,
            "a report of several inputs keeps no events to replay; load the slowest by itself".to_owned(),
        ),
    };
    Error::new(kind, message)
}

fn nothing_to_replay(summary: &Summary) -> &'static str {
    if summary.devices.is_empty() {
        "there is no GPU work to replay; `cargo nvtx doctor` says if it can be recorded"
    } else if summary.devices.iter().all(|device| device.busy_ns == 0) {
        "there is no GPU work to replay in this part of the run; narrow it less"
    } else {
        "the GPU work cannot be replayed without the calls that submitted it; record API calls too"
    }
}

fn misspelt(what: &str, name: &str, near: &[String]) -> String {
    let quoted: Vec<_> = near.iter().map(|name| format!("`{name}`")).collect();
    let cure = match &quoted[..] {
        [] => "the report lists those that there are".to_owned(),
        [only] => format!("the nearest is {only}"),
        _ => format!("the nearest are {}", quoted.join(", ")),
    };
    format!("there is no {what} called `{name}`; {cure}")
}
