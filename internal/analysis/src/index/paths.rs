//! Small ids for the call paths of ranges, so that nothing hashes a string for each event.

use std::sync::Arc;

use nvtx_trace::{FastSet, Id, Interner, Label, LabelId, ids};

use super::sites::{SiteId, Sites};
use crate::base::Site;

ids! {
    /// A call path: the ranges that are open on a thread, from the outermost in. A path's id is above
    /// its parent's.
    pub struct PathId;
}

impl PathId {
    /// Outside every range.
    pub const ROOT: Self = Self(0);
}

/// Where a thread is among its ranges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// The open ranges.
    pub path: PathId,
    /// The innermost range's own label, if its name was folded and so the path does not tell it.
    pub own_label: Option<LabelId>,
}

/// The sites of a capture, and the call paths that have been met.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The sites.
    pub sites: Arc<Sites>,
    /// The parent and the site of each path. The root has none, so each is one place below its id.
    paths: Interner<PathId, (PathId, SiteId)>,
    /// For each site, the parent that it was last seen in and its path there, which saves a hash.
    recent: Vec<Option<(PathId, PathId)>>,
}

impl Paths {
    pub(super) fn new(sites: Sites) -> Self {
        Self { recent: vec![None; sites.count()], paths: Interner::default(), sites: Arc::new(sites) }
    }

    /// How many paths there are, the root included.
    pub(crate) fn count(&self) -> usize {
        self.paths.count() + 1
    }

    /// The path of a range of this site, opened in `parent`.
    #[inline]
    pub(crate) fn child(&mut self, parent: PathId, site: SiteId) -> PathId {
        match self.recent[site] {
            Some((seen_in, path)) if seen_in == parent => path,
            _ => {
                let path = PathId::new(self.paths.intern((parent, site)).index() + 1);
                self.recent[site] = Some((parent, path));
                path
            }
        }
    }

    /// The position inside a range with this label, opened in `parent`.
    #[inline]
    pub(crate) fn enter(&mut self, parent: PathId, label: LabelId) -> Position {
        let site = self.sites.of(label);
        Position { path: self.child(parent, site), own_label: self.sites.is_folded(site).then_some(label) }
    }

    /// Every path but the root, with its parent and its site.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (PathId, PathId, SiteId)> {
        let paths = self.paths.as_slice().iter().enumerate();
        paths.map(|(index, &(parent, site))| (PathId::new(index + 1), parent, site))
    }

    pub(crate) fn parent(&self, path: PathId) -> PathId {
        self.entry(path).map_or(PathId::ROOT, |(parent, _)| parent)
    }

    /// The innermost site of a path.
    #[inline]
    pub fn site(&self, path: PathId) -> Option<SiteId> {
        self.entry(path).map(|(_, site)| site)
    }

    /// The innermost site of a path, with numbered steps taken as one.
    #[inline]
    pub(crate) fn site_across_steps(&self, path: PathId) -> Option<SiteId> {
        self.site(path).map(|site| self.sites.across_steps(site))
    }

    /// For each path, the range that answers for its host code: the outermost of `parents` that is open, or else
    /// the innermost range. A hook's range always answers for itself. Numbered steps are taken as one.
    pub(crate) fn answerable_sites(&self, parents: &FastSet<SiteId>) -> Vec<Option<SiteId>> {
        let (mut outermost, mut sites) = (vec![None], vec![None]);
        for (path, parent, site) in self.iter() {
            let site = self.sites.across_steps(site);
            outermost.push(outermost[parent].or(parents.contains(&site).then_some(site)));
            sites.push(outermost[path].filter(|_| self.sites.hook(site).is_none()).or(Some(site)));
        }
        sites
    }

    /// The innermost range of a path, by its folded name.
    pub fn describe(&self, path: PathId) -> Option<Site> {
        self.site(path).map(|site| self.sites.describe(site))
    }

    /// The same with numbered steps taken as one, as causes and the critical path name it.
    pub fn describe_across_steps(&self, path: PathId) -> Option<Site> {
        self.site_across_steps(path).map(|site| self.sites.describe_across_steps(site))
    }

    /// The innermost range at a position, by its own name.
    pub fn range_at(&self, position: Position) -> Option<Site> {
        self.site(position.path).map(|site| self.sites.describe_unfolded(site, position.own_label))
    }

    /// The same without allocating: a label that has its domain, file and line, and its name.
    pub fn label_at(&self, position: Position) -> Option<(&Label, &str)> {
        self.site(position.path).map(|site| self.sites.unfolded(site, position.own_label))
    }

    #[inline]
    fn entry(&self, path: PathId) -> Option<(PathId, SiteId)> {
        path.index().checked_sub(1).map(|index| self.paths.as_slice()[index])
    }
}
