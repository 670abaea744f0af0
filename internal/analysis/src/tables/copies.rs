//! The table of copies and memsets.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use nvtx_trace::WorkKind;

use super::columns::{About, Cell, Column, Columns, Fields, ReportTotals, Topic, View};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::add_fields;
use crate::events::Events;
use crate::fields;
use crate::index::kind_name;

/// Every copy in one direction, or every memset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyStats {
    /// `host_to_device`, `device_to_host`, `device_to_device`, `host_to_host`, `peer_to_peer`,
    /// `unknown` or `memset`.
    pub kind: &'static str,
    /// How many.
    pub count: u64,
    /// The bytes moved.
    pub bytes: u64,
    /// Their summed duration on the device.
    pub total_ns: u64,
    /// How many had host memory that is not pinned on one side.
    pub pageable: u64,
}

impl CopyStats {
    fn add(&mut self, row: Self) {
        add_fields!(self, row: count, bytes, total_ns, pageable);
    }

    /// The unfinished rows of the devices at these indices.
    pub(super) fn of(events: &Events, devices: Range<usize>) -> Vec<Self> {
        if !events.index.launches.has_copies {
            return Vec::new();
        }
        let mut rows: BTreeMap<WorkKind, Self> = BTreeMap::new();
        for work in events.capture.devices[devices].iter().flat_map(|device| &device.work) {
            let (key, pageable) = match work.kind {
                WorkKind::Kernel => continue,
                WorkKind::Memset => (work.kind, false),
                WorkKind::Copy { direction, pageable } => {
                    (WorkKind::Copy { direction, pageable: false }, pageable)
                }
            };
            let (kind, total_ns) = (kind_name(key), work.end - work.start);
            let count = work.count();
            let row =
                Self { kind, count, bytes: work.bytes, total_ns, pageable: count * u64::from(pageable) };
            rows.entry(key).or_insert(Self { kind, ..Self::default() }).add(row);
        }
        rows.into_values().collect()
    }
}

impl Totals for CopyStats {
    fn add_up(TableInput { events, .. }: &TableInput) -> Vec<Self> {
        Self::of(events, 0..events.capture.devices.len())
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(rows, |a, b| a.kind.cmp(b.kind), Self::add);
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.sort_by_key(|row| Reverse(row.total_ns));
    }
}

impl Columns for CopyStats {
    const KEY: &str = "copies";

    fn fields(&self) -> Fields<'_> {
        fields![
            "kind" => self.kind,
            "count" => self.count,
            "bytes" => self.bytes,
            "total_ns" => self.total_ns,
            "pageable" => self.pageable,
        ]
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("Copies", Topic::Cuda, rows)
            .column(Column::name("direction"), |row| Cell::text(row.kind.replace('_', " ")))
            .column(Column::number("calls"), |row| Cell::Count(row.count))
            .column(Column::measure("total"), |row| Cell::Time(row.total_ns))
            .column(Column::number("size"), |row| Cell::Bytes(row.bytes))
            .column(Column::number("rate").optional(), |row| {
                Cell::Rate(row.bytes as f64 / row.total_ns.max(1) as f64)
            })
            .column(Column::number("pageable").optional(), |row| Cell::count_if_any(row.pageable));
        vec![view.build().rows_about(|row| About::Work(rows[row].kind.to_owned(), None))]
    }
}
