//! The table of waits: where threads slept, and who was behind it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{FastMap, StackId, ThreadId};

use super::columns::{
    About, Cell, Column, Columns, Content, Fields, LOCATION, ReportTotals, Sleeps, Topic, View, join,
};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::origin::{is_own, naming_frame};
use crate::base::{Frame, Site, add, add_fields, blamed_frames_of};
use crate::events::Events;
use crate::fields;
use crate::waits::{Place, WaitEvidence, WaitReason, Waited};

/// The sleeps in one place that have one explanation. They are those inside a GPU's gaps, of the thread that
/// it waited for. With no GPU work, they are all of every thread's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait {
    /// The name of the thread that slept. Threads of one name are summed.
    pub thread: String,
    /// The program's function that it slept in, if that was sampled.
    pub frame: Option<Frame>,
    /// The innermost range.
    pub range: Option<Site>,
    /// What the sleep comes down to.
    pub reason: WaitReason,
    /// How that is known.
    pub evidence: WaitEvidence,
    /// The other thread that is to blame, if one is.
    pub culprit: Option<Culprit>,
    /// How long.
    pub ns: u64,
    /// How many sleeps. Each counts where most of its time does.
    pub count: u64,
}

/// The thread at the end of a chain of wake-ups, and what it did while it was waited for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Culprit {
    /// Its name.
    pub thread: String,
    /// The id of its process.
    pub pid: u32,
    /// The program's function that it was in, at its hottest line, if that was sampled.
    pub frame: Option<Frame>,
    /// Its innermost range.
    pub range: Option<Site>,
}

impl Wait {
    /// What its row is about: the same as tells rows apart.
    #[doc(hidden)]
    pub fn about(&self) -> About {
        let culprit = self.culprit.as_ref();
        About::Wait(Box::new(Sleeps {
            thread: self.thread.clone(),
            frame: self.frame.clone(),
            range: self.range.clone(),
            reason: self.reason,
            evidence: self.evidence,
            culprit: culprit.map(|it| (it.thread.clone(), it.pid)),
            culprit_code: culprit
                .map(|it| (it.function().map(str::to_owned), it.range.clone()))
                .unwrap_or_default(),
        }))
    }

    /// What tells rows apart. A culprit's line does not.
    fn identity(&self) -> impl Ord {
        let culprit = self.culprit.as_ref().map(|it| (&it.thread, it.pid, it.function(), &it.range));
        (&self.thread, &self.frame, &self.range, self.reason, self.evidence, culprit)
    }
}

impl Culprit {
    pub(crate) fn function(&self) -> Option<&str> {
        self.frame.as_ref().map(|frame| frame.function.as_str())
    }
}

/// Gives names to sums of waits.
pub(crate) struct WaitNamer<'a> {
    events: &'a Events,
    frames: FastMap<(StackId, bool), Option<Frame>>,
}

impl<'a> WaitNamer<'a> {
    pub(crate) fn new(events: &'a Events) -> Self {
        Self { events, frames: FastMap::default() }
    }

    fn place(
        &mut self,
        thread: ThreadId,
        place: Place,
        is_culprit: bool,
    ) -> (String, Option<Frame>, Option<Site>) {
        let capture = &self.events.capture;
        let frame = place.stack.and_then(|stack| {
            let named = || {
                let frames = blamed_frames_of(capture, stack);
                let frames = &frames[naming_frame(&frames)?..];
                Some(if is_culprit { with_enclosing_function(frames) } else { frames[0].clone() })
            };
            self.frames.entry((stack, is_culprit)).or_insert_with(named).clone()
        });
        (
            capture.strings[capture.threads[thread].name].to_owned(),
            frame,
            self.events.index.paths.describe(place.path),
        )
    }

    /// Its count is left at 0.
    pub(crate) fn row(&mut self, waited: &Waited) -> Wait {
        let (thread, frame, range) = self.place(waited.thread, waited.place, false);
        let culprit = waited.culprit.map(|(id, place)| {
            let ((thread, frame, range), capture) = (self.place(id, place, true), &self.events.capture);
            Culprit { thread, pid: capture.processes[capture.threads[id].process].pid, frame, range }
        });
        Wait {
            thread,
            frame,
            range,
            reason: waited.reason,
            evidence: waited.evidence,
            culprit,
            ns: waited.ns,
            count: 0,
        }
    }
}

/// The first frame. If that is an inlined Rust function, which line tables know only by its last name, it is
/// named with the program's function that it is a part of: `next_pair in text::bpe_merge`.
fn with_enclosing_function(frames: &[Frame]) -> Frame {
    let has_path = |frame: &&Frame| {
        frame.function.split('<').next().is_some_and(|name| name.is_empty() || name.contains("::"))
    };
    let first = &frames[0];
    let is_inlined =
        is_own(first) && first.file.as_ref().is_some_and(|file| file.ends_with(".rs")) && !has_path(&first);
    let enclosing =
        frames.iter().find(has_path).filter(|frame| is_own(frame) && !frame.function.contains("{closure"));
    match enclosing.filter(|_| is_inlined) {
        Some(enclosing) => {
            Frame { function: format!("{} in {}", first.function, enclosing.function), ..first.clone() }
        }
        None => first.clone(),
    }
}

/// The sum of some rows, with all else as in the first, but for the culprit's line, which is the hottest.
pub(crate) fn sum_of_waits<'a>(rows: impl Iterator<Item = &'a (Wait, f64)> + Clone) -> Wait {
    let mut lines = BTreeMap::new();
    let mut sum = Wait { ns: 0, ..rows.clone().next().map(|(first, _)| first.clone()).unwrap_or_default() };
    for (row, _) in rows.clone() {
        add(&mut sum.ns, row.ns);
        add(lines.entry(row.culprit.as_ref().and_then(|it| it.frame.as_ref())).or_default(), row.ns);
    }
    sum.count = (rows.map(|(_, count)| count).sum::<f64>().round() as u64).max(1);
    if let Some((culprit, (frame, _))) = sum.culprit.as_mut().zip(lines.into_iter().max_by_key(|&(_, ns)| ns))
    {
        culprit.frame = frame.cloned();
    }
    sum
}

impl Totals for Wait {
    fn add_up(input: &TableInput) -> Vec<Self> {
        let mut namer = WaitNamer::new(input.events);
        let mut rows: Vec<_> =
            input.events.idle.waited().iter().map(|it| (namer.row(it), it.count)).collect();
        rows.sort_by(|a, b| a.0.identity().cmp(&b.0.identity()));
        rows.chunk_by(|a, b| a.0.identity() == b.0.identity())
            .map(|alike| sum_of_waits(alike.iter()))
            .collect()
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(rows, |a, b| a.identity().cmp(&b.identity()), |sum, row| add_fields!(sum, row: ns, count));
    }

    /// With no GPU, most sleep is that of threads with nothing to do, so it comes last.
    fn finish(rows: &mut [Self], has_gpu: bool) {
        rows.sort_by_key(|row| (row.culprit.is_none() && !has_gpu, Reverse(row.ns)));
    }

    fn take_idle_figures(rows: &mut Vec<Self>) -> Vec<Self> {
        std::mem::take(rows)
    }
}

fn place_fields<'a>(frame: Option<&'a Frame>, range: Option<&'a Site>) -> Fields<'a> {
    let (file, line) = match frame {
        Some(frame) => (frame.file.as_deref(), frame.line),
        None => range.map_or((None, None), |range| (range.file.as_deref(), range.line)),
    };
    fields![
        "function" => frame.map(|frame| &*frame.function),
        "file" => file,
        "line" => line,
        "range" => range.map(|range| &*range.name),
    ]
}

/// A function or, failing that, a range.
fn code<'a>(frame: Option<&'a Frame>, range: Option<&'a Site>) -> Cell<'a> {
    frame.map_or_else(|| Cell::range(range), Cell::Function)
}

fn source<'a>(frame: Option<&Frame>, range: Option<&Site>) -> Cell<'a> {
    Cell::location(frame.map_or_else(|| range?.location(), Frame::location))
}

impl Columns for Wait {
    const KEY: &str = "waits";

    fn fields(&self) -> Fields<'_> {
        let culprit = self.culprit.as_ref().map(|it| {
            join([
                fields!["thread" => &*it.thread, "pid" => it.pid],
                place_fields(it.frame.as_ref(), it.range.as_ref()),
            ])
        });
        let figures = fields![
            "ns" => self.ns,
            "count" => self.count,
            "evidence" => self.evidence.as_str(),
            "reason" => self.reason.as_str(),
            "culprit" => culprit,
        ];
        join([
            fields!["thread" => &*self.thread],
            place_fields(self.frame.as_ref(), self.range.as_ref()),
            figures,
        ])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        vec![wait_view(rows)]
    }
}

/// The columns of waits, for any selection of them.
pub fn wait_view<'a>(rows: impl IntoIterator<Item = &'a Wait>) -> View<'a> {
    let of_culprit = |cell: fn(&'a Culprit) -> Cell<'a>| {
        move |row: &'a Wait| row.culprit.as_ref().map_or(Cell::Blank, cell)
    };
    fn named(name: &str) -> Cell<'_> {
        Cell::Thread(Some(name).filter(|name| !name.is_empty()))
    }
    View::of("Waits", Topic::Answer, rows)
        .column(Column::measure("time"), |row| Cell::Time(row.ns))
        .column(Column::number("sleeps").minor(), |row| Cell::Count(row.count))
        .column(Column::text("thread").optional(), |row| named(&row.thread))
        .column(Column::name("asleep in"), |row| code(row.frame.as_ref(), row.range.as_ref()))
        .column(Column::text("for"), |row| Cell::Reason(row.reason, row.evidence))
        .column(Column::text("on thread").optional(), of_culprit(|it| named(&it.thread)))
        .column(
            Column::new("which is in", Content::Name),
            of_culprit(|it| code(it.frame.as_ref(), it.range.as_ref())),
        )
        .column(
            Column { content: Content::Note, ..LOCATION },
            of_culprit(|it| source(it.frame.as_ref(), it.range.as_ref())),
        )
        .build()
}
