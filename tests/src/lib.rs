//! What the cross-crate tests and `xtask` share.

pub mod dependencies;
pub mod syncs;
pub mod tools;

use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("`tests` is inside the workspace")
}

/// A file under `tests/data`.
pub fn data(path: &str) -> PathBuf {
    root().join("tests/data").join(path)
}
