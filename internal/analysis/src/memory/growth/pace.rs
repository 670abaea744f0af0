//! Tells whether a floor rises steadily, and how fast.

/// The floor must rise this often. A caching allocator turns a steady leak into a rise every few steps.
const FEWEST_RISES: usize = 6;
/// No more rises than this are left out for being far larger than the others.
const MOST_ONE_OFFS: usize = 2;

/// How much higher a floor is in a step than in the one before.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rise {
    pub step: usize,
    pub bytes: u64,
}

/// The steps that are judged: those after the first quarter, which may still be warming up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Late {
    /// The last step of the first quarter.
    pub after: usize,
    pub last: usize,
}

impl Late {
    pub(super) fn of(steps: usize) -> Self {
        let last = steps.saturating_sub(1);
        Self { after: last / 4, last }
    }

    pub(super) fn count(self) -> usize {
        self.last - self.after
    }

    pub(super) fn rises(self, rises: &[Rise]) -> &[Rise] {
        &rises[rises.partition_point(|rise| rise.step <= self.after)..]
    }
}

/// A floor that keeps rising to the end, and no slower as it goes.
#[derive(Clone, Debug)]
pub(super) struct Pace {
    pub step_bytes: u64,
    /// In order, and without the one-offs.
    pub rises: Vec<Rise>,
}

impl Pace {
    pub(super) fn of(mut rises: Vec<Rise>, late: Late) -> Option<Self> {
        leave_out_one_offs(&mut rises, late);
        let late_rises = late.rises(&rises);
        let (first, last) = (late_rises.first()?.step, late_rises.last()?.step);
        let longest_interval = late_rises.windows(2).map(|pair| pair[1].step - pair[0].step).max()?;
        let [second, third, fourth] = [1, 2, 3].map(|quarter| {
            let (from, to) = (late.last * quarter / 4, late.last * (quarter + 1) / 4);
            let within = late_rises.iter().filter(|rise| from < rise.step && rise.step <= to);
            sum(within) as f64 / (to - from) as f64
        });
        let is_even =
            second.min(third).min(fourth) >= (second + third + fourth) / 6.0 && fourth >= 0.6 * second;
        let has_stopped = late.last - last >= longest_interval;
        let step_bytes = sum(&late_rises[1..]).div_ceil((last - first) as u64);
        (rises.len() >= FEWEST_RISES && is_even && !has_stopped).then_some(Self { step_bytes, rises })
    }

    /// That of a level, from its least in each step. Irregular rises must stand out from its ups and downs.
    pub(super) fn of_level(least: &[i64], late: Late) -> Option<Self> {
        let (pace, mut floor) = (Self::of(rises(least), late)?, i64::MAX);
        let rise = sum(late.rises(&pace.rises));
        let wide_swings = least[late.after + 1..].iter().rev().filter(|&&level| {
            floor = floor.min(level);
            level.abs_diff(floor) > rise / 3
        });
        (is_regular(&late_sizes(&pace.rises, late), late) || wide_swings.count() <= late.count() / 4)
            .then_some(pace)
    }

    pub(super) fn is_in_each_step(&self, late: Late) -> bool {
        late.rises(&self.rises).len() == late.count()
    }
}

pub(super) fn sum<'a>(rises: impl IntoIterator<Item = &'a Rise>) -> u64 {
    rises.into_iter().fold(0, |sum, rise| sum.saturating_add(rise.bytes))
}

/// The rises of the floor, from the least level in each step.
pub(super) fn rises(least: &[i64]) -> Vec<Rise> {
    let (mut floor, mut rises) = (least.last().copied().unwrap_or(0), Vec::new());
    for (before, &level) in least.iter().enumerate().rev() {
        if level < floor {
            rises.push(Rise { step: before + 1, bytes: floor.abs_diff(level) });
            floor = level;
        }
    }
    rises.reverse();
    rises
}

/// The sizes of the late rises, largest first.
fn late_sizes(rises: &[Rise], late: Late) -> Vec<u64> {
    let mut sizes: Vec<_> = late.rises(rises).iter().map(|rise| rise.bytes).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    sizes
}

/// Whether rises come in most steps, or are mostly of one size. Buffers of changing sizes leave neither.
fn is_regular(sizes: &[u64], late: Late) -> bool {
    sizes.len() > late.count() / 2 || sizes.chunk_by(PartialEq::eq).any(|same| 2 * same.len() > sizes.len())
}

/// Cuts a rise that dwarfs the others down to that of the median step.
fn leave_out_one_offs(rises: &mut Vec<Rise>, late: Late) {
    let sizes = late_sizes(rises, late);
    if sizes.len() < FEWEST_RISES || !is_regular(&sizes, late) {
        return;
    }
    let (most, median) = (sizes[MOST_ONE_OFFS].saturating_mul(2), sizes.get(late.count() / 2));
    rises.retain_mut(|rise| {
        if rise.step > late.after && rise.bytes > most {
            rise.bytes = median.copied().unwrap_or(0);
        }
        rise.bytes > 0
    });
}
