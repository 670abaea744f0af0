//! Explains why a GPU sat idle, from nvtx-kit, Nsight Systems or PyTorch traces.
