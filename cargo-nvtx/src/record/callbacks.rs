//! Names the host callbacks that the recorder knew only by their place in a file.

use std::path::Path;

use nvtx_trace::{Capture, Event, EventKind, FastMap, Name, Str, Strings};

/// Replaces each `FILE+0xOFFSET` with the function that is there, if the file says.
pub(super) fn name_functions(capture: &mut Capture) {
    let (mut tracks, mut names) = (std::mem::take(&mut capture.tracks), FastMap::default());
    for track in tracks.iter_mut().filter(|track| !track.events.of(EventKind::HostCallback).is_empty()) {
        track.events.of_mut(EventKind::HostCallback).rewrite(|event| {
            let place = event.name.text();
            let name = *names
                .entry(place)
                .or_insert_with(|| function_at(place, capture.strings_mut()).unwrap_or(place));
            Event { name: Name::Text(name), ..event }
        });
    }
    capture.tracks = tracks;
}

fn function_at(place: Str, strings: &mut Strings) -> Option<Str> {
    let place = strings[place].to_owned();
    let (file, offset) = place.rsplit_once("+0x")?;
    let frames = nvtx_stacks::frames_at(Path::new(file), &[u64::from_str_radix(offset, 16).ok()?], strings);
    // The frames before the last are of what was inlined into the function's first instruction.
    Some(frames.first()?.last()?.function).filter(|&function| function != Str::EMPTY)
}
