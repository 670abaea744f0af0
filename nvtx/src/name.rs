//! Names for threads, CUDA objects and other resources, which tools show in place of numbers.
//!
//! A name given before `nvtx_profile::profile` starts is kept for it, so unlike events these calls
//! do a little work when no tool is attached. With cudarc, the `cudarc` feature does this safely.

use core::ffi::c_void;

use nvtx_sys::bridge;

use crate::{Domain, engine};

/// Names this thread. A thread that Rust knows by a name has that one without being asked.
///
/// ```
/// std::thread::spawn(|| nvtx::name::thread("data loader")).join().unwrap();
/// ```
pub fn thread(name: &str) {
    engine::name_thread(name);
}

/// Names a CUDA device, given its `CUdevice` or its ordinal.
///
/// ```
/// nvtx::name::device(0, "rank 0");
/// ```
pub fn device(device: i32, name: &str) {
    // SAFETY: a device is a number, and nothing reads through it.
    unsafe { engine::name_cuda(bridge::NAME_DEVICE, device as usize, name) }
}

/// Names a `CUcontext`.
///
/// ```
/// # let current: Option<*mut std::ffi::c_void> = None;
/// if let Some(context) = current {
///     // SAFETY: the driver has just returned it.
///     unsafe { nvtx::name::context(context, "inference") };
/// }
/// ```
///
/// # Safety
/// The context is alive, since a tool may hand it to the driver.
pub unsafe fn context(context: *mut c_void, name: &str) {
    // SAFETY: the caller vouches for it.
    unsafe { engine::name_cuda(bridge::NAME_CONTEXT, context.expose_provenance(), name) }
}

/// Names a `CUstream`, which is also a `cudaStream_t`.
///
/// ```
/// // SAFETY: null is the default stream.
/// unsafe { nvtx::name::stream(std::ptr::null_mut(), "compute") };
/// ```
///
/// # Safety
/// The stream is alive or null, since a tool may hand it to the driver.
pub unsafe fn stream(stream: *mut c_void, name: &str) {
    // SAFETY: the caller vouches for it.
    unsafe { engine::name_cuda(bridge::NAME_STREAM, stream.expose_provenance(), name) }
}

/// Names a `CUevent`, which is also a `cudaEvent_t`.
///
/// ```
/// # let created: Option<*mut std::ffi::c_void> = None;
/// if let Some(event) = created {
///     // SAFETY: the driver has just returned it.
///     unsafe { nvtx::name::event(event, "weights uploaded") };
/// }
/// ```
///
/// # Safety
/// The event is alive, since a tool may hand it to the driver.
pub unsafe fn event(event: *mut c_void, name: &str) {
    // SAFETY: the caller vouches for it.
    unsafe { engine::name_cuda(bridge::NAME_EVENT, event.expose_provenance(), name) }
}

/// The name of something else, known by its address or a handle. It lasts until this is dropped.
///
/// ```
/// use nvtx::name::Resource;
///
/// const APP: nvtx::Domain = nvtx::Domain::new("app");
/// let weights = vec![0.0_f32; 1024];
/// let _weights = Resource::pointer(APP, weights.as_ptr(), "weights");
/// let _socket = Resource::handle(APP, 7, "parameter server");
/// ```
#[derive(Debug)]
#[must_use = "the name lasts only until this is dropped"]
pub struct Resource(#[allow(dead_code, reason = "kept for its `Drop`")] engine::Resource);

impl Resource {
    /// Names what is at an address. Nothing reads through the pointer.
    pub fn pointer<T: ?Sized>(domain: Domain, pointer: *const T, name: &str) -> Self {
        let kind = nvtx_sys::ffi::NVTX_RESOURCE_TYPE_GENERIC_POINTER;
        Self(engine::Resource::new(domain, kind, pointer.addr() as u64, name))
    }

    /// Names what a number stands for.
    pub fn handle(domain: Domain, handle: u64, name: &str) -> Self {
        Self(engine::Resource::new(domain, nvtx_sys::ffi::NVTX_RESOURCE_TYPE_GENERIC_HANDLE, handle, name))
    }
}
