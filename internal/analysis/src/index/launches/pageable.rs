//! Which calls copy to or from pageable memory. Only the copy's record on the device says so.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Id, List, ThreadId};

use super::rows::Submitter;

#[derive(Clone, Copy, Debug)]
struct PageableCall {
    thread: ThreadId,
    index: u64,
    /// When it returned. Once finished, the latest that it or an earlier one on its thread did.
    end: u64,
}

/// The calls that submitted a pageable copy.
#[derive(Clone, Debug, Default)]
pub(crate) struct PageableCalls(List<PageableCall>);

impl PageableCalls {
    pub(super) fn add(&mut self, call: &Submitter) {
        self.0.push(PageableCall { thread: call.thread, index: call.index, end: call.time.end });
    }

    pub(super) fn finish(&mut self) {
        self.0.finish();
        let mut latest = (ThreadId::default(), 0);
        self.0.rewrite(|call| {
            latest = latest.max((call.thread, call.end));
            PageableCall { end: latest.1, ..call }
        });
    }

    /// Tells, from a call's thread, index and start, whether it is one of them or lies inside one. The
    /// driver calls inside a runtime call do its copying.
    pub(crate) fn tester(&self) -> impl FnMut(ThreadId, u64, u64) -> bool {
        // Threads take turns, each far from the others in the list.
        let mut lookups: [_; 8] = std::array::from_fn(|_| self.0.lookup());
        let is_empty = self.0.is_empty();
        move |thread, index, start| {
            if is_empty {
                return false;
            }
            let lookup = &mut lookups[thread.index() % 8];
            let place = lookup.find(|key| key <= (thread, index));
            lookup
                .before(place)
                .is_some_and(|last| last.thread == thread && (last.index == index || start < last.end))
        }
    }
}

impl Row for PageableCall {
    type Key = (ThreadId, u64);

    fn key(&self) -> Self::Key {
        (self.thread, self.index)
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.thread.0);
        out.serial::<0>(self.index);
        out.instant(self.end);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self { thread: ThreadId(input.u32()?), index: input.serial::<0>()?, end: input.instant()? })
    }
}
