//! The table of kernels.

use std::cmp::Reverse;

use nvtx_trace::{FastMap, WorkKind};

use super::columns::{Cell, Column, Columns, Content, Fields, ReportTotals, Topic, View};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::Durations;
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
    pub(crate) durations: Durations,
}

impl KernelStats {
    /// Keeps the grid of a run, if that is the longest so far.
    #[inline]
    fn note_grid(&mut self, ns: u64, blocks: Option<u32>, block_threads: Option<u32>) {
        if (ns, blocks, block_threads) > (self.max_ns, self.blocks, self.block_threads) {
            (self.max_ns, self.blocks, self.block_threads) = (ns, blocks, block_threads);
        }
    }
}

impl Totals for KernelStats {
    fn add_up(TableInput { events, .. }: &TableInput) -> Vec<Self> {
        let (mut rows, mut by_name) = (Vec::new(), FastMap::default());
        // Several symbols may demangle, or fold, to one name.
        let mut row_of_symbol = vec![None; events.capture.strings.count()];
        for work in events.capture.devices.iter().flat_map(|device| &device.work) {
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
        rows
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(
            rows,
            |a, b| a.name.cmp(&b.name),
            |sum, row| {
                sum.durations.merge(&row.durations);
                sum.note_grid(row.max_ns, row.blocks, row.block_threads);
            },
        );
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        for row in &mut *rows {
            let all = row.durations.statistics();
            (row.count, row.total_ns, row.spread_ns) = (all.count, all.total, all.spread);
            (row.min_ns, row.median_ns, row.max_ns) = (all.min, all.median, all.max);
        }
        rows.sort_unstable_by(|a, b| (Reverse(a.total_ns), &a.name).cmp(&(Reverse(b.total_ns), &b.name)));
    }
}

impl Columns for KernelStats {
    const KEY: &str = "kernels";

    fn fields(&self) -> Fields<'_> {
        fields![
            "name" => &*self.name,
            "count" => self.count,
            "total_ns" => self.total_ns,
            "min_ns" => self.min_ns,
            "median_ns" => self.median_ns,
            "max_ns" => self.max_ns,
            "spread_ns" => self.spread_ns,
            "blocks" => self.blocks,
            "block_threads" => self.block_threads,
        ]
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
            .column(Column::number("max").optional(), move |row| statistic(row, row.max_ns));
        vec![view.build()]
    }
}
