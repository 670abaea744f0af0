//! The table of kernels.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use nvtx_trace::{FastMap, Id, WorkKind};

use super::columns::{
    About, Cell, Column, Columns, Content, Fields, LOCATION, ReportTotals, Topic, View, call_site_fields,
    join,
};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::{Durations, Frame, add};
use crate::events::Events;
use crate::fields;
use crate::index::without_return_type;

/// Every run of one kernel.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct KernelStats {
    /// The demangled name.
    pub name: String,
    /// Its runs.
    pub count: u64,
    /// Their summed duration.
    pub total_ns: u64,
    /// The shortest run.
    pub min_ns: u64,
    /// The median run.
    pub median_ns: u64,
    /// The longest run.
    pub max_ns: u64,
    /// The interquartile range of the runs.
    pub spread_ns: u64,
    /// How many blocks the grid of its longest run had.
    pub blocks: Option<u32>,
    /// How many threads each of those blocks had.
    pub block_threads: Option<u32>,
    /// The line that launched the most of its time, if call sites were recorded.
    pub call_site: Option<Frame>,
    pub(crate) durations: Durations,
    /// Its time by the line that launched it.
    pub(crate) lines: BTreeMap<Frame, u64>,
}

impl KernelStats {
    /// Keeps the grid of a run, if that is the longest so far.
    #[inline]
    fn note_grid(&mut self, ns: u64, blocks: Option<u32>, block_threads: Option<u32>) {
        if (ns, blocks, block_threads) > (self.max_ns, self.blocks, self.block_threads) {
            (self.max_ns, self.blocks, self.block_threads) = (ns, blocks, block_threads);
        }
    }

    /// The unfinished rows of the devices at these indices.
    pub(super) fn of(events: &Events, devices: Range<usize>) -> Vec<Self> {
        let (mut rows, mut by_name) = (Vec::new(), FastMap::default());
        // Several symbols may demangle, or fold, to one name.
        let mut row_of_symbol = vec![None; events.capture.strings.count()];
        for work in events.capture.devices[devices.clone()].iter().flat_map(|device| &device.work) {
            if work.kind != WorkKind::Kernel {
                continue;
            }
            let row = *row_of_symbol[work.name].get_or_insert_with(|| {
                *by_name.entry(events.index.work_names.row_name(work.name)).or_insert_with_key(|name| {
                    rows.push(Self { name: (*name).to_owned(), ..Self::default() });
                    rows.len() as u32 - 1
                })
            });
            let (row, ns, known) =
                (&mut rows[row as usize], work.end - work.start, |count| (count > 0).then_some(count));
            row.durations.add(ns);
            row.note_grid(ns, known(work.blocks), known(work.block_threads));
        }
        add_lines(events, devices, &mut rows, &row_of_symbol);
        rows
    }
}

impl Totals for KernelStats {
    fn add_up(TableInput { events, .. }: &TableInput) -> Vec<Self> {
        Self::of(events, 0..events.capture.devices.len())
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(
            rows,
            |a, b| a.name.cmp(&b.name),
            |sum, row| {
                sum.durations.merge(&row.durations);
                sum.note_grid(row.max_ns, row.blocks, row.block_threads);
                row.lines.into_iter().for_each(|(line, ns)| add(sum.lines.entry(line).or_default(), ns));
            },
        );
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        for row in &mut *rows {
            let all = row.durations.statistics();
            (row.count, row.total_ns, row.spread_ns) = (all.count, all.total, all.spread);
            (row.min_ns, row.median_ns, row.max_ns) = (all.min, all.median, all.max);
            row.call_site = row.lines.iter().max_by_key(|&(_, ns)| ns).map(|(line, _)| line.clone());
        }
        rows.sort_unstable_by(|a, b| (Reverse(a.total_ns), &a.name).cmp(&(Reverse(b.total_ns), &b.name)));
    }
}

/// Sums each kernel's time by the line that launched it.
fn add_lines(
    Events { index, .. }: &Events,
    devices: Range<usize>,
    rows: &mut [KernelStats],
    row_of_symbol: &[Option<u32>],
) {
    if index.call_sites.is_empty() {
        return;
    }
    let (mut finder, mut sums) = (index.call_sites.finder(), FastMap::default());
    for launch in index.launches.by_device()[devices]
        .iter()
        .flatten()
        .filter(|launch| launch.work.kind == WorkKind::Kernel)
    {
        if let Some(key) = row_of_symbol[launch.work.name.index()].zip(finder.of_work(&launch)) {
            add(sums.entry(key).or_default(), launch.work.end - launch.work.start);
        }
    }
    for ((row, site), ns) in sums {
        let line = index.call_sites.caller(site).frame.clone();
        add(rows[row as usize].lines.entry(line).or_default(), ns);
    }
}

impl Columns for KernelStats {
    const KEY: &str = "kernels";

    fn fields(&self) -> Fields<'_> {
        let figures = fields![
            "name" => &*self.name,
            "count" => self.count,
            "total_ns" => self.total_ns,
            "min_ns" => self.min_ns,
            "median_ns" => self.median_ns,
            "max_ns" => self.max_ns,
            "spread_ns" => self.spread_ns,
            "blocks" => self.blocks,
            "block_threads" => self.block_threads,
        ];
        join([figures, call_site_fields(self.call_site.as_ref())])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let statistic = |row: &Self, ns| Cell::Statistic { ns, calls: row.count };
        let kernel = Column::new("kernel", Content::Signature).subject();
        let view = View::of("Kernels", Topic::Cuda, rows)
            .column(kernel, |row| Cell::text(without_return_type(&row.name)))
            .column(Column::number("calls"), |row| Cell::Count(row.count))
            .column(Column::measure("total"), |row| Cell::Time(row.total_ns))
            .column(Column::number("median").optional(), move |row| statistic(row, row.median_ns))
            .column(Column::number("spread").optional(), move |row| statistic(row, row.spread_ns))
            .column(Column::number("min").optional(), move |row| statistic(row, row.min_ns))
            .column(Column::number("max").optional(), move |row| statistic(row, row.max_ns))
            .column(LOCATION, |row| Cell::location(row.call_site.as_ref().and_then(Frame::location)));
        vec![view.build().rows_about(|row| About::Work(rows[row].name.clone(), None))]
    }
}
