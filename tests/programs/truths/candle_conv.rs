//! The loop of candle's `cuda_basics` example: one convolution and a wait. The memory pool gives its
//! memory back at each wait, except in the form `fixed`.

mod turns;

use candle_core::cuda::cudarc::driver::sys;
use candle_core::{Device, Result, Tensor};

/// Sets how many unused bytes the first GPU's pool may keep.
fn set_release_threshold(mut bytes: u64) {
    let mut pool = std::ptr::null_mut();
    let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    // SAFETY: both pointers are to live values of the types that the driver expects.
    unsafe {
        sys::cuDeviceGetDefaultMemPool(&mut pool, 0).result().expect("a pool");
        sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast()).result().expect("its threshold");
    }
}

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let signal = Tensor::randn(0f32, 1.0, (1024, 64, 1924), &device)?;
    let filters = Tensor::randn(0f32, 1.0, (128, 64, 8), &device)?;
    let wait = || device.synchronize().expect("the GPU's work");
    let step = || {
        let _output = signal.conv1d(&filters, 0, 4, 1, 1).expect("a convolution");
        wait();
    };
    // The first step loads the kernels.
    step();
    for form in turns::forms() {
        set_release_threshold(if form == "fixed" { u64::MAX } else { 0 });
        turns::time_loop(20, step, wait);
    }
    Ok(())
}
