//! Stage 7: sums parts of gaps into groups, and tells the time that happens once, such as warm-up,
//! from the time that recurs.
//!
//! A group's time in one gap is a *share*. Whether a share is a spike depends on the group's median,
//! which is known only at the end. But a spike is one-off only in warm-up, or if it is the longest
//! share after that. So the longest share is set aside, and only the gaps of warm-up are read twice.

mod examples;
mod frequency;
mod group;
mod phases;
mod shares;
mod tally;

use nvtx_trace::DeviceId;

pub use self::frequency::Frequency;
pub(crate) use self::frequency::Split;
use self::group::Group;
use self::phases::{Phase, Phases};
pub(crate) use self::shares::Grouping;
use self::shares::Shares;
pub use self::tally::TopCall;
pub(crate) use self::tally::{Share, Tally};
use crate::idle::Idle;
use crate::steps::Steps;

/// Each group of these devices' gaps, in the order in which they first occur.
pub(crate) fn split<G: Grouping>(
    idle: &Idle,
    devices: impl Iterator<Item = DeviceId>,
    steps: Option<&Steps>,
    grouping: &G,
) -> Vec<(G::Key, Split)> {
    let (mut phases, mut shares) = (Phases::new(steps), Shares::new(idle, grouping));
    let mut groups: Vec<Group> = Vec::new();
    // For each device that has gaps in warm-up, when the last of them begins.
    let mut warm_ups = Vec::new();
    for device in devices {
        let mut last_in_warm_up = None;
        idle.for_each_gap(device, |gap, parts| {
            let phase = phases.of(gap);
            if phase == Phase::WarmUp {
                last_in_warm_up = Some(gap.time.start);
            }
            shares.read(gap, parts);
            for &key in &shares.groups.as_slice()[groups.len()..] {
                groups.push(Group::new(G::is_lazy(key)));
            }
            shares.for_each(device, gap, parts, |group, share, parts| {
                groups[group].add(idle, share, parts, phase)
            });
        });
        warm_ups.extend(last_in_warm_up.map(|last| (device, last)));
    }

    groups.iter_mut().for_each(Group::find_spike_threshold);
    for (device, last) in warm_ups {
        for (gap, parts) in idle.with_parts(device).take_while(|(gap, _)| gap.time.start <= last) {
            if phases.of(&gap) == Phase::WarmUp {
                shares.read(&gap, &parts);
                shares.for_each(device, &gap, &parts, |group, share, parts| {
                    groups[group].add_warm_up(idle, share, parts)
                });
            }
        }
    }
    shares
        .groups
        .into_vec()
        .into_iter()
        .zip(groups.into_iter().map(|group| group.finish(idle, &phases)))
        .collect()
}
