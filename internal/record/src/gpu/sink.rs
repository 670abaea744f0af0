//! Writes the GPU's records into the journal, and says what was lost on the way.

use std::mem;
use std::sync::Mutex;

use nvtx_journal::{Event, MemoryOperation, Record};

use super::cupti::Cupti;
use super::finalize::{Callers, Seen};
use super::records::Reader;
use super::{errors, failure, flusher, host_functions, memory};
use crate::lock;
use crate::session::Session;
use crate::writer::Writer;

const NOTHING: Seen = Seen { callers: Callers::NONE, has_graphs: false };

static SINK: Mutex<Option<Sink>> = Mutex::new(None);

#[derive(Debug)]
pub(super) struct Sink {
    writer: Writer,
    reader: Reader,
    /// When the recording began. Earlier records are left over from another, or from turning it on.
    began: u64,
    dropped: usize,
    seen: Seen,
}

impl Sink {
    /// # Safety
    /// As for [`Reader::read`].
    pub(super) unsafe fn take(&mut self, cupti: &Cupti, record: &[u8]) {
        // SAFETY: as the caller promises.
        let Some(record) = (unsafe { self.reader.read(cupti, record) }) else { return };
        match record {
            Record::Call { tid, .. } if flusher::is_thread(tid) => return,
            Record::Call { tid, name, .. } => {
                self.seen.callers = self.seen.callers.and(tid);
                self.seen.has_graphs |= name.ends_with(b"GraphLaunch");
            }
            Record::Work { graph_node, .. } => self.seen.has_graphs |= graph_node != 0,
            _ => {}
        }
        match record {
            Record::Call { start, .. } | Record::Work { start, .. } | Record::Event(Event { start, .. })
                if start < self.began => {}
            _ => self.writer.write(&record),
        }
    }

    pub(super) fn count_dropped(&mut self, count: usize) {
        self.dropped += count;
    }

    /// Writes the events whose parts have all come.
    fn write_joined(&mut self) {
        let of_memory = self.reader.memory.take_ready().chain(memory::take());
        for event in self.reader.joins.take_ready().chain(of_memory).filter(|event| event.start >= self.began)
        {
            self.writer.write(&Record::Event(event));
        }
    }

    fn take_host_functions(&mut self) {
        host_functions::take().into_iter().for_each(|queued| self.reader.joins.add_callback(queued));
    }
}

/// Sends records to the session's journal from now on or, if it `is_held`, once it is told to [`begin_at`] a time.
pub(super) fn open(session: &Session, is_held: bool) {
    host_functions::take();
    let (writer, began) =
        (session.new_writer(), if is_held { u64::MAX } else { session.store.header.start.ticks });
    *lock(&SINK) = Some(Sink { writer, reader: Reader::default(), began, dropped: 0, seen: NOTHING });
}

pub(super) fn begin_at(time: u64) {
    if let Some(sink) = &mut *lock(&SINK) {
        sink.began = time;
    }
}

/// What the records so far show of the program.
pub(super) fn seen() -> Seen {
    lock(&SINK).as_ref().map_or(NOTHING, |sink| sink.seen)
}

/// Discards records from now on.
pub(super) fn close() {
    lock(&SINK).take();
}

/// Has `give` hand over some of CUPTI's records, unless no recording wants them.
pub(super) fn take_records(give: impl FnOnce(&mut Sink)) {
    if let Some(sink) = &mut *lock(&SINK) {
        sink.take_host_functions();
        give(sink);
        sink.write_joined();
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

/// Writes down what has been lost since the last call and, after the `last` flush, what still awaits a part. If the
/// flush `was_forced`, it has shown what a failed GPU left unfinished.
pub(super) fn finish_flush(was_forced: bool, last: bool) {
    let Some(sink) = &mut *lock(&SINK) else { return };
    sink.take_host_functions();
    let without_call = if last { sink.reader.joins.finish() } else { 0 };
    sink.reader.memory.finish_flush(last);
    sink.write_joined();
    let (untimed, dropped) = (mem::take(&mut sink.reader.untimed), mem::take(&mut sink.dropped));
    let unfinished = mem::take(&mut sink.reader.unfinished);
    let has_failed = was_forced && failure::write(&mut sink.writer, &unfinished, untimed);
    // The report of a failure already says that work did not finish.
    if untimed > 0 && !has_failed {
        errors::add_loss(format!(
            "{untimed} GPU records were left out, because they had not finished or had impossible times."
        ));
    }
    if without_call > 0 {
        errors::add(format!(
            "{without_call} CUDA events or host callbacks were left out, for lack of their calls."
        ));
    }
    if dropped > 0 {
        sink.writer.write(&Record::Event(memory::of_process(MemoryOperation::Missed)));
        errors::add_loss(format!(
            "CUPTI dropped {dropped} GPU records, so some of the idle time may have been work."
        ));
    }
    errors::take().iter().for_each(|warning| sink.writer.write(&Record::Warning(warning)));
    sink.writer.write(&Session::progress(!last));
}
