//! Uses all of `nvtx`, for tests that run it under one tool or another.
//!
//! Usage: `annotated features|tasks|raw [CAPTURE]`. Given a path, it profiles itself and saves there.

mod features;
mod raw;
mod tasks;

use std::alloc::System;
use std::env;

#[global_allocator]
static ALLOCATOR: nvtx::alloc::Traced<System> = nvtx::alloc::Traced::new(System).with_floor(3 << 20);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let work = match env::args().nth(1).as_deref() {
        Some("features") => features::run,
        Some("tasks") => tasks::run,
        Some("raw") => raw::run,
        _ => return Err("usage: annotated features|tasks|raw [CAPTURE]".into()),
    };
    match env::args().nth(2) {
        Some(path) => nvtx_profile::profile(work)?.1.save(path)?,
        None => work(),
    }
    Ok(())
}
