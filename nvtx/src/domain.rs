//! Names that last for the process: domains, and strings registered at run time.

use crate::engine;

/// A namespace for events. Tools give each domain its own row, and can record some and not others.
/// Domains with the same name are the same domain. An event with none is in its crate's.
///
/// ```
/// static SOLVER: nvtx::Domain = nvtx::Domain::new("solver");
///
/// nvtx::mark!("converged", domain = SOLVER);
/// nvtx::mark!("beside C's marks", domain = nvtx::Domain::GLOBAL);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Domain(pub(crate) &'static str);

impl Domain {
    /// NVTX's default domain, which has no name. C's `nvtxRangePushA` and PyTorch's ranges are in it.
    pub const GLOBAL: Self = Self("");

    /// The domain with this name. For a name known only at run time, convert a [`Name`].
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }
}

impl<T: Into<Name>> From<T> for Domain {
    fn from(name: T) -> Self {
        Self(name.into().0)
    }
}

impl From<&Self> for Domain {
    fn from(domain: &Self) -> Self {
        *domain
    }
}

/// A string made at run time that is as cheap to record as a literal: it is registered with the
/// tool once, where a `&str` is copied for every event. It can also name a [`Domain`] or a
/// [`Category`](struct@crate::Category).
///
/// ```
/// let layers: Vec<_> = (0..4).map(|index| nvtx::Name::new(&format!("layer {index}"))).collect();
/// for layer in &layers {
///     let _forward = nvtx::range!(layer);
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Name(pub(crate) &'static str);

impl Name {
    /// Keeps a copy of `text` for the life of the process. Equal texts share one.
    pub fn new(text: &str) -> Self {
        Self(engine::intern(text))
    }
}

impl From<&'static str> for Name {
    fn from(text: &'static str) -> Self {
        Self(text)
    }
}

impl From<&Self> for Name {
    fn from(name: &Self) -> Self {
        *name
    }
}
