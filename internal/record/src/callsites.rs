//! Every place that events come from, and the names of categories, for the life of the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use nvtx_journal::{Callsite, FastMap, FastState, Named};

use crate::reentry;
use crate::shelter::Locked;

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
    /// The counters whose callers chose their ids, by domain and id.
    pub(crate) chosen_counters: BTreeMap<(u32, u64), CallsiteId>,
    /// Under a standby, the names of threads and resources by id, oldest first.
    pub(crate) kept_names: Vec<(Named, u64, Vec<u8>)>,
}

pub(crate) fn registry() -> Locked<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        list: Vec::new(),
        ids: FastMap::with_hasher(FastState::new()),
        categories: BTreeMap::new(),
        chosen_counters: BTreeMap::new(),
        kept_names: Vec::new(),
    });
    let mut registry = Locked::new(&REGISTRY);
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

/// Runs `work` on the registry, unless this is a re-entry, when this thread may hold it already.
pub(crate) fn with_registry<T>(work: impl FnOnce(&mut Registry) -> T) -> Option<T> {
    (!reentry::is_inside()).then(|| work(&mut registry()))
}

/// The id of the call site that `describe` makes, or id 0 on re-entry. `describe` may allocate.
pub(crate) fn register(describe: impl FnOnce() -> Callsite) -> CallsiteId {
    with_registry(|registry| registry.intern(describe())).unwrap_or(CallsiteId(0))
}

/// A copy of one of a call site's texts. It is empty on re-entry.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(crate) fn text(id: CallsiteId, field: fn(&Callsite) -> &Vec<u8>) -> Vec<u8> {
    with_registry(|registry| Some(field(&*registry.get(id)?).clone())).flatten().unwrap_or_default()
}

/// How many there are, or 0 on re-entry.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(crate) fn count() -> usize {
    with_registry(|registry| registry.list.len()).unwrap_or(0)
}

/// The entry for `id` in a table that is indexed by call site, and that grows as needed.
pub(crate) fn entry<T: Default>(table: &mut Vec<T>, id: CallsiteId) -> &mut T {
    if table.len() <= id.index() {
        table.resize_with(id.index() + 1, T::default);
    }
    &mut table[id.index()]
}
