//! The table of device memory: how much each process has on each GPU.

use std::cmp::Reverse;

use super::columns::{Cell, Column, Columns, Fields, ReportTotals, Topic, View};
use super::totals::{TableInput, Totals};
use crate::fields;
use crate::memory::MemoryCoverage;

/// The device memory of one process on one GPU. A figure that the [`coverage`](Self::coverage) cannot tell is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// The process.
    pub pid: u32,
    /// Its rank, if it has one.
    pub rank: Option<u32>,
    /// The GPU's CUDA ordinal in that process.
    pub device: u32,
    /// How much of its use of memory was recorded.
    pub coverage: MemoryCoverage,
    /// How many blocks it allocated.
    pub allocations: u64,
    /// Their summed size.
    pub allocated_bytes: u64,
    /// How many it freed, whenever they were allocated.
    pub frees: u64,
    /// Their summed size.
    pub freed_bytes: u64,
    /// What is allocated and not freed, at the end.
    pub live_bytes: Option<u64>,
    /// The most that was live at once.
    pub peak_bytes: Option<u64>,
    /// The same, together with what pools had taken from the GPU and not handed out.
    pub peak_reserved_bytes: Option<u64>,
    /// The most managed memory that was live at once. It counts as live wherever its pages are.
    pub peak_managed_bytes: Option<u64>,
    /// How far the peak is above what was live at the start. This is known even if that level is not.
    pub peak_rise_bytes: Option<u64>,
}

impl Totals for MemoryStats {
    fn add_up(input: &TableInput) -> Vec<Self> {
        input.memory.usage.clone()
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.sort_by_key(|row| {
            (Reverse(row.peak_bytes.or(row.peak_rise_bytes)), row.rank, row.pid, row.device)
        });
    }
}

impl Columns for MemoryStats {
    const KEY: &str = "memory";

    fn fields(&self) -> Fields<'_> {
        fields![
            "pid" => self.pid,
            "rank" => self.rank,
            "device" => self.device,
            "coverage" => self.coverage.as_str(),
            "allocations" => self.allocations,
            "allocated_bytes" => self.allocated_bytes,
            "frees" => self.frees,
            "freed_bytes" => self.freed_bytes,
            "live_bytes" => self.live_bytes,
            "peak_bytes" => self.peak_bytes,
            "peak_reserved_bytes" => self.peak_reserved_bytes,
            "peak_managed_bytes" => self.peak_managed_bytes,
            "peak_rise_bytes" => self.peak_rise_bytes,
        ]
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let has_several = rows.iter().any(|row| (row.pid, row.rank) != (rows[0].pid, rows[0].rank));
        let id =
            move |id: Option<u32>| id.filter(|_| has_several).map_or(Cell::Blank, |id| Cell::Id(id.into()));
        let view = View::of("Device memory", Topic::Cuda, rows)
            .column(Column::name("device"), |row| Cell::text(format!("GPU {}", row.device)))
            .column(Column::number("rank"), move |row| id(row.rank))
            .column(Column::number("process").optional(), move |row| id(Some(row.pid)))
            .column(Column::number("peak"), |row| row.peak_bytes.map_or(Cell::text("unknown"), Cell::Bytes))
            .column(Column::number("above the start"), |row| {
                Cell::bytes(row.peak_rise_bytes.filter(|_| row.peak_rise_bytes != row.peak_bytes))
            })
            .column(Column::number("with reserves"), |row| {
                Cell::bytes(row.peak_reserved_bytes.filter(|_| row.peak_reserved_bytes != row.peak_bytes))
            })
            .column(Column::number("managed").optional(), |row| {
                Cell::bytes(row.peak_managed_bytes.filter(|&bytes| bytes > 0))
            })
            .column(Column::number("at the end"), |row| Cell::bytes(row.live_bytes))
            .column(Column::number("allocated").optional(), |row| Cell::Bytes(row.allocated_bytes))
            .column(Column::number("freed").optional(), |row| Cell::Bytes(row.freed_bytes));
        vec![view.build()]
    }
}
