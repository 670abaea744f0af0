//! Host code that is slow only without optimisation, before each piece of GPU work. Built without
//! `-O` it is the flawed program of the `debug_build` finding, and with it the fixed one.

mod turns;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::hint::black_box;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Calls a function of the CUDA driver that takes up to three integers or pointers.
fn cuda(name: &CStr, [a, b, c]: [usize; 3]) {
    // SAFETY: the callers pass what each function takes, and the C ABI ignores surplus arguments.
    let status = unsafe {
        let function = dlsym(dlopen(c"libcuda.so.1".as_ptr(), 2), name.as_ptr());
        assert!(!function.is_null(), "the CUDA driver has no {name:?}");
        std::mem::transmute::<_, extern "C" fn(usize, usize, usize) -> c_int>(function)(a, b, c)
    };
    assert_eq!(status, 0, "{name:?}");
}

#[nvtx::annotate]
fn checksum(batch: &[u32]) -> u32 {
    batch.iter().fold(0, |sum, value| sum.wrapping_add(value ^ 5))
}

fn main() {
    const SIZE: usize = 1 << 30;
    let (mut context, mut memory, batch) = (0usize, 0usize, vec![1; 200_000]);
    cuda(c"cuInit", [0; 3]);
    cuda(c"cuDevicePrimaryCtxRetain", [&raw mut context as usize, 0, 0]);
    cuda(c"cuCtxSetCurrent", [context, 0, 0]);
    cuda(c"cuMemAlloc_v2", [&raw mut memory as usize, SIZE, 0]);
    for _ in turns::forms() {
        let step = || {
            let _step = nvtx::range!("step");
            cuda(c"cuMemsetD8_v2", [memory, checksum(black_box(&batch)) as usize & 0xff, SIZE]);
        };
        turns::time_loop(60, step, || cuda(c"cuCtxSynchronize", [0; 3]));
    }
}
