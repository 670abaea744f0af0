//! Says which range and which line each allocation of one process came from.

use nvtx_trace::{Capture, FastMap, Interner, ProcessId, ThreadId, enumerate, ids};

use crate::base::{Frame, Site};
use crate::index::{CallSiteFinder, CallSiteId, Index, PathId, Paths, RangeCursor, SiteId};

ids! {
    /// A range together with a call site.
    pub(super) struct OriginId;
}

/// A place in the program that allocates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub range: Option<Site>,
    pub call_site: Option<Frame>,
}

pub(super) struct Origins<'a> {
    index: &'a Index,
    /// A copy, which keeps the paths that are met here out of the tree of ranges.
    paths: Paths,
    /// By the operating system's id.
    threads: FastMap<u64, (ThreadId, RangeCursor<'a>)>,
    call_sites: CallSiteFinder<'a>,
    known: FastMap<(PathId, Option<CallSiteId>), OriginId>,
    all: Interner<OriginId, Origin>,
}

impl<'a> Origins<'a> {
    pub(super) fn new(capture: &'a Capture, process: ProcessId, index: &'a Index) -> Self {
        let own = enumerate(&capture.threads).filter(|(_, thread)| thread.process == process);
        Self {
            index,
            paths: index.paths.clone(),
            threads: own.map(|(id, thread)| (thread.tid, (id, RangeCursor::new(thread)))).collect(),
            call_sites: index.call_sites.finder(),
            known: FastMap::default(),
            all: Interner::default(),
        }
    }

    /// Where a thread is at an instant. The instants must come in order.
    pub(super) fn at(&mut self, tid: Option<u64>, time: u64) -> OriginId {
        let (path, call_site) = match tid.and_then(|tid| self.threads.get_mut(&tid)) {
            Some((id, ranges)) => {
                (ranges.position_at(time, &mut self.paths).path, self.call_sites.at(*id, time))
            }
            None => (PathId::ROOT, None),
        };
        *self.known.entry((path, call_site)).or_insert_with(|| {
            self.all.intern(Origin {
                range: own_site(&self.paths, path).map(|site| self.paths.sites.describe_across_steps(site)),
                call_site: call_site.map(|site| self.index.call_sites.frame(site).clone()),
            })
        })
    }

    /// Each origin, in the order of the ids.
    pub(super) fn into_vec(self) -> Vec<Origin> {
        self.all.into_vec()
    }
}

/// The innermost range of the program's own or, failing that, the outermost of PyTorch's operators. The innermost
/// operator would nearly always be `aten::empty`.
fn own_site(paths: &Paths, mut path: PathId) -> Option<SiteId> {
    loop {
        let (site, parent) = (paths.site_across_steps(path)?, paths.parent(path));
        if parent == PathId::ROOT || !paths.sites.is_operator(site) {
            return Some(site);
        }
        path = parent;
    }
}
