//! The compact layout: the model's tables, one after another, in blocks.
//!
//! ```text
//! block   kind: u32, owner: u32, length: u32, then `length` bytes of rows
//! ```
//!
//! The owner is the thread, device or track that the rows belong to. Rows refer only to earlier
//! blocks, so any prefix of the file makes sense. `docs/internals/capture-format.md` lists each kind's row.

mod kinds;
mod read;
mod validate;
mod version1;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;
