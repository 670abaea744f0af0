//! Sums ranges by site and by call path, in one pass over each thread.

use std::cmp::Reverse;

use nvtx_trace::{Capture, FastMap, Range, Thread};

use super::Durations;
use super::attached::Attached;
use super::idle::Idle;
use super::link::Links;
use super::paths::{Path, Paths};
use super::search::gallop;
use crate::{RangeStats, TreeNode};

/// When GPU work was submitted, each instant with the duration of all the work submitted before it.
#[derive(Default)]
pub(super) struct Submissions {
    before: Vec<(u64, u64)>,
    pub total: u64,
}

impl Submissions {
    /// Those of each thread, and those of each process in which several threads submit.
    pub(super) fn new(capture: &Capture, links: &Links) -> (Vec<Self>, Vec<Option<Self>>) {
        let mut threads = vec![Vec::new(); capture.threads.len()];
        for (work, id) in links.all(capture) {
            if let Some(id) = id {
                threads[id.thread as usize].push((id.get(capture).start, work.end - work.start));
            }
        }
        let mut processes = vec![(0, Vec::new()); capture.processes.len()];
        for (thread, list) in capture.threads.iter().zip(&threads) {
            let (active, lists) = &mut processes[thread.process as usize];
            *active += usize::from(!list.is_empty() || !thread.ranges.is_empty() || !thread.spans.is_empty());
            lists.push(&list[..]);
        }
        let shared = processes.iter().map(|(active, lists)| (*active > 1).then(|| Self::of(lists.concat())));
        let shared = shared.collect();
        (threads.into_iter().map(Self::of).collect(), shared)
    }

    fn of(mut before: Vec<(u64, u64)>) -> Self {
        before.sort_by_key(|entry| entry.0);
        let mut total = 0u64;
        for (_, ns) in &mut before {
            (*ns, total) = (total, total.saturating_add(*ns));
        }
        Self { before, total }
    }

    /// The work submitted during `range`. Ranges come in order of start, and `from` keeps the place.
    #[inline]
    fn during(&self, range: &Range, from: &mut usize) -> u64 {
        if self.before.get(*from).is_none_or(|entry| entry.0 >= range.end) {
            return 0;
        }
        *from += gallop(&self.before[*from..], |entry| entry.0 < range.start);
        let to = *from + gallop(&self.before[*from..], |entry| entry.0 < range.end);
        let sum = |index: usize| self.before.get(index).map_or(self.total, |entry| entry.1);
        sum(to) - sum(*from)
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    count: u64,
    total: u64,
    own: u64,
    gpu: u64,
    meanwhile: u64,
    idle: u64,
}

/// One future.
struct Task {
    polls: u64,
    busy: u64,
    first: u64,
    last: u64,
}

pub(super) struct RangeSums<'a> {
    capture: &'a Capture,
    paths: &'a mut Paths,
    nodes: Vec<Node>,
    durations: Vec<Durations>,
    attached: Attached,
    cut_short: FastMap<u32, u64>,
    /// By process, task and site.
    tasks: FastMap<(u32, u64, u32), Task>,
}

impl<'a> RangeSums<'a> {
    pub(super) fn new(capture: &'a Capture, paths: &'a mut Paths) -> Self {
        Self {
            nodes: vec![Node::default(); paths.path_count()],
            durations: vec![Durations::default(); paths.site_count()],
            attached: Attached::new(capture),
            cut_short: FastMap::default(),
            tasks: FastMap::default(),
            capture,
            paths,
        }
    }

    pub(super) fn add_thread(&mut self, thread: &Thread, own: &Submissions, process: Option<&Submissions>) {
        let work = |range: &Range, places: &mut [usize; 2]| {
            let gpu = own.during(range, &mut places[0]);
            (gpu, process.map_or(0, |all| all.during(range, &mut places[1]).saturating_sub(gpu)))
        };
        let mut spans = SpanChildren::new(thread);
        // The end and the path of each open range, kept nested as the cursors keep theirs.
        let mut open: Vec<(u64, Path)> = Vec::new();
        let (mut now, mut places) = (0, [0; 2]);
        for range in thread.ranges.iter() {
            self.spend(&mut open, &mut now, range.start);
            while open.pop_if(|(end, _)| *end < range.end).is_some() {}
            spans.pass(&range, &open);
            let path = self.child(open.last().map_or(Path::ROOT, |top| top.1), range.label);
            self.add(thread, &range, path, work(&range, &mut places));
            open.push((range.end, path));
        }
        self.spend(&mut open, &mut now, u64::MAX);

        let mut places = [0; 2];
        for (span, children) in thread.spans.iter().zip(spans.finish()) {
            if span.task != 0 {
                self.note(&span);
                self.task(thread, &span);
                continue;
            }
            let path = self.child(Path::ROOT, span.label);
            self.add(thread, &span, path, work(&span, &mut places));
            add(&mut self.nodes[path.index()].own, (span.end - span.start).saturating_sub(children));
        }
    }

    /// Moves `now` on to `time`, and gives the time between to whichever range was innermost.
    #[inline]
    fn spend(&mut self, open: &mut Vec<(u64, Path)>, now: &mut u64, time: u64) {
        while let Some(&(end, path)) = open.last() {
            add(&mut self.nodes[path.index()].own, end.min(time) - *now);
            if end > time {
                break;
            }
            *now = end;
            open.pop();
        }
        *now = time;
    }

    #[inline]
    fn child(&mut self, parent: Path, label: u32) -> Path {
        let path = self.paths.child(parent, label);
        if path.index() == self.nodes.len() {
            self.nodes.push(Node::default());
        }
        path
    }

    #[inline]
    fn add(&mut self, thread: &Thread, range: &Range, path: Path, (gpu, meanwhile): (u64, u64)) {
        let ns = range.end - range.start;
        self.note(range);
        let is_call = if range.task == 0 {
            self.durations[self.paths.site_of(range.label) as usize].add(ns);
            true
        } else {
            let task = self.task(thread, range);
            add(&mut task.busy, ns);
            task.polls += 1;
            task.polls == 1
        };
        let node = &mut self.nodes[path.index()];
        node.count += u64::from(is_call);
        add(&mut node.total, ns);
        add(&mut node.gpu, gpu);
        add(&mut node.meanwhile, meanwhile);
    }

    #[inline]
    fn note(&mut self, range: &Range) {
        let site = self.paths.site_of(range.label);
        self.attached.add(site, range.label, range.start, range.payload);
        if range.cut_short {
            *self.cut_short.entry(site).or_default() += 1;
        }
    }

    fn task(&mut self, thread: &Thread, range: &Range) -> &mut Task {
        let key = (thread.process, range.task, self.paths.site_of(range.label));
        let task = self.tasks.entry(key).or_insert(Task { polls: 0, busy: 0, first: u64::MAX, last: 0 });
        (task.first, task.last) = (task.first.min(range.start), task.last.max(range.end));
        task
    }

    /// The table, longest first, and the tree.
    pub(super) fn finish(mut self, idle: &Idle) -> (Vec<RangeStats>, Vec<TreeNode>) {
        for part in idle.gaps.iter().flatten().flat_map(|gap| idle.parts(gap)) {
            add(&mut self.nodes[part.blame.path.index()].idle, part.ns);
        }
        (self.table(), self.tree())
    }

    fn table(&mut self) -> Vec<RangeStats> {
        let row = |durations| RangeStats { durations, ..RangeStats::default() };
        let mut rows: Vec<_> = std::mem::take(&mut self.durations).into_iter().map(row).collect();
        for (&(_, _, site), task) in &self.tasks {
            let row = &mut rows[site as usize];
            row.durations.add(task.busy);
            row.polls += task.polls;
            add(row.lifetime_ns.get_or_insert(0), task.last - task.first);
        }
        for (path, _, site) in self.paths.iter() {
            let (row, node) = (&mut rows[site as usize], self.nodes[path.index()]);
            add(&mut row.self_ns, node.own);
            add(&mut row.gpu_ns, node.gpu);
            add(&mut row.meanwhile_gpu_ns, node.meanwhile);
            add(&mut row.idle_ns, node.idle);
        }
        let mut categories = self.attached.categories(self.capture, self.paths);
        let mut sites = 0..;
        rows.retain_mut(|row| {
            let site = sites.next().unwrap_or_default();
            row.summarise();
            if row.count > 0 {
                row.site = self.paths.describe(self.capture, site);
                row.cut_short = self.cut_short.get(&site).map_or(0, |&open| open.min(row.count));
                row.categories = categories.remove(&site).unwrap_or_default();
                row.payloads = self.attached.payloads(self.capture, site);
            }
            row.count > 0
        });
        rows.sort_unstable_by(|a, b| (b.total_ns, &a.site).cmp(&(a.total_ns, &b.site)));
        rows
    }

    fn tree(&mut self) -> Vec<TreeNode> {
        for (path, parent, _) in self.paths.iter().rev() {
            let idle = self.nodes[path.index()].idle;
            add(&mut self.nodes[parent.index()].idle, idle);
        }
        let nodes = self.paths.iter().map(|(path, _, site)| {
            let node = self.nodes[path.index()];
            TreeNode {
                depth: 0,
                site: self.paths.describe(self.capture, site),
                count: node.count,
                total_ns: node.total,
                self_ns: node.own,
                gpu_ns: node.gpu,
                idle_ns: node.idle,
            }
        });
        super::depth_first(
            nodes.collect(),
            self.paths.iter().map(|(_, parent, _)| parent.index().checked_sub(1)),
        )
    }
}

impl RangeStats {
    /// Fills in the figures that follow from the durations.
    pub(crate) fn summarise(&mut self) {
        let all = self.durations.summary();
        (self.count, self.total_ns, self.spread_ns) = (all.count, all.total, all.spread);
        (self.min_ns, self.median_ns, self.max_ns) = (all.min, all.median, all.max);
    }
}

/// Times come from files, so a sum may be asked to overflow.
#[inline]
pub(crate) fn add(sum: &mut u64, ns: u64) {
    *sum = sum.saturating_add(ns);
}

/// Finds the time of each start/end range's direct children: the push/pop ranges inside it that
/// are as deep as the first of them.
struct SpanChildren {
    /// The starts and ends not yet passed, latest first, each with its span and whether it starts.
    edges: Vec<(u64, bool, usize)>,
    /// For each depth, the summed duration of its ranges so far, and the last of them.
    depths: Vec<(u64, Range)>,
    /// For each span, the depth of its children and their time.
    spans: Vec<(usize, u64)>,
}

impl SpanChildren {
    fn new(thread: &Thread) -> Self {
        let spans =
            thread.spans.iter().enumerate().filter(|(_, span)| span.task == 0 && span.start < span.end);
        let edges = spans.flat_map(|(index, span)| [(span.start, true, index), (span.end, false, index)]);
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable_by_key(|&edge| Reverse(edge));
        Self { edges, depths: Vec::new(), spans: vec![(0, 0); thread.spans.len()] }
    }

    #[inline]
    fn pass(&mut self, range: &Range, open: &[(u64, Path)]) {
        if self.edges.is_empty() {
            return;
        }
        self.reach(range.start, open.len());
        self.depths.resize(self.depths.len().max(open.len() + 1), Default::default());
        let (sum, last) = &mut self.depths[open.len()];
        add(sum, range.end - range.start);
        *last = *range;
    }

    fn reach(&mut self, time: u64, depth: usize) {
        while let Some((edge, starts, index)) = self.edges.pop_if(|edge| edge.0 <= time) {
            let (children, ns) = &mut self.spans[index];
            if starts {
                *children = depth;
            }
            let (sum, last) = self.depths.get(*children).copied().unwrap_or_default();
            let through_edge = sum.saturating_sub(last.end.saturating_sub(edge));
            *ns = if starts { sum } else { through_edge.saturating_sub(*ns) };
        }
    }

    fn finish(mut self) -> impl Iterator<Item = u64> {
        self.reach(u64::MAX, 0);
        self.spans.into_iter().map(|(_, ns)| ns)
    }
}
