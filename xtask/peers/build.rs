//! Compiles the C side of the benchmarks against the headers that `.ci/install` fetches.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=src/ranges.c");
    println!("cargo::rerun-if-env-changed=NVTX_KIT_TOOLS");
    let default = || env::home_dir().unwrap_or_default().join(".cache/nvtx-kit");
    let tools = env::var_os("NVTX_KIT_TOOLS").map_or_else(default, PathBuf::from);
    let headers = tools.join("nvidia-nvtx-13.5.76/nvidia/cu13/include");
    assert!(headers.is_dir(), "{} is missing; .ci/install fetches it", headers.display());
    cc::Build::new().file("src/ranges.c").include(headers).opt_level(3).compile("ranges");
}
