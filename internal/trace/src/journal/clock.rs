//! Turns a journal's ticks into nanoseconds from its start.

use super::{ClockReading, Header};
use crate::file::LATEST;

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

/// A map that never runs backwards, so it keeps order and nesting.
#[derive(Debug)]
pub(super) struct Clock(Vec<Piece>);

impl Clock {
    pub(super) fn new(header: &Header, mut readings: Vec<ClockReading>) -> Self {
        let start = header.start;
        readings
            .retain(|reading| header.cycle_counter && reading.ticks > start.ticks && reading.ns > start.ns);
        readings.sort_unstable();
        let last = readings.last().copied();
        let mut pieces = vec![Piece { ticks: start.ticks, ns: 0, end_ns: LATEST, slope: 1 << 32 }];
        for reading in readings {
            let (ns, index) = ((reading.ns - start.ns).min(LATEST), pieces.len() - 1);
            let piece = &mut pieces[index];
            let apart = ns >= piece.ns + SPACING_NS
                && last.is_some_and(|last| last.ns.saturating_sub(reading.ns) >= SPACING_NS);
            if reading.ticks > piece.ticks && ns > piece.ns && (apart || Some(reading) == last) {
                let slope = (u128::from(ns - piece.ns) << 32) / u128::from(reading.ticks - piece.ticks);
                (piece.slope, piece.end_ns) = (slope.try_into().unwrap_or(u64::MAX), ns);
                let next = Piece { ticks: reading.ticks, ns, end_ns: LATEST, slope: piece.slope };
                pieces.push(next);
            }
        }
        Self(pieces)
    }

    /// A converter that is quickest when each time is near the one before.
    pub(super) fn converter(&self) -> impl FnMut(u64) -> u64 {
        let (mut piece, mut covered) = (self.0[0], 0..0);
        move |ticks| {
            if !covered.contains(&ticks) {
                let next = self.0.partition_point(|piece| piece.ticks <= ticks).max(1);
                piece = self.0[next - 1];
                covered = piece.ticks..self.0.get(next).map_or(u64::MAX, |next| next.ticks);
            }
            let elapsed = (u128::from(ticks.saturating_sub(piece.ticks)) * u128::from(piece.slope)) >> 32;
            (u128::from(piece.ns) + elapsed).min(piece.end_ns.into()) as u64
        }
    }
}
