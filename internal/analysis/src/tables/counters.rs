//! The table of counters.

use super::columns::{About, Cell, Column, Columns, Fields, ReportTotals, Topic, View, join, site_fields};
use super::totals::{TableInput, Totals};
use crate::base::Site;
use crate::fields;
use crate::index::site_of_label;

/// The values of one counter in one process.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CounterStats {
    /// Which counter.
    pub site: Site,
    /// The process.
    pub pid: u32,
    /// How many values were reported.
    pub count: u64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The last.
    pub last: f64,
}

impl Totals for CounterStats {
    fn add_up(input: &TableInput) -> Vec<Self> {
        let capture = &*input.events.capture;
        let rows = capture.counters().filter_map(|(track, label)| {
            let mut values = track.events.counter_values().map(|(_, value)| value);
            let (site, pid, first) =
                (site_of_label(capture, label), capture.processes[track.process].pid, values.next()?);
            let mut row = Self { site, pid, count: 1, min: first, max: first, last: first };
            for value in values {
                (row.count, row.min, row.max, row.last) =
                    (row.count + 1, row.min.min(value), row.max.max(value), value);
            }
            Some(row)
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|a, b| (&a.site, a.pid).cmp(&(&b.site, b.pid)));
        rows
    }
}

impl Columns for CounterStats {
    const KEY: &str = "counters";

    fn fields(&self) -> Fields<'_> {
        let figures = fields![
            "pid" => self.pid,
            "count" => self.count,
            "min" => self.min,
            "max" => self.max,
            "last" => self.last,
        ];
        join([site_fields(&self.site), figures])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("Counters", Topic::Annotations, rows)
            .column(Column::name("counter"), |row| Cell::Site(&row.site))
            .column(Column::number("process").html_only(), |row| Cell::Id(row.pid.into()))
            .column(Column::number("values").optional(), |row| Cell::Count(row.count))
            .column(Column::number("min"), |row| Cell::Number(row.min))
            .column(Column::number("max"), |row| Cell::Number(row.max))
            .column(Column::number("last"), |row| Cell::Number(row.last));
        vec![view.build().rows_about(|row| About::Counter(rows[row].site.clone(), rows[row].pid))]
    }
}
