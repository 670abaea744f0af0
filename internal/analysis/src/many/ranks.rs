//! Compares the ranks of a job, and finds the one that the others wait for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::analysis::{add, function_name, low_median, owned, sum};
use crate::render::units::time;
use crate::report::Tables;
use crate::{Cause, Filter, Report, Site};

/// One process of a job, or one of several inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rank {
    /// Its rank or, if it has none, its place among the inputs.
    pub rank: u32,
    /// Its machine.
    pub host: Option<String>,
    /// The time from its first event to its last.
    pub duration_ns: u64,
    /// How long its GPUs ran its work.
    pub busy_ns: u64,
    /// The gaps between that work, even where another rank used the GPU.
    pub idle_ns: u64,
    /// Its time in collectives and barriers, where a rank waits for the others.
    pub waiting_ns: u64,
    /// The rest of its GPU work and gaps or, with no GPU, of its ranges.
    pub own_ns: u64,
    /// Its median step.
    pub step_ns: Option<u64>,
    /// The cause of most of its idle time.
    pub cause: Option<Cause>,
    /// The range of that cause or, with no GPU, the one with the most self time.
    pub range: Option<Site>,
}

/// The rank that holds the others up, and what it spends more time on than they do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Straggler {
    /// Which [`Rank::rank`].
    pub rank: u32,
    /// Its machine.
    pub host: Option<String>,
    /// How much longer it takes than the median rank.
    pub behind_ns: u64,
    /// The cause, if the time is idle time or host code.
    pub cause: Option<Cause>,
    /// The range of that cause.
    pub range: Option<Site>,
    /// The kernel or kind of copy, if the time is GPU work.
    pub work: Option<String>,
    /// How much longer that takes than on the median rank.
    pub ns: u64,
}

impl fmt::Display for Straggler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = self.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        write!(
            f,
            "Rank {}{host} is the straggler, {} behind the median rank: ",
            self.rank,
            time(self.behind_ns)
        )?;
        let what = self
            .cause
            .map_or_else(|| function_name(self.work.as_deref().unwrap_or("")), |cause| cause.phrase());
        let range = self.range.as_ref().map(|range| format!(" in {range}")).unwrap_or_default();
        let at =
            self.range.as_ref().and_then(Site::location).map(|at| format!(" ({at})")).unwrap_or_default();
        write!(f, "{what}{range}{at} takes {} longer.", time(self.ns))
    }
}

/// Something that a rank spends time on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Cause(Cause, Option<Site>),
    Work(String),
}

impl Item {
    /// Whether its name says that it waits for other ranks.
    fn waits(&self) -> bool {
        const WORDS: &str = "nccl mpi_ gloo c10d barrier allreduce all_reduce allgather all_gather reducescatter \
            reduce_scatter alltoall all_to_all bcast";
        let name = match self {
            Self::Cause(_, range) => range.as_ref().map_or("", |range| &range.name),
            Self::Work(name) => function_name(name),
        };
        let name = name.to_ascii_lowercase();
        WORDS.split_whitespace().any(|word| name.contains(word))
    }
}

/// A rank, and the largest of the items that are its own.
pub(super) struct Profile {
    pub rank: Rank,
    items: BTreeMap<Item, u64>,
}

const KEPT_ITEMS: usize = 200;

fn ranks_in(report: &Report) -> BTreeSet<u32> {
    let capture = report.capture();
    let active = capture
        .threads
        .iter()
        .filter(|thread| thread.ranges.len() + thread.spans.len() + thread.calls.len() > 0);
    active.filter_map(|thread| capture.processes[thread.process as usize].rank).collect()
}

impl Profile {
    /// One for each rank in the report; if it has none, one that is numbered `otherwise`.
    pub(super) fn all(report: &Report, filter: &Filter, otherwise: u32) -> Vec<Self> {
        let ranks = ranks_in(report);
        if ranks.len() < 2 {
            return vec![Self::new(report, ranks.first().copied().unwrap_or(otherwise))];
        }
        let whole = report.whole.as_deref().unwrap_or(report.capture());
        let alone = |rank| filter.analyse(whole.only_processes(|process| process.rank == Some(rank))).ok();
        ranks.into_iter().filter_map(|rank| Some(Self::new(&alone(rank)?, rank))).collect()
    }

    fn new(report: &Report, rank: u32) -> Self {
        let mut items: BTreeMap<Item, u64> = BTreeMap::new();
        let mut count = |item, ns| add(items.entry(item).or_default(), ns);
        for cause in report.devices().iter().flat_map(|device| device.ranked_causes()) {
            count(Item::Cause(cause.cause, cause.range.clone()), cause.ns);
        }
        report.kernels().iter().for_each(|row| count(Item::Work(row.name.clone()), row.total_ns));
        report.copies().iter().for_each(|row| count(Item::Work(row.kind.to_owned()), row.total_ns));
        if report.devices().is_empty() {
            report
                .ranges()
                .iter()
                .for_each(|row| count(Item::Cause(Cause::Host, Some(row.site.clone())), row.self_ns));
        }
        let (waiting, mut own): (Vec<_>, Vec<_>) = items.into_iter().partition(|(item, _)| item.waits());
        own.sort_by_key(|&(_, ns)| Reverse(ns));
        let top = own.iter().find_map(|(item, _)| match item {
            Item::Cause(cause, range) => Some((*cause, range.clone())),
            Item::Work(_) => None,
        });
        let capture = report.capture();
        let rank = Rank {
            rank,
            host: capture.processes.iter().find_map(|process| owned(capture, process.host)),
            duration_ns: report.duration_ns(),
            busy_ns: sum(report.devices().iter().map(|device| device.busy_ns)),
            idle_ns: sum(report.devices().iter().map(|device| device.idle_ns)),
            waiting_ns: sum(waiting.iter().map(|&(_, ns)| ns)),
            own_ns: sum(own.iter().map(|&(_, ns)| ns)),
            step_ns: report.steps().map(|steps| steps.median_ns),
            cause: top.as_ref().map(|top| top.0),
            range: top.and_then(|top| top.1),
        };
        Self { rank, items: own.into_iter().take(KEPT_ITEMS).collect() }
    }
}

impl Report {
    /// Compares the ranks, if one capture holds several.
    pub(crate) fn with_ranks(mut self, filter: &Filter) -> Self {
        if ranks_in(&self).len() > 1 {
            compare(Profile::all(&self, filter, 0), &mut self.tables);
        }
        self
    }
}

pub(super) fn compare(mut profiles: Vec<Profile>, tables: &mut Tables) {
    profiles.sort_by_key(|profile| profile.rank.rank);
    tables.straggler = straggler(&profiles);
    tables.ranks = profiles.into_iter().map(|profile| profile.rank).collect();
}

/// Ranks that wait for each other all take as long, so the straggler is the one with the most time
/// of its own. Where the waiting has no name that we know, it is the one that stands out in one item.
fn straggler(profiles: &[Profile]) -> Option<Straggler> {
    let median = |of: &dyn Fn(&Profile) -> u64| low_median(&mut profiles.iter().map(of).collect::<Vec<_>>());
    let mut usual: BTreeMap<&Item, u64> = BTreeMap::new();
    for item in profiles.iter().flat_map(|profile| profile.items.keys()) {
        usual.entry(item).or_insert_with(|| median(&|profile| profile.items.get(item).copied().unwrap_or(0)));
    }
    let stands_out = |profile: &Profile| {
        profile.items.iter().map(|(item, ns)| (ns.saturating_sub(usual[item]), item.clone())).max()
    };
    let usual_own = median(&|profile| profile.rank.own_ns);
    let whole = median(&|profile| sum([profile.rank.own_ns, profile.rank.waiting_ns]));

    let slowest = profiles.iter().rev().max_by_key(|profile| profile.rank.own_ns)?;
    let (profile, behind_ns) = match slowest.rank.own_ns - usual_own {
        behind if behind > whole / 20 => (slowest, behind),
        _ => {
            let excesses =
                profiles.iter().rev().filter_map(|profile| Some((profile, stands_out(profile)?.0)));
            excesses.max_by_key(|&(_, ns)| ns).filter(|&(_, ns)| profiles.len() > 2 && ns > whole / 10)?
        }
    };
    let (ns, item) = stands_out(profile)?;
    let straggler = Straggler {
        rank: profile.rank.rank,
        host: profile.rank.host.clone(),
        behind_ns,
        ns,
        ..Straggler::default()
    };
    Some(match item {
        Item::Cause(cause, range) => Straggler { cause: Some(cause), range, ..straggler },
        Item::Work(name) => Straggler { work: Some(name), ..straggler },
    })
}
