//! A crate that the host and the GPU share, with a mark on the wrong side.
//!
//! `cargo build --target nvptx64-nvidia-cuda`, then again with `--features fixed`
#![no_std]

/// What each GPU thread computes.
pub fn scale(value: f32) -> f32 {
    #[cfg(not(feature = "fixed"))]
    nvtx::mark!("scaling");
    value * 2.0
}

/// What the host does. A range around the launch gets the kernel's time.
#[cfg(not(target_arch = "nvptx64"))]
#[nvtx::annotate]
pub fn scale_all(launch: impl FnOnce()) {
    launch();
}
