//! Tables that store each distinct value once and hand out small ids.
//!
//! The hash tables hold only ids, since a capture may have millions of distinct names.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::ids::{Id, Str, enumerate};

/// Every string of a capture. Index it with a [`Str`].
#[derive(Clone, Debug)]
pub struct Strings {
    /// The strings, end to end.
    text: String,
    /// Where each one starts in `text`, and then where the last one ends.
    bounds: Vec<usize>,
    ids: HashTable<Str>,
    hasher: RandomState,
}

impl Default for Strings {
    fn default() -> Self {
        let (text, ids, hasher) = Default::default();
        let mut strings = Self { text, bounds: vec![0], ids, hasher };
        strings.intern("");
        strings
    }
}

impl PartialEq for Strings {
    fn eq(&self, other: &Self) -> bool {
        self.bounds == other.bounds && self.text == other.text
    }
}

impl Strings {
    /// The id of `text`, which is added if it is new.
    pub fn intern(&mut self, text: &str) -> Str {
        self.find(text).unwrap_or_else(|| {
            let id = Str::new(self.count());
            self.text.push_str(text);
            self.bounds.push(self.text.len());
            let hash = |&id: &Str| self.hasher.hash_one(slice(&self.text, &self.bounds, id));
            self.ids.insert_unique(hash(&id), id, hash);
            id
        })
    }

    /// The id of `text`, if the capture holds it.
    pub fn find(&self, text: &str) -> Option<Str> {
        self.ids.find(self.hasher.hash_one(text), |&id| &self[id] == text).copied()
    }

    /// The string, or `None` if it is empty.
    pub fn non_empty(&self, id: Str) -> Option<&str> {
        (id != Str::EMPTY).then(|| &self[id])
    }

    /// A copy of the string, or `None` if it is empty.
    pub fn owned(&self, id: Str) -> Option<String> {
        self.non_empty(id).map(str::to_owned)
    }

    /// How many there are, the empty one included.
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Every string, in the order of its id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.bounds.windows(2).map(|bounds| &self.text[bounds[0]..bounds[1]])
    }
}

#[inline]
fn slice<'a>(text: &'a str, bounds: &[usize], id: Str) -> &'a str {
    &text[bounds[id.index()]..bounds[id.index() + 1]]
}

impl Index<Str> for Strings {
    type Output = str;

    #[inline]
    fn index(&self, id: Str) -> &str {
        slice(&self.text, &self.bounds, id)
    }
}

/// Distinct values, numbered from 0 in the order in which they were first seen.
#[derive(Clone, Debug)]
pub struct Interner<I, T> {
    values: Vec<T>,
    ids: HashTable<I>,
    hasher: RandomState,
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<I, T: PartialEq> PartialEq for Interner<I, T> {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

impl<I: Id, T: Eq + Hash> Interner<I, T> {
    /// The id of `value`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, value: T) -> I {
        let hash = self.hasher.hash_one(&value);
        if let Some(&id) = self.ids.find(hash, |id| self.values[id.index()] == value) {
            return id;
        }
        let id = I::new(self.values.len());
        self.values.push(value);
        self.ids.insert_unique(hash, id, |id| self.hasher.hash_one(&self.values[id.index()]));
        id
    }

    /// Interns all of `values` in the memory that they already have. Returns the id of each, too.
    pub(crate) fn deduplicate(mut values: Vec<T>) -> (Self, Vec<I>) {
        let (mut ids, hasher) = (HashTable::<I>::with_capacity(values.len()), RandomState::default());
        let mut id_of_each = Vec::with_capacity(values.len());
        for index in 0..values.len() {
            let hash = hasher.hash_one(&values[index]);
            let known = ids.find(hash, |id| values[id.index()] == values[index]).copied();
            let id = known.unwrap_or(I::new(ids.len()));
            if known.is_none() {
                values.swap(id.index(), index);
                ids.insert_unique(hash, id, |id| hasher.hash_one(&values[id.index()]));
            }
            id_of_each.push(id);
        }
        values.truncate(ids.len());
        (Self { values, ids, hasher }, id_of_each)
    }
}

impl<I: Id, T> Interner<I, T> {
    /// Every value, at the index of its id.
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// The same, giving back the memory of the hash table.
    pub fn into_vec(self) -> Vec<T> {
        self.values
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// Every value with its id.
    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        enumerate(&self.values)
    }
}

impl<I: Id, T> Index<I> for Interner<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id.index()]
    }
}
