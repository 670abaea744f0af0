//! The table of CUDA calls.

use std::cmp::Reverse;

use nvtx_trace::{FastMap, Str};

use super::columns::{About, Cell, Column, Columns, Fields, ReportTotals, Topic, View};
use super::totals::{TableInput, Totals, merge_by};
use crate::base::add_fields;
use crate::fields;

/// Every call of one CUDA function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApiStats {
    /// The function.
    pub name: String,
    /// Its calls.
    pub count: u64,
    /// Their summed duration.
    pub total_ns: u64,
    /// The longest.
    pub max_ns: u64,
}

impl ApiStats {
    #[inline]
    fn add(&mut self, row: Self) {
        add_fields!(self, row: count, total_ns);
        self.max_ns = self.max_ns.max(row.max_ns);
    }
}

impl Totals for ApiStats {
    fn add_up(input: &TableInput) -> Vec<Self> {
        let capture = &input.events.capture;
        let mut rows: FastMap<Str, Self> = FastMap::default();
        for call in capture.threads.iter().flat_map(|thread| &thread.calls) {
            let ns = call.end - call.start;
            rows.entry(call.name).or_default().add(Self {
                name: String::new(),
                count: 1,
                total_ns: ns,
                max_ns: ns,
            });
        }
        rows.into_iter().map(|(name, row)| Self { name: capture.strings[name].to_owned(), ..row }).collect()
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(rows, |a, b| a.name.cmp(&b.name), Self::add);
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.sort_unstable_by(|a, b| (Reverse(a.total_ns), &a.name).cmp(&(Reverse(b.total_ns), &b.name)));
    }
}

impl Columns for ApiStats {
    const KEY: &str = "api";

    fn fields(&self) -> Fields<'_> {
        fields!["name" => &*self.name, "count" => self.count, "total_ns" => self.total_ns, "max_ns" => self.max_ns]
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("CUDA calls", Topic::Cuda, rows)
            .column(Column::name("function"), |row| Cell::text(&row.name))
            .column(Column::number("calls"), |row| Cell::Count(row.count))
            .column(Column::measure("total"), |row| Cell::Time(row.total_ns))
            .column(Column::number("max").optional(), |row| Cell::Time(row.max_ns));
        vec![view.build().rows_about(|row| About::Call(rows[row].name.clone())).anchor("calls")]
    }
}
