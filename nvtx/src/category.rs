//! Categories, which group events within a domain.

use crate::Name;
use crate::color::hash;

/// A group of events within a domain, by which tools sort and filter. NVTX knows it by a number,
/// which comes from its name unless you choose one. Enums can [derive](derive@crate::Category) it.
///
/// ```
/// static IO: nvtx::Category = nvtx::Category::new("io");
/// static COMPUTE: nvtx::Category = nvtx::Category::new("compute").with_id(2);
///
/// nvtx::mark!("read", category = IO);
/// nvtx::mark!("solved", category = COMPUTE);
/// nvtx::mark!("numbered, with no name", category = 3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Category {
    pub(crate) id: u32,
    pub(crate) name: &'static str,
}

impl Category {
    pub(crate) const NONE: Self = Self { id: 0, name: "" };

    /// The category with this name.
    pub const fn new(name: &'static str) -> Self {
        // Clear of the small numbers that people choose, and positive in a tool that reads it as signed.
        Self { id: hash(name) >> 2 | 1 << 30, name }
    }

    /// The same name for a number of your choice. NVTX takes 0 to mean no category.
    pub const fn with_id(self, id: u32) -> Self {
        Self { id, ..self }
    }
}

impl From<u32> for Category {
    fn from(id: u32) -> Self {
        Self::NONE.with_id(id)
    }
}

impl From<&'static str> for Category {
    #[inline]
    fn from(name: &'static str) -> Self {
        Self::new(name)
    }
}

impl From<Name> for Category {
    fn from(name: Name) -> Self {
        Self::new(name.0)
    }
}

impl From<&Self> for Category {
    fn from(category: &Self) -> Self {
        *category
    }
}
