//! Explains why a GPU sat idle, from nvtx-kit, Nsight Systems or PyTorch traces.

mod error;
#[doc(hidden)]
pub mod import;

pub use error::{Error, ErrorKind};
