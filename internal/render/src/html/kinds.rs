//! What the timeline's bars are called, how they are coloured, and what else is said of them.

use nvtx_analysis::idle::BlameId;
use nvtx_analysis::index::{
    CallSiteId, Position, WorkName, function_name, site_of_label, without_return_type,
};
use nvtx_analysis::tables::columns::{About, Value, list};
use nvtx_analysis::tables::{CallSite, Frame, hot_function_of};
use nvtx_analysis::waits::{Place, WaitEvidence};
use nvtx_analysis::{Cause, Classifier};
use nvtx_trace::{
    Capture, Event, EventKind, LabelId, Name, Payload, ProcessId, StackId, Str, Strings, ThreadId, WorkKind,
};

use super::links::Links;
use crate::document::Document;
use crate::events;
use crate::words::{capitalised, causes, units, waits};

/// The frames of a sample that are listed.
const MOST_FRAMES: usize = 16;

/// What bars of one sort have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Step,
    WarmUp,
    Outlier,
    /// By the work before it and after it.
    Gap(WorkName, WorkName),
    /// A part of a gap, with its range's own label if that name was folded.
    Part(BlameId, Option<LabelId>),
    /// The parts with one cause, in a block of merged ones.
    Cause(Cause),
    Work(WorkName, Option<CallSiteId>),
    Range {
        label: LabelId,
        is_poll: bool,
        cut_short: bool,
    },
    Call(Str, Option<CallSiteId>),
    Mark(LabelId),
    Sample {
        stack: StackId,
        blocked: bool,
    },
    /// A sleep that another thread ended.
    Wait {
        place: Place,
        waker: ThreadId,
        evidence: WaitEvidence,
    },
    Counter(LabelId, ProcessId),
    /// Any other general event.
    Event(EventKind, Name),
}

/// What is said of one bar alone.
#[derive(Clone, Debug)]
pub(super) enum Note {
    Payload(Payload),
    Bytes(u64),
    /// The index of a step. It is written as figures, and not as text.
    Step(usize),
    /// Boxed, because a page has a million notes, and few are of this sort.
    Arguments(EventKind, Box<Event>),
}

impl Note {
    pub(super) fn text(&self, capture: &Capture) -> Option<String> {
        Some(match *self {
            // The script reads a counter's value from this.
            Self::Payload(Payload::Float(value)) if value.abs() < 1e15 && value.fract() == 0.0 => {
                value.to_string()
            }
            Self::Payload(payload) => payload.to_text(&capture.strings),
            Self::Bytes(bytes) => units::bytes(bytes),
            Self::Step(_) => return None,
            Self::Arguments(kind, ref event) => events::arguments_text(capture, kind, event),
        })
    }
}

/// The `Kind` of `web/data.js`.
struct Description {
    name: String,
    what: String,
    /// `#rrggbb`, or a variable of `page.css`.
    color: String,
    facts: Vec<(&'static str, String)>,
}

impl Description {
    fn new(name: &str, what: &str, color: &str) -> Self {
        Self { name: name.into(), what: what.into(), color: color.into(), facts: Vec::new() }
    }

    fn fact(mut self, name: &'static str, value: Option<impl Into<String>>) -> Self {
        self.facts.extend(value.map(|value| (name, value.into())));
        self
    }

    /// The line that a call was made from.
    fn call_site(self, title: &'static str, document: &Document, site: Option<CallSiteId>) -> Self {
        self.fact(title, site.map(|site| with_location(document.index().call_sites.frame(site))))
    }

    /// A `PackedKind` of `web/data.js`, whose words are numbers of `texts`.
    fn pack<'a>(self, groups: Vec<usize>, texts: &mut Strings) -> Value<'a> {
        let mut number = |text: &str| texts.intern(text).0;
        let head = [&self.name, &self.what, &self.color].map(|text| number(text));
        let facts = self.facts.iter().flat_map(|(name, value)| [number(name), number(value)]);
        list([list(head.into_iter().chain(facts).collect::<Vec<_>>()), list(groups)])
    }
}

/// Each kind as the script reads it.
pub(super) fn describe<'a>(
    kinds: &[Kind],
    document: &Document,
    links: &Links<'_>,
    texts: &mut Strings,
) -> Vec<Value<'a>> {
    let (capture, names) = (document.capture(), &document.index().work_names);
    let mut calls = Classifier::for_calls(&capture.strings);
    let mut overhead = Classifier::for_overhead(&capture.strings);
    let descriptions = kinds.iter().map(move |&kind| match kind {
        Kind::Step => Description::new("step", "Step", "step"),
        Kind::WarmUp => Description::new("warm-up", "Step", "gap"),
        Kind::Outlier => Description::new("outlier", "Step", "outlier"),
        Kind::Gap(before, after) => {
            let sides = [before, after].map(|work| function_name(names.get(work)));
            Description::new("GPU idle", "Gap", "gap").fact("Between", Some(sides.join(" → ")))
        }
        Kind::Part(blame, own_label) => part(document, blame, own_label),
        Kind::Cause(cause) => Description::new(causes::phrase(cause), "GPU idle", cause.as_str()),
        Kind::Work(name, site) => work(name.kind, names.get(name)).call_site("Call site", document, site),
        Kind::Range { label, is_poll, cut_short } => {
            labelled(capture, label, if is_poll { "One poll of a future" } else { "Range" }, None)
                .fact("Cut short", cut_short.then_some("it was still open when the recording ended"))
        }
        Kind::Call(name, site) => Description::new(
            &capture.strings[name],
            "CUDA call",
            calls.cause(name).as_str(),
        )
        .call_site("Call site", document, site),
        Kind::Mark(label) => labelled(capture, label, "Mark", Some("mark")),
        Kind::Sample { stack, blocked } => sample(capture, stack, blocked),
        Kind::Wait { place, waker, evidence } => {
            Description::new(&events::sleep_name(document, place), "Wait", "asleep")
                .fact("Woken by", Some(events::thread_name(capture, waker)))
                .fact("Evidence", Some(evidence.as_str()))
        }
        Kind::Counter(label, _) => labelled(capture, label, "Counter", Some("accent")),
        Kind::Event(kind @ EventKind::Overhead, name) => {
            Description { color: overhead.cause(name.text()).as_str().into(), ..event(capture, kind, name) }
        }
        Kind::Event(kind, name) => event(capture, kind, name),
    });
    let packed = descriptions.zip(kinds).map(|(description, &kind)| {
        let groups = about(document, kind).into_iter().filter_map(|about| links.group(about?));
        description.pack(groups.collect(), texts)
    });
    packed.collect()
}

/// What the rows that count events of this kind are about: its own, and that of its call site.
fn about(document: &Document, kind: Kind) -> [Option<About>; 2] {
    let (capture, index) = (document.capture(), document.index());
    let site = |label| index.paths.sites.describe(index.paths.sites.of(label));
    let own = match kind {
        Kind::Part(blame, _) => {
            let blame = document.idle().blame(blame);
            Some(About::Cause(0, blame.cause, index.paths.describe_across_steps(blame.path)))
        }
        Kind::Work(name, _) => Some(About::Work(index.work_names.row_of(name).to_owned(), None)),
        Kind::Range { label, .. } => Some(About::Range(site(label))),
        Kind::Call(name, _) => Some(About::Call(capture.strings[name].to_owned())),
        Kind::Mark(label) => Some(About::Mark(site(label))),
        Kind::Sample { stack, blocked } => hot_function_of(capture, stack).map(|mut hot| {
            hot.blocked = blocked;
            hot.about()
        }),
        Kind::Counter(label, process) => {
            Some(About::Counter(site_of_label(capture, label), capture.processes[process].pid))
        }
        _ => None,
    };
    let call_site = match kind {
        Kind::Work(_, site) | Kind::Call(_, site) => site,
        _ => None,
    };
    [own, call_site.map(|site| CallSite::about(document.analysis().events(), site))]
}

fn part(document: &Document, blame: BlameId, own_label: Option<LabelId>) -> Description {
    let (strings, blame) = (&document.capture().strings, document.idle().blame(blame));
    let range = document.index().paths.range_at(Position { path: blame.path, own_label });
    let phrase =
        causes::in_range(blame.cause, range.as_ref().filter(|_| blame.cause != Cause::LaunchLatency));
    let mut name = phrase.trim_start_matches("inside the ").to_owned();
    if let Some(reason) = blame.host.and_then(|host| host.reason) {
        name = name.replacen(causes::phrase(Cause::Host), &waits::waiting(reason), 1);
    }
    if let Some(mark) = strings.non_empty(blame.mark) {
        name += &format!(" after {mark}");
    }
    Description::new(&name, "GPU idle", blame.cause.as_str())
        .fact("Range", range.as_ref().map(|range| &range.name))
        .fact("Source", range.as_ref().and_then(|range| range.location()))
        .fact("Call", strings.non_empty(blame.api))
        .call_site(
            if blame.cause == Cause::Host { "Next call site" } else { "Call site" },
            document,
            blame.call_site,
        )
}

fn work(kind: WorkKind, name: &str) -> Description {
    match kind {
        WorkKind::Kernel => Description::new(without_return_type(name), "Kernel", "busy"),
        WorkKind::Memset => Description::new(name, "Memset", "memset"),
        WorkKind::Copy { pageable, .. } => {
            let what = if pageable { "Copy with pageable memory" } else { "Copy" };
            Description::new(&name.replace('_', " "), what, "copy")
        }
    }
}

fn event(capture: &Capture, kind: EventKind, name: Name) -> Description {
    let what = capitalised(&events::kind_name(kind));
    if let Name::Label(label) = name {
        return labelled(capture, label, &what, None);
    }
    let name = events::name(capture, kind, name);
    Description::new(&name, &what, &color_of(&name))
}

/// It has the program's own colour, or else `color`, or else one that follows from its name.
fn labelled(capture: &Capture, id: LabelId, what: &str, color: Option<&str>) -> Description {
    let (label, site) = (capture.labels[id], site_of_label(capture, id));
    let color = match label.color {
        0 => color.map_or_else(|| color_of(&site.name), str::to_owned),
        argb => format!("#{:06x}", argb & 0xff_ffff),
    };
    Description::new(&site.name, what, &color)
        .fact("Source", site.location())
        .fact("Domain", site.domain)
        .fact("Category", capture.strings.non_empty(label.category))
}

/// One of the eight colours that `page.css` has for ranges. A name has the same one in every run.
fn color_of(name: &str) -> String {
    let hash = name.bytes().fold(0, |hash, byte| (hash * 31 + u32::from(byte)) % 8191);
    format!("range{}", hash % 8)
}

fn with_location(frame: &Frame) -> String {
    format!("{} {}", frame.function, frame.location().unwrap_or_default())
}

fn sample(capture: &Capture, stack: StackId, blocked: bool) -> Description {
    let hot = hot_function_of(capture, stack).unwrap_or_default();
    let path: Vec<_> =
        [&hot.frame].into_iter().chain(&hot.callers).take(MOST_FRAMES).map(with_location).collect();
    let (what, color) = if blocked { ("Blocked", "asleep") } else { ("Sample of running code", "host") };
    let name = format!("{}{}", if blocked { "asleep in " } else { "" }, hot.frame.function);
    Description::new(&name, what, color).fact("Inside", hot.inside).fact("Path", Some(path.join("\n")))
}
