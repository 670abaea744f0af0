//! The instances among the samples and the sleeps that the tables count.

use nvtx_trace::{EventKind, Interval};

use super::{Holder, Instance, Instances, Longest};
use crate::base::blamed_frames_of;
use crate::events::Events;
use crate::graph::PathKind;
use crate::idle::for_each_sleep;
use crate::tables::columns::{About, Sleeps};
use crate::tables::{HostStack, WaitNamer, hot_function_of, hot_functions};
use crate::waits::{CountedWait, Doing, Place, Waited};

impl Instances<'_> {
    pub(super) fn add_samples(&mut self) {
        let Events { capture, idle, .. } = self.events;
        let mut by_ids = Longest::default();
        for sample in &idle.samples {
            let end = sample.time.saturating_add(if sample.blocked { sample.ns } else { 0 });
            by_ids.offer(
                (sample.stack, sample.blocked, sample.path, self.steady.contains(sample.time)),
                Instance::new(
                    Holder::Events(sample.thread, EventKind::Sample),
                    Interval::new(sample.time, end),
                ),
            );
        }
        for ((stack, blocked, path, is_steady), instance) in by_ids.0 {
            let (frames, range) = (blamed_frames_of(capture, stack), self.paths.describe(path));
            let stack = HostStack { frames, range, blocked, ..HostStack::default() };
            self.longest.offer(stack.about(), instance);
            for hot in hot_functions(&[stack], true) {
                self.longest.offer(hot.about(), instance);
                if is_steady {
                    self.longest.offer(self.on_path(PathKind::Host, &hot.frame.function, path), instance);
                }
            }
        }
    }

    pub(super) fn add_waits(&mut self) {
        let Events { capture, idle, .. } = self.events;
        let mut by_ids = Longest::default();
        let mut add = |&CountedWait { thread, place, charge, .. }: &CountedWait| {
            let mut offer = |culprit| {
                let ids = (
                    thread,
                    place,
                    charge.reason,
                    charge.evidence,
                    culprit,
                    self.steady.contains(charge.time.start),
                );
                by_ids.offer(ids, Instance::new(Holder::Sleeps(thread), charge.time));
            };
            let Some((culprit, doing)) = charge.culprit else { return offer(None) };
            offer(Some((culprit, Place::default())));
            match doing {
                Doing::Asleep(place) => offer(Some((culprit, place))),
                Doing::Running => {
                    let seen =
                        idle.timelines().of(culprit).into_iter().flat_map(|it| it.seen_in(charge.time));
                    seen.for_each(|(place, _)| offer(Some((culprit, place))));
                }
                Doing::Delayed => {}
            }
        };
        if capture.devices.iter().all(|device| device.work.is_empty()) {
            for_each_sleep(capture, idle.timelines(), &self.analysis.run.selection.scope, add);
        } else {
            idle.waits.iter().for_each(&mut add);
        }

        let mut namer = WaitNamer::new(self.events);
        for ((thread, place, reason, evidence, culprit, is_steady), instance) in by_ids.0 {
            let row = namer.row(&Waited { thread, place, reason, evidence, culprit, ns: 0, count: 0.0 });
            self.longest.offer(row.about(), instance);
            // The critical path goes through the code that a thread waits for.
            let Some((_, Place { stack: Some(stack), path })) = culprit.filter(|_| is_steady) else {
                continue;
            };
            if let Some(hot) = hot_function_of(capture, stack) {
                self.second_choices.offer(self.on_path(PathKind::Host, &hot.frame.function, path), instance);
            }
        }
    }

    /// A culprit that was never seen while it was waited for has the places of the threads of its name.
    pub(super) fn sleep_of_the_same_culprit(&self, sleeps: &Sleeps) -> Option<Instance> {
        let anywhere = Sleeps { culprit_code: (None, None), ..sleeps.clone() };
        self.longest.0.get(&About::Wait(Box::new(anywhere))).copied()
    }
}
