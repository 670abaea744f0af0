//! A lock-free set that only grows. It takes its atomics from its parent so that loom can check it.

use core::sync::atomic::Ordering::{AcqRel, Acquire};

use super::AtomicPtr;
use super::alloc::boxed::Box;

/// A tree in which each value sits at the first free place along the path that its hash spells.
/// The first value is therefore one load away. Values are never freed.
pub(crate) struct Trie<T>(pub(super) AtomicPtr<Node<T>>);

pub(super) struct Node<T> {
    value: T,
    children: [Trie<T>; 4],
}

impl<T: Sync + 'static> Trie<T> {
    #[inline]
    fn node(&self) -> Option<&'static Node<T>> {
        // SAFETY: the pointer is null, or was published whole by `insert` and is never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// The value that was inserted first.
    #[inline]
    pub(super) fn first(&self) -> Option<&'static T> {
        self.node().map(|node| &node.value)
    }

    #[inline]
    pub(super) fn find(&self, mut hash: u32, wanted: impl Fn(&T) -> bool) -> Option<&'static T> {
        let mut node = self.node()?;
        while !wanted(&node.value) {
            node = node.child(&mut hash).node()?;
        }
        Some(&node.value)
    }

    /// Of threads that race to add the same value, all get the winner's, and the others' are dropped.
    #[inline]
    pub(super) fn find_or_insert(
        &self,
        hash: u32,
        wanted: impl Fn(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> &'static T {
        self.find(hash, &wanted).unwrap_or_else(|| self.insert(hash, wanted, make()))
    }

    #[cold]
    fn insert(&self, mut hash: u32, wanted: impl Fn(&T) -> bool, value: T) -> &'static T {
        let children = core::array::from_fn(|_| Self(AtomicPtr::default()));
        let new = Box::into_raw(Box::new(Node { value, children }));
        let mut place = self;
        while let Err(taken) = place.0.compare_exchange(core::ptr::null_mut(), new, AcqRel, Acquire) {
            // SAFETY: as in `node`, and it is not null.
            let taken = unsafe { &*taken };
            if wanted(&taken.value) {
                // SAFETY: it came from `into_raw` above, and was not published.
                drop(unsafe { Box::from_raw(new) });
                return &taken.value;
            }
            place = taken.child(&mut hash);
        }
        // SAFETY: it is now in the tree, so it is never freed.
        unsafe { &(*new).value }
    }
}

impl<T> Node<T> {
    #[inline]
    fn child(&self, hash: &mut u32) -> &Trie<T> {
        *hash = hash.rotate_left(2);
        &self.children[*hash as usize % 4]
    }
}
