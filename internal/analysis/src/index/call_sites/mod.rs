//! Gives each launch, copy, wait and allocation the line of the program that made it.

mod caller;
mod rows;

use nvtx_trace::list::{Lookup, Row};
use nvtx_trace::{
    Call, Capture, EventKind, FastMap, Id, Interner, Interval, List, Name, StackId, Str, Thread, ThreadId,
    ids,
};

use self::caller::caller;
pub(crate) use self::caller::{Caller, Sight};
use self::rows::Noted;
pub(crate) use self::rows::SitedCall;
use super::launches::Launch;
use super::nodes::{Node, first_original, nodes_of};
use crate::base::{Frame, frames_of};

ids! {
    /// One of the distinct call sites of an analysis.
    pub struct CallSiteId;
    struct CallerId;
}

/// Where the CUDA calls of a capture were made. It is empty unless that was recorded.
#[derive(Clone, Debug, Default)]
pub struct CallSites {
    callers: Vec<Caller>,
    /// A site is a caller and the name of the CUDA function.
    sites: Vec<(CallerId, Str)>,
    /// For each thread, its calls that have a site. None is inside another.
    threads: Vec<List<SitedCall>>,
    nodes: List<Node>,
}

impl CallSites {
    /// `whole` is the capture before any narrowing, which may leave out where a graph was captured.
    pub(super) fn new(whole: &Capture) -> Self {
        let mut builder = Builder {
            capture: whole,
            caller_of_stack: vec![None; whole.stacks.count()],
            functions: FastMap::default(),
            callers: Interner::default(),
            sites: Interner::default(),
        };
        let threads = whole.threads.iter().map(|thread| builder.sited_calls(thread)).collect();
        let (callers, sites) = (builder.callers.into_vec(), builder.sites.into_vec());
        let nodes = if sites.is_empty() { List::new() } else { nodes_of(whole) };
        Self { callers, sites, threads, nodes }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// Each site's caller and CUDA function, in the order of the ids.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Caller, Str)> {
        self.sites.iter().map(|&(caller, api)| (&self.callers[caller], api))
    }

    pub(crate) fn caller(&self, site: CallSiteId) -> &Caller {
        &self.callers[self.sites[site].0]
    }

    /// The line of a site.
    pub fn frame(&self, site: CallSiteId) -> &Frame {
        &self.caller(site).frame
    }

    /// Its CUDA function.
    pub(crate) fn api(&self, site: CallSiteId) -> Str {
        self.sites[site].1
    }

    /// A way to find the site of a call or a piece of work.
    pub fn finder(&self) -> CallSiteFinder<'_> {
        CallSiteFinder {
            threads: self.threads.iter().map(List::lookup).collect(),
            nodes: self.nodes.lookup(),
        }
    }
}

/// Finds call sites. It is quickest when each thread is asked about nearly in time order.
#[expect(missing_debug_implementations, reason = "it holds places in lists")]
pub struct CallSiteFinder<'a> {
    threads: Vec<Lookup<'a, SitedCall>>,
    nodes: Lookup<'a, Node>,
}

impl CallSiteFinder<'_> {
    /// The call with a site that a thread is in at `time`, or else the next that it makes.
    #[inline]
    pub(crate) fn current_or_next(&mut self, thread: ThreadId, time: u64) -> Option<SitedCall> {
        let calls = self.threads.get_mut(thread.index())?;
        let mut place = calls.find(|end| end <= time);
        calls.next(&mut place)
    }

    /// The site of the call that a thread is in at `time`.
    pub(crate) fn at(&mut self, thread: ThreadId, time: u64) -> Option<CallSiteId> {
        self.current_or_next(thread, time).filter(|call| call.time.start <= time).map(|call| call.site)
    }

    /// The site of the call that a thread made over exactly this time.
    pub fn of_call(&mut self, thread: ThreadId, time: Interval) -> Option<CallSiteId> {
        self.current_or_next(thread, time.start).filter(|call| call.time == time).map(|call| call.site)
    }

    /// The site that a piece of work came from. For a graph's node that is where it was captured, if that
    /// was recorded, and otherwise where the graph was launched.
    pub fn of_work(&mut self, Launch { work, call }: &Launch) -> Option<CallSiteId> {
        if work.graph_node != 0
            && let Some(node) = first_original(&mut self.nodes, work.process, work.graph_node)
            && let Some(site) = self.at(node.thread, node.made)
        {
            return Some(site);
        }
        call.and_then(|call| self.at(call.thread, call.time.start))
    }
}

struct Builder<'a> {
    capture: &'a Capture,
    caller_of_stack: Vec<Option<CallerId>>,
    /// By file and line.
    functions: FastMap<(String, u32), String>,
    callers: Interner<CallerId, Caller>,
    sites: Interner<CallSiteId, (CallerId, Str)>,
}

impl Builder<'_> {
    fn sited_calls(&mut self, thread: &Thread) -> List<SitedCall> {
        let noted = thread.events.of(EventKind::CallSite).iter().filter_map(|event| {
            let Name::Stack(stack) = event.name else { return None };
            Some(Noted { correlation: event.correlation, time: event.start, stack })
        });
        let noted: List<Noted> = noted.collect();
        if noted.is_empty() {
            return List::new();
        }
        let (mut noted, mut last_end) = (noted.lookup(), 0);
        let sited = thread.calls.iter().filter_map(|call| {
            let stack = stack_of(&mut noted, &call).filter(|_| call.start >= last_end)?;
            last_end = call.end;
            Some(SitedCall { time: call.interval(), site: self.site(stack, call.name) })
        });
        sited.collect()
    }

    fn site(&mut self, stack: StackId, api: Str) -> CallSiteId {
        let caller = self.caller_of_stack[stack].unwrap_or_else(|| self.new_caller(stack));
        self.sites.intern((caller, api))
    }

    fn new_caller(&mut self, stack: StackId) -> CallerId {
        let mut caller = caller(&frames_of(self.capture, stack));
        // A function has one name where it is inlined and another where it is not. A line keeps the first.
        if let (Some(file), Some(line)) = (caller.frame.file.clone(), caller.frame.line) {
            caller.frame.function =
                self.functions.entry((file, line)).or_insert(caller.frame.function).clone();
        }
        *self.caller_of_stack[stack].insert(self.callers.intern(caller))
    }
}

/// The stack that was noted with a call's correlation id. If that id has wrapped, it is the nearest in time.
fn stack_of(noted: &mut Lookup<'_, Noted>, call: &Call) -> Option<StackId> {
    let mut place = noted.find(|key| key < (call.correlation, call.start));
    let around = [noted.before(place), noted.next(&mut place)].into_iter().flatten();
    let with_its_id = around.filter(|noted| noted.correlation == call.correlation);
    with_its_id.min_by_key(|noted| noted.time.abs_diff(call.start)).map(|noted| noted.stack)
}
