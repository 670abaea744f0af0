//! Gathers the polls of each future, which may be on any threads, into one call.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Interval, List, Payload, ProcessId, Range, ThreadId, enumerate};

use super::edges::{Edges, Recording};
use super::examples::RangeCall;
use super::partial_futures::UsualFutures;
use crate::base::add;
use crate::index::{PathId, SiteId, Sites};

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
    process: ProcessId,
    pub site: SiteId,
    /// Its range is `cut_short` if the recording or narrowing cut it.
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
    fn new(Piece { process, thread, site, range, path, .. }: Piece) -> Self {
        let call = RangeCall::new(thread, path.is_none(), range);
        Self {
            process,
            site,
            call,
            polls: 0,
            busy_ns: 0,
            has_life: false,
            first_polled_in: None,
            first_payload: None,
        }
    }

    fn key(&self) -> (ProcessId, u64, SiteId) {
        (self.process, self.call.range.task, self.site)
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
pub(crate) struct Futures {
    pieces: List<Piece>,
    /// Under narrowing, all the pieces that the same sites have in the whole capture, and the time that counts.
    unnarrowed: Option<(List<Piece>, Interval)>,
    usual: UsualFutures,
}

impl Futures {
    pub(super) fn add(&mut self, piece: Piece) {
        self.pieces.push(piece);
    }

    pub(super) fn finish(mut self, edges: &Edges, sites: &Sites) -> Self {
        if self.pieces.is_empty() {
            return self;
        }
        self.pieces.finish();
        self.unnarrowed = edges.is_narrowed.then(|| (self.unnarrowed_pieces(edges, sites), edges.time));
        let all = self.unnarrowed.as_ref().map_or(&self.pieces, |(all, _)| all);
        self.usual = UsualFutures::new(|| gathered(all), Recording::new(edges.whole));
        self
    }

    fn unnarrowed_pieces(&self, edges: &Edges, sites: &Sites) -> List<Piece> {
        let (mut is_wanted, mut all) = (vec![false; sites.count()], List::new());
        self.pieces.iter().for_each(|piece| is_wanted[piece.site] = true);
        for (id, thread) in enumerate(&edges.whole.threads) {
            for (list, path) in [(&thread.ranges, Some(PathId::ROOT)), (&thread.spans, None)] {
                let piece = |range: Range| Piece {
                    process: thread.process,
                    thread: id,
                    site: sites.of(range.label),
                    range,
                    path,
                };
                all.extend(
                    list.iter().filter(|range| range.task != 0).map(piece).filter(|it| is_wanted[it.site]),
                );
            }
        }
        all.finish();
        all
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Future> {
        let mut unnarrowed = self.unnarrowed.as_ref().map(|(all, time)| (gathered(all), *time));
        gathered(&self.pieces).map(move |mut future| {
            let Some((all, time)) = &mut unnarrowed else {
                future.call.range.cut_short = self.usual.is_cut(&future);
                return future;
            };
            // Narrowing to a range drops the start/end range that spans a life. It is whole if it has all its polls.
            let whole = all.find(|whole| whole.key() == future.key()).filter(|whole| {
                let is_in_time = time.start <= whole.call.range.start && whole.call.range.end <= time.end;
                is_in_time && whole.polls == future.polls && !self.usual.is_cut(whole)
            });
            future.call.range =
                whole.map_or(Range { cut_short: true, ..future.call.range }, |it| it.call.range);
            future
        })
    }
}

/// The futures of sorted pieces. Only those with a piece that was cut are `cut_short`.
fn gathered(pieces: &List<Piece>) -> impl Iterator<Item = Future> {
    let mut pieces = pieces.iter();
    std::iter::from_fn(move || {
        let first = *pieces.peek()?;
        let mut future = Future::new(first);
        while let Some(piece) = pieces.next_if(|piece| piece.key().0 == first.key().0) {
            future.add(piece);
        }
        Some(future)
    })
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
