//! Lends CUPTI buffers, and writes what it fills them with into the journal.

use std::sync::Mutex;
use std::{mem, slice};

use nvtx_journal::{Event, PAGE, Record};

use super::records::Reader;
use super::{cupti, errors, host_functions};
use crate::lock;
use crate::reentry::{self, ReentryGuard};
use crate::writer::Writer;

/// Smaller ones make launches measurably slower, and graphs more so.
const BUFFER_BYTES: usize = 4 << 20;
/// How many buffers wait, zeroed and in memory, so that a launch never has to wait for one.
const MOST_SPARE: usize = 16;

/// In words, for CUPTI's alignment.
type Buffer = Box<[u64]>;

#[derive(Debug)]
struct Pool {
    spare: Vec<Buffer>,
    /// The buffers that CUPTI is writing to.
    lent: Vec<Buffer>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { spare: Vec::new(), lent: Vec::new() });
static SINK: Mutex<Option<Sink>> = Mutex::new(None);

#[derive(Debug)]
struct Sink {
    writer: Writer,
    reader: Reader,
    /// When the recording began. Earlier records are left over from another.
    began: u64,
    dropped: usize,
}

impl Sink {
    /// Writes the events whose parts have all come.
    fn write_joined(&mut self) {
        for event in self.reader.joins.take_ready().filter(|event| event.start >= self.began) {
            self.writer.write(&Record::Event(event));
        }
    }

    fn take_host_functions(&mut self) {
        host_functions::take().into_iter().for_each(|queued| self.reader.joins.add_callback(queued));
    }
}

/// Sends records to `writer` from now on, unless they started before the tick `began`.
pub(super) fn open(writer: Writer, began: u64) {
    host_functions::take();
    *lock(&SINK) = Some(Sink { writer, reader: Reader::default(), began, dropped: 0 });
    let mut pool = lock(&POOL);
    while pool.spare.len() < 2 {
        // Filled twice, because pages that are merely allocated as zeros fault when first written.
        let mut buffer = vec![1; BUFFER_BYTES / 8].into_boxed_slice();
        std::hint::black_box(&mut buffer).fill(0);
        pool.spare.push(buffer);
    }
}

/// Adds a record to those of the GPU.
pub(super) fn write(record: &Record<'_>) {
    if let Some(sink) = &mut *lock(&SINK) {
        sink.writer.write(record);
    }
}

/// Adds a record that every later chunk of the GPU's repeats.
pub(super) fn write_in_every_chunk(record: &Record<'_>) {
    if let Some(sink) = &mut *lock(&SINK) {
        sink.writer.write_in_every_chunk(record);
    }
}

/// Writes down what has been lost since the last call and, after the `last` flush, what still awaits a part.
pub(super) fn finish_flush(last: bool) {
    let Some(sink) = &mut *lock(&SINK) else { return };
    sink.take_host_functions();
    let without_call = if last { sink.reader.joins.finish() } else { 0 };
    sink.write_joined();
    let (untimed, dropped) = (mem::take(&mut sink.reader.untimed), mem::take(&mut sink.dropped));
    let mut warn = |warning: &str| sink.writer.write(&Record::Warning(warning));
    errors::take().iter().for_each(|warning| warn(warning));
    if untimed > 0 {
        warn(&format!(
            "{untimed} GPU records were left out, because they had not finished or had impossible times."
        ));
    }
    if without_call > 0 {
        warn(&format!(
            "{without_call} CUDA events or host callbacks were left out, for lack of their calls."
        ));
    }
    if dropped > 0 {
        warn(&format!("CUPTI dropped {dropped} GPU records, so some of the idle time may have been work."));
    }
}

/// Discards records from now on.
pub(super) fn close() {
    lock(&SINK).take();
}

/// Frees every buffer, those that CUPTI never gave back included.
///
/// # Safety
/// CUPTI has been finalised.
pub(super) unsafe fn free_all() {
    *lock(&POOL) = Pool { spare: Vec::new(), lent: Vec::new() };
}

/// Always gives a buffer: before 12.9, CUPTI crashes on a null one. Memory stays bounded all the same,
/// since writing records out is several times quicker than making them.
pub(super) extern "C" fn request(start: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    reentry::guarded(|| {
        let mut pool = lock(&POOL);
        let buffer = pool.spare.pop().unwrap_or_else(|| vec![0; BUFFER_BYTES / 8].into_boxed_slice());
        pool.lent.push(buffer);
        if let Some(buffer) = pool.lent.last_mut() {
            (*start, *size, *most_records) = (buffer.as_mut_ptr().cast(), BUFFER_BYTES, 0);
        }
    });
}

/// # Safety
/// CUPTI is the caller.
pub(super) unsafe extern "C" fn complete(
    context: usize,
    stream: u32,
    start: *mut u8,
    _: usize,
    valid: usize,
) {
    let _guard = ReentryGuard::enter();
    // One that is not ours was left behind by an earlier client.
    let ours = lock(&POOL).lent.extract_if(.., |buffer| buffer.as_ptr().addr() == start.addr()).next();
    let Some((mut buffer, cupti)) = ours.zip(cupti::loaded()) else { return };
    // SAFETY: CUPTI is done with the buffer, which is that long at least.
    let bytes = unsafe { slice::from_raw_parts(buffer.as_ptr().cast::<u8>(), valid.min(BUFFER_BYTES)) };
    if let Some(sink) = &mut *lock(&SINK) {
        sink.take_host_functions();
        let whole = cupti.each_record(bytes, |record| {
            // SAFETY: CUPTI wrote the record.
            match unsafe { sink.reader.read(cupti, record) } {
                Some(
                    Record::Call { start, .. }
                    | Record::Work { start, .. }
                    | Record::Event(Event { start, .. }),
                ) if start < sink.began => {}
                Some(record) => sink.writer.write(&record),
                None => {}
            }
        });
        sink.write_joined();
        if !whole {
            errors::add(
                "An unfinished CUPTI record hid those after it, so some GPU work may be missing.".into(),
            );
        }
        sink.dropped += cupti.dropped(context, stream);
    }
    clear(&mut buffer, valid);
    let mut pool = lock(&POOL);
    if pool.spare.len() < MOST_SPARE {
        pool.spare.push(buffer);
    }
}

/// Zeroes what CUPTI wrote: `valid` bytes, and any unfinished record after them. The pages past that are
/// not touched, so a thread that makes few records takes little memory.
fn clear(buffer: &mut [u64], valid: usize) {
    for (index, page) in buffer.chunks_mut(PAGE / 8).enumerate() {
        if index * PAGE >= valid && page.iter().all(|&word| word == 0) {
            return;
        }
        page.fill(0);
    }
}
