//! Tables that store each distinct value once and hand out small ids.

use std::hash::Hash;
use std::ops::Index;
use std::sync::Arc;

use crate::FastMap;

/// A string in a capture's [`Strings`]. The default one is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Str(pub(crate) u32);

impl Str {
    /// The empty string, which also stands for "none".
    pub const EMPTY: Self = Self(0);

    /// Its place in the table, for keeping something beside each string.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Every string of a capture. Index it with a [`Str`].
#[derive(Clone, Debug, PartialEq)]
pub struct Strings {
    list: Vec<Arc<str>>,
    ids: FastMap<Arc<str>, Str>,
}

impl Default for Strings {
    fn default() -> Self {
        let mut strings = Self { list: Vec::new(), ids: FastMap::default() };
        strings.intern("");
        strings
    }
}

impl Strings {
    /// The id of `text`, which is added if it is new.
    pub fn intern(&mut self, text: &str) -> Str {
        self.find(text).unwrap_or_else(|| {
            let (id, text) = (Str(self.list.len() as u32), Arc::<str>::from(text));
            self.list.push(text.clone());
            self.ids.insert(text, id);
            id
        })
    }

    /// The id of `text`, if the capture holds it.
    pub fn find(&self, text: &str) -> Option<Str> {
        self.ids.get(text).copied()
    }

    /// The string, or `None` if it is empty.
    pub fn non_empty(&self, id: Str) -> Option<&str> {
        (id != Str::EMPTY).then(|| &self[id])
    }

    /// Every string, in the order of [`Str::index`].
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.list.iter().map(|text| &**text)
    }
}

impl Index<Str> for Strings {
    type Output = str;

    fn index(&self, id: Str) -> &str {
        &self.list[id.index()]
    }
}

/// Distinct values, numbered from 0 in the order in which they were first seen.
#[derive(Clone, Debug)]
pub struct Interner<T> {
    list: Vec<T>,
    ids: FastMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { list: Vec::new(), ids: FastMap::default() }
    }
}

impl<T: PartialEq> PartialEq for Interner<T> {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    /// The id of `value`, which is added if it is new.
    pub fn intern(&mut self, value: T) -> u32 {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.list.push(value.clone());
            self.list.len() as u32 - 1
        })
    }

    /// Every value, at the index of its id.
    pub fn as_slice(&self) -> &[T] {
        &self.list
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.list[id as usize]
    }
}
