//! Stage 4: sums ranges by site and by call path, in one pass over each thread.

mod each_call;
mod edges;
mod examples;
mod futures;
mod latencies;
mod partial_futures;
mod payloads;
mod replays;
mod span_children;
mod submissions;

use nvtx_trace::{Capture, Id, LabelId, Range, Thread, ThreadId, enumerate};

pub(crate) use self::each_call::for_each_call;
pub(crate) use self::edges::Edges;
pub(crate) use self::examples::{Examples, Place, RangeCall, SLOWEST};
use self::futures::{Futures, Piece};
pub(crate) use self::latencies::Latencies;
pub(crate) use self::payloads::Attachments;
pub use self::payloads::Payloads;
use self::span_children::SpanChildren;
use self::submissions::{GpuTime, Submissions};
use crate::base::{Durations, add, add_fields};
use crate::index::{Launches, PathId, Paths, SiteId, Sites};

/// What the ranges of a capture add up to.
pub(crate) struct RangeSums {
    /// By path. Paths that are met later have no calls, and are not here.
    pub paths: Vec<PathSums>,
    /// By site.
    pub sites: Vec<SiteSums>,
    pub attachments: Attachments,
    /// For each thread, the summed duration of the work that it submitted.
    pub thread_gpu_ns: Vec<u64>,
    /// By site, some of the calls that were not cut. Empty where each name has a site, which may be millions.
    pub examples: Vec<Examples>,
    pub futures: Futures,
}

/// The calls along one path, or along all the paths that end in one site.
#[derive(Clone, Copy, Default)]
pub(crate) struct PathSums {
    /// A future counts once, along the path of its first poll.
    pub count: u64,
    pub total_ns: u64,
    pub self_ns: u64,
    pub gpu_ns: u64,
    /// The work that the process's other threads submitted during the calls.
    pub meanwhile_gpu_ns: u64,
}

/// The calls of one site.
#[derive(Clone, Default)]
pub(crate) struct SiteSums {
    pub over_paths: PathSums,
    /// The length of each call. For a future, that is the sum of its polls.
    pub durations: Durations,
    pub latencies: Latencies,
    pub polls: u64,
    pub lifetime_ns: Option<u64>,
    pub cut_short: u64,
    /// The work of the graph nodes that were captured inside the calls.
    pub replayed_gpu_ns: u64,
}

impl RangeSums {
    pub(crate) fn new(capture: &Capture, launches: &Launches, edges: &Edges, paths: &mut Paths) -> Self {
        let sites_with_examples = if paths.sites.folds_names() { paths.sites.count() } else { 0 };
        let submissions = Submissions::new(capture, launches);
        let sums = Self {
            paths: vec![PathSums::default(); paths.count()],
            sites: vec![SiteSums::default(); paths.sites.count()],
            attachments: Attachments::new(capture),
            thread_gpu_ns: submissions.thread_totals(),
            examples: vec![Examples::default(); sites_with_examples],
            futures: Futures::default(),
        };
        let mut sweep = Sweep { sums, paths, edges, futures: Futures::default() };
        let mut gpu_time = submissions.reader();
        for (id, thread) in enumerate(&capture.threads) {
            gpu_time.start_thread(id, thread.process);
            sweep.add_thread(id, thread, &mut gpu_time);
        }

        let Sweep { mut sums, paths, futures, .. } = sweep;
        sums.add_futures(futures.finish(edges, &paths.sites));
        for (path, _, site) in paths.iter() {
            let (sum, row) = (&mut sums.sites[site].over_paths, sums.paths[path]);
            add_fields!(sum, row: count, total_ns, self_ns, gpu_ns, meanwhile_gpu_ns);
        }
        sums
    }

    fn add_futures(&mut self, futures: Futures) {
        for future in futures.iter() {
            let (site, life) = (&mut self.sites[future.site], &future.call.range);
            site.durations.add(future.busy_ns);
            site.polls += future.polls;
            add(site.lifetime_ns.get_or_insert(0), future.call.latency_ns());
            site.latencies.note_lifetime();
            if life.cut_short {
                site.latencies.add_cut(future.busy_ns);
            } else {
                site.latencies.add_future(future.busy_ns, future.call.latency_ns());
                self.offer(future.site, &future.call);
            }
            self.attachments.add(future.site, life.label, life.start, life.payload);
            if let Some(path) = future.first_polled_in {
                self.paths[path].count += 1;
            }
        }
        self.futures = futures;
    }

    #[inline]
    fn offer(&mut self, site: SiteId, call: &RangeCall) {
        if let Some(examples) = self.examples.get_mut(site.index()) {
            examples.offer(call);
        }
    }

    /// Adds the work of replayed graphs. `whole` is the capture before any narrowing.
    pub(crate) fn add_replays(&mut self, whole: &Capture, launches: &Launches, sites: &Sites) {
        replays::credit_ranges(whole, launches, sites, |site, ns| {
            add(&mut self.sites[site].replayed_gpu_ns, ns)
        });
    }

    /// Changes the ids of the paths from those in `from` to those in `to`, which gains any that it lacks.
    pub(crate) fn renumber(&mut self, from: &Paths, to: &mut Paths) {
        let mut new_ids = vec![PathId::ROOT];
        for (_, parent, site) in from.iter() {
            new_ids.push(to.child(new_ids[parent], site));
        }
        let old = std::mem::replace(&mut self.paths, vec![PathSums::default(); to.count()]);
        new_ids.into_iter().zip(old).for_each(|(path, sums)| self.paths[path] = sums);
    }
}

struct Sweep<'a> {
    sums: RangeSums,
    paths: &'a mut Paths,
    edges: &'a Edges<'a>,
    futures: Futures,
}

impl Sweep<'_> {
    fn add_thread(&mut self, id: ThreadId, thread: &Thread, gpu_time: &mut GpuTime) {
        let edges = self.edges;
        let piece = |site, range: Range, path| {
            let range = Range { cut_short: edges.cut(id, &range), ..range };
            Piece { process: thread.process, thread: id, site, range, path }
        };
        let mut spans = SpanChildren::new(&thread.spans);
        // The end and the path of each open range, kept nested as the cursors keep theirs.
        let mut open: Vec<(u64, PathId)> = Vec::new();
        let mut now = 0;
        for range in &thread.ranges {
            self.spend(&mut open, &mut now, range.start);
            while open.pop_if(|(end, _)| *end < range.end).is_some() {}
            spans.pass(&range, open.len(), |span, self_ns| self.add_span_self_time(span, self_ns));
            let site = self.note(&range);
            let path = self.child(open.last().map_or(PathId::ROOT, |top| top.1), site);
            self.add(path, &range, gpu_time);
            if range.task == 0 {
                self.add_call(path, site, &RangeCall::new(id, false, range));
            } else {
                self.futures.add(piece(site, range, Some(path)));
            }
            open.push((range.end, path));
        }
        self.spend(&mut open, &mut now, u64::MAX);
        spans.finish(|span, self_ns| self.add_span_self_time(span, self_ns));

        for span in &thread.spans {
            let site = self.note(&span);
            if span.task == 0 {
                let path = self.child(PathId::ROOT, site);
                self.add(path, &span, gpu_time);
                self.add_call(path, site, &RangeCall::new(id, true, span));
                self.sums.sites[site].latencies.note_lifetime();
            } else {
                self.futures.add(piece(site, span, None));
            }
        }
    }

    /// Moves `now` on to `time`, and gives the time between to whichever range was innermost.
    #[inline]
    fn spend(&mut self, open: &mut Vec<(u64, PathId)>, now: &mut u64, time: u64) {
        while let Some(&(end, path)) = open.last() {
            add(&mut self.sums.paths[path].self_ns, end.min(time) - *now);
            if end > time {
                break;
            }
            *now = end;
            open.pop();
        }
        *now = time;
    }

    #[inline]
    fn child(&mut self, parent: PathId, site: SiteId) -> PathId {
        let path = self.paths.child(parent, site);
        if path.index() == self.sums.paths.len() {
            self.sums.paths.push(PathSums::default());
        }
        path
    }

    /// Notes what a range carries, and returns its site.
    #[inline]
    fn note(&mut self, range: &Range) -> SiteId {
        let site = self.paths.sites.of(range.label);
        // A future's payload counts once, when its polls have been gathered.
        let payload = range.payload.filter(|_| range.task == 0);
        self.sums.attachments.add(site, range.label, range.start, payload);
        if range.cut_short {
            self.sums.sites[site].cut_short += 1;
        }
        site
    }

    #[inline]
    fn add(&mut self, path: PathId, range: &Range, gpu_time: &mut GpuTime) {
        let (sums, (own, meanwhile)) = (&mut self.sums.paths[path], gpu_time.during(range));
        add(&mut sums.total_ns, range.end - range.start);
        add(&mut sums.gpu_ns, own);
        add(&mut sums.meanwhile_gpu_ns, meanwhile);
    }

    #[inline]
    fn add_call(&mut self, path: PathId, site: SiteId, call: &RangeCall) {
        self.sums.paths[path].count += 1;
        self.sums.sites[site].durations.add(call.latency_ns());
        if self.edges.cut(call.place.thread, &call.range) {
            self.sums.sites[site].latencies.add_cut(call.latency_ns());
        } else {
            self.sums.offer(site, call);
        }
    }

    fn add_span_self_time(&mut self, span: LabelId, self_ns: u64) {
        let path = self.child(PathId::ROOT, self.paths.sites.of(span));
        add(&mut self.sums.paths[path].self_ns, self_ns);
    }
}
