//! The names of resources, kept for a recorder that attaches later.

use std::boxed::Box;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

use super::label::DomainRecord;
use super::names::Key;
use super::{recorder, state};

/// NVTX is not told when a CUDA object is destroyed, so a program that names one after another
/// would fill memory. Past this many of a kind, a new name displaces an old one.
const MOST: usize = 4096;

struct Kept {
    domain: Option<&'static DomainRecord>,
    name: Box<str>,
    /// What keeps the object alive, where that is known.
    owner: Option<Weak<dyn Send + Sync>>,
}

/// By kind, then by id.
fn names() -> MutexGuard<'static, BTreeMap<u32, BTreeMap<u64, Kept>>> {
    static NAMES: Mutex<BTreeMap<u32, BTreeMap<u64, Kept>>> = Mutex::new(BTreeMap::new());
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn insert((kind, id): Key, domain: Option<&'static DomainRecord>, name: &str) {
    let mut names = names();
    let names = names.entry(kind).or_default();
    if names.len() == MOST && !names.contains_key(&id) {
        names.pop_first();
    }
    names.insert(id, Kept { domain, name: name.into(), owner: None });
}

pub(super) fn remove((kind, id): Key) {
    names().entry(kind).or_default().remove(&id);
}

#[cfg(feature = "cudarc")]
pub(crate) fn set_owner((kind, id): Key, owner: Weak<dyn Send + Sync>) {
    if let Some(kept) = names().entry(kind).or_default().get_mut(&id) {
        kept.owner = Some(owner);
    }
}

/// Gives the in-process recorder the names of the objects that are known to be `alive`, or of those
/// that may have been destroyed.
pub(super) fn replay(alive: bool) {
    for (&kind, names) in names().iter() {
        for (&id, Kept { domain, name, owner }) in names {
            let held = owner.as_ref().map(Weak::upgrade);
            if held.as_ref().map_or(!alive, |held| alive && held.is_some()) {
                recorder::each(state::LOCAL, |recorder| recorder.name(kind, *domain, id, name));
            }
        }
    }
}
