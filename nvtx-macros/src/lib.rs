//! Procedural macros of nvtx-kit.
