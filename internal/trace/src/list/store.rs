//! Where blocks are kept: in memory up to a budget for the whole process, and past that in
//! temporary files.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::spill::Spilled;

/// How many bytes of blocks a process keeps in memory. That is the analysis of some 5 million events
/// of launches, or 40 million plain ranges. This crate's own tests get far less, so that they spill.
const MEMORY_BUDGET: usize = if cfg!(test) { 16 << 10 } else { 128 << 20 };

static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

/// The bytes of one block.
#[derive(Debug)]
pub(super) enum Stored {
    Memory(Arc<[u8]>),
    Spilled(Spilled),
}

impl Stored {
    pub(super) fn new(bytes: &[u8]) -> Self {
        // With no room on the disk, using more memory is better than losing events.
        let over_budget = IN_MEMORY.load(Relaxed) + bytes.len() > MEMORY_BUDGET;
        if over_budget && let Ok(spilled) = Spilled::new(bytes) {
            return Self::Spilled(spilled);
        }
        IN_MEMORY.fetch_add(bytes.len(), Relaxed);
        Self::Memory(bytes.into())
    }

    /// # Panics
    /// If the system cannot read back its own temporary file, which is as fatal as lost swap.
    pub(super) fn bytes(&self) -> Arc<[u8]> {
        match self {
            Self::Memory(bytes) => bytes.clone(),
            Self::Spilled(spilled) => {
                spilled.read().expect("events cannot be read back from their temporary file").into()
            }
        }
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        if let Self::Memory(bytes) = self {
            IN_MEMORY.fetch_sub(bytes.len(), Relaxed);
        }
    }
}
