//! Which modules take the callbacks of each CUDA call. It is worked out once, since some calls are frequent.

use std::sync::OnceLock;

use super::cupti::{CUPTI_CB_DOMAIN_DRIVER_API, Cupti};
use super::latches::Passage;
use super::{call_sites, calls, failure, managed, mapped_memory, unpooled_frees, whole_graphs};

/// Where the callbacks of one call go.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Route {
    /// They go to [`call_sites`] first.
    pub(super) has_site: bool,
    pub(super) passage: Option<Passage>,
    pub(super) listener: Option<Listener>,
}

/// A module, with the call's name if it needs that.
#[derive(Clone, Copy, Debug)]
pub(super) enum Listener {
    Managed,
    UnpooledFrees,
    MappedMemory(mapped_memory::Call),
    Failure(&'static [u8]),
    HostFunctions(&'static [u8]),
    WholeGraphs(&'static [u8]),
}

/// The route of a call of the driver's or the runtime's.
#[inline]
pub(super) fn of(cupti: &Cupti, domain: u32, id: u32) -> Route {
    static ROUTES: OnceLock<Vec<Route>> = OnceLock::new();
    ROUTES.get_or_init(|| all(cupti)).get(index(domain, id)).copied().unwrap_or_default()
}

fn index(domain: u32, id: u32) -> usize {
    2 * id as usize + usize::from(domain == CUPTI_CB_DOMAIN_DRIVER_API)
}

fn all(cupti: &Cupti) -> Vec<Route> {
    let mut routes = Vec::new();
    for (&(domain, id), &name) in calls::all(cupti) {
        let listener = if managed::allocates(name) {
            Some(Listener::Managed)
        } else if let Some(call) = mapped_memory::Call::of(name) {
            Some(Listener::MappedMemory(call))
        } else if unpooled_frees::takes(name) {
            Some(Listener::UnpooledFrees)
        } else if failure::takes(name) {
            Some(Listener::Failure(name))
        } else if calls::queues_host_function(name) {
            Some(Listener::HostFunctions(name))
        } else if whole_graphs::takes(name) && domain == CUPTI_CB_DOMAIN_DRIVER_API {
            Some(Listener::WholeGraphs(name))
        } else {
            None
        };
        let index = index(domain, id);
        routes.resize(routes.len().max(index + 1), Route::default());
        let passage = Passage::of(name).filter(|_| domain == CUPTI_CB_DOMAIN_DRIVER_API);
        routes[index] = Route { has_site: call_sites::takes(name), passage, listener };
    }
    routes
}
