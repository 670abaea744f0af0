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

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use std::{env, fs};

    use nvtx_trace::{Interval, Track};

    use super::*;

    #[inline(never)]
    extern "C" fn queued_callback() -> u32 {
        std::hint::black_box(7)
    }

    #[test]
    fn a_place_in_a_file_becomes_its_function_and_any_other_name_stays() {
        // The executable is the first thing mapped.
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let base = usize::from_str_radix(maps.split('-').next().unwrap(), 16).unwrap();
        let offset = (queued_callback as *const ()).addr() - base;
        let place = format!("{}+{offset:#x}", env::current_exe().unwrap().display());

        let (mut capture, mut track) = (Capture::default(), Track::default());
        let others = ["/no/such/library.so+0x10", "exported", ""];
        for name in [place.as_str()].into_iter().chain(others) {
            let event = Event::new(Interval::default(), Name::Text(capture.intern(name)), []);
            track.events.push(EventKind::HostCallback, event);
        }
        capture.tracks.push(track);
        name_functions(&mut capture);
        let callbacks = capture.tracks[0].events.of(EventKind::HostCallback).iter();
        let names: Vec<_> = callbacks.map(|event| capture.name(event.name)).collect();
        assert!(names[0].ends_with("queued_callback"), "{names:?}");
        assert_eq!(names[1..], others);
    }
}
