//! What the timeline's events are called, how they are coloured, and what else is said of them.

use nvtx_trace::{Label, Payload, Str, WorkKind};

use super::markup::{array, json};
use crate::analysis::{self, Blame, Classifier, Events, WorkName, function_name};
use crate::render::units;
use crate::{Cause, Frame, HostStack};

/// The frames of a sample that are listed.
const MOST_FRAMES: usize = 16;

/// What events of one sort have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Step,
    WarmUp,
    Outlier,
    Gap {
        before: WorkName,
        after: WorkName,
    },
    /// A part of a gap, by the id of its [`Blame`].
    Part(u32),
    Work(WorkName),
    Range {
        label: u32,
        poll: bool,
        cut_short: bool,
    },
    Mark(u32),
    Call(Str),
    Overhead(Str),
    Sample {
        stack: u32,
        blocked: bool,
    },
    Counter(u32),
}

/// What is said of one event alone.
#[derive(Clone, Copy, Debug)]
pub(super) enum Note {
    Payload(Payload),
    Bytes(u64),
    Step(usize),
}

impl Note {
    pub(super) fn text(self, source: &Events) -> String {
        match self {
            // The script reads a counter's value from this.
            Self::Payload(Payload::Float(value)) if value.abs() < 1e15 && value.fract() == 0.0 => {
                value.to_string()
            }
            Self::Payload(payload) => analysis::payload_text(&source.capture, payload),
            Self::Bytes(bytes) => units::bytes(bytes),
            Self::Step(index) => format!("#{}", index + 1),
        }
    }
}

struct Description {
    name: String,
    what: &'static str,
    /// `#rrggbb`, or a variable of `page.css`.
    color: String,
    facts: Vec<(&'static str, String)>,
}

impl Description {
    fn new(name: &str, what: &'static str, color: &str) -> Self {
        Self { name: name.into(), what, color: color.into(), facts: Vec::new() }
    }

    fn fact(mut self, name: &'static str, value: Option<impl Into<String>>) -> Self {
        self.facts.extend(value.map(|value| (name, value.into())));
        self
    }
}

/// The kinds, as a JSON array.
pub(super) fn describe(kinds: &[Kind], source: &Events) -> String {
    let capture = &*source.capture;
    let text = |id: Str| &capture.strings[id];
    let (mut calls, mut overhead) =
        (Classifier::for_calls(&capture.strings), Classifier::for_overhead(&capture.strings));
    array(kinds.iter().map(|&kind| {
        let Description { name, what, color, facts } = match kind {
            Kind::Step => Description::new("step", "Step", "step"),
            Kind::WarmUp => Description::new("warm-up", "Step", "gap"),
            Kind::Outlier => Description::new("outlier", "Step", "outlier"),
            Kind::Gap { before, after } => Description::new("GPU idle", "Gap", "gap").fact(
                "Between",
                Some([before, after].map(|work| function_name(source.names.get(work))).join(" → ")),
            ),
            Kind::Part(id) => part(&source.idle.blames[id], source),
            Kind::Work(work) => match work.kind {
                WorkKind::Kernel => {
                    Description::new(analysis::without_return_type(source.names.get(work)), "Kernel", "busy")
                }
                WorkKind::Memset => Description::new("memset", "Memset", "memset"),
                WorkKind::Copy { pageable, .. } => {
                    let what = if pageable { "Copy with pageable memory" } else { "Copy" };
                    Description::new(&source.names.get(work).replace('_', " "), what, "copy")
                }
            },
            Kind::Range { label, poll, cut_short } => {
                labelled(label, if poll { "One poll of a future" } else { "Range" }, None, source)
                    .fact("Cut short", cut_short.then_some("it was still open when the recording ended"))
            }
            Kind::Mark(label) => labelled(label, "Mark", Some("mark"), source),
            Kind::Counter(label) => labelled(label, "Counter", Some("launch_latency"), source),
            Kind::Call(name) => Description::new(text(name), "CUDA call", calls.cause(name).as_str()),
            Kind::Overhead(name) => Description::new(text(name), "Overhead", overhead.cause(name).as_str()),
            Kind::Sample { stack, blocked } => sample(stack, blocked, source),
        };
        let facts = array(facts.iter().map(|(name, value)| array([json(name), json(value)])));
        format!(
            r#"{{"name":{},"what":{},"color":{},"facts":{facts}}}"#,
            json(&name),
            json(what),
            json(&color)
        )
    }))
}

fn part(blame: &Blame, source: &Events) -> Description {
    let capture = &*source.capture;
    let range = source.paths.innermost(capture, blame.path);
    let mark = capture.strings.non_empty(blame.mark);
    let mut name = blame.cause.phrase().trim_start_matches("inside the ").to_owned();
    name.extend(
        range.as_ref().filter(|_| blame.cause != Cause::LaunchLatency).map(|range| format!(" in {range}")),
    );
    name.extend(mark.map(|mark| format!(" after {mark}")));
    Description::new(&name, "GPU idle", blame.cause.as_str())
        .fact("Range", range.as_ref().map(|range| &range.name))
        .fact("Source", range.as_ref().and_then(|range| range.location()))
        .fact("Call", capture.strings.non_empty(blame.api))
}

fn labelled(label: u32, what: &'static str, color: Option<&str>, source: &Events) -> Description {
    let capture = &*source.capture;
    let label @ &Label { category, color: argb, .. } = &capture.labels[label];
    let site = analysis::describe(capture, label);
    let color = match color {
        _ if argb != 0 => format!("#{:06x}", argb & 0xff_ffff),
        Some(color) => color.to_owned(),
        // By name, so that a range looks the same in every run.
        None => format!(
            "range{}",
            site.name.bytes().fold(0, |hash, byte| (hash * 31 + u32::from(byte)) % 8191) % 8
        ),
    };
    Description::new(&site.name, what, &color)
        .fact("Source", site.location())
        .fact("Domain", site.domain)
        .fact("Category", capture.strings.non_empty(category))
}

fn sample(stack: u32, blocked: bool, source: &Events) -> Description {
    let capture = &*source.capture;
    let frames = capture.stacks[stack].iter().map(|frame| Frame {
        function: capture.strings[frame.function].to_owned(),
        file: analysis::owned(capture, frame.file),
        line: (frame.line != 0).then_some(frame.line),
    });
    let stack = HostStack { frames: frames.collect(), ..HostStack::default() };
    let hot = analysis::hot_functions(&[stack], false).pop().unwrap_or_default();
    let line = |frame: &Frame| format!("{} {}", frame.function, frame.location().unwrap_or_default());
    let path: Vec<_> = [&hot.frame].into_iter().chain(&hot.callers).take(MOST_FRAMES).map(line).collect();
    let (what, color) = if blocked { ("Blocked", "asleep") } else { ("Sample of running code", "host") };
    let name = format!("{}{}", if blocked { "asleep in " } else { "" }, hot.frame.function);
    Description::new(&name, what, color).fact("Inside", hot.inside).fact("Path", Some(path.join("\n")))
}
