//! Why a filter keeps nothing.

use nvtx_analysis::FilterError;
use nvtx_trace::{Error, ErrorKind};

use super::units::instant;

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
