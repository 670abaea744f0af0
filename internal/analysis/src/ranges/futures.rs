//! Gathers the polls of each future, which may be on any threads, into one call.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{List, Payload, ProcessId, Range, ThreadId};

use super::examples::RangeCall;
use crate::base::add;
use crate::index::{PathId, SiteId};

/// One poll, or the start/end range that spans a future's life.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub process: ProcessId,
    pub thread: ThreadId,
    pub site: SiteId,
    /// It is `cut_short` if either end was cut.
    pub range: Range,
    /// The path of a poll, or the root where paths do not matter.
    pub path: Option<PathId>,
}

/// One future.
pub(crate) struct Future {
    pub site: SiteId,
    pub call: RangeCall,
    pub(super) polls: u64,
    /// The summed length of its polls.
    pub(super) busy_ns: u64,
    /// A start/end range spans its life.
    pub(super) has_life: bool,
    pub(super) first_polled_in: Option<PathId>,
    /// The payload that it began with.
    first_payload: Option<Payload>,
}

impl Future {
    fn new(Piece { thread, site, range, path, .. }: Piece) -> Self {
        let call = RangeCall::new(thread, path.is_none(), range);
        Self { site, call, polls: 0, busy_ns: 0, has_life: false, first_polled_in: None, first_payload: None }
    }

    /// Takes its polls in order of time, and then its life.
    fn add(&mut self, Piece { thread, range, path, .. }: Piece) {
        let RangeCall { range: whole, place } = &mut self.call;
        (whole.start, whole.end) = (whole.start.min(range.start), whole.end.max(range.end));
        whole.cut_short |= range.cut_short;
        // Every piece repeats the first payload, so one that differs was recorded later.
        self.first_payload = self.first_payload.or(range.payload);
        if whole.payload.is_none() || (range.payload.is_some() && range.payload != self.first_payload) {
            whole.payload = range.payload;
        }
        if range.interval().ns() >= place.time.ns() {
            *place = RangeCall::new(thread, path.is_none(), range).place;
        }
        match path {
            Some(path) => {
                self.polls += 1;
                add(&mut self.busy_ns, range.interval().ns());
                self.first_polled_in.get_or_insert(path);
            }
            None => self.has_life = true,
        }
    }
}

/// The pieces of every future. Sorting them brings each future's together.
#[derive(Default)]
pub(crate) struct Futures(List<Piece>);

impl Futures {
    pub(super) fn add(&mut self, piece: Piece) {
        self.0.push(piece);
    }

    pub(super) fn finish(mut self) -> Self {
        self.0.finish();
        self
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Future> {
        let mut pieces = self.0.iter();
        std::iter::from_fn(move || {
            let first = *pieces.peek()?;
            let mut future = Future::new(first);
            while let Some(piece) = pieces.next_if(|piece| piece.key().0 == first.key().0) {
                future.add(piece);
            }
            Some(future)
        })
    }
}

impl Row for Piece {
    /// Which future, whether this is its life, and when.
    type Key = ((ProcessId, u64, SiteId), bool, u64);

    fn key(&self) -> Self::Key {
        ((self.process, self.range.task, self.site), self.path.is_none(), self.range.start)
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.uint(self.thread.0);
        out.uint(self.site.0);
        out.serial::<0>(self.range.task);
        Range { task: 0, ..self.range }.write(out);
        out.uint(self.path.map_or(0, |path| u64::from(path.0) + 1));
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self {
            process: ProcessId(input.u32()?),
            thread: ThreadId(input.u32()?),
            site: SiteId(input.u32()?),
            range: Range { task: input.serial::<0>()?, ..Range::read(input)? },
            path: input.uint()?.checked_sub(1).map(|path| PathId(path as u32)),
        })
    }
}
