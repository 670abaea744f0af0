//! A kernel whose threads read memory far apart. Nsight Compute names the line.
//!
//! `cargo nvtx ncu --range sum_rows --example uncoalesced`, then again with `-- --fixed`

use cudarc::driver::PushKernelArg;
use lessons::{Gpu, Result, threads};

const SIZE: usize = 16384;

#[nvtx::annotate]
fn sum_rows(gpu: &Gpu, kernel: &str) -> Result {
    let source = "examples/kernels/row_sums.cu"; // Where tools find it, from the root of the checkout.
    let kernel = gpu.kernel(source, include_str!("../kernels/row_sums.cu"), kernel)?;
    let (matrix, mut sums) =
        (gpu.stream.alloc_zeros::<f32>(SIZE * SIZE)?, gpu.stream.alloc_zeros::<f32>(SIZE)?);
    let (size, mut launch) = (SIZE as i32, gpu.stream.launch_builder(&kernel));
    // SAFETY: the kernel takes a square matrix, a sum for each row, and the size; there is a thread for each row.
    unsafe { launch.arg(&matrix).arg(&mut sums).arg(&size).launch(threads(SIZE as u32, 128)) }?;
    Ok(gpu.stream.synchronize()?)
}

fn main() -> Result {
    let gpu = Gpu::required();
    gpu.spin()?; // Outside the range, so it is not profiled.
    sum_rows(&gpu, if lessons::fixed() { "row_sums_fixed" } else { "row_sums" })
}
