//! What a capture of `tests/programs/syncs.cu` must hold, whether a GPU or the stand-in for CUPTI made it.

use std::error::Error;
use std::fs::File;
use std::path::Path;

use nvtx_trace::{Capture, Event, EventKind, Payload};

/// Each call that waits, the event that it must have, and whether that names a stream and a CUDA event.
const WAITS: [(&str, &str, bool, bool); 4] = [
    ("cudaStreamWaitEvent", "Stream Wait Event", true, true),
    ("cudaEventSynchronize", "Event Synchronize", false, true),
    ("cudaStreamSynchronize", "Stream Synchronize", true, false),
    ("cudaDeviceSynchronize", "Context Synchronize", false, false),
];

/// A synchronisation's name and the arguments that it has.
pub fn describe(capture: &Capture, sync: &Event) -> String {
    let mut text = capture.name(sync.name).to_owned();
    for (name, value) in EventKind::Sync.arguments().iter().zip(sync.arguments) {
        text.extend(value.map(|value| format!(" {name}={}", value.to_text(&capture.strings))));
    }
    text
}

/// Checks that every synchronisation has its call, and every call that waits its synchronisation.
/// Returns a line on what it saw.
pub fn check(file: &Path, is_cupti_12: bool) -> Result<String, Box<dyn Error>> {
    let capture = Capture::read(File::open(file)?)?;
    let calls: Vec<_> = capture.threads.iter().flat_map(|thread| &thread.calls).collect();
    let mut syncs = Vec::new();
    for sync in capture.tracks.iter().flat_map(|track| track.events.of(EventKind::Sync)) {
        let call = calls.iter().find(|call| call.correlation == sync.correlation);
        let call = call.ok_or_else(|| format!("`{}` has no call", describe(&capture, &sync)))?;
        syncs.push((&capture.strings[call.name], sync));
    }
    let seen: Vec<_> =
        syncs.iter().map(|(call, sync)| format!("{call}: {}", describe(&capture, sync))).collect();
    let seen = seen.join(", ");

    // The second kernel is on the stream that waits.
    let work = capture.devices.first().and_then(|device| device.work.iter().last()).ok_or("no kernel ran")?;
    let consumer = Payload::Unsigned(work.stream.into());
    for (call, name, has_stream, has_event) in WAITS {
        let is_right = |sync: &Event| {
            let [stream, event, ..] = sync.arguments;
            capture.name(sync.name) == name
                && stream == has_stream.then_some(consumer)
                && event.is_some() == has_event
        };
        let count = syncs.iter().filter(|(own, sync)| *own == call && is_right(sync)).count();
        // CUPTI 12.0 makes no record of CUDA 13's `cudaDeviceSynchronize`.
        let is_optional = is_cupti_12 && call == "cudaDeviceSynchronize";
        if count > 1 || (count == 0 && !is_optional) {
            return Err(
                format!("{call} does not have one `{name}` with the right ids; there are {seen}").into()
            );
        }
    }
    Ok(seen)
}
