//! The NVTX tool and CUPTI client of nvtx-kit.
