use nvtx::annotate;

// The frameworks' attributes, as ones that leave their item alone.
use nvtx::{annotate as cube, annotate as cuda_module, annotate as kernel, annotate as spirv};
mod cutile {
    pub use nvtx::annotate as entry;
}

#[annotate]
#[kernel(skip)]
fn rust_cuda() {}

#[annotate]
#[spirv(skip)]
fn rust_gpu() {}

#[annotate]
#[cube(skip)]
fn cube_function() {}

#[annotate]
#[cutile::entry(skip)]
fn tile() {}

#[annotate]
#[cuda_module(skip)]
mod kernels {}

#[annotate]
fn cuda_oxide_kernel_246e25db_saxpy() {}

#[annotate]
fn __cutile_user_impl_add() {}

mod cubecl {
    pub struct Scope;
}

#[annotate]
fn expand(scope: &cubecl::Scope) {
    let _ = scope;
    nvtx::__expand_range!(scope, "what CubeCL makes of `nvtx::range!`");
}

fn main() {}
