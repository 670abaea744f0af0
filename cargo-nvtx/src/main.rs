//! The `cargo nvtx` command.

fn main() {}
