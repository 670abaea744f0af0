//! Chooses the ranges that answer for all the host code inside them.
//!
//! A data loader calls many operators, and a user fixes the loader. So where a range's idle time is spread over
//! its children, the finding is that range's.

use std::sync::Arc;

use nvtx_trace::{FastMap, FastSet};

use crate::base::{Cause, add, sum};
use crate::events::Events;
use crate::index::{PathId, Paths, SiteId};
use crate::steps::Steps;
use crate::waits::names_a_loader;

/// Time is not spread over fewer children than this.
const FEWEST_CHILDREN: usize = 3;
/// Nor is it if an operator has more than one part in this many.
const OPERATOR_PARTS: u64 = 2;
/// The same for a range of the program's own, which its author is better able to fix.
const RANGE_PARTS: u64 = 5;

/// Which range answers for the host code at each path.
#[derive(Clone, Debug, Default)]
pub(super) struct Parents {
    /// The ranges that answer for their children.
    pub sites: Arc<FastSet<SiteId>>,
    /// For each of those, how many children have idle time.
    children: FastMap<SiteId, u64>,
    answerable: Vec<Option<SiteId>>,
}

/// The idle time of a range's own host code, and that in each of its children.
#[derive(Default)]
struct Family {
    own_ns: u64,
    children: FastMap<SiteId, u64>,
}

impl Parents {
    pub(super) fn new(events: &Events, steps: Option<&Steps>) -> Self {
        let (paths, sites) = (&events.index.paths, &*events.index.paths.sites);
        let step = steps.and_then(|steps| steps.range.as_ref());
        // To blame the step would be to blame the program.
        let is_step = |site| {
            sites.name(site).starts_with("ProfilerStep#")
                || step.is_some_and(|step| sites.describe_across_steps(site).name == step.name)
        };
        let mut families = families(events);
        let steps: FastSet<_> = families.keys().copied().filter(|&site| is_step(site)).collect();
        families.retain(|&site, family| {
            let is_loader = names_a_loader(sites.name(site));
            !steps.contains(&site)
                && (family.is_spread(paths)
                    || (is_loader && family.children.keys().all(|&child| sites.is_operator(child))))
        });

        // A range does not take over a step, a loader or another of the program's that answers for its children.
        let stands_alone = |site| {
            steps.contains(&site)
                || names_a_loader(sites.name(site))
                || (families.contains_key(&site) && !sites.is_operator(site))
        };
        let (mut holds_one, mut too_wide) = (vec![false; paths.count()], FastSet::default());
        for (path, parent, site) in paths.iter().rev() {
            let site = sites.across_steps(site);
            if holds_one[path] {
                too_wide.insert(site);
            }
            holds_one[parent] |= holds_one[path] || stands_alone(site);
        }
        families.retain(|site, _| !too_wide.contains(site));

        let sites: FastSet<_> = families.keys().copied().collect();
        Self {
            answerable: paths.answerable_sites(&sites),
            sites: Arc::new(sites),
            children: families
                .into_iter()
                .map(|(site, family)| (site, family.children.len() as u64))
                .collect(),
        }
    }

    /// The range that answers for the host code at a path.
    #[inline]
    pub(super) fn site(&self, path: PathId) -> Option<SiteId> {
        self.answerable[path]
    }

    /// How many children a range answers for.
    pub(super) fn children_of(&self, site: Option<SiteId>) -> u64 {
        site.and_then(|site| self.children.get(&site)).copied().unwrap_or(0)
    }
}

impl Family {
    fn is_spread(&self, paths: &Paths) -> bool {
        let in_children = sum(self.children.values().copied());
        let is_minor = |(&child, &ns): (&SiteId, &u64)| {
            let parts = if paths.sites.is_operator(child) { OPERATOR_PARTS } else { RANGE_PARTS };
            ns <= sum([self.own_ns, in_children]) / parts
        };
        self.children.len() >= FEWEST_CHILDREN
            && in_children > self.own_ns
            && self.children.iter().all(is_minor)
    }
}

/// Those of the ranges whose children have idle time in host code. A hook's time is no part of it.
fn families(events: &Events) -> FastMap<SiteId, Family> {
    let paths = &events.index.paths;
    let mut own = vec![0; paths.count()];
    for (blame, ns) in events.idle.blame_totals().filter(|(blame, _)| blame.cause == Cause::Host) {
        if paths.site(blame.path).is_some_and(|site| paths.sites.hook(site).is_none()) {
            add(&mut own[blame.path], ns);
        }
    }
    let (mut inside, mut families) = (own.clone(), FastMap::<_, Family>::default());
    for (path, parent, site) in paths.iter().rev() {
        let (ns, site) = (inside[path], paths.sites.across_steps(site));
        add(&mut inside[parent], ns);
        if let Some(parent) = paths.site_across_steps(parent).filter(|_| ns > 0) {
            add(families.entry(parent).or_default().children.entry(site).or_default(), ns);
        }
    }
    for (path, _, site) in paths.iter() {
        if let Some(family) = families.get_mut(&paths.sites.across_steps(site)) {
            add(&mut family.own_ns, own[path]);
        }
    }
    families
}
