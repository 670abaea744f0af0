//! Turns a journal's ticks into nanoseconds from its start.

use std::ops::Range;

use nvtx_journal::{ClockReading, Header};

use crate::interval::LATEST;

/// Readings closer than this would add their jitter to the slope between them.
const SPACING_NS: u64 = 500_000_000;

/// A straight line from one reading to the next. The last one carries on for ever.
#[derive(Clone, Copy, Debug)]
struct Piece {
    ticks: u64,
    ns: u64,
    end_ns: u64,
    /// Nanoseconds a tick, times 2³².
    slope: u64,
}

/// Turns ticks into nanoseconds. It never runs backwards, so it keeps order and nesting.
#[derive(Debug)]
pub(super) struct Clock {
    pieces: Vec<Piece>,
    /// The piece that was last used, and the ticks that it covers. Most times are near the one before.
    current: Piece,
    covered: Range<u64>,
}

impl Clock {
    pub(super) fn new(header: &Header, mut readings: Vec<ClockReading>) -> Self {
        let start = header.start;
        readings
            .retain(|reading| header.cycle_counter && reading.ticks > start.ticks && reading.ns > start.ns);
        readings.sort_unstable();
        let last = readings.last().copied().unwrap_or_default();
        let mut pieces = Vec::new();
        let mut piece = Piece { ticks: start.ticks, ns: 0, end_ns: LATEST, slope: 1 << 32 };
        for reading in readings {
            let ns = (reading.ns - start.ns).min(LATEST);
            let is_later = reading.ticks > piece.ticks && ns > piece.ns;
            let is_spaced = ns >= piece.ns + SPACING_NS && last.ns.saturating_sub(reading.ns) >= SPACING_NS;
            if is_later && (is_spaced || reading == last) {
                let slope = (u128::from(ns - piece.ns) << 32) / u128::from(reading.ticks - piece.ticks);
                let slope = slope.try_into().unwrap_or(u64::MAX);
                pieces.push(Piece { end_ns: ns, slope, ..piece });
                piece = Piece { ticks: reading.ticks, ns, end_ns: LATEST, slope };
            }
        }
        pieces.push(piece);
        Self { pieces, current: piece, covered: 0..0 }
    }

    /// The nanoseconds from the journal's start to `ticks`.
    #[inline(always)]
    pub(super) fn ns(&mut self, ticks: u64) -> u64 {
        if !self.covered.contains(&ticks) {
            self.find_piece(ticks);
        }
        let piece = &self.current;
        let elapsed = (u128::from(ticks.saturating_sub(piece.ticks)) * u128::from(piece.slope)) >> 32;
        (u128::from(piece.ns) + elapsed).min(piece.end_ns.into()) as u64
    }

    #[cold]
    fn find_piece(&mut self, ticks: u64) {
        let next = self.pieces.partition_point(|piece| piece.ticks <= ticks).max(1);
        self.current = self.pieces[next - 1];
        self.covered = self.current.ticks..self.pieces.get(next).map_or(u64::MAX, |next| next.ticks);
    }
}
