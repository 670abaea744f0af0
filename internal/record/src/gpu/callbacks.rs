//! Asks CUPTI for the callbacks that a recording needs, and hands each to its module.

use std::ffi::c_void;

use nvtx_journal::Options;

use super::cupti::{self, *};
use super::driver::Context;
use super::routes::{self, Listener};
use super::{
    call_sites, contexts, devices, errors, failure, graphs, host_functions, managed, mapped_memory, memory,
    pytorch, unpooled_frees, whole_graphs,
};
use crate::reentry::ReentryGuard;
use crate::unwind::Registers;

/// A recording that begins `with_cuda` does so inside `cuInit`, before the program can have allocated.
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber, options: &Options, with_cuda: bool) {
    for id in [CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING] {
        cupti.enable_callback(subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
    }
    for id in [CUPTI_CBID_STATE_FATAL_ERROR, CUPTI_CBID_STATE_ERROR] {
        cupti.enable_callback(subscriber, CUPTI_CB_DOMAIN_STATE, id);
    }
    managed::listen(cupti, subscriber);
    graphs::listen(cupti, subscriber);
    memory::reset(with_cuda);
    if options.api_calls {
        unpooled_frees::listen(cupti, subscriber);
        mapped_memory::listen(cupti, subscriber, with_cuda);
        host_functions::listen(cupti, subscriber);
    }
    match (options.call_sites, options.api_calls) {
        (true, true) => call_sites::listen(cupti, subscriber),
        (true, false) => errors::add("Call sites were not recorded, because API calls were not.".to_owned()),
        (false, _) => {}
    }
    if pytorch::is_loaded() {
        cupti.enable_callback(
            subscriber,
            CUPTI_CB_DOMAIN_SYNCHRONIZE,
            CUPTI_CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED,
        );
    }
}

/// # Safety
/// These are the arguments of a callback, which CUPTI made to the function that this is inlined into.
#[inline(always)]
pub(super) unsafe fn on_callback(domain: u32, id: u32, data: *const c_void) {
    let Some(cupti) = cupti::loaded() else { return };
    if let CUPTI_CB_DOMAIN_DRIVER_API | CUPTI_CB_DOMAIN_RUNTIME_API = domain {
        let route = routes::of(cupti, domain, id);
        if route.has_site {
            // SAFETY: this is the data of a call's callback. It writes to this thread's stream, so it takes no guard.
            unsafe { call_sites::on_call(data, Registers::here()) };
        }
        if let Some(passage) = route.passage {
            // SAFETY: this is the data of a callback of that call.
            unsafe { passage.on_call(data) };
        }
        let Some(listener) = route.listener else { return };
        let _guard = ReentryGuard::enter();
        return match listener {
            Listener::Managed => managed::allocating(cupti),
            // SAFETY: this is the data of a callback of that call.
            Listener::Failure(name) => unsafe { failure::on_call(domain, name, data) },
            // SAFETY: as above.
            Listener::UnpooledFrees => unsafe { unpooled_frees::on_call(cupti, data) },
            // SAFETY: as above.
            Listener::MappedMemory(call) => unsafe { mapped_memory::on_call(call, data) },
            // SAFETY: as above.
            Listener::HostFunctions(name) => unsafe { host_functions::on_call(cupti, domain, name, data) },
            // SAFETY: as above, and the call is the driver's.
            Listener::WholeGraphs(name) => unsafe { whole_graphs::on_call(cupti, name, data) },
        };
    }
    if let (CUPTI_CB_DOMAIN_RESOURCE, graphs::CREATED | graphs::CLONED) = (domain, id) {
        host_functions::node_created();
        // SAFETY: this is the data of that callback. It writes to this thread's stream, so it takes no guard.
        return unsafe { graphs::node_made(cupti, id, data) };
    }
    let _guard = ReentryGuard::enter();
    match domain {
        CUPTI_CB_DOMAIN_RESOURCE => {
            // SAFETY: a resource callback's data starts with its context.
            let context = unsafe { data.cast::<Context>().read() };
            if id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED {
                contexts::created(context);
                devices::in_use();
                memory::context_created();
            } else {
                contexts::destroying(context);
                // SAFETY: its destruction is only starting.
                unsafe { memory::context_destroying(cupti, context) };
            }
        }
        // SAFETY: as CUPTI promises.
        CUPTI_CB_DOMAIN_STATE => unsafe { errors::notified(id, data) },
        CUPTI_CB_DOMAIN_SYNCHRONIZE => pytorch::check(cupti),
        _ => {}
    }
}
