//! The table of ranges.

use std::cmp::Reverse;

use nvtx_trace::enumerate;

use super::columns::{
    About, Cell, Column, Columns, Fields, LOCATION, ReportTotals, Shown, Topic, View, attached_fields, join,
    site_fields,
};
use super::totals::{TableInput, Totals, merge_by, merge_names};
use crate::base::{Durations, Site, add, add_fields, add_optional};
use crate::fields;
use crate::ranges::{Latencies, Payloads};

/// Every call of one range.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RangeStats {
    /// Which range.
    pub site: Site,
    /// Its calls. A future is one call, however often it was polled.
    pub count: u64,
    /// Their summed duration. For futures, the time spent in their polls.
    pub total_ns: u64,
    /// That less the time in child ranges.
    pub self_ns: u64,
    /// The summed duration of the work submitted inside it, whenever that ran.
    pub gpu_ns: u64,
    /// The same for work that other threads of its process submitted while it was open.
    pub meanwhile_gpu_ns: u64,
    /// The same for the graph nodes that were captured inside it, whenever they were replayed. Narrowing
    /// keeps the row for the sake of those replays, even if it leaves no calls.
    pub replayed_gpu_ns: u64,
    /// GPU idle time for which it was the innermost range.
    pub idle_ns: u64,
    /// The shortest call.
    pub min_ns: u64,
    /// The median call.
    pub median_ns: u64,
    /// The 99th percentile of the calls that no edge of the recording cut or, if all were cut, of those.
    pub p99_ns: u64,
    /// The longest call.
    pub max_ns: u64,
    /// The interquartile range of the calls.
    pub spread_ns: u64,
    /// How often its futures were polled; 0 if it is not async.
    pub polls: u64,
    /// The summed life of its futures, from first poll to completion.
    pub lifetime_ns: Option<u64>,
    /// The median lifetime of its futures or start/end ranges, without those that an edge of the recording cut.
    /// None if there are no others.
    pub lifetime_median_ns: Option<u64>,
    /// The 99th percentile of the same.
    pub lifetime_p99_ns: Option<u64>,
    /// The longest of the same.
    pub lifetime_max_ns: Option<u64>,
    /// How many calls were still open when the recording ended.
    pub cut_short: u64,
    /// The categories that its calls were given.
    pub categories: Vec<String>,
    /// The values attached to its calls.
    pub payloads: Option<Payloads>,
    pub(crate) durations: Durations,
    pub(crate) latencies: Latencies,
}

impl RangeStats {
    /// The sum of several rows, with the site of the first.
    pub(crate) fn sum(rows: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut rows = rows.into_iter();
        let mut sum = rows.next()?;
        rows.for_each(|row| sum.add(row));
        sum.set_statistics();
        Some(sum)
    }

    fn add(&mut self, row: Self) {
        add_fields!(self, row: self_ns, gpu_ns, meanwhile_gpu_ns, replayed_gpu_ns, idle_ns, polls, cut_short);
        add_optional(&mut self.lifetime_ns, row.lifetime_ns);
        self.durations.merge(&row.durations);
        self.latencies.merge(&row.latencies);
        merge_names(&mut self.categories, row.categories);
        Payloads::merge(&mut self.payloads, row.payloads);
    }

    fn set_statistics(&mut self) {
        let all = self.durations.statistics();
        (self.count, self.total_ns, self.spread_ns) = (all.count, all.total, all.spread);
        (self.min_ns, self.median_ns, self.max_ns) = (all.min, all.median, all.max);
        let is_partly_cut = (1..all.count).contains(&self.latencies.cut_count());
        self.p99_ns =
            if is_partly_cut { self.latencies.whole(&self.durations).percentile(99) } else { all.p99 };
        let lives = self.latencies.has_lifetimes().then(|| self.latencies().statistics());
        let lives = lives.filter(|lives| lives.count > 0);
        self.lifetime_median_ns = lives.map(|lives| lives.median);
        self.lifetime_p99_ns = lives.map(|lives| lives.p99);
        self.lifetime_max_ns = lives.map(|lives| lives.max);
    }

    /// How long each whole call took its caller.
    pub(crate) fn latencies(&self) -> Durations {
        self.latencies.of(&self.durations)
    }

    fn whole_calls(&self) -> u64 {
        self.count - self.latencies.cut_count()
    }

    /// The lifetimes of the futures and start/end ranges that have several. Futures come first, since the
    /// others are often their stages.
    fn latency_view(rows: &[Self]) -> View<'_> {
        let has_lifetimes = |row: &&Self| row.lifetime_median_ns.is_some() && row.whole_calls() > 1;
        let mut rows: Vec<_> = rows.iter().filter(has_lifetimes).collect();
        rows.sort_by_key(|row| Reverse((row.polls > 0, row.lifetime_ns.unwrap_or(row.total_ns))));
        let time = |ns: Option<u64>| ns.map_or(Cell::Blank, Cell::Time);
        let view = View::of("Latency", Topic::Ranges, rows.iter().copied())
            .column(Column::name("range"), |row| Cell::Site(&row.site))
            .column(Column::number("calls"), |row| Cell::Count(row.whole_calls()))
            .column(Column::number("median lifetime"), move |row| time(row.lifetime_median_ns))
            .column(Column::number("p99"), move |row| time(row.lifetime_p99_ns))
            .column(Column::number("max"), move |row| time(row.lifetime_max_ns))
            .column(Column::number("cut, left out"), |row| Cell::count_if_any(row.latencies.cut_count()))
            .column(LOCATION.optional(), |row| Cell::location(row.site.location()));
        view.build().anchor("latency").rows_about(move |row| About::Range(rows[row].site.clone()))
    }
}

impl Totals for RangeStats {
    fn add_up(TableInput { events, ranges, .. }: &TableInput) -> Vec<Self> {
        let paths = &events.index.paths;
        let mut idle_ns = vec![0; paths.sites.count()];
        for (blame, ns) in events.idle.blame_totals() {
            if let Some(site) = paths.site(blame.path) {
                add(&mut idle_ns[site], ns);
            }
        }
        let mut categories = ranges.attachments.categories(&events.capture, &paths.sites);
        let called = enumerate(&ranges.sites)
            .filter(|(_, sums)| sums.durations.count() > 0 || sums.replayed_gpu_ns > 0);
        let rows = called.map(|(site, sums)| Self {
            site: paths.sites.describe(site),
            self_ns: sums.over_paths.self_ns,
            gpu_ns: sums.over_paths.gpu_ns,
            meanwhile_gpu_ns: sums.over_paths.meanwhile_gpu_ns,
            replayed_gpu_ns: sums.replayed_gpu_ns,
            idle_ns: idle_ns[site],
            polls: sums.polls,
            lifetime_ns: sums.lifetime_ns,
            // A future is one call, though both its life and its last poll may have been cut short.
            cut_short: sums.cut_short.min(sums.durations.count()),
            categories: categories.remove(&site).unwrap_or_default(),
            payloads: ranges.attachments.payloads(&events.capture, site),
            durations: sums.durations.clone(),
            latencies: sums.latencies.clone(),
            ..Self::default()
        });
        rows.collect()
    }

    fn merge(rows: &mut Vec<Self>) {
        merge_by(rows, |a, b| a.site.cmp(&b.site), Self::add);
    }

    fn finish(rows: &mut [Self], _has_gpu: bool) {
        rows.iter_mut().for_each(Self::set_statistics);
        rows.sort_unstable_by(|a, b| (Reverse(a.total_ns), &a.site).cmp(&(Reverse(b.total_ns), &b.site)));
    }

    fn take_idle_figures(rows: &mut Vec<Self>) -> Vec<Self> {
        let take = |row: &mut Self| Self {
            site: row.site.clone(),
            idle_ns: std::mem::take(&mut row.idle_ns),
            ..Self::default()
        };
        rows.iter_mut().filter(|row| row.idle_ns > 0).map(take).collect()
    }
}

impl Columns for RangeStats {
    const KEY: &str = "ranges";

    fn fields(&self) -> Fields<'_> {
        let figures = fields![
            "count" => self.count,
            "total_ns" => self.total_ns,
            "self_ns" => self.self_ns,
            "gpu_ns" => self.gpu_ns,
            "min_ns" => self.min_ns,
            "median_ns" => self.median_ns,
            "max_ns" => self.max_ns,
            "spread_ns" => self.spread_ns,
            "idle_ns" => self.idle_ns,
            "meanwhile_gpu_ns" => self.meanwhile_gpu_ns,
            "polls" => self.polls,
            "lifetime_ns" => self.lifetime_ns,
            "cut_short" => self.cut_short,
        ];
        join([
            site_fields(&self.site),
            figures,
            attached_fields(&self.categories, self.payloads.as_ref()),
            fields![
                "replayed_gpu_ns" => self.replayed_gpu_ns,
                "p99_ns" => self.p99_ns,
                "lifetime_median_ns" => self.lifetime_median_ns,
                "lifetime_p99_ns" => self.lifetime_p99_ns,
                "lifetime_max_ns" => self.lifetime_max_ns,
            ],
        ])
    }

    fn views(rows: &[Self], totals: ReportTotals) -> Vec<View<'_>> {
        let statistic = |row: &Self, ns| Cell::Statistic { ns, calls: row.count };
        let all = View::of("Ranges", Topic::Ranges, rows)
            .column(Column::name("range"), |row| match row.cut_short {
                0 => Cell::Site(&row.site),
                _ => Cell::CutShort(&row.site),
            })
            .column(Column::text("category").html_only(), |row| Cell::text(row.categories.join(", ")))
            .column(Column::text("payload").html_only(), |row| Cell::payloads(row.payloads.as_ref()))
            .column(Column::number("calls"), |row| Cell::Count(row.count))
            .column(Column::number("cut short").html_only(), |row| Cell::Count(row.cut_short))
            .column(Column::number("polls").html_only(), |row| Cell::Count(row.polls))
            .column(Column::number("lifetime").html_only(), |row| Cell::Time(row.lifetime_ns.unwrap_or(0)))
            .column(Column::measure("total"), |row| Cell::Time(row.total_ns))
            .column(Column::number("self"), |row| Cell::Time(row.self_ns))
            .column(Column::number("GPU"), |row| Cell::time_if_any(row.gpu_ns))
            .column(Column::number("GPU in graphs").html_only(), |row| Cell::time_if_any(row.replayed_gpu_ns))
            .column(Column::number("GPU meanwhile").html_only(), |row| Cell::Time(row.meanwhile_gpu_ns))
            .column(Column::number("idle caused, self").html_only(), |row| Cell::Time(row.idle_ns))
            .column(Column::number("median").optional(), move |row| statistic(row, row.median_ns))
            .column(Column::number("spread").optional(), move |row| statistic(row, row.spread_ns))
            .column(Column::number("min").minor(), move |row| statistic(row, row.min_ns))
            // Of fewer calls, it is all but the maximum.
            .column(Column::number("p99").optional(), move |row| match row.whole_calls() {
                0..100 => Cell::Blank,
                _ => statistic(row, row.p99_ns),
            })
            .column(Column::number("max").minor(), move |row| statistic(row, row.max_ns))
            .column(LOCATION.optional(), |row| Cell::location(row.site.location()));

        let futures =
            View::of("Async ranges", Topic::Ranges, rows.iter().filter(|row| row.lifetime_ns.is_some()))
                .column(Column::name("range"), |row| Cell::Site(&row.site))
                .column(Column::number("calls"), |row| Cell::Count(row.count))
                .column(Column::number("polls"), |row| Cell::Count(row.polls))
                .column(Column::number("busy"), |row| Cell::Time(row.total_ns))
                .column(Column::number("lifetime"), |row| Cell::Time(row.lifetime_ns.unwrap_or(0)));

        // Only where the range's own figure misleads: it submits little, and much is submitted beside it.
        let misleads =
            |row: &&Self| row.polls == 0 && row.meanwhile_gpu_ns > row.gpu_ns.max(totals.submitted_ns / 10);
        let meanwhile =
            View::of("Open while other threads submitted", Topic::Ranges, rows.iter().filter(misleads))
                .column(Column::name("range"), |row| Cell::Site(&row.site))
                .column(Column::number("own GPU"), |row| Cell::Time(row.gpu_ns))
                .column(Column::number("meanwhile"), |row| Cell::Time(row.meanwhile_gpu_ns));

        // Capturing takes little host time, so these would be far down the first view.
        let mut captured: Vec<_> = rows.iter().filter(|row| row.replayed_gpu_ns > 0).collect();
        captured.sort_by_key(|row| Reverse(row.replayed_gpu_ns));
        let replayed = View::of("Captured in graphs", Topic::Ranges, captured)
            .column(Column::name("range"), |row| Cell::Site(&row.site))
            .column(Column::measure("GPU when replayed"), |row| Cell::Time(row.replayed_gpu_ns))
            .column(LOCATION.optional(), |row| Cell::location(row.site.location()));

        let has_details = |row: &&Self| row.payloads.is_some() || !row.categories.is_empty();
        let details = View::of("Range details", Topic::Annotations, rows.iter().filter(has_details))
            .column(Column::name("range"), |row| Cell::Site(&row.site))
            .column(Column::text("domain").optional(), |row| {
                Cell::text(row.site.domain.as_deref().unwrap_or(""))
            })
            .column(Column::text("category"), |row| Cell::text(row.categories.join(", ")))
            .column(Column::text("payload"), |row| Cell::payloads(row.payloads.as_ref()));

        let extracts = [replayed, futures, meanwhile, details].map(|view| view.build().shown(Shown::InText));
        [Self::latency_view(rows), all.build().rows_about(|row| About::Range(rows[row].site.clone()))]
            .into_iter()
            .chain(extracts)
            .collect()
    }
}
