//! The API of `nvtx-sys`. The bindings are generated, so newer headers or a newer bindgen could change them.
//!
//! The names and values are those of NVIDIA's NVTX 3 headers, which are licensed under Apache-2.0 WITH
//! LLVM-exception.

mod constants;
mod functions;
mod types;
