//! A stack as the recorder knows it: addresses in files, which get their names after the run.

use std::fs::Metadata;
use std::hash::BuildHasher;
use std::time::UNIX_EPOCH;

use crate::hash::FastState;

/// An executable or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// Its absolute path.
    pub path: Vec<u8>,
    /// What [`version_of`](Self::version_of) gave while the program ran, or 0 if the file was gone.
    pub version: u64,
}

impl Module {
    /// The recorder loads CUPTI from a copy in memory, whose name is this and then the original's path.
    pub const COPY_PREFIX: &str = "copy of ";

    /// The longest path that Linux opens.
    pub const LONGEST_PATH: usize = 4096;

    /// A number that changes when a file is rebuilt.
    pub fn version_of(file: &Metadata) -> u64 {
        let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        FastState::default().hash_one((file.len(), modified.unwrap_or_default().as_nanos() as u64))
    }
}

/// A place in a module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeOffset {
    /// The position of the module's [`Record::Module`](crate::Record::Module) among the chunk's.
    pub module: u32,
    /// How far it is from where the module's file was loaded.
    pub offset: u64,
}

/// A stack as one chunk knows it: the position of its [`Record::Stack`](crate::Record::Stack) among the chunk's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackNumber(pub u32);
