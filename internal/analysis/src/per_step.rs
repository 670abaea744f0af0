//! What an ordinary step consists of: sums over the steady steps, without start-up and rare outliers.
//!
//! Only the short text reads this, so it is made on demand.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{FastMap, Id, Range, WorkKind};

use crate::base::{Site, add, add_fields, sum};
use crate::events::Events;
use crate::index::{PathId, SiteId, WorkName};
use crate::steps::Steps;
use crate::tables::{CauseTotal, causes_among};

/// Sums over some steps. Every list has its largest row first.
#[derive(Clone, Debug, Default)]
pub struct OrdinarySteps {
    /// How many steps. It is at least 1.
    pub count: u64,
    /// The outliers are among them, because they come back and have a tenth of the time.
    pub has_outliers: bool,
    /// For each device, its idle time.
    pub causes: Vec<Vec<CauseTotal>>,
    /// The ranges that began in them.
    pub ranges: Vec<RangeSum>,
    /// The kernels that were submitted in them.
    pub kernels: Vec<WorkSum>,
    /// The same for copies and memsets.
    pub copies: Vec<WorkSum>,
}

/// The calls of one range.
#[derive(Clone, Debug, Default)]
pub struct RangeSum {
    /// Which range. Numbered steps are one.
    pub site: Site,
    /// How many calls.
    pub count: u64,
    /// Their time on the host.
    pub ns: u64,
    /// The time of the work that was submitted inside them.
    pub gpu_ns: u64,
}

/// The work of one name.
#[derive(Clone, Debug, Default)]
pub struct WorkSum {
    /// A kernel's name, or a kind of copy.
    pub name: String,
    /// How many pieces.
    pub count: u64,
    /// Their time on the GPU.
    pub ns: u64,
    /// The bytes that copies moved.
    pub bytes: u64,
    /// How many copies had pageable memory on one side.
    pub pageable: u64,
}

impl WorkSum {
    fn add(&mut self, other: &Self) {
        add_fields!(self, other: count, ns, bytes, pageable);
    }
}

impl OrdinarySteps {
    pub(crate) fn new(events: &Events, steps: &Steps) -> Option<Self> {
        // The gap that ends in the very first step is what start-up left.
        let first = steps.warm_up.max(1);
        let has_outliers = do_outliers_recur(steps);
        let is_ordinary = |index: usize| index >= first && (has_outliers || !steps.all[index].outlier);
        let count = (0..steps.all.len()).filter(|&index| is_ordinary(index)).count() as u64;
        let filter = || {
            let mut step_at = steps.finder();
            move |time| step_at(time).is_some_and(is_ordinary)
        };
        (count > 0).then(|| {
            let (work, by_path) = work(events, filter());
            let (kernels, copies) = named(events, work);
            let ranges = ranges(events, &by_path, host_times(events, steps.median_ns, filter()));
            Self { count, has_outliers, causes: causes_among(events, filter()), ranges, kernels, copies }
        })
    }
}

fn do_outliers_recur(steps: &Steps) -> bool {
    let outliers = || steps.steady().iter().filter(|step| step.outlier).map(|step| step.ns);
    let (ns, all_ns) = (sum(outliers()), sum(steps.steady().iter().map(|step| step.ns)));
    ns >= all_ns / 10 && outliers().max().is_some_and(|longest| longest < ns / 2)
}

/// The work by name, and its time by the path in which it was submitted.
fn work(
    events: &Events,
    mut is_counted: impl FnMut(u64) -> bool,
) -> (FastMap<WorkName, WorkSum>, FastMap<PathId, u64>) {
    let (mut by_name, mut by_path) = (FastMap::<_, WorkSum>::default(), FastMap::default());
    for launch in events.index.launches.all().filter(|launch| is_counted(launch.submitted())) {
        let work = launch.work;
        let count = work.count();
        let pageable = count * u64::from(matches!(work.kind, WorkKind::Copy { pageable: true, .. }));
        let piece =
            WorkSum { name: String::new(), count, ns: work.end - work.start, bytes: work.bytes, pageable };
        by_name.entry((&work).into()).or_default().add(&piece);
        if let Some(call) = launch.call {
            add(by_path.entry(call.position.path).or_default(), piece.ns);
        }
    }
    (by_name, by_path)
}

/// The rows of kernels, and those of copies.
fn named(events: &Events, work: FastMap<WorkName, WorkSum>) -> (Vec<WorkSum>, Vec<WorkSum>) {
    let mut rows = BTreeMap::<_, WorkSum>::new();
    for (work, piece) in work {
        rows.entry((work.kind == WorkKind::Kernel, events.index.work_names.row_of(work)))
            .or_default()
            .add(&piece);
    }
    let of_kind = |are_kernels| {
        let rows = rows.iter().filter(|((is_kernel, _), _)| *is_kernel == are_kernels);
        let mut rows: Vec<_> =
            rows.map(|((_, name), row)| WorkSum { name: (*name).to_owned(), ..row.clone() }).collect();
        rows.sort_by_key(|row| Reverse(row.ns));
        rows
    };
    (of_kind(true), of_kind(false))
}

fn ranges(events: &Events, gpu_by_path: &FastMap<PathId, u64>, mut rows: Vec<RangeSum>) -> Vec<RangeSum> {
    let paths = &events.index.paths;
    for (&innermost, &ns) in gpu_by_path {
        let outward = std::iter::successors(Some(innermost), |&path| Some(paths.parent(path)));
        let mut sites: Vec<_> = outward.map_while(|path| paths.site_across_steps(path)).collect();
        // A range that is inside itself counts once.
        sites.sort_unstable();
        sites.dedup();
        sites.into_iter().for_each(|site| add(&mut rows[site].gpu_ns, ns));
    }
    let begun = rows.into_iter().enumerate().filter(|(_, row)| row.count > 0 || row.ns > 0);
    let name = |(site, row)| RangeSum { site: paths.sites.describe_across_steps(SiteId::new(site)), ..row };
    let mut rows: Vec<_> = begun.map(name).collect();
    rows.sort_by_key(|row| Reverse(row.ns.max(row.gpu_ns)));
    rows
}

/// For each site, its calls and their time. A future counts by its life, and takes the time of its polls.
fn host_times(events: &Events, step_ns: u64, mut is_counted: impl FnMut(u64) -> bool) -> Vec<RangeSum> {
    let sites = &events.index.paths.sites;
    let mut rows = vec![RangeSum::default(); sites.count()];
    for thread in &events.capture.threads {
        let mut open_until = FastMap::default();
        for (list, nests) in [(&thread.ranges, true), (&thread.spans, false)] {
            // Another process's step may begin a little before the one that marks the steps.
            let time_of = |range: &Range| range.start + (range.end - range.start).min(step_ns) / 2;
            for range in list.iter().filter(|range| is_counted(time_of(range))) {
                let site = sites.across_steps(sites.of(range.label));
                let (is_poll, is_life) = (nests && range.task != 0, !nests && range.task != 0);
                rows[site].count += u64::from(!is_poll);
                let until = open_until.entry(site).or_insert(0);
                if !is_life && (!nests || range.start >= *until) {
                    add(&mut rows[site].ns, range.end - range.start);
                    *until = range.end;
                }
            }
        }
    }
    rows
}
