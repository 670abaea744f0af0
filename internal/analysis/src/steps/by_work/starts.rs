//! Finds where in a cycle's turn the program's own step begins.

use nvtx_trace::Interval;

use super::cycle::Cycle;
use super::likeness::percent_present;
use super::sequence::{Reader, Role, Symbol};

/// The place in a turn at which a step begins.
struct Seam {
    /// How many items usually lie from it to the anchor.
    lead: usize,
    /// The role of the item before it, and the symbol of the one after.
    before: Role,
    after: Symbol,
}

/// Each step, from its start to the end of its last call.
pub(super) fn steps(cycle: &Cycle, reader: &mut Reader) -> Vec<Interval> {
    let (seam, length) = (Seam::of(cycle, reader), cycle.length());
    let mut earliest = 0;
    let firsts = cycle.indices.iter().map(|&anchor| {
        let first = seam.nearest(earliest, anchor as usize, length / 4 + 1, reader);
        earliest = anchor as usize + 1;
        first
    });
    let mut firsts: Vec<_> = firsts.collect();

    // The recording may begin or end in the middle of a step, and start-up may end as a step does.
    let mut is_whole = |items| percent_present(reader, cycle.typical.clone(), items) > 50;
    let end = firsts[firsts.len() - 1] + length;
    let end = if is_whole(end - length..end) { end } else { firsts.pop().unwrap_or(end) };
    if !is_whole(firsts[0]..firsts[1]) {
        firsts.remove(0);
    }

    let mut steps: Vec<_> = (0..)
        .zip(&firsts)
        .filter_map(|(step, &first)| start(first, step == 0, reader))
        .map(|start| Interval::new(start, start))
        .collect();
    steps.dedup();
    if let (Some(last), Some(item)) = (steps.last_mut(), reader.item(end.min(reader.sequence.len()) - 1)) {
        last.end = item.call.end.max(last.start);
    }
    steps
}

/// A step begins when the results of the one before are in, or else with its first call. Whatever comes
/// before the first step's first call is start-up.
fn start(first: usize, is_first_step: bool, reader: &mut Reader) -> Option<u64> {
    let (sequence, called) = (reader.sequence, reader.item(first)?.call.start);
    let before = first.checked_sub(1).filter(|_| !is_first_step).and_then(|before| reader.item(before));
    let results = before.filter(|item| sequence.role(item.symbol).returns_to_host());
    Some(results.map_or(called, |item| item.call.end.max(item.call.start.saturating_add(1)).min(called)))
}

impl Seam {
    /// A loop that ran to its end stops at the seam. That decides among the places where a step would
    /// naturally begin. If it stops at none of them it was cut off, and the longest pause decides.
    fn of(cycle: &Cycle, reader: &mut Reader) -> Self {
        let (sequence, length) = (reader.sequence, cycle.length());
        let roles: Vec<_> =
            reader.items(cycle.typical.clone()).map(|item| sequence.role(item.symbol)).collect();
        let stop = stop(cycle, &roles, reader);

        // Each place is an offset into the typical turn, from 1 through its length.
        let natural = natural_places(cycle, &roles, reader);
        let distance = |offset: usize| offset.abs_diff(stop).min(length - offset.abs_diff(stop));
        let at_stop = natural.iter().filter(|&&(offset, _)| distance(offset) <= length / 8);
        let at_stop = at_stop.min_by_key(|&&(offset, _)| distance(offset));
        let place = at_stop.or_else(|| natural.iter().max_by_key(|&&(_, pause)| pause));
        let offset = place.map_or(stop, |&(offset, _)| offset).max(1);
        let after = reader.item(cycle.typical.start + offset).map_or(cycle.anchor, |item| item.symbol);
        Self { lead: length - offset, before: roles[offset - 1], after }
    }

    /// The first item of the step that holds `anchor`. It is the one most like the seam that is within
    /// `reach` of the usual place, and not before `earliest`.
    fn nearest(&self, earliest: usize, anchor: usize, reach: usize, reader: &mut Reader) -> usize {
        let usual = anchor.saturating_sub(self.lead).max(earliest);
        if self.lead == 0 {
            return anchor;
        }
        let (sequence, from) = (reader.sequence, usual.saturating_sub(reach).max(earliest));
        let mut before = None;
        let items =
            reader.items(from.saturating_sub(1)..(usual + reach).min(anchor) + 1).filter_map(|item| {
                let follows = before.replace(sequence.role(item.symbol)) == Some(self.before);
                let differences = usize::from(!follows) + 2 * usize::from(item.symbol != self.after);
                (item.index >= from).then_some((differences, item.index.abs_diff(usual), item.index))
            });
        items.min().map_or(usual, |(.., index)| index)
    }
}

/// The offset in the typical turn at which the last turn stops.
fn stop(cycle: &Cycle, roles: &[Role], reader: &mut Reader) -> usize {
    let (sequence, length, last) =
        (reader.sequence, cycle.length(), cycle.indices[cycle.turns() - 1] as usize);
    let last_turn = reader.items(last..last + length + length / 4).zip(roles.iter().cycle());
    let (count, end) = last_turn
        .take_while(|(item, role)| sequence.role(item.symbol) == **role)
        .fold((0, cycle.anchor), |(count, _), (item, _)| (count + 1, item.symbol));
    // The two turns may differ in length, so the place is found by the symbol that it follows.
    let offsets = (1..).zip(reader.items(cycle.typical.clone())).filter(|(_, item)| item.symbol == end);
    let near =
        offsets.map(|(offset, _)| offset).filter(|offset: &usize| offset.abs_diff(count) <= length / 4);
    near.min_by_key(|offset| offset.abs_diff(count)).unwrap_or(count.min(length))
}

/// The offsets in the typical turn that follow its results, begin its uploads, or follow a pause of a
/// quarter of its time. Each comes with the pause before it.
fn natural_places(cycle: &Cycle, roles: &[Role], reader: &mut Reader) -> Vec<(usize, u64)> {
    let role = |offset: usize, back: usize| roles[(offset + 2 * roles.len() - back) % roles.len()];
    let mut called = |index| reader.item(index).map_or(0, |item| item.call.start);
    let turn_ns = called(cycle.typical.end) - called(cycle.typical.start);
    let mut last_return = 0;
    let places =
        reader.items(cycle.typical.start..cycle.typical.end + 1).enumerate().filter_map(|(offset, item)| {
            let pause = item.call.start.saturating_sub(std::mem::replace(&mut last_return, item.call.end));
            let is_natural = match (role(offset, 2), role(offset, 1), role(offset, 0)) {
                (.., Role::Wait | Role::Download) => false,
                // The wait for an upload is a part of that upload.
                (_, Role::Upload, _) | (Role::Upload, Role::Wait, _) => false,
                (_, Role::Wait | Role::Download, _) | (.., Role::Upload) => true,
                _ => roles.len() > 4 && pause > turn_ns / 4,
            };
            (offset > 0 && is_natural).then_some((offset, pause))
        });
    places.collect()
}
