//! Every place that events come from, and the names of categories, for the life of the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use nvtx_journal::{Callsite, FastMap, FastState};

use crate::lock;
use crate::reentry::ReentryGuard;

/// A call site in the [`Registry`], from 1. The program holds these as its handles; 0 is no call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallsiteId(pub(crate) u32);

impl CallsiteId {
    /// NVTX's default domain.
    pub(crate) const DEFAULT_DOMAIN: Self = Self(1);

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
pub(crate) struct Registry {
    list: Vec<Arc<Callsite>>,
    ids: FastMap<Arc<Callsite>, CallsiteId>,
    /// The name of each category, by domain and number. A program gives it once, and every session needs it.
    pub(crate) categories: BTreeMap<(Vec<u8>, u64), Vec<u8>>,
}

/// Call it under a [`ReentryGuard`]: the registry allocates while it is locked.
pub(crate) fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        list: Vec::new(),
        ids: FastMap::with_hasher(FastState::new()),
        categories: BTreeMap::new(),
    });
    let mut registry = lock(&REGISTRY);
    if registry.list.is_empty() {
        registry.intern(Callsite::default());
    }
    registry
}

impl Registry {
    fn intern(&mut self, callsite: Callsite) -> CallsiteId {
        *self.ids.entry(Arc::new(callsite)).or_insert_with_key(|callsite| {
            self.list.push(callsite.clone());
            CallsiteId(self.list.len() as u32)
        })
    }

    pub(crate) fn get(&self, id: CallsiteId) -> Option<Arc<Callsite>> {
        self.list.get(id.index().checked_sub(1)?).cloned()
    }
}

/// The id of the call site that `describe` makes, or id 0 on re-entry. `describe` may allocate.
pub(crate) fn register(describe: impl FnOnce() -> Callsite) -> CallsiteId {
    let Some(_guard) = ReentryGuard::try_enter() else { return CallsiteId(0) };
    let callsite = describe();
    registry().intern(callsite)
}

/// A copy of one of a call site's texts. It is empty on re-entry, when this thread may hold the registry.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(crate) fn text(id: CallsiteId, field: fn(&Callsite) -> &Vec<u8>) -> Vec<u8> {
    let Some(_guard) = ReentryGuard::try_enter() else { return Vec::new() };
    let callsite = registry().get(id);
    callsite.map(|callsite| field(&callsite).clone()).unwrap_or_default()
}

/// The entry for `id` in a table that is indexed by call site, and that grows as needed.
pub(crate) fn entry<T: Default>(table: &mut Vec<T>, id: CallsiteId) -> &mut T {
    if table.len() <= id.index() {
        table.resize_with(id.index() + 1, T::default);
    }
    &mut table[id.index()]
}
