//! The table of ranges.

use std::cmp::Reverse;

use nvtx_trace::enumerate;

use super::totals::{TableInput, Totals, merge_by, merge_names};
use crate::base::{Durations, Site, add, add_fields, add_optional};
use crate::ranges::Payloads;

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
    /// GPU idle time for which it was the innermost range.
    pub idle_ns: u64,
    /// The shortest call.
    pub min_ns: u64,
    /// The median call.
    pub median_ns: u64,
    /// The longest call.
    pub max_ns: u64,
    /// The interquartile range of the calls.
    pub spread_ns: u64,
    /// How often its futures were polled; 0 if it is not async.
    pub polls: u64,
    /// The summed life of its futures, from first poll to completion.
    pub lifetime_ns: Option<u64>,
    /// How many calls were still open when the recording ended.
    pub cut_short: u64,
    /// The categories that its calls were given.
    pub categories: Vec<String>,
    /// The values attached to its calls.
    pub payloads: Option<Payloads>,
    pub(crate) durations: Durations,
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
        add_fields!(self, row: self_ns, gpu_ns, meanwhile_gpu_ns, idle_ns, polls, cut_short);
        add_optional(&mut self.lifetime_ns, row.lifetime_ns);
        self.durations.merge(&row.durations);
        merge_names(&mut self.categories, row.categories);
        Payloads::merge(&mut self.payloads, row.payloads);
    }

    fn set_statistics(&mut self) {
        let all = self.durations.statistics();
        (self.count, self.total_ns, self.spread_ns) = (all.count, all.total, all.spread);
        (self.min_ns, self.median_ns, self.max_ns) = (all.min, all.median, all.max);
    }
}

impl Totals for RangeStats {
    fn add_up(TableInput { events, ranges }: &TableInput) -> Vec<Self> {
        let paths = &events.index.paths;
        let mut idle_ns = vec![0; paths.sites.count()];
        for (blame, ns) in events.idle.blame_totals() {
            if let Some(site) = paths.site(blame.path) {
                add(&mut idle_ns[site], ns);
            }
        }
        let mut categories = ranges.attachments.categories(&events.capture, &paths.sites);
        let called = enumerate(&ranges.sites).filter(|(_, sums)| sums.durations.count() > 0);
        let rows = called.map(|(site, sums)| Self {
            site: paths.sites.describe(site),
            self_ns: sums.over_paths.self_ns,
            gpu_ns: sums.over_paths.gpu_ns,
            meanwhile_gpu_ns: sums.over_paths.meanwhile_gpu_ns,
            idle_ns: idle_ns[site],
            polls: sums.polls,
            lifetime_ns: sums.lifetime_ns,
            // A future is one call, though both its life and its last poll may have been cut short.
            cut_short: sums.cut_short.min(sums.durations.count()),
            categories: categories.remove(&site).unwrap_or_default(),
            payloads: ranges.attachments.payloads(&events.capture, site),
            durations: sums.durations.clone(),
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
