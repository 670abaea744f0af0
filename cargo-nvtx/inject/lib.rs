//! The library that NVTX and CUDA load into a recorded program. `build.rs` compiles it.

nvtx_record::export_entry_points!();
