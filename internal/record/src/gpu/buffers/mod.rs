//! Lends CUPTI buffers, and hands the records in them to the [`sink`].

mod loan;
mod pool;

use std::collections::VecDeque;
use std::slice;
use std::sync::{Mutex, MutexGuard};

use loan::{LONGEST_RECORD, Loan};
use nvtx_journal::FastMap;
use pool::BUFFER_BYTES;
pub(super) use pool::prepare;

use super::cupti::{self, Cupti};
use super::{errors, sink};
use crate::lock;
use crate::reentry::{self, ReentryGuard};

/// The buffers that CUPTI holds, oldest first. Whoever reads records holds this lock meanwhile.
static LOANS: Mutex<VecDeque<Loan>> = Mutex::new(VecDeque::new());

fn loans() -> MutexGuard<'static, VecDeque<Loan>> {
    let mut loans = lock(&LOANS);
    loans.extend(pool::take_newly_lent().into_iter().map(Loan::new));
    loans
}

/// Writes out the finished records of the buffers that CUPTI withholds. Returns how many bytes of those
/// buffers hold nothing else.
pub(super) fn read_withheld(cupti: &Cupti) -> usize {
    let (mut loans, mut sizes) = (loans(), FastMap::default());
    let mut size_of = |kind| *sizes.entry(kind).or_insert_with(|| cupti.record_size(kind, LONGEST_RECORD));
    for loan in &mut *loans {
        sink::take_records(|sink| {
            // SAFETY: CUPTI wrote each record and has completed it, and the loan gives it once.
            loan.read_finished(&mut size_of, &mut |record| unsafe { sink.take(cupti, record) })
        });
    }
    BUFFER_BYTES * loans.iter().filter(|loan| loan.is_spent()).count()
}

/// Whether the last flush left work that has yet to finish.
pub(super) fn await_work() -> bool {
    !loans().iter().all(Loan::is_spent)
}

/// Frees every buffer, those that CUPTI never gave back included.
///
/// # Safety
/// CUPTI has been finalised.
pub(super) unsafe fn free_all() {
    *loans() = VecDeque::new();
    pool::empty();
}

/// Always gives a buffer: before 12.9, CUPTI crashes on a null one.
pub(super) extern "C" fn request(start: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    (*start, *size, *most_records) = (reentry::guarded(pool::lend), BUFFER_BYTES, 0);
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
    let mut loans = loans();
    // One that is not ours was left behind by an earlier client.
    let ours = loans.iter().position(|loan| loan.buffer.start() == start).and_then(|at| loans.remove(at));
    let Some((loan, cupti)) = ours.zip(cupti::loaded()) else { return };
    // SAFETY: CUPTI is done with the buffer, which is that long at least.
    let bytes = unsafe { slice::from_raw_parts(loan.buffer.start(), valid.min(BUFFER_BYTES)) };
    sink::take_records(|sink| {
        let is_whole = cupti.each_record(bytes, |record| {
            if !loan.has_read(bytes.len() - record.len()) {
                // SAFETY: CUPTI wrote the record, and it has not been read.
                unsafe { sink.take(cupti, record) };
            }
        });
        if !is_whole {
            errors::add_loss(
                "An unfinished CUPTI record hid those after it, so some GPU work may be missing.".into(),
            );
        }
        sink.count_dropped(cupti.dropped(context, stream));
    });
    pool::recycle(loan.buffer);
}
