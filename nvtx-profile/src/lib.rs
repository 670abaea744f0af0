//! Profiles a closure on the CPU and the GPU, and says why the GPU waited.
