//! The labels of a journal, whose categories are only numbers until every name has been read.

use crate::FastMap;
use crate::ids::{Id, LabelId, ProcessId, Str};
use crate::intern::{Interner, Strings};
use crate::model::Label;

/// A category's number means something only within a domain of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Category {
    pub(super) process: ProcessId,
    pub(super) domain: Str,
    pub(super) number: u64,
}

crate::ids! {
    struct CategoryId;
}

/// A program may have millions of labels, so these are kept in the table that the capture will own.
#[derive(Default)]
pub(super) struct Labels {
    /// Until [`resolve`](Self::resolve), a label's `category` is no string: it is 0, or a `CategoryId` plus 1.
    labels: Interner<LabelId, Label>,
    categories: Interner<CategoryId, Category>,
    names: FastMap<Category, Str>,
}

/// What each id that [`Labels::intern`] gave becomes in the capture.
pub(super) struct Renumbering(Option<Vec<LabelId>>);

impl Labels {
    /// The id of `label` with the category of this number, or with none if that is 0.
    #[inline]
    pub(super) fn intern(&mut self, label: Label, process: ProcessId, number: u32) -> LabelId {
        let mut category = Str::EMPTY;
        if number != 0 {
            let id =
                self.categories.intern(Category { process, domain: label.domain, number: number.into() });
            category = Str::new(id.index() + 1);
        }
        self.labels.intern(Label { category, ..label })
    }

    pub(super) fn name_category(&mut self, category: Category, name: Str) {
        self.names.insert(category, name);
    }

    /// Gives each category its name, or else its number as text. Labels that then agree become one.
    pub(super) fn resolve(self, strings: &mut Strings) -> (Interner<LabelId, Label>, Renumbering) {
        if self.categories.count() == 0 {
            return (self.labels, Renumbering(None));
        }
        let mut names = vec![Str::EMPTY];
        for category in self.categories.as_slice() {
            let name = self.names.get(category).copied();
            names.push(name.unwrap_or_else(|| strings.intern(&category.number.to_string())));
        }
        let mut labels = self.labels.into_vec();
        for label in &mut labels {
            label.category = names[label.category.index()];
        }
        let (labels, new_ids) = Interner::deduplicate(labels);
        (labels, Renumbering(Some(new_ids)))
    }
}

impl Renumbering {
    #[inline]
    pub(super) fn get(&self, label: LabelId) -> LabelId {
        self.0.as_ref().map_or(label, |new_ids| new_ids[label])
    }
}
