//! Reads the journal that a recorder writes while the program runs.
//!
//! The file is read once, from front to back, and memory does not grow with its events:
//!
//! ```text
//! chunks     finds the chunks that the file had when its header was read
//! stream     decodes a chunk's records, using `nesting` to pair pushes with pops, and `stacks`
//! assemble   collects what the streams say, with times in ticks
//! finish     turns that into a capture, once every clock reading and category name is known
//! ```

mod assemble;
mod chunks;
mod clock;
mod finish;
mod labels;
mod ledger;
mod nesting;
mod reentries;
mod running;
mod spans;
mod stacks;
mod stream;
mod windows;

use std::collections::BTreeMap;
use std::io::Read;

use self::assemble::Assembly;
use self::chunks::Chunks;
use self::stream::Stream;
use crate::error::ReadError;
use crate::model::Capture;

/// Reads a journal from just after its preamble.
pub(crate) fn read(input: impl Read, version: u32) -> Result<Capture, ReadError> {
    let mut chunks = Chunks::open(input, version)?;
    let (mut assembly, mut streams) = (Assembly::default(), BTreeMap::new());
    while let Some(chunk) = chunks.next()? {
        if version > 1 && chunk.records.is_empty() {
            // Its writer has yet to say what process it is in.
            assembly.readings.push(chunk.header.clock);
            continue;
        }
        let stream = streams
            .entry(chunk.header.stream)
            .or_insert_with(|| Stream::new(assembly.process(chunk.header.process), version));
        stream.read_chunk(&mut assembly, &chunk);
    }
    for stream in streams.into_values() {
        stream.end(&mut assembly);
    }
    Ok(finish::finish(assembly, &chunks.close()?))
}
