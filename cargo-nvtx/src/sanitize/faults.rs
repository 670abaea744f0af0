//! Folds the sanitizer's records into distinct faults. Their fields are the keys of the JSON form.

use std::collections::hash_map::{Entry, HashMap};
use std::io::{self, BufRead};
use std::path::Path;

use serde::Serialize;

use super::host::Stacks;
use super::log::{self, Location, Record};
use crate::{cures, source};

/// Errors with which CUDA answers every call once a kernel has faulted.
const STICKY_ERRORS: [&str; 7] = ["700", "714", "715", "716", "717", "718", "719"];

#[derive(Debug, Serialize)]
pub(super) struct Findings {
    schema_version: u32,
    /// In the order in which they first happened.
    pub(super) faults: Vec<Fault>,
    pub(super) warnings: Vec<String>,
    #[serde(skip)]
    known: HashMap<Identity, usize>,
    #[serde(skip)]
    stacks: Stacks,
}

/// A kind of fault, and the locations that make the fault what it is.
type Identity = (String, Vec<Location>);

#[derive(Debug, Serialize)]
pub(super) struct Fault {
    pub(super) message: String,
    /// How many times it was reported.
    pub(super) count: u64,
    /// Where in the kernel: one line, or both sides of a race.
    pub(super) device: Vec<Snippet>,
    /// Each line of the user's that launched the kernel, made the call or allocated the memory.
    pub(super) host: Vec<Snippet>,
    /// About its first occurrence.
    pub(super) notes: Vec<String>,
}

/// A line of source that a diagnostic quotes and labels.
#[derive(Debug, Serialize)]
pub(super) struct Snippet {
    #[serde(flatten)]
    pub(super) location: Location,
    pub(super) text: Option<String>,
    pub(super) label: String,
    /// The user's functions that led here, innermost first.
    pub(super) callers: Vec<Location>,
}

/// How far the sanitizer got with one program.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Summary,
    /// The program ended before it made a CUDA call.
    NoCuda,
    /// With the sanitizer's last words.
    Early(String),
}

impl Findings {
    pub(super) fn new() -> Self {
        let (faults, warnings, known, stacks) = Default::default();
        Self { schema_version: 1, faults, warnings, known, stacks }
    }

    /// Adds the log of a program that ran in `folder`.
    pub(super) fn read(&mut self, log: impl BufRead, folder: &Path) -> io::Result<Ending> {
        // A saved log has a title and an ending for each program.
        let (mut titles, mut totals, mut seen, mut messages) = (0, Vec::new(), 0, Vec::new());
        log::read(log, |record| {
            if record.headline == "COMPUTE-SANITIZER" {
                titles += 1;
            } else if let Some(count) = summary(&record.headline) {
                totals.push(count);
            } else if !record.accesses.is_empty() || !record.host.is_empty() || !record.details.is_empty() {
                seen += 1;
                self.add(&record, folder);
            } else if !["SUMMARY", "returned an error"].iter().any(|word| record.headline.contains(word)) {
                messages.push(record.headline);
            }
        })?;
        let no_cuda = messages.iter().filter(|message| message.contains("before first instrumented")).count();
        if totals.len() + no_cuda < titles.max(1) {
            return Ok(Ending::Early(messages.join(" ")));
        } else if totals.is_empty() {
            return Ok(Ending::NoCuda);
        }
        let total = totals.into_iter().fold(0, u64::saturating_add);
        if total > 0 && seen == 0 {
            // They are errors of a kind that has no location, and must not pass for a clean run.
            let message = format!("the sanitizer counted {total} errors. {}", messages.join(" "));
            let (device, host, notes) = Default::default();
            self.faults.push(Fault { message, count: total, device, host, notes });
            return Ok(Ending::Summary);
        }
        messages.into_iter().for_each(|message| self.warn(format!("compute-sanitizer: {message}")));
        if total > seen {
            self.warn(format!(
                "The sanitizer described the first {seen} of {total} occurrences, so other faults may hide behind \
                 these. Fix them and run again, or raise --tool-arg=--print-limit=N."
            ));
        }
        Ok(Ending::Summary)
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn add(&mut self, record: &Record, folder: &Path) {
        if self.is_follow_on_error(record) {
            return;
        }
        let kernel = record.accesses.first().and_then(|access| access.frames.last());
        let host = self.stacks.resolve(&record.host, kernel);
        if !record.host.is_empty() && host.first().is_none_or(|first| first.line.is_none()) {
            let cure = "Build it with line tables (for nvcc, -g), and do not strip it.";
            self.warn(format!("The program has no line information for its host code. {cure}"));
        }
        let index = match self.known.entry(identity(record, &host)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let index = *new.insert(self.faults.len());
                self.add_new(Fault::new(record, folder));
                index
            }
        };
        let fault = &mut self.faults[index];
        fault.count += 1;
        if host.first().is_some_and(|first| fault.host.iter().all(|known| known.location != *first)) {
            let label = match (record.at_launch, record.is_leak()) {
                (true, _) => "launched here",
                (_, true) => "allocated here",
                _ => "called here",
            };
            fault.host.push(snippet(&host, label.to_owned(), folder));
        }
    }

    fn add_new(&mut self, fault: Fault) {
        for snippet in &fault.device {
            if snippet.location.line.is_none() {
                self.warn(format!("A kernel has no line information. {}", cures::LINE_INFO));
            } else if snippet.text.is_none() {
                self.warn(format!("A kernel's source was not found. {}", cures::SOURCE));
            }
        }
        self.faults.push(fault);
    }

    /// Whether a call failed only because a kernel had faulted. If so, that fault gets a note.
    fn is_follow_on_error(&mut self, record: &Record) -> bool {
        const NOTE: &str =
            "the fault ended the CUDA context, so later calls failed and later kernels went unchecked";
        let is_sticky = STICKY_ERRORS.iter().any(|code| record.headline.contains(&format!("(error {code})")));
        let Some(cause) = self.faults.iter_mut().rfind(|fault| is_sticky && !fault.device.is_empty()) else {
            return false;
        };
        if cause.notes.iter().all(|note| note != NOTE) {
            cause.notes.push(NOTE.to_owned());
        }
        true
    }
}

impl Fault {
    fn new(record: &Record, folder: &Path) -> Self {
        let (threads, details): (Vec<_>, Vec<_>) =
            record.details.iter().cloned().partition(|detail| detail.starts_with("by thread"));
        let device = record.accesses.iter().map(|access| {
            snippet(
                &users_part(&access.frames),
                access.action.clone().unwrap_or_else(|| threads.join(" ")),
                folder,
            )
        });
        let note = if record.is_race() { advice_on_race(&record.headline) } else { details.join(" ") };
        let notes = if note.is_empty() { Vec::new() } else { vec![note] };
        Self { message: message(record), count: 0, device: device.collect(), host: Vec::new(), notes }
    }
}

fn identity(record: &Record, host: &[Location]) -> Identity {
    let mut locations: Vec<_> =
        record.accesses.iter().map(|access| users_part(&access.frames).remove(0)).collect();
    // A race is the same whichever side came first.
    locations.sort();
    if locations.is_empty() {
        locations.extend(host.first().cloned());
    }
    (if record.is_leak() { "leak".to_owned() } else { message(record) }, locations)
}

/// The count in `ERROR SUMMARY: 6 errors` or `RACECHECK SUMMARY: 6 hazards displayed (9 errors, 1 warning)`.
fn summary(headline: &str) -> Option<u64> {
    let counts = match headline.strip_prefix("RACECHECK SUMMARY: ") {
        Some(hazards) => hazards.split_once('(')?.1,
        None => headline.strip_prefix("ERROR SUMMARY: ").filter(|errors| !errors.contains("not printed"))?,
    };
    counts
        .split(", ")
        .map(|count| count.split(' ').next()?.parse::<u64>().ok())
        .try_fold(0u64, |sum, count| sum.checked_add(count?))
}

/// A headline in rustc's style, without the addresses that differ between occurrences.
fn message(record: &Record) -> String {
    if record.is_race() {
        return "race in shared memory".to_owned();
    }
    let headline = record.headline.trim_start_matches("Error: ").trim_start_matches("Warning: ");
    let headline = headline.trim_end_matches('.');
    let mut words: Vec<&str> = Vec::new();
    for word in headline.split(' ') {
        if !word.starts_with("0x") {
            words.push(word);
        } else if words.last().is_some_and(|last| ["at", "to"].contains(last)) {
            words.pop();
        }
    }
    let mut message = words.join(" ");
    if message.chars().nth(1).is_some_and(|second| second.is_ascii_lowercase()) && message.is_char_boundary(1)
    {
        message[..1].make_ascii_lowercase();
    }
    message
}

/// What `Error: Potential RAW hazard detected at __shared__ 0x47c in block (0,0,0) :` means.
fn advice_on_race(headline: &str) -> String {
    let orders = [("RAW", "read after write"), ("WAR", "write after read"), ("WAW", "write after write")];
    let order =
        orders.iter().find(|(code, _)| headline.contains(code)).map(|(_, order)| format!(" ({order})"));
    let barrier = if headline.contains("Warp Level") { "__syncwarp()" } else { "__syncthreads()" };
    format!(
        "nothing orders these accesses{}; put a barrier such as `{barrier}` between them",
        order.unwrap_or_default()
    )
}

/// The frames in the user's own files or, if there are none, all of them.
fn users_part(frames: &[Location]) -> Vec<Location> {
    let own: Vec<_> = frames.iter().filter(|frame| frame.is_users()).cloned().collect();
    if own.is_empty() { frames.to_vec() } else { own }
}

fn snippet(frames: &[Location], label: String, folder: &Path) -> Snippet {
    let location = frames[0].clone();
    let text = location
        .file
        .as_ref()
        .zip(location.line)
        .and_then(|(file, line)| source::line(&folder.join(file), line));
    Snippet { location, text, label, callers: frames[1..].to_vec() }
}
