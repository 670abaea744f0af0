//! The range that the flight recorder watches, and what becomes of a slow call of it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{io, process};

use super::board::{Board, Word};
use crate::{gate, os};

/// CUPTI is finalised a little over a second after a capture, which holds up a call that is not to blame.
const AFTER_CAPTURE_NS: u64 = 2_000_000_000;

/// Which calls are slow.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    /// The range's name, or the end of its path.
    pub range: String,
    /// The longest that a call may take.
    pub limit: Duration,
}

impl Trigger {
    pub(super) fn post(&self, board: &Board) -> io::Result<()> {
        board.set_name(&self.range)?;
        board.word(Word::Limit).store(self.limit.as_nanos() as u64, Relaxed);
        board.set(Word::IsWatching, true);
        Ok(())
    }
}

/// A call that took longer than the [`Trigger`] allows.
#[derive(Clone, Copy, Debug)]
pub struct SlowCall {
    /// Its process.
    pub pid: u32,
    /// When it began, on `CLOCK_MONOTONIC`.
    pub start_ns: u64,
    /// How long it took.
    pub length: Duration,
}

impl SlowCall {
    pub(super) fn waiting_on(board: &Board) -> Option<Self> {
        let length = Some(board.word(Word::SlowLength).load(Acquire)).filter(|&length| length != 0)?;
        let [pid, start_ns] = [Word::SlowProcess, Word::SlowStart].map(|word| board.word(word).load(Relaxed));
        Some(Self { pid: pid as u32, start_ns, length: Duration::from_nanos(length) })
    }

    /// Forgets the one that waits, and takes the next that begins after `pause`.
    pub(super) fn await_next(board: &Board, pause: Duration) {
        board
            .word(Word::WatchFrom)
            .store(os::monotonic_ns().saturating_add(pause.as_nanos() as u64), Relaxed);
        board.word(Word::SlowLength).store(0, Relaxed);
        board.word(Word::SlowProcess).store(0, Release);
    }
}

/// The trigger, as a recorded process has it.
#[derive(Debug)]
pub(super) struct Watch {
    board: &'static Board,
    range: Vec<u8>,
}

static WATCH: OnceLock<Watch> = OnceLock::new();
/// This process ignores the calls that began before this time, since a capture may have held them up.
static HEED_FROM: AtomicU64 = AtomicU64::new(0);
static IS_IN_CAPTURE: AtomicBool = AtomicBool::new(false);

/// Starts watching in this process.
pub(super) fn begin(board: &'static Board) {
    WATCH.get_or_init(|| Watch { board, range: board.name() });
    heed_from(0, false);
}

pub(super) fn get() -> Option<&'static Watch> {
    WATCH.get()
}

fn heed_from(ns: u64, is_in_capture: bool) {
    IS_IN_CAPTURE.store(is_in_capture, Relaxed);
    HEED_FROM.store(ns, Release);
}

/// Call it before attaching and detaching.
pub(super) fn ignore_calls() {
    HEED_FROM.store(u64::MAX, Release);
}

/// A window has opened, so a slow call needs no saving.
pub(super) fn note_repeats() {
    heed_from(os::monotonic_ns(), true);
}

/// A capture is over.
pub(super) fn resume() {
    heed_from(os::monotonic_ns() + AFTER_CAPTURE_NS, false);
}

impl Watch {
    pub(super) fn is_named(&self, name: &[u8]) -> bool {
        let is_named = gate::path_ends_in(name, &self.range);
        if is_named && !self.board.is_set(Word::WasSeen) {
            self.board.set(Word::WasSeen, true);
        }
        is_named
    }

    /// Judges a call that has just ended.
    pub(super) fn ended(&self, start_ns: u64, end_ns: u64) {
        let (length, word) = (end_ns.saturating_sub(start_ns), |word| self.board.word(word));
        if length <= word(Word::Limit).load(Relaxed) || start_ns < HEED_FROM.load(Acquire) {
            return;
        }
        if IS_IN_CAPTURE.load(Relaxed) {
            self.board.set(Word::HasRecurred, true);
        } else if word(Word::SlowProcess).load(Acquire) == 0
            && start_ns >= word(Word::WatchFrom).load(Relaxed)
            && word(Word::SlowProcess).compare_exchange(0, process::id().into(), Acquire, Relaxed).is_ok()
        {
            word(Word::SlowStart).store(start_ns, Relaxed);
            word(Word::SlowLength).store(length, Release);
        }
    }
}
