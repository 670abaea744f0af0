//! Every place that events come from, numbered from 1 for the life of the process.
//!
//! A domain is a site with no name, and a registered string is a site with no file.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use nvtx_journal::FastMap;

use crate::lock;

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub(crate) domain: Vec<u8>,
    pub(crate) name: Vec<u8>,
    pub(crate) file: Vec<u8>,
    pub(crate) line: u32,
    pub(crate) category: u32,
    pub(crate) color: u32,
    pub(crate) debug_build: bool,
}

/// The site of NVTX's default domain.
pub(crate) const DEFAULT_DOMAIN: u32 = 1;

#[derive(Debug)]
pub(crate) struct Registry {
    list: Vec<Arc<Site>>,
    ids: FastMap<Arc<Site>, u32>,
    /// The name of each category, by domain and number. A program gives it once, and every session needs it.
    pub(crate) categories: BTreeMap<(Vec<u8>, u64), Vec<u8>>,
}

/// Call it shielded: the registry allocates while it is locked.
pub(crate) fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        list: Vec::new(),
        ids: FastMap::with_hasher(nvtx_journal::FastState::new()),
        categories: BTreeMap::new(),
    });
    let mut registry = lock(&REGISTRY);
    if registry.list.is_empty() {
        registry.intern(Site::default());
    }
    registry
}

impl Registry {
    pub(crate) fn intern(&mut self, site: Site) -> u32 {
        *self.ids.entry(Arc::new(site)).or_insert_with_key(|site| {
            self.list.push(site.clone());
            self.list.len() as u32
        })
    }

    pub(crate) fn get(&self, id: u32) -> Option<Arc<Site>> {
        self.list.get((id as usize).wrapping_sub(1)).cloned()
    }
}
