//! Refuses annotations in GPU code. Only a use is an error, so a crate shared by host and device builds.

/// Every annotation starts with this.
#[cfg(not(any(target_arch = "nvptx64", target_arch = "amdgpu", target_arch = "spirv")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __host_only {
    () => {};
}

/// Every annotation starts with this.
#[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu", target_arch = "spirv"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __host_only {
    () => {
        $crate::__expand_mark!();
    };
}

/// Inside `#[cube]`, CubeCL turns `nvtx::mark!` into a call of this.
#[doc(hidden)]
#[macro_export]
macro_rules! __expand_mark {
    // The compiler places this call at `#[cube]`. Only the annotation's arguments are still at its line.
    ($scope:expr, $first:tt $($rest:tt)*) => {
        $crate::__private::expand!(refuse $crate $first)
    };
    ($($arguments:tt)*) => {
        ::core::compile_error!(
            "NVTX runs on the CPU, and this is GPU code; annotate the host code that launches it instead"
        )
    };
}

/// The same for the other macros.
pub(crate) mod twins {
    pub use crate::{
        __expand_mark as __expand_counter, __expand_mark as __expand_end, __expand_mark as __expand_range,
        __expand_mark as __expand_start, __expand_mark as __expand_task,
    };
}
