//! The table of marks.

use std::cmp::Reverse;

use nvtx_trace::enumerate;

use super::columns::{
    About, Cell, Column, Columns, Fields, LOCATION, ReportTotals, Topic, View, attached_fields, join,
    site_fields,
};
use super::totals::{TableInput, Totals, merge_by, merge_names};
use crate::base::{Site, add_fields};
use crate::fields;
use crate::ranges::{Attachments, Payloads};

/// Every occurrence of one mark.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MarkStats {
    /// Which mark.
    pub site: Site,
    /// How often it was passed.
    pub count: u64,
    /// The categories that it was given.
    pub categories: Vec<String>,
    /// The values attached to it.
    pub payloads: Option<Payloads>,
}

impl Totals for MarkStats {
    fn add_up(input: &TableInput) -> Vec<Self> {
        let (capture, sites) = (&*input.events.capture, &input.events.index.paths.sites);
        let (mut counts, mut attachments) = (vec![0; sites.count()], Attachments::new(capture));
        for mark in capture.threads.iter().flat_map(|thread| thread.events.marks()) {
            let site = sites.of(mark.label);
            counts[site] += 1;
            attachments.add(site, mark.label, mark.time, mark.payload);
        }
        let mut categories = attachments.categories(capture, sites);
        let rows = enumerate(counts).filter(|&(_, count)| count > 0).map(|(site, count)| Self {
            site: sites.describe(site),
            count,
            categories: categories.remove(&site).unwrap_or_default(),
            payloads: attachments.payloads(capture, site),
        });
        rows.collect()
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(
            rows,
            |a, b| a.site.cmp(&b.site),
            |sum, row| {
                add_fields!(sum, row: count);
                merge_names(&mut sum.categories, row.categories);
                Payloads::merge(&mut sum.payloads, row.payloads);
            },
        );
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.sort_unstable_by(|a, b| (Reverse(a.count), &a.site).cmp(&(Reverse(b.count), &b.site)));
    }
}

impl Columns for MarkStats {
    const KEY: &str = "marks";

    fn fields(&self) -> Fields<'_> {
        let attached = attached_fields(&self.categories, self.payloads.as_ref());
        join([site_fields(&self.site), fields!["count" => self.count], attached])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("Marks", Topic::Annotations, rows)
            .column(Column::name("mark"), |row| Cell::Site(&row.site))
            .column(Column::number("count"), |row| Cell::Count(row.count))
            .column(Column::text("category"), |row| Cell::text(row.categories.join(", ")))
            .column(Column::text("payload"), |row| Cell::payloads(row.payloads.as_ref()))
            .column(LOCATION.optional(), |row| Cell::location(row.site.location()));
        vec![view.build().rows_about(|row| About::Mark(rows[row].site.clone()))]
    }
}
