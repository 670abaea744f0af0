//! Compares the ranks of a job, and finds the one that the others wait for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nvtx_trace::Capture;

use crate::base::{Cause, Site, add, low_median, sum};
use crate::findings::Pattern;
use crate::index::function_name;
use crate::narrow::Filter;
use crate::pipeline::Run;
use crate::summary::Summary;
use crate::tables::{Rank, Straggler};

/// How many of its largest items a rank is compared by.
const KEPT_ITEMS: usize = 200;

/// Something that a rank spends time on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
#[derive(Clone, Debug)]
pub(crate) struct RankProfile {
    pub rank: Rank,
    items: BTreeMap<Item, u64>,
}

/// The ranks that did anything in a capture.
pub(crate) fn ranks_in(capture: &Capture) -> BTreeSet<u32> {
    let active = capture
        .threads
        .iter()
        .filter(|thread| thread.ranges.len() + thread.spans.len() + thread.calls.len() > 0);
    active.filter_map(|thread| capture.processes[thread.process].rank).collect()
}

impl RankProfile {
    /// One for each of these ranks, from an analysis of that rank alone.
    pub(crate) fn of_each(whole: &Capture, filter: &Filter, ranks: BTreeSet<u32>) -> Vec<Self> {
        let profile = |rank| {
            let alone = Arc::new(whole.only_processes(|process| process.rank == Some(rank)));
            Some(Self::new(&Run::narrowed(&alone, filter, None).ok()?, rank))
        };
        ranks.into_iter().filter_map(profile).collect()
    }

    pub(crate) fn new(Run { summary, events, .. }: &Run, rank: u32) -> Self {
        let mut items: BTreeMap<Item, u64> = BTreeMap::new();
        let mut count = |item, ns| add(items.entry(item).or_default(), ns);
        for cause in summary.devices.iter().flat_map(|device| &device.causes) {
            count(Item::Cause(cause.cause, cause.range.clone()), cause.ns);
        }
        summary.tables.kernels.iter().for_each(|row| count(Item::Work(row.name.clone()), row.total_ns));
        summary.tables.copies.iter().for_each(|row| count(Item::Work(row.kind.to_owned()), row.total_ns));
        if summary.devices.is_empty() {
            summary
                .tables
                .ranges
                .iter()
                .for_each(|row| count(Item::Cause(Cause::Host, Some(row.site.clone())), row.self_ns));
        }
        let (waiting, mut own): (Vec<_>, Vec<_>) = items.into_iter().partition(|(item, _)| item.waits());
        own.sort_by_key(|&(_, ns)| Reverse(ns));
        let top = own.iter().find_map(|(item, _)| match item {
            Item::Cause(cause, range) => Some((*cause, range.clone())),
            Item::Work(_) => None,
        });
        let rank = Rank {
            rank,
            host: events
                .capture
                .processes
                .iter()
                .find_map(|process| events.capture.strings.owned(process.host)),
            duration_ns: summary.extent.ns(),
            busy_ns: sum(summary.devices.iter().map(|device| device.busy_ns)),
            idle_ns: sum(summary.devices.iter().map(|device| device.idle_ns)),
            waiting_ns: sum(waiting.iter().map(|&(_, ns)| ns)),
            own_ns: sum(own.iter().map(|&(_, ns)| ns)),
            step_ns: summary.steps.as_ref().map(|steps| steps.median_ns),
            cause: top.as_ref().map(|top| top.0),
            range: top.and_then(|top| top.1),
        };
        Self { rank, items: own.into_iter().take(KEPT_ITEMS).collect() }
    }
}

/// Fills in a summary's ranks and its straggler.
pub(crate) fn compare(mut profiles: Vec<RankProfile>, summary: &mut Summary) {
    profiles.sort_by_key(|profile| profile.rank.rank);
    summary.straggler = straggler(&profiles);
    if summary.straggler.is_some() {
        // The other ranks spend their collectives waiting for it, and overlapping them would not end that.
        summary.findings.retain(|found| found.evidence.pattern() != Pattern::ExposedCollectives);
    }
    summary.ranks = profiles.into_iter().map(|profile| profile.rank).collect();
}

/// Ranks that wait for each other all take as long, so the straggler is the one with the most time
/// of its own. Where the waiting has no name that we know, it is the one that stands out in one item.
fn straggler(profiles: &[RankProfile]) -> Option<Straggler> {
    let median = |of: &dyn Fn(&RankProfile) -> u64| low_median(profiles.iter().map(of));
    let mut usual: BTreeMap<&Item, u64> = BTreeMap::new();
    for item in profiles.iter().flat_map(|profile| profile.items.keys()) {
        usual.entry(item).or_insert_with(|| median(&|profile| profile.items.get(item).copied().unwrap_or(0)));
    }
    let stands_out = |profile: &RankProfile| {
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
