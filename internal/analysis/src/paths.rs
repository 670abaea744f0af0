//! Small ids for range names and call paths, so that nothing hashes a string per event.

use nvtx_trace::{Capture, FastMap, Interner, Label};

use super::steps::numbered_step;
use crate::Site;

/// A call path of ranges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Path(u32);

impl Path {
    /// Outside every range.
    pub(crate) const ROOT: Self = Self(0);

    /// A path's index is above its parent's.
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The sites and the call paths of a capture. A site is a label without its category and colour.
#[derive(Clone, Debug, Default)]
pub(crate) struct Paths {
    /// For each label, its site.
    sites: Vec<u32>,
    /// For each site, its first label.
    labels: Vec<u32>,
    /// For each site that is one of several numbered steps, such as `step 7`, the first of them.
    families: FastMap<u32, u32>,
    /// The parent and the site of each path but the root.
    paths: Interner<(Path, u32)>,
    /// For each site, the parent that it was last seen in and the path there.
    recent: Vec<Option<(Path, Path)>>,
}

impl Paths {
    pub(crate) fn new(capture: &Capture) -> Self {
        let (mut distinct, mut paths) = (Interner::default(), Self::default());
        for (index, label) in capture.labels.as_slice().iter().enumerate() {
            let site = distinct.intern((label.domain, label.name, label.file, label.line));
            if site as usize == paths.labels.len() {
                paths.labels.push(index as u32);
            }
            paths.sites.push(site);
        }
        paths.recent.resize(paths.labels.len(), None);
        let mut firsts = FastMap::default();
        for (site, &label) in (0..).zip(&paths.labels) {
            let label = &capture.labels[label];
            let Some(stem) = numbered_step(&capture.strings[label.name]) else { continue };
            let first = *firsts.entry((label.domain, stem)).or_insert(site);
            if first != site {
                paths.families.extend([(first, first), (site, first)]);
            }
        }
        paths
    }

    pub(crate) fn has_numbered_steps(&self) -> bool {
        !self.families.is_empty()
    }

    /// The innermost site of a path, with numbered steps taken as one.
    #[inline]
    pub(crate) fn family(&self, path: Path) -> Option<u32> {
        self.site(path).map(|site| self.families.get(&site).copied().unwrap_or(site))
    }

    /// As [`describe`](Self::describe), without a step's number.
    pub(crate) fn describe_family(&self, capture: &Capture, site: u32) -> Site {
        let mut described = self.describe(capture, site);
        if let Some(stem) = numbered_step(&described.name).filter(|_| self.families.contains_key(&site)) {
            described.name.truncate(stem.len());
        }
        described
    }

    pub(crate) fn site_count(&self) -> usize {
        self.labels.len()
    }

    /// How many paths there are, the root included.
    pub(crate) fn path_count(&self) -> usize {
        self.paths.as_slice().len() + 1
    }

    #[inline]
    pub(crate) fn site_of(&self, label: u32) -> u32 {
        self.sites[label as usize]
    }

    /// The path of a range with this label, opened in `parent`.
    #[inline]
    pub(crate) fn child(&mut self, parent: Path, label: u32) -> Path {
        let site = self.site_of(label);
        match self.recent[site as usize] {
            Some((seen_in, path)) if seen_in == parent => path,
            _ => {
                let path = Path(self.paths.intern((parent, site)) + 1);
                self.recent[site as usize] = Some((parent, path));
                path
            }
        }
    }

    /// Every path but the root, with its parent and its site.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (Path, Path, u32)> {
        let paths = self.paths.as_slice().iter().enumerate();
        paths.map(|(index, &(parent, site))| (Path(index as u32 + 1), parent, site))
    }

    pub(crate) fn parent(&self, path: Path) -> Path {
        path.0.checked_sub(1).map_or(Path::ROOT, |index| self.paths[index].0)
    }

    /// The innermost site of a path.
    #[inline]
    pub(crate) fn site(&self, path: Path) -> Option<u32> {
        path.0.checked_sub(1).map(|index| self.paths[index].1)
    }

    /// A label of that site.
    #[inline]
    pub(crate) fn label(&self, site: u32) -> u32 {
        self.labels[site as usize]
    }

    pub(crate) fn describe(&self, capture: &Capture, site: u32) -> Site {
        describe(capture, &capture.labels[self.label(site)])
    }

    pub(crate) fn innermost(&self, capture: &Capture, path: Path) -> Option<Site> {
        self.site(path).map(|site| self.describe(capture, site))
    }
}

pub(crate) fn describe(capture: &Capture, label: &Label) -> Site {
    Site {
        name: capture.strings[label.name].to_owned(),
        domain: super::owned(capture, label.domain),
        file: super::owned(capture, label.file),
        line: (label.line != 0).then_some(label.line),
    }
}
