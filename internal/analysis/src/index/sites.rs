//! Sorts labels into sites: the rows of the tables of ranges and marks.

use std::sync::Arc;

use nvtx_trace::{Capture, FastMap, Id, Interner, Label, LabelId, Recorder, Strings, enumerate, ids};

use super::fold::{Naming, Origin, fold};
use super::names::numbered_step;
use crate::base::Site;

ids! {
    /// One of the [`Sites`].
    pub struct SiteId;
}

/// The hooks of the `nvtx` crate, whose ranges stand for a stall and not for the program's own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// The allocator hook.
    Allocator,
    /// The garbage collection hook.
    Gc,
}

impl Hook {
    /// The hook that has this domain.
    pub fn of(domain: &str) -> Option<Self> {
        match domain {
            "alloc" => Some(Self::Allocator),
            "gc" => Some(Self::Gc),
            _ => None,
        }
    }
}

/// The sites of a capture. Labels share a site if they differ only in category, colour or a framework's
/// suffixes, or if their names were folded.
#[derive(Clone, Debug, Default)]
pub struct Sites {
    naming: Naming,
    is_pytorch_trace: bool,
    strings: Arc<Strings>,
    labels: Arc<Interner<LabelId, Label>>,
    /// For each label, its site.
    site_of: Vec<SiteId>,
    sites: Vec<Entry>,
    folded_names: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    first_label: LabelId,
    /// Its index in `folded_names`.
    fold: Option<u32>,
    /// If it is one of several numbered steps, such as `step 7`, the first of them.
    first_step: Option<SiteId>,
    hook: Option<Hook>,
}

impl Sites {
    pub(crate) fn new(capture: &Capture, naming: Naming) -> Self {
        let (strings, labels) = (&*capture.strings, capture.labels.as_slice());
        let name = |label: &Label| naming.apply(&strings[label.name]);
        let inputs = labels.iter().map(|label| {
            (
                Origin { place: (label.domain, label.file, label.line), is_one_line: label.line != 0 },
                name(label),
            )
        });
        let folds = fold(inputs, naming);

        let (mut distinct, mut sites) = (Interner::<SiteId, _>::default(), Vec::new());
        let site_of = enumerate(labels).map(|(id, label): (LabelId, _)| {
            let fold = folds.of(id.index());
            let name = fold.map_or_else(|| name(label), |fold| &folds.names[fold]);
            let site = distinct.intern((label.domain, name, label.file, label.line));
            if site.index() == sites.len() {
                let (fold, hook) = (fold.map(|fold| fold as u32), Hook::of(&strings[label.domain]));
                sites.push(Entry { first_label: id, fold, first_step: None, hook });
            }
            site
        });
        let site_of = site_of.collect();

        let mut first_steps = FastMap::default();
        for (site, &(domain, name, ..)) in distinct.iter() {
            let Some(stem) = numbered_step(name) else { continue };
            let first = *first_steps.entry((domain, stem)).or_insert(site);
            if first != site || sites[site].fold.is_some() {
                (sites[first].first_step, sites[site].first_step) = (Some(first), Some(first));
            }
        }
        drop((first_steps, distinct));
        Self {
            naming,
            is_pytorch_trace: capture.recorder == Recorder::PyTorch,
            strings: capture.strings.clone(),
            labels: capture.labels.clone(),
            site_of,
            sites,
            folded_names: folds.names,
        }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.sites.len()
    }

    /// Whether many names may share a site.
    pub(crate) fn folds_names(&self) -> bool {
        self.naming == Naming::Folded
    }

    /// The site of a label.
    #[inline]
    pub fn of(&self, label: LabelId) -> SiteId {
        self.site_of[label]
    }

    /// One of the site's labels, which has its domain, file and line.
    #[inline]
    pub fn label(&self, site: SiteId) -> &Label {
        &self.labels[self.sites[site].first_label]
    }

    /// Its name.
    pub fn name(&self, site: SiteId) -> &str {
        match self.sites[site].fold {
            Some(fold) => &self.folded_names[fold as usize],
            None => self.naming.apply(&self.strings[self.label(site).name]),
        }
    }

    /// Its public form.
    pub fn describe(&self, site: SiteId) -> Site {
        named(&self.strings, self.label(site), self.name(site))
    }

    /// Whether it is one of PyTorch's operators, which are called for each layer or tensor.
    pub(crate) fn is_operator(&self, site: SiteId) -> bool {
        (self.is_pytorch_trace && &self.strings[self.label(site).domain] == "torch")
            || ["aten::", "autograd::", "c10d::"].iter().any(|prefix| self.name(site).starts_with(prefix))
    }

    /// The hook that made it, if one did.
    #[inline]
    pub fn hook(&self, site: SiteId) -> Option<Hook> {
        self.sites[site].hook
    }

    /// Whether it stands for many names.
    #[inline]
    pub(crate) fn is_folded(&self, site: SiteId) -> bool {
        self.sites[site].fold.is_some()
    }

    /// The sites that stand for many names.
    pub(crate) fn folded(&self) -> impl Iterator<Item = SiteId> {
        (0..self.count()).map(SiteId::new).filter(|&site| self.is_folded(site))
    }

    /// A label of the site and a name, which for a folded site is that of `own`, one event's label.
    pub(crate) fn unfolded(&self, site: SiteId, own: Option<LabelId>) -> (&Label, &str) {
        let label = own.map_or(self.label(site), |own| &self.labels[own]);
        (label, self.naming.apply(&self.strings[label.name]))
    }

    /// The public form of the same.
    pub(crate) fn describe_unfolded(&self, site: SiteId, own: Option<LabelId>) -> Site {
        let (label, name) = self.unfolded(site, own);
        named(&self.strings, label, name)
    }

    pub(crate) fn has_numbered_steps(&self) -> bool {
        self.sites.iter().any(|site| site.first_step.is_some())
    }

    /// The site itself or, for a numbered step, one site that stands for all the steps. What recurs
    /// in every step can be seen only this way.
    #[inline]
    pub(crate) fn across_steps(&self, site: SiteId) -> SiteId {
        self.sites[site].first_step.unwrap_or(site)
    }

    /// As [`describe`](Self::describe), without a step's number.
    pub(crate) fn describe_across_steps(&self, site: SiteId) -> Site {
        let name = self.name(site);
        let stem = numbered_step(name).filter(|_| self.sites[site].first_step.is_some());
        named(&self.strings, self.label(site), stem.unwrap_or(name))
    }
}

/// The public form of a label, with its own name in full.
pub fn site_of_label(capture: &Capture, label: LabelId) -> Site {
    let label = &capture.labels[label];
    named(&capture.strings, label, &capture.strings[label.name])
}

fn named(strings: &Strings, label: &Label, name: &str) -> Site {
    Site {
        name: name.to_owned(),
        domain: strings.owned(label.domain),
        file: strings.owned(label.file),
        line: (label.line != 0).then_some(label.line),
    }
}
