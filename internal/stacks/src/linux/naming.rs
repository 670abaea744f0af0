//! Turns call paths into a capture's stacks, with a name for each frame and a warning where many have none.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nvtx_trace::{Capture, FastMap, Frame, StackId};

use super::image::{CodeAddress, ImageId};
use super::python::PythonFrame;
use super::symbols::{self, Missing};
use super::track::Tracker;
use super::unwind::{CallPath, Place};
use super::{os, perf_map};
use crate::Target;

/// What is missing from less of the time than one part in this many gets no warning.
const NOTICEABLE: u64 = 20;

/// The frames at each place, innermost first. A place of which nothing is known has none.
type Names = FastMap<Place, Vec<Frame>>;

/// Maps each path to a stack of the capture. `weights` is the time spent in each since sampling's `start`.
pub(super) fn stacks(
    tracker: &Tracker,
    weights: &BTreeMap<CallPath, u64>,
    start: u64,
    capture: &mut Capture,
) -> FastMap<CallPath, StackId> {
    let paths = || weights.iter().map(|(&path, &ns)| (tracker.unwinder.places(path).0, ns));
    let mut names = Names::default();
    name_native(tracker, paths(), &mut names, capture);
    name_generated(tracker, paths(), start, &mut names, capture);
    name_python(tracker, paths(), &mut names, capture);

    let stack = |&path: &CallPath| {
        let mut note =
            |text: &str| Frame { function: capture.intern(&format!("[{text}]")), ..Frame::default() };
        let (places, beyond) = tracker.unwinder.places(path);
        let mut frames = Vec::new();
        for place in places {
            let found = names.get(&place).map_or(&[][..], Vec::as_slice);
            let stand_in = match place {
                Place::Native(place) if found.is_empty() => note(&tracker.images[place.image].name()),
                Place::Generated { .. } if found.is_empty() => note("unknown code"),
                Place::Python(PythonFrame::NotSeen) => note("Python frames not seen"),
                _ => {
                    frames.extend(found);
                    continue;
                }
            };
            // A run of nameless frames is one frame, so that paths through it add up.
            if frames.last() != Some(&stand_in) {
                frames.push(stand_in);
            }
        }
        match beyond {
            CallPath::TRUNCATED => frames.push(note("outer frames not seen")),
            CallPath::UNKNOWN => frames.push(note("asleep, stack not seen")),
            _ => {}
        }
        symbols::place_closures(&mut frames, capture.strings_mut());
        (path, capture.stacks.intern(frames))
    };
    weights.keys().map(stack).collect()
}

fn name_native(
    tracker: &Tracker,
    paths: impl Iterator<Item = (Vec<Place>, u64)>,
    names: &mut Names,
    capture: &mut Capture,
) {
    let (mut wanted, mut total) = (BTreeMap::<ImageId, (BTreeSet<u64>, u64)>::new(), 0);
    for (places, ns) in paths {
        let native = |place| if let Place::Native(place) = place { Some(place) } else { None };
        let mut places: Vec<CodeAddress> = places.into_iter().filter_map(native).collect();
        places.sort_unstable();
        for same_image in places.chunk_by(|a, b| a.image == b.image) {
            let (addresses, in_image) = wanted.entry(same_image[0].image).or_default();
            addresses.extend(same_image.iter().map(|place| place.address));
            *in_image += ns;
        }
        total += ns;
    }

    let project = symbols::project_folder();
    for (image, (addresses, ns)) in wanted {
        let addresses = Vec::from_iter(addresses);
        let (frames, missing) =
            symbols::resolve(&tracker.images[image], &addresses, project.as_deref(), capture.strings_mut());
        names.extend(
            addresses.into_iter().map(|address| Place::Native(CodeAddress { image, address })).zip(frames),
        );
        // System libraries are stripped as a rule, and the user can do nothing about it.
        let program = || tracker.processes.values().any(|process| process.program == Some(image));
        if let Some(missing) =
            missing.filter(|&missing| ns >= total / NOTICEABLE && (missing == Missing::File || program()))
        {
            capture.warn(missing_warning(&tracker.images[image].name(), missing));
        }
    }
}

fn missing_warning(name: &str, missing: Missing) -> String {
    match missing {
        Missing::File => {
            format!("{name} could not be read, or changed during the run, so its functions have no names.")
        }
        Missing::Symbols => format!(
            "{name} is stripped, so samples cannot name all its functions. If it is yours, build it with \
             `debug = \"line-tables-only\"` and without `strip`."
        ),
        Missing::Lines => format!(
            "{name} has no line tables, so its samples have no lines or inlined functions. If it is yours, \
             build it with `debug = \"line-tables-only\"`."
        ),
    }
}

fn name_generated(
    tracker: &Tracker,
    paths: impl Iterator<Item = (Vec<Place>, u64)>,
    start: u64,
    names: &mut Names,
    capture: &mut Capture,
) {
    let mut wanted = BTreeMap::<u32, BTreeSet<u64>>::new();
    for place in paths.flat_map(|(places, _)| places) {
        if let Place::Generated { pid, address } = place {
            wanted.entry(pid).or_default().insert(address);
        }
    }
    // A file's times are coarse.
    let started = SystemTime::now() - Duration::from_nanos(os::now() - start) - Duration::from_secs(1);
    for (pid, addresses) in wanted {
        let addresses = Vec::from_iter(addresses);
        // A process that was running already may have compiled its code long before.
        let since = if tracker.target == Target::Children { started } else { SystemTime::UNIX_EPOCH };
        let found = perf_map::names(pid, since, &addresses).unwrap_or_default();
        for (address, name) in addresses.into_iter().zip(found) {
            let frame = name.map(|name| Frame { function: capture.intern(&name), ..Frame::default() });
            names.insert(Place::Generated { pid, address }, Vec::from_iter(frame));
        }
    }
}

fn name_python(
    tracker: &Tracker,
    paths: impl Iterator<Item = (Vec<Place>, u64)>,
    names: &mut Names,
    capture: &mut Capture,
) {
    let (python, project) = (&tracker.unwinder.python, python_project());
    let mut coverage = Coverage::default();
    for (places, ns) in paths {
        let python_frame = |place| if let Place::Python(frame) = place { Some(frame) } else { None };
        let frames: Vec<_> = places.into_iter().filter_map(python_frame).collect();
        coverage.add(&frames, ns);
        for frame in frames {
            let PythonFrame::At { function, line } = frame else { continue };
            let Some((name, file)) = python.function(function) else { continue };
            names.entry(Place::Python(frame)).or_insert_with(|| {
                let relative = || Path::new(file).strip_prefix(project.as_ref()?).ok()?.to_str();
                vec![Frame {
                    function: capture.intern(name),
                    file: capture.intern(relative().unwrap_or(file)),
                    line,
                }]
            });
        }
    }
    for warning in python.warnings(&tracker.images).into_iter().chain(coverage.warning()) {
        capture.warn(warning);
    }
}

/// The folder that Python files are given relative to, unless that would hide whose they are.
fn python_project() -> Option<PathBuf> {
    let folder = env::current_dir().ok()?;
    let is_installation = folder.ends_with("lib") || folder.to_string_lossy().contains("/lib/python");
    (folder.parent().is_some() && !is_installation).then_some(folder)
}

/// How much of the time that was sampled under Python has all its frames.
#[derive(Default)]
struct Coverage {
    all_ns: u64,
    without_innermost_ns: u64,
    without_caller_ns: u64,
}

impl Coverage {
    fn add(&mut self, frames: &[PythonFrame], ns: u64) {
        let Some((innermost, callers)) = frames.split_first() else { return };
        let is_missing =
            |frame: &PythonFrame| matches!(frame, PythonFrame::NotSeen | PythonFrame::At { line: 0, .. });
        self.all_ns += ns;
        if is_missing(innermost) {
            self.without_innermost_ns += ns;
        } else if callers.iter().any(is_missing) {
            self.without_caller_ns += ns;
        }
    }

    fn warning(&self) -> Option<String> {
        let percent = |ns: u64| ns / self.all_ns.div_ceil(100);
        (self.without_innermost_ns + self.without_caller_ns > self.all_ns / NOTICEABLE).then(|| {
            format!(
                "Python frames that changed too quickly to be sure of are left out: the innermost line in {}% \
                 of the time sampled under Python, and a caller or its line in {}% more. Callers that are \
                 shown may be inferred from other instants.",
                percent(self.without_innermost_ns),
                percent(self.without_caller_ns)
            )
        })
    }
}
