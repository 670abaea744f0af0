//! Samples and symbolises host stacks for nvtx-kit.
