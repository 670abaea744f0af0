//! The public name of a range, mark or counter.

use std::fmt;

/// The name of a range, mark or counter, and where in the source it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Site {
    /// The bare name.
    pub name: String,
    /// The NVTX domain, unless it is the default one.
    pub domain: Option<String>,
    /// The source file, which only nvtx-kit's own annotations carry.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl Site {
    /// `file:line`, if known.
    pub fn location(&self) -> Option<String> {
        location(self.file.as_deref(), self.line)
    }
}

pub(crate) fn location(file: Option<&str>, line: Option<u32>) -> Option<String> {
    file.map(|file| line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")))
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
