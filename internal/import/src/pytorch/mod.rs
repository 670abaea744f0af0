//! PyTorch's traces, in Chrome's JSON format.
//!
//! Events come in any order and refer to one another, so they are first reduced ([`collect`]) to packed
//! rows ([`records`]), and become a capture once all have been seen ([`assemble`]).

mod assemble;
mod collect;
mod event;
mod gpu_tracks;
mod json;
mod memory;
mod python;
mod records;
mod recovery;
mod spans;
mod stream;
mod submitters;
mod syncs;
mod threads;
mod timestamps;

use std::io::Read;

use nvtx_trace::{Capture, Error, ErrorKind};

use self::collect::Collector;
use self::event::JsonEvent;
use self::stream::{JsonStream, StreamError};

/// Reads JSON text that starts, after any white space, with `{` or `[`.
pub(super) fn read(input: impl Read) -> Result<Capture, Error> {
    let mut stream = JsonStream::new(input);
    let mut document = Document::default();
    let outcome = document.read(&mut stream);
    let Document { mut collector, has_event_list, first_keys, first_fault } = document;
    let mut warn = |warning: &str| collector.builder.capture.warn(warning);
    match (outcome, first_fault) {
        (Err(StreamError::Failed(error)), _)
            if has_event_list || collector.events > 0 || error.kind() != ErrorKind::Damaged =>
        {
            return Err(error);
        }
        (Err(StreamError::Malformed { error, .. }), _) | (_, Some(error)) if collector.events == 0 => {
            return Err(if has_event_list { error } else { crate::format::unrecognized() });
        }
        (Err(StreamError::Failed(_)), _) => return Err(crate::format::unrecognized()),
        (Err(StreamError::Malformed { .. }), _) => {
            warn("The JSON is malformed after the list of events, and the rest of it was left out.");
        }
        (Err(StreamError::Truncated), _) if collector.events == 0 => {
            let message =
                "the JSON is truncated before its first whole event; copy or export the trace again";
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        (Err(StreamError::Truncated), _) => warn(&format!(
            "The trace is truncated after {} whole events. PyTorch writes GPU work last, so idle time may be overstated.",
            collector.events
        )),
        (Ok(()), _) if collector.events == 0 && !has_event_list => return Err(not_a_trace(&first_keys)),
        (Ok(()), _) => match stream.scan(|cursor| cursor.peek()) {
            Ok(_) => warn("Text that follows the end of the trace was left out."),
            Err(StreamError::Truncated) if stream.gzip_is_truncated => {
                warn("The gzip file is truncated after the trace's end.")
            }
            Err(StreamError::Truncated) => {}
            Err(StreamError::Failed(error) | StreamError::Malformed { error, .. }) => return Err(error),
        },
    }
    Ok(assemble::assemble(collector.trace, collector.builder))
}

#[derive(Default)]
struct Document {
    collector: Collector,
    has_event_list: bool,
    /// The first keys of the top-level object, which the error quotes if the JSON is not a trace.
    first_keys: Vec<String>,
    /// The first malformed text that was passed over. It is the error if no event can be read.
    first_fault: Option<Error>,
}

impl Document {
    fn read(&mut self, stream: &mut JsonStream<impl Read>) -> Result<(), StreamError> {
        if !stream.scan(|cursor| cursor.eat(b'{'))? {
            return self.read_events(stream);
        }
        while stream.scan(|cursor| cursor.has_member(b'}'))? {
            match self.read_property(stream) {
                Err(StreamError::Malformed { error, .. }) if !self.has_event_list => {
                    self.first_fault.get_or_insert(error);
                    stream.scan(recovery::to_events)?;
                    let warning = "The JSON is malformed before the list of events, so the names of its GPUs, its \
                                   rank or its start may be missing.";
                    self.collector.builder.capture.warn(warning);
                    // Taking the key here ensures progress, whatever follows it.
                    stream.scan(|cursor| cursor.key().map(drop))?;
                    self.has_event_list = true;
                    self.read_events(stream)?;
                }
                other => other?,
            }
        }
        Ok(())
    }

    fn read_property(&mut self, stream: &mut JsonStream<impl Read>) -> Result<(), StreamError> {
        let key = stream.scan(|cursor| Ok(String::from_utf8_lossy(cursor.key()?).into_owned()))?;
        if key == "traceEvents" && stream.scan(|cursor| cursor.peek())? == b'[' {
            self.has_event_list = true;
            return self.read_events(stream);
        }
        stream.scan(|cursor| cursor.value().map(|value| self.collector.add_property(&key, value)))?;
        if self.first_keys.len() < 8 {
            self.first_keys.push(key.chars().take(40).collect());
        }
        Ok(())
    }

    fn read_events(&mut self, stream: &mut JsonStream<impl Read>) -> Result<(), StreamError> {
        stream.scan(|cursor| cursor.eat(b'['))?;
        while stream.scan(|cursor| cursor.has_member(b']'))? {
            match stream.scan(|cursor| Ok(self.collector.add_event(&JsonEvent::read(cursor)?))) {
                Err(StreamError::Malformed { after, error }) => {
                    self.first_fault.get_or_insert(error);
                    self.collector.builder.count("Events left out because their JSON is malformed");
                    match stream.scan(|cursor| recovery::to_next_event(cursor, after)) {
                        Err(StreamError::Truncated) => stream.scan(recovery::to_end_of_events)?,
                        other => other?,
                    }
                }
                added => added?.map_err(StreamError::Failed)?,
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
