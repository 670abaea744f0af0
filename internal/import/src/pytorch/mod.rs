//! PyTorch's traces, in Chrome's JSON format.
//!
//! Events come in any order and refer to one another, so they are first reduced to small records
//! ([`trace`]) and become a capture once all have been seen ([`assemble`]).

mod assemble;
mod event;
mod json;
mod link;
mod trace;
mod window;

use std::io::Read;

use nvtx_trace::Capture;

use self::event::Event;
use self::trace::Trace;
use self::window::{Halt, Window};
use super::limits::{self, MAX_EVENTS};
use crate::{Error, ErrorKind};

/// Reads JSON text that starts, after any white space, with `{` or `[`.
pub(super) fn read(input: impl Read) -> Result<Capture, Error> {
    let mut window = Window::new(input);
    let mut document = Document::default();
    let outcome = document.read(&mut window);
    let Document { mut trace, has_event_list, first_keys } = document;
    let mut warn = |warning: &str| trace.builder.capture.warn(warning);
    match outcome {
        Err(Halt::Failed(error))
            if has_event_list || trace.events > 0 || error.kind() != ErrorKind::Damaged =>
        {
            return Err(error);
        }
        Err(Halt::Failed(_)) => return Err(super::format::unrecognized()),
        Err(Halt::Truncated) if trace.events == 0 => {
            let message =
                "the JSON is truncated before its first whole event; copy or export the trace again";
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        Err(Halt::Truncated) => warn(&format!(
            "The trace is truncated after {} whole events. PyTorch writes GPU work last, so idle time may be overstated.",
            trace.events
        )),
        Ok(()) if trace.events == 0 && !has_event_list => return Err(not_a_trace(&first_keys)),
        Ok(()) => match window.scan(|cursor| cursor.peek()) {
            Ok(_) => warn("Text that follows the end of the trace was left out."),
            Err(Halt::Truncated) if window.broke_off => {
                warn("The gzip file is truncated after the trace's end.")
            }
            Err(Halt::Truncated) => {}
            Err(Halt::Failed(error)) => return Err(error),
        },
    }
    Ok(assemble::assemble(trace))
}

#[derive(Default)]
struct Document {
    trace: Trace,
    has_event_list: bool,
    /// For saying what else the JSON is.
    first_keys: Vec<String>,
}

impl Document {
    fn read(&mut self, window: &mut Window<impl Read>) -> Result<(), Halt> {
        if !window.scan(|cursor| cursor.eat(b'{'))? {
            return self.read_events(window);
        }
        while window.scan(|cursor| cursor.has_member(b'}'))? {
            let key = window.scan(|cursor| Ok(String::from_utf8_lossy(cursor.key()?).into_owned()))?;
            if key == "traceEvents" && window.scan(|cursor| cursor.peek())? == b'[' {
                self.has_event_list = true;
                self.read_events(window)?;
                continue;
            }
            window.scan(|cursor| cursor.value().map(|value| self.trace.describe(&key, value)))?;
            if self.first_keys.len() < 8 {
                self.first_keys.push(key.chars().take(40).collect());
            }
        }
        Ok(())
    }

    fn read_events(&mut self, window: &mut Window<impl Read>) -> Result<(), Halt> {
        window.scan(|cursor| cursor.eat(b'['))?;
        while window.scan(|cursor| cursor.has_member(b']'))? {
            window.scan(|cursor| Event::read(cursor).map(|event| self.trace.add(&event)))?;
            if self.trace.events > MAX_EVENTS {
                return Err(Halt::Failed(limits::too_many_events()));
            }
        }
        Ok(())
    }
}

fn not_a_trace(keys: &[String]) -> Error {
    let has = |key: &str| keys.iter().any(|known| known == key);
    let message = if has("schema_version") && has("ranges") {
        "this is a JSON report, which holds no events; use the capture or trace that it was made from"
            .to_owned()
    } else {
        let found = match &keys[..keys.len().min(3)] {
            [] => "it holds no events".to_owned(),
            keys => format!("it has no `traceEvents` array, but `{}`", keys.join("`, `")),
        };
        format!("this JSON is not a PyTorch trace ({found}); make one with `export_chrome_trace`")
    };
    Error::new(ErrorKind::Unrecognized, message)
}
