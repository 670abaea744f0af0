//! The calls that may have submitted work, sorted so that work can find its own.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Call, Capture, Id, Interval, List, ProcessId, Thread, ThreadId, Work, enumerate};

use super::rows::Submitter;
use crate::base::{Cause, Classifier};
use crate::index::cursor::RangeCursor;
use crate::index::paths::Paths;

/// How many enclosing calls are searched for a call's own id. Real calls nest two or three deep.
const DEEPEST_NESTING: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Candidate {
    process: ProcessId,
    correlation: u32,
    call: Submitter,
}

/// Every call that has a correlation id, by process, id and time.
pub(super) struct Candidates(List<Candidate>);

impl Candidates {
    pub(super) fn new(capture: &Capture, paths: &mut Paths) -> Self {
        let (mut candidates, mut classifier) = (Self(List::new()), Classifier::for_calls(&capture.strings));
        for (id, thread) in enumerate(&capture.threads) {
            candidates.add_thread(id, thread, paths, &mut classifier);
        }
        candidates.0.finish();
        candidates
    }

    fn add_thread(&mut self, id: ThreadId, thread: &Thread, paths: &mut Paths, classifier: &mut Classifier) {
        let (mut ranges, mut enclosing) = (RangeCursor::new(thread), Vec::<Call>::new());
        let mut last_module_load = None;
        for (index, call) in (0..).zip(&thread.calls) {
            let position = ranges.position_at(call.start, paths);
            while enclosing.pop_if(|outer| outer.end < call.end).is_some() {}
            // A driver call inside a runtime call may share its id. The outer one submits.
            let mut outer_calls = enclosing.iter().rev().take(DEEPEST_NESTING);
            if call.correlation != 0 && outer_calls.all(|outer| outer.correlation != call.correlation) {
                enclosing.push(call);
                let follows_module_load = last_module_load.is_some_and(|load| index - load <= 2);
                let submitter = Submitter {
                    thread: id,
                    index,
                    time: call.interval(),
                    name: call.name,
                    position,
                    follows_module_load,
                };
                self.0.push(Candidate {
                    process: thread.process,
                    correlation: call.correlation,
                    call: submitter,
                });
            }
            if classifier.cause(call.name) == Cause::ModuleLoad {
                last_module_load = Some(index);
            }
        }
    }

    /// Finds the call of a piece of work. It is quickest when work comes nearly in the order of its ids.
    ///
    /// Among calls that share an id because it wrapped, that is the last one before the work. A call
    /// just after the work wins over one long before it, since the two clocks can disagree a little.
    pub(super) fn finder(&self) -> impl FnMut(&Work) -> Option<Submitter> {
        // Processes that share a device take turns, each far from the others in the list.
        let mut lookups: [_; 8] = std::array::from_fn(|_| self.0.lookup());
        move |work| {
            let lookup = &mut lookups[work.process.index() % 8];
            let mut place = lookup.find(|key| key <= (work.process, work.correlation, work.start));
            let with_its_id = |found: Option<Candidate>| {
                Some(
                    found
                        .filter(|found| {
                            (found.process, found.correlation) == (work.process, work.correlation)
                        })?
                        .call,
                )
            };
            match (with_its_id(lookup.before(place)), with_its_id(lookup.next(&mut place))) {
                (Some(last), Some(next))
                    if next.time.start - work.start < (work.start - last.time.start) / 1000 =>
                {
                    Some(next)
                }
                (last, next) => last.or(next),
            }
        }
    }
}

impl Row for Candidate {
    type Key = (ProcessId, u32, u64);

    #[inline]
    fn key(&self) -> Self::Key {
        (self.process, self.correlation, self.call.time.start)
    }

    #[inline]
    fn interval(&self) -> Interval {
        self.call.time
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.serial::<0>(self.correlation);
        self.call.write(out);
    }

    #[inline(always)]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (process, correlation) = (ProcessId(input.u32()?), input.serial::<0>()? as u32);
        Some(Self { process, correlation, call: Submitter::read(input)? })
    }
}
