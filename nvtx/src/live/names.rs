//! Names of threads and resources.

use core::ptr::with_exposed_provenance_mut;

use nvtx_sys::bridge;

use super::label::DomainRecord;
use super::state::{self, FOREIGN, Sinks};
use super::text::{CText, Utf8};
use super::{foreign, kept, recorder, thread};
use crate::Domain;

pub(crate) fn name_thread(name: &str) {
    thread::rename(name);
}

pub(super) fn tell_thread(sinks: Sinks, name: CText<'_>) {
    if sinks & FOREIGN != 0 {
        foreign::name_thread(name);
    }
    recorder::each(sinks, |recorder| recorder.name(bridge::NAME_THREAD, None, 0, name.as_str()));
}

/// # Safety
/// `id` is a live CUDA object of the `NAME_` kind.
pub(crate) unsafe fn name_cuda(kind: u32, id: usize, name: &str) {
    let mut buffer = Utf8::new();
    let name = buffer.tool_text(name);
    if tell_recorders((kind, id as u64), None, name) & FOREIGN != 0 {
        let (object, name) = (with_exposed_provenance_mut(id), name.as_ptr());
        // SAFETY: the name ends in a NUL, and the caller vouches for the object.
        unsafe {
            match kind {
                bridge::NAME_DEVICE => nvtx_sys::nvtxNameCuDeviceA(id as i32, name),
                bridge::NAME_CONTEXT => nvtx_sys::nvtxNameCuContextA(object, name),
                bridge::NAME_STREAM => nvtx_sys::nvtxNameCuStreamA(object, name),
                _ => nvtx_sys::nvtxNameCuEventA(object, name),
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Resource {
    key: Key,
    _foreign: Option<foreign::ResourceHandle>,
}

impl Resource {
    /// `kind` is an `NVTX_RESOURCE_TYPE_GENERIC_` constant.
    pub(crate) fn new(domain: Domain, kind: u32, id: u64, name: &str) -> Self {
        let (key, domain, mut buffer) = ((bridge::NAME_RESOURCE, id), DomainRecord::of(domain), Utf8::new());
        let name = buffer.tool_text(name);
        let listening = tell_recorders(key, Some(domain), name) & FOREIGN != 0;
        Self { key, _foreign: listening.then(|| foreign::ResourceHandle::new(domain, kind, id, name)) }
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        kept::remove(self.key);
    }
}

/// A `NAME_` kind and an id.
pub(super) type Key = (u32, u64);

/// Returns who is listening. The name is kept first, so that an attach in between cannot miss it.
fn tell_recorders(key: Key, domain: Option<&'static DomainRecord>, name: CText<'_>) -> Sinks {
    kept::insert(key, domain, name.as_str());
    let sinks = state::sinks();
    recorder::each(sinks, |recorder| recorder.name(key.0, domain, key.1, name.as_str()));
    sinks
}
