//! NVTX ranges and marks for Rust, free when no profiler is attached.
