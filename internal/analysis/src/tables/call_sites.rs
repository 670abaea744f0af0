//! The table of call sites: the lines of the program that launch, copy, wait and allocate.

use std::cmp::Reverse;

use nvtx_trace::enumerate;
use nvtx_trace::list::Row;

use super::columns::{
    About, Cell, Column, Columns, Fields, LOCATION, ReportTotals, Topic, View, frame_fields, join,
};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::{Cause, Frame, add, add_fields, sum};
use crate::events::Events;
use crate::fields;
use crate::index::{CallSiteId, Sight};
use crate::warning::Warning;

/// Every call of one CUDA function that one line of the program led to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallSite {
    /// The innermost function of the program's own, at that line. Where the stack has none, it is the
    /// innermost outside CUDA.
    pub frame: Frame,
    /// The CUDA function.
    pub api: String,
    /// Its calls.
    pub count: u64,
    /// Their summed duration.
    pub host_ns: u64,
    /// The summed duration of the work that they submitted, and of every replay of the graph nodes that they made.
    pub gpu_ns: u64,
    /// The time for which a GPU waited for these calls: for the thread to reach them, for them to return, and
    /// for their work to start.
    pub idle_ns: u64,
    /// The part of `idle_ns` in which the thread ran its own code, on its way to one of these calls.
    pub idle_before_ns: u64,
    pub(crate) sight: Sight,
}

impl CallSite {
    /// What the row of a site is about.
    #[doc(hidden)]
    pub fn about(Events { capture, index, .. }: &Events, site: CallSiteId) -> About {
        let api = &capture.strings[index.call_sites.api(site)];
        About::CallSite(index.call_sites.frame(site).clone(), api.to_owned())
    }

    /// What the rows of one capture lack.
    pub(crate) fn warnings(rows: &[Self]) -> impl Iterator<Item = Warning> + use<> {
        let count = sum(rows.iter().filter(|row| row.sight == Sight::Cut).map(|row| row.count));
        let ns = sum(rows.iter().filter(|row| row.sight == Sight::NoOwnLine).map(|row| row.gpu_ns));
        let all_ns = sum(rows.iter().map(|row| row.gpu_ns));
        let cut = (count > 0).then_some(Warning::CutStacks { count });
        cut.into_iter().chain((ns > all_ns / 20).then_some(Warning::WorkWithoutLine { ns, all_ns }))
    }
}

impl Totals for CallSite {
    fn add_up(TableInput { events: Events { capture, index, idle }, .. }: &TableInput) -> Vec<Self> {
        if index.call_sites.is_empty() {
            return Vec::new();
        }
        let rows = index.call_sites.iter().map(|(caller, api)| Self {
            frame: caller.frame.clone(),
            api: capture.strings[api].to_owned(),
            sight: caller.sight,
            ..Self::default()
        });
        let (mut rows, mut finder): (Vec<_>, _) = (rows.collect(), index.call_sites.finder());
        for (id, thread) in enumerate(&capture.threads) {
            let mut last = None;
            for time in thread.calls.iter().map(|call| call.interval()) {
                // A call inside another may have the very same times.
                if last.replace(time) != Some(time)
                    && let Some(site) = finder.of_call(id, time)
                {
                    rows[site].count += 1;
                    add(&mut rows[site].host_ns, time.ns());
                }
            }
        }
        for launch in index.launches.all() {
            if let Some(site) = finder.of_work(&launch) {
                add(&mut rows[site].gpu_ns, launch.work.interval().ns());
            }
        }
        for (blame, ns) in idle.blame_totals() {
            if let Some(site) = blame.call_site {
                add(&mut rows[site].idle_ns, ns);
                add(&mut rows[site].idle_before_ns, if blame.cause == Cause::Host { ns } else { 0 });
            }
        }
        rows.retain(|row| row.count > 0 || row.gpu_ns > 0 || row.idle_ns > 0);
        Self::merge(&mut rows);
        rows
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(
            rows,
            |a, b| (&a.frame, &a.api, a.sight).cmp(&(&b.frame, &b.api, b.sight)),
            |sum, row| add_fields!(sum, row: count, host_ns, gpu_ns, idle_ns, idle_before_ns),
        );
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.sort_by_key(|row| Reverse((sum([row.gpu_ns, row.idle_ns]), row.host_ns)));
    }

    fn take_idle_figures(rows: &mut Vec<Self>) -> Vec<Self> {
        let idle = rows.iter_mut().filter(|row| row.idle_ns > 0).map(|row| {
            let idle = Self { count: 0, host_ns: 0, gpu_ns: 0, ..row.clone() };
            (row.idle_ns, row.idle_before_ns) = (0, 0);
            idle
        });
        idle.collect()
    }
}

impl Columns for CallSite {
    const KEY: &str = "call_sites";

    fn fields(&self) -> Fields<'_> {
        let figures = fields![
            "api" => &*self.api,
            "count" => self.count,
            "host_ns" => self.host_ns,
            "gpu_ns" => self.gpu_ns,
            "idle_ns" => self.idle_ns,
            "idle_before_ns" => self.idle_before_ns,
        ];
        join([frame_fields(&self.frame), figures])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("Call sites", Topic::Cuda, rows)
            .column(Column::name("function"), |row| Cell::Function(&row.frame))
            .column(LOCATION, |row| Cell::location(row.frame.location()))
            .column(Column::text("call"), |row| Cell::text(&row.api))
            .column(Column::number("calls").optional(), |row| Cell::Count(row.count))
            .column(Column::number("host").optional(), |row| Cell::Time(row.host_ns))
            .column(Column::number("GPU"), |row| Cell::time_if_any(row.gpu_ns))
            .column(Column::number("idle"), |row| Cell::time_if_any(row.idle_ns))
            .column(Column::number("of it before").minor(), |row| Cell::time_if_any(row.idle_before_ns));
        vec![view.build().rows_about(|row| About::CallSite(rows[row].frame.clone(), rows[row].api.clone()))]
    }
}
