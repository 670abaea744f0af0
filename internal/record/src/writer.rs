//! Appends records to one stream of a journal.

use std::sync::Arc;

use nvtx_journal::{ChunkHeader, Encoder, Header, Op, PAGE, PLAIN_EVENT_BYTES, Record};

use crate::chunk::Chunk;
use crate::session::Session;
use crate::store::LARGE_CHUNK;
use crate::{clock, os};

/// A new chunk has this much room to spare, for the record of how long it took to get.
const SPARE: usize = 128;

#[derive(Debug)]
pub(crate) struct Writer {
    pub(crate) session: Arc<Session>,
    chunk: Option<Chunk>,
    encoder: Encoder,
    scratch: Vec<u8>,
    stream: u32,
    /// The program's thread that writes this stream, and so waits for its new chunks.
    tid: Option<u64>,
    /// Chunks start small, since most threads record little.
    next_size: usize,
}

impl Writer {
    pub(crate) fn new(session: Arc<Session>, tid: Option<u64>) -> Self {
        let stream = session.store.count(Header::STREAMS);
        Self {
            session,
            chunk: None,
            encoder: Encoder::new(),
            scratch: Vec::new(),
            stream,
            tid,
            next_size: PAGE,
        }
    }

    /// Records an event with no details, if that takes no new chunk.
    #[inline(always)]
    pub(crate) fn try_plain(&mut self, op: Op, site: u32, time: u64) -> bool {
        let Self { chunk: Some(chunk), encoder, .. } = self else { return false };
        chunk.append(
            PLAIN_EVENT_BYTES,
            #[inline(always)]
            |free| {
                let Some(free) = free.first_chunk_mut() else { return 0 };
                encoder.plain_event(free, op, site, time)
            },
        )
    }

    /// Makes room for a few plain events, so that the wait for it falls outside the range about to open.
    pub(crate) fn make_room(&mut self) {
        if self.chunk.as_ref().is_none_or(|chunk| chunk.room() < 4 * PLAIN_EVENT_BYTES) {
            self.refill(&[]);
        }
    }

    pub(crate) fn write(&mut self, record: &Record<'_>) {
        let mut bytes = std::mem::take(&mut self.scratch);
        bytes.clear();
        self.encoder.encode(&mut bytes, record);
        if !self.put(&bytes) && !self.refill(&bytes) {
            self.session.store.count(Header::LOST);
        }
        if bytes.capacity() <= LARGE_CHUNK {
            self.scratch = bytes;
        }
    }

    fn put(&mut self, bytes: &[u8]) -> bool {
        let Some(chunk) = &mut self.chunk else { return false };
        chunk.append(bytes.len(), |free| {
            free.copy_from_slice(bytes);
            bytes.len()
        })
    }

    /// Starts a new chunk with `first`. If there is none to be had, there never will be, so a stream has no holes.
    #[cold]
    fn refill(&mut self, first: &[u8]) -> bool {
        let (start, size) = (clock::now(), self.next_size.max(ChunkHeader::BYTES + first.len() + SPARE));
        self.chunk = None;
        let chunk = os::unnoticed(|| self.session.store.chunk(self.session.process, self.stream, size));
        let Some(chunk) = chunk else { return false };
        (self.chunk, self.next_size) = (Some(chunk), (self.next_size * 4).min(LARGE_CHUNK));
        self.put(first);
        if let Some(tid) = self.tid {
            let name = b"Recorder Buffer Request";
            self.write(&Record::Call { overhead: true, tid, start, end: clock::now(), correlation: 0, name });
        }
        true
    }
}
