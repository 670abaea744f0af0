//! Follows the floor of each origin. Only its rises are kept, so one that does not grow takes next to no room.

use super::pace::{Late, Rise};

/// With room for more stairs than this, over all origins, their floors are given up rather than grow.
const MOST_STAIRS: usize = 1 << 22;

/// The floor is at this level from this step on.
#[derive(Clone, Copy, Debug)]
struct Stair {
    step: usize,
    level: i64,
}

/// The floor of one origin, if it frees nothing more.
#[derive(Clone, Debug, Default)]
struct Floor {
    level: i64,
    /// How many steps had begun when the level last changed.
    begun: usize,
    /// Each is later and higher than the one before.
    stairs: Vec<Stair>,
    low: Low,
}

impl Floor {
    /// The level has stayed as it is until so many steps have begun.
    fn pass_until(&mut self, begun: usize) {
        if self.begun < begun && self.stairs.last().is_none_or(|top| top.level < self.level) {
            self.stairs.push(Stair { step: self.begun, level: self.level });
        }
        self.begun = begun;
    }

    fn set(&mut self, level: i64) {
        self.level = level;
        if self.stairs.last().is_some_and(|top| top.level > level) {
            let lower = self.stairs.partition_point(|stair| stair.level < level);
            self.stairs.truncate(lower + 1);
            self.stairs[lower].level = level;
        }
    }
}

/// The least that something has held since the last step of the first quarter began.
#[derive(Clone, Copy, Debug, Default)]
struct Low {
    least: i64,
    is_set: bool,
}

impl Low {
    /// Adds to the current step's `falls` how far the change takes it below that.
    fn change(&mut self, [from, to]: [i64; 2], falls: &mut [u64], late: Late) {
        if falls.len() <= late.after {
            return;
        }
        let least = if self.is_set { self.least } else { from };
        *self = Self { least: least.min(to), is_set: true };
        if let Some(fall) = falls[late.after + 1..].last_mut() {
            *fall = fall.saturating_add(least.abs_diff(self.least));
        }
    }
}

/// Those of all the origins of one ledger.
#[derive(Debug)]
pub(super) struct Floors {
    late: Late,
    /// Nothing if they were given up.
    by_origin: Option<Vec<Floor>>,
    room: usize,
    /// What is live and has no origin, such as blocks from before the recording.
    unowned: (i64, Low),
    /// For each step that has begun, how far origins fell in it to new lows.
    falls: Vec<u64>,
}

impl Floors {
    pub(super) fn new(late: Late) -> Self {
        Self { late, by_origin: Some(Vec::new()), room: 0, unowned: Default::default(), falls: Vec::new() }
    }

    pub(super) fn begin_step(&mut self) {
        self.falls.push(0);
    }

    pub(super) fn set(&mut self, origin: usize, level: i64) {
        let Some(by_origin) = &mut self.by_origin else { return };
        by_origin.resize_with(by_origin.len().max(origin + 1), Floor::default);
        let floor = &mut by_origin[origin];
        floor.low.change([floor.level, level], &mut self.falls, self.late);
        let room = floor.stairs.capacity();
        floor.pass_until(self.falls.len());
        floor.set(level);
        self.room += floor.stairs.capacity() - room;
        if self.room > MOST_STAIRS {
            self.by_origin = None;
        }
    }

    pub(super) fn set_unowned(&mut self, level: i64) {
        let (before, low) = &mut self.unowned;
        low.change([std::mem::replace(before, level), level], &mut self.falls, self.late);
    }

    /// The rises of each origin's floor, and each step's falls.
    pub(super) fn finish(self) -> (impl Iterator<Item = Vec<Rise>>, Vec<u64>) {
        let steps = self.falls.len();
        let rises = self.by_origin.into_iter().flatten().map(move |mut floor| {
            floor.pass_until(steps);
            let rise =
                |pair: &[Stair]| Rise { step: pair[1].step, bytes: pair[1].level.abs_diff(pair[0].level) };
            floor.stairs.windows(2).map(rise).collect()
        });
        (rises, self.falls)
    }
}
