//! The ids by which the rows of a capture refer to each other. Each table has a type of its own.

use std::hash::Hash;

/// A position in a table.
pub trait Id: Copy + Ord + Hash {
    /// The id of the row at `index`.
    fn new(index: usize) -> Self;
    /// The position of its row.
    fn index(self) -> usize;
}

/// Declares [`Id`] types. A `Vec` can be indexed by any of them.
#[macro_export]
macro_rules! ids {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name($visibility u32);

        impl $crate::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;

            #[inline]
            fn index(&self, id: $name) -> &T {
                &self[id.0 as usize]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0 as usize]
            }
        }
    )*};
}

ids! {
    /// A string in a capture's `strings`. The default one is empty.
    pub struct Str;
    /// One of a capture's `labels`.
    pub struct LabelId;
    /// One of a capture's `stacks`.
    pub struct StackId;
    /// One of a capture's `processes`; not the operating system's id.
    pub struct ProcessId;
    /// One of a capture's `threads`; not the operating system's id.
    pub struct ThreadId;
    /// One of a capture's `devices`; not the CUDA ordinal.
    pub struct DeviceId;
}

impl Str {
    /// The empty string, which also stands for "none".
    pub const EMPTY: Self = Self(0);
}

/// The rows of a table, each with its id.
pub fn enumerate<I: Id, T>(rows: impl IntoIterator<Item = T>) -> impl Iterator<Item = (I, T)> {
    rows.into_iter().enumerate().map(|(index, row)| (I::new(index), row))
}
