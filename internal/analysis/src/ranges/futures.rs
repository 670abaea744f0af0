//! Gathers the polls of each future, which may be on any threads, into one call.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Interval, List, ProcessId, Range};

use crate::base::add;
use crate::index::{PathId, SiteId};

/// One poll, or the start/end range that spans a future's life.
#[derive(Clone, Copy, Debug)]
struct Piece {
    process: ProcessId,
    task: u64,
    site: SiteId,
    time: Interval,
    /// The path of a poll.
    path: Option<PathId>,
}

/// One future.
pub(super) struct Future {
    pub site: SiteId,
    pub polls: u64,
    /// The summed length of its polls.
    pub busy_ns: u64,
    pub life: Interval,
    pub first_polled_in: Option<PathId>,
}

/// The pieces of every future. Sorting them brings each future's together.
#[derive(Default)]
pub(super) struct Futures(List<Piece>);

impl Futures {
    /// Adds a poll, which has a `path`, or a future's life.
    pub(super) fn add(&mut self, process: ProcessId, site: SiteId, range: &Range, path: Option<PathId>) {
        self.0.push(Piece { process, task: range.task, site, time: range.interval(), path });
    }

    pub(super) fn finish(mut self) -> Self {
        self.0.finish();
        self
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Future> {
        let mut pieces = self.0.iter();
        std::iter::from_fn(move || {
            let first = *pieces.peek()?;
            let mut future =
                Future { site: first.site, polls: 0, busy_ns: 0, life: first.time, first_polled_in: None };
            while let Some(piece) = pieces.next_if(|piece| piece.key() == first.key()) {
                future.life = future.life.hull(piece.time);
                if let Some(path) = piece.path {
                    future.polls += 1;
                    add(&mut future.busy_ns, piece.time.ns());
                    future.first_polled_in.get_or_insert(path);
                }
            }
            Some(future)
        })
    }
}

impl Row for Piece {
    type Key = (ProcessId, u64, SiteId);

    fn key(&self) -> Self::Key {
        (self.process, self.task, self.site)
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.process.0);
        out.serial::<0>(self.task);
        out.uint(self.site.0);
        out.interval(self.time);
        out.uint(self.path.unwrap_or(PathId::ROOT).0);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self {
            process: ProcessId(input.u32()?),
            task: input.serial::<0>()?,
            site: SiteId(input.u32()?),
            time: input.interval()?,
            path: Some(PathId(input.u32()?)).filter(|&path| path != PathId::ROOT),
        })
    }
}
