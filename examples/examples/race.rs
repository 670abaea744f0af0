//! A kernel that reads shared memory before every thread has written it. The sanitizer names both lines.
//!
//! `cargo nvtx sanitize --tool racecheck --example race`, then again with `-- --fixed`

use cudarc::driver::PushKernelArg;
use lessons::{Gpu, Result, threads};

fn main() -> Result {
    let gpu = Gpu::required();
    let name = if lessons::fixed() { "reverse_fixed" } else { "reverse" };
    let source = "examples/kernels/reverse.cu"; // Where tools find it, from the root of the checkout.
    let kernel = gpu.kernel(source, include_str!("../kernels/reverse.cu"), name)?;

    let mut numbers = gpu.stream.clone_htod(&(0..256).collect::<Vec<i32>>())?;
    // SAFETY: the kernel takes a pointer to one `i32` for each of its 256 threads.
    unsafe { gpu.stream.launch_builder(&kernel).arg(&mut numbers).launch(threads(256, 256)) }?;
    let right = gpu.stream.clone_dtoh(&numbers)?.into_iter().eq((0..256).rev());
    println!("The result is {} this time.", if right { "right" } else { "wrong" });
    Ok(())
}
