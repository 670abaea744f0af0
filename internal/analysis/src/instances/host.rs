//! The instances among what the program's threads recorded.

use nvtx_trace::list::Row;
use nvtx_trace::{EventKind, FastMap, Interval, ThreadId, enumerate};

use super::{Holder, Instance, Instances, Longest};
use crate::events::Events;
use crate::graph::PathKind;
use crate::index::{PathId, RangeCursor, site_of_label};
use crate::tables::CallSite;
use crate::tables::columns::About;

impl Instances<'_> {
    pub(super) fn add_ranges(&mut self) {
        let (capture, sites) = (&*self.events.capture, self.paths.sites.clone());
        let (mut by_path, mut by_site) = (Longest::default(), Longest::default());
        for (id, thread) in enumerate::<ThreadId, _>(&capture.threads) {
            // The end and the path of each open range, nested as the range tree has them.
            let (mut open, mut on_thread) = (Vec::<(u64, PathId)>::new(), Longest::default());
            for range in &thread.ranges {
                while open.pop_if(|(end, _)| *end <= range.start || *end < range.end).is_some() {}
                let parent = open.last().map_or(PathId::ROOT, |&(_, path)| path);
                let path = self.paths.child(parent, sites.of(range.label));
                open.push((range.end, path));
                let instance = Instance::new(Holder::Ranges(id), range.interval());
                on_thread
                    .offer((sites.of(range.label), Some(path), self.steady.contains(range.start)), instance);
            }
            for span in &thread.spans {
                // One with a task spans a future's life, and is on no path.
                let site = sites.of(span.label);
                let path = (span.task == 0).then(|| self.paths.child(PathId::ROOT, site));
                let instance = Instance::new(Holder::Spans(id), span.interval());
                on_thread.offer((site, path, self.steady.contains(span.start)), instance);
            }
            for ((site, path, is_steady), instance) in on_thread.0 {
                by_site.offer(site, instance);
                self.longest.offer(self.thread(id), instance);
                if let Some(rank) = capture.processes[thread.process].rank {
                    self.second_choices.offer(About::Rank(rank), instance);
                }
                let Some(path) = path else { continue };
                by_path.offer(path, instance);
                if is_steady {
                    self.second_choices.offer(self.on_path(PathKind::Host, "", path), instance);
                }
            }
        }
        for (site, instance) in by_site.0 {
            self.longest.offer(About::Range(sites.describe(site)), instance);
        }
        self.add_tree(&by_path);
    }

    fn add_tree(&mut self, by_path: &Longest<PathId>) {
        let describe = |(path, parent, site)| ((parent, self.paths.sites.describe(site)), path);
        let children: FastMap<_, _> = self.paths.iter().map(describe).collect();
        let mut ancestors = Vec::new();
        for (index, node) in self.analysis.summary().tables.tree.iter().enumerate() {
            ancestors.truncate(node.depth);
            let parent = ancestors.last().copied().unwrap_or(Some(PathId::ROOT));
            let path = parent.and_then(|parent| children.get(&(parent, node.site.clone())).copied());
            ancestors.push(path);
            if let Some(&instance) = path.and_then(|path| by_path.0.get(&path)) {
                self.longest.offer(About::TreeNode(index), instance);
            }
        }
    }

    pub(super) fn add_calls(&mut self) {
        let Events { capture, index, .. } = self.events;
        let (mut by_ids, mut sites) = (Longest::default(), index.call_sites.finder());
        for (id, thread) in enumerate(&capture.threads) {
            let mut ranges = RangeCursor::new(thread);
            for call in &thread.calls {
                let is_steady = self.steady.contains(call.start);
                let steady_path = is_steady.then(|| ranges.position_at(call.start, &mut self.paths).path);
                let ids = (id, call.name, sites.of_call(id, call.interval()), steady_path);
                by_ids.offer(ids, Instance::new(Holder::Calls(id), call.interval()));
            }
        }
        for ((thread, name, site, steady_path), instance) in by_ids.0 {
            let name = &capture.strings[name];
            let rows = [
                Some(About::Call(name.to_owned())),
                Some(self.thread(thread)),
                site.map(|site| CallSite::about(self.events, site)),
                steady_path.map(|path| self.on_path(PathKind::Call, name, path)),
            ];
            rows.into_iter().flatten().for_each(|about| self.longest.offer(about, instance));
        }
    }

    /// The marks, and an event for each thread that has no range or call.
    pub(super) fn add_general_events(&mut self) {
        let mut by_site = Longest::default();
        for (id, thread) in enumerate(&self.events.capture.threads) {
            for mark in thread.events.marks() {
                let (holder, time) =
                    (Holder::Events(id, EventKind::Mark), Interval::new(mark.time, mark.time));
                by_site.offer(self.paths.sites.of(mark.label), Instance::new(holder, time));
            }
            let events = thread.events.lists().flat_map(|(kind, list)| {
                list.iter().map(move |event| Instance::new(Holder::Events(id, kind), event.occupied(kind)))
            });
            if let Some(instance) = events.max_by_key(Instance::rank) {
                self.second_choices.offer(self.thread(id), instance);
            }
        }
        for (site, instance) in by_site.0 {
            self.longest.offer(About::Mark(self.paths.sites.describe(site)), instance);
        }
    }

    pub(super) fn add_counters(&mut self) {
        let capture = &*self.events.capture;
        for (track, label) in capture.counters() {
            let values = track.events.counter_values().filter(|(_, value)| !value.is_nan());
            let greatest = values.reduce(|greatest, next| if next.1 > greatest.1 { next } else { greatest });
            let Some((time, _)) = greatest else { continue };
            self.longest.offer(
                About::Counter(site_of_label(capture, label), capture.processes[track.process].pid),
                Instance::new(Holder::Counter(track.process, label), Interval::new(time, time)),
            );
        }
    }

    fn thread(&self, id: ThreadId) -> About {
        let (capture, thread) = (&self.events.capture, &self.events.capture.threads[id]);
        About::Thread(capture.processes[thread.process].pid, thread.tid)
    }
}
