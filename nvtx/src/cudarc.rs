//! Names for cudarc's contexts, streams and events.

use std::sync::Arc;

use ::cudarc::driver::{CudaContext, CudaEvent, CudaStream};
use nvtx_sys::bridge::NAME_STREAM;

use crate::{engine, name};

/// Gives a cudarc object the name that tools show for it.
///
/// ```
/// use cudarc::driver::{CudaContext, DriverError};
/// use nvtx::cudarc::SetName;
///
/// fn streams() -> Result<(), DriverError> {
///     let context = CudaContext::new(0)?;
///     context.set_nvtx_name("inference");
///     context.new_stream()?.set_nvtx_name("uploads");
///     context.new_event(None)?.set_nvtx_name("weights uploaded");
///     Ok(())
/// }
/// ```
pub trait SetName: sealed::Sealed {
    /// Names this object.
    fn set_nvtx_name(&self, name: &str);
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::CudaContext {}
    impl Sealed for super::Arc<super::CudaStream> {}
    impl Sealed for super::CudaEvent {}
}

impl SetName for CudaContext {
    fn set_nvtx_name(&self, name: &str) {
        // SAFETY: `self` keeps the context alive.
        unsafe { name::context(self.cu_ctx().cast(), name) }
    }
}

impl SetName for Arc<CudaStream> {
    fn set_nvtx_name(&self, name: &str) {
        // SAFETY: `self` keeps the stream alive.
        unsafe { name::stream(self.cu_stream().cast(), name) };
        // A later `profile` can tie the name to the stream's work only if it knows that the stream is alive.
        // The default stream outlives the values that stand for it.
        if !self.cu_stream().is_null() {
            engine::set_owner(
                (NAME_STREAM, self.cu_stream().addr() as u64),
                Arc::<CudaStream>::downgrade(self),
            );
        }
    }
}

impl SetName for CudaEvent {
    fn set_nvtx_name(&self, name: &str) {
        // SAFETY: `self` keeps the event alive.
        unsafe { name::event(self.cu_event().cast(), name) }
    }
}
