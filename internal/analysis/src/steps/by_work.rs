//! Finds the steps from a sequence of kernels and copies that repeats.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Interval, List, Str, WorkKind};

use super::input::{FEWEST_STEPS, MOST_STEPS};
use crate::base::add;
use crate::index::{Launch, Launches, WorkName};

/// A piece of work, in the order of its submission.
#[derive(Clone, Copy, Debug)]
struct Submitted {
    time: u64,
    name: WorkName,
    ns: u64,
}

/// The shortest sequence of work that repeats through the middle of the busiest device's run, and
/// holds most of its time. Each turn is from its first submission to its last.
pub(super) fn find(launches: &Launches) -> Option<Vec<Interval>> {
    let submitted = |launch: Launch| Submitted {
        time: launch.submitted(),
        name: (&launch.work).into(),
        ns: launch.work.interval().ns(),
    };
    let work: List<_> =
        launches.by_device().iter().max_by_key(|launches| launches.len())?.iter().map(submitted).collect();

    let reach = work.len().div_ceil(3).min(MOST_STEPS).min(work.len() / 2);
    let middle_start = work.len() / 2 - reach;
    let middle: Vec<_> = work.iter().skip(middle_start).take(2 * reach).map(|work| work.name).collect();
    let sequence = &middle[..shortest_period(&middle)?];

    // The loop is the run of work around the middle in which that sequence goes on repeating.
    let expected = sequence.iter().cycle().skip(sequence.len() - middle_start % sequence.len());
    let (mut start, mut end, mut loop_ns, mut all_ns) = (0, work.len(), 0, 0);
    for (index, (work, &expected)) in work.iter().zip(expected).enumerate() {
        add(&mut all_ns, work.ns);
        if work.name != expected && index < middle_start {
            (start, loop_ns) = (index + 1, 0);
        } else if work.name != expected {
            end = end.min(index);
        } else if index < end {
            add(&mut loop_ns, work.ns);
        }
    }
    if loop_ns < all_ns / 2 {
        return None;
    }

    let (mut turns, mut times) = (Vec::<Interval>::new(), work.iter().skip(start).map(|work| work.time));
    for _ in 0..(end - start) / sequence.len() {
        let first = times.next()?;
        let last = times.by_ref().take(sequence.len() - 1).last().unwrap_or(first);
        // One launch of a graph may submit several turns at once.
        if turns.last().is_none_or(|turn| turn.start != first) {
            turns.push(Interval::new(first, last));
        }
        if turns.len() > MOST_STEPS {
            return None;
        }
    }
    (turns.len() >= FEWEST_STEPS).then_some(turns)
}

/// The length of the shortest sequence that `items` repeats, by the prefix function of Knuth, Morris and Pratt.
fn shortest_period<T: PartialEq>(items: &[T]) -> Option<usize> {
    let mut borders = vec![0; items.len()];
    for at in 1..items.len() {
        let mut border = borders[at - 1];
        while border > 0 && items[at] != items[border] {
            border = borders[border - 1];
        }
        borders[at] = border + usize::from(items[at] == items[border]);
    }
    borders.last().map(|border| items.len() - border)
}

impl Row for Submitted {
    type Key = u64;

    #[inline]
    fn key(&self) -> u64 {
        self.time
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        out.instant(self.time);
        out.uint(self.name.kind.code());
        out.uint(self.name.name.0);
        out.uint(self.ns);
    }

    #[inline]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let time = input.instant()?;
        let name = WorkName { kind: WorkKind::from_code(input.u32()?)?, name: Str(input.u32()?) };
        Some(Self { time, name, ns: input.uint()? })
    }
}
