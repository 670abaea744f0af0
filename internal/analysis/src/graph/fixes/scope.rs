//! The ranges that a fix is made in.

use std::sync::Arc;

use nvtx_trace::FastSet;

use crate::index::{PathId, Paths, SiteId};

/// Some ranges. Numbered steps are taken as one, and `None` is the code outside every range.
#[derive(Clone, Debug)]
pub(crate) enum Within {
    Everywhere,
    /// Where one of these is the innermost range.
    Own(FastSet<Option<SiteId>>),
    /// Wherever one of these is open.
    Inside(FastSet<Option<SiteId>>),
    /// Where one of `sites` answers for the host code, given that `parents` answer for all inside them.
    Answerable {
        sites: FastSet<Option<SiteId>>,
        parents: Arc<FastSet<SiteId>>,
    },
}

impl Within {
    /// The paths that are in these ranges.
    pub(in crate::graph) fn paths(&self, paths: &Paths) -> PathSet {
        let sites = match self {
            Self::Everywhere => return PathSet(vec![true; paths.count()]),
            Self::Answerable { sites, parents } => {
                return PathSet(
                    paths.answerable_sites(parents).iter().map(|site| sites.contains(site)).collect(),
                );
            }
            Self::Own(sites) | Self::Inside(sites) => sites,
        };
        let mut holds = vec![sites.contains(&None)];
        for (_, parent, site) in paths.iter() {
            let inherits = matches!(self, Self::Inside(_)) && parent != PathId::ROOT && holds[parent];
            holds.push(inherits || sites.contains(&Some(paths.sites.across_steps(site))));
        }
        PathSet(holds)
    }
}

/// Some of a graph's paths.
pub(in crate::graph) struct PathSet(Vec<bool>);

impl PathSet {
    pub(in crate::graph) fn has(&self, path: PathId) -> bool {
        self.0[path]
    }
}
