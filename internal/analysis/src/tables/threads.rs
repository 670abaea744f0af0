//! The table of host threads.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::EventKind;

use super::columns::{About, Cell, Column, Columns, Content, Fields, ReportTotals, Shown, Topic, View};
use super::totals::{TableInput, Totals};
use crate::base::{add, sum};
use crate::fields;

/// One host thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// Its process.
    pub pid: u32,
    /// That process's executable.
    pub process: Option<String>,
    /// The operating system's id.
    pub tid: u64,
    /// Its name.
    pub name: Option<String>,
    /// How many ranges it opened.
    pub ranges: u64,
    /// How many CUDA calls it made.
    pub api_calls: u64,
    /// The summed duration of the work that it submitted.
    pub gpu_ns: u64,
    /// The time that its samples of running code stand for.
    pub(crate) running_ns: u64,
}

/// The executable of the process with the most GPU work or, failing that, CUDA calls, ranges or sampled
/// time. Of equal ones it is that with the lowest id, which as a rule started the others.
pub(super) fn main_process(threads: &[ThreadInfo]) -> Option<&str> {
    let mut sums = BTreeMap::<_, [u64; 4]>::new();
    for thread in threads {
        let sums = sums.entry((thread.pid, thread.process.as_deref())).or_default();
        let own = [thread.gpu_ns, thread.api_calls, thread.ranges, thread.running_ns];
        sums.iter_mut().zip(own).for_each(|(sum, own)| add(sum, own));
    }
    let ((_, name), _) = sums.into_iter().min_by_key(|&(_, sums)| Reverse(sums))?;
    name
}

impl Totals for ThreadInfo {
    fn add_up(input: &TableInput) -> Vec<Self> {
        let capture = &input.events.capture;
        let rows = capture.threads.iter().zip(&input.ranges.thread_gpu_ns).filter_map(|(thread, &gpu_ns)| {
            let (process, ranges) =
                (&capture.processes[thread.process], thread.ranges.len() + thread.spans.len());
            // Overhead is the profiler's doing, not the thread's.
            let has_events =
                thread.events.lists().any(|(kind, list)| kind != EventKind::Overhead && !list.is_empty());
            (ranges + thread.calls.len() > 0 || has_events).then(|| Self {
                pid: process.pid,
                process: capture.strings.owned(process.name),
                tid: thread.tid,
                name: capture.strings.owned(thread.name),
                ranges: ranges as u64,
                api_calls: thread.calls.len() as u64,
                gpu_ns,
                running_ns: sum(thread.events.samples().filter(|it| !it.blocked).map(|it| it.ns)),
            })
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| (row.pid, row.tid));
        rows
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.sort_by_key(|row| Reverse(row.gpu_ns));
    }
}

impl Columns for ThreadInfo {
    const KEY: &str = "threads";

    fn fields(&self) -> Fields<'_> {
        fields![
            "pid" => self.pid,
            "process" => self.process.as_deref(),
            "tid" => self.tid,
            "name" => self.name.as_deref(),
            "ranges" => self.ranges,
            "api_calls" => self.api_calls,
            "gpu_ns" => self.gpu_ns,
        ]
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let mut process = Column::new("process", Content::Note);
        if rows.iter().all(|row| row.pid == rows[0].pid) {
            process = process.html_only();
        }
        let view = View::of("Threads", Topic::Names, rows)
            .column(Column::name("thread"), |row| Cell::Thread(row.name.as_deref()))
            .column(Column::number("id"), |row| Cell::Id(row.tid))
            .column(process, |row| Cell::Process(row.process.as_deref(), row.pid))
            .column(Column::number("ranges"), |row| Cell::Count(row.ranges))
            .column(Column::number("CUDA calls").optional(), |row| Cell::count_if_any(row.api_calls))
            .column(Column::number("GPU"), |row| Cell::time_if_any(row.gpu_ns));
        let is_one_unnamed = matches!(rows, [Self { name: None, .. }]);
        vec![
            view.build()
                .rows_about(|row| About::Thread(rows[row].pid, rows[row].tid))
                .shown(if is_one_unnamed { Shown::InHtml } else { Shown::Everywhere }),
        ]
    }
}
