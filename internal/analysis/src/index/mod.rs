//! Stage 1: gives names and call paths small ids, and joins each piece of work to its call.

mod busy;
mod call_sites;
mod cursor;
mod demangle;
mod fold;
mod launches;
mod names;
mod nodes;
mod paths;
mod sites;
mod work_names;

pub(crate) use busy::{Busy, BusySplitter};
pub(crate) use call_sites::Sight;
pub use call_sites::{CallSiteFinder, CallSiteId, CallSites};
pub(crate) use cursor::{InnermostCursor, RangeCursor};
pub use demangle::{demangle, function_name, names_a_whole_graph, without_return_type};
pub use fold::FOLD_LIMIT;
pub(crate) use fold::{Naming, without_numbers};
pub(crate) use launches::Unlinked;
pub use launches::{Launch, Launches, Submitter};
pub(crate) use names::{PLACEHOLDER, numbered_step};
pub use names::{is_short_for, step_name, without_suffixes};
pub(crate) use nodes::{Node, first_original, nodes_of};
pub use paths::{PathId, Paths, Position};
pub use sites::{Hook, SiteId, Sites, site_of_label};
pub use work_names::{WorkName, WorkNames, kind_name, names_a_collective};

use nvtx_trace::{Capture, List, Work};

/// What the later stages look things up in.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// The sites and call paths of ranges. Later stages add the paths that they meet.
    pub paths: Paths,
    /// Each device's work, with the calls that submitted it.
    pub launches: Launches,
    /// What that work is called.
    pub work_names: WorkNames,
    /// Where in the program each call was made.
    pub call_sites: CallSites,
}

impl Index {
    /// `omitted_copies` are the pageable copies that narrowing took out of the capture. Their calls are
    /// still in it, and still stage pageable memory. `whole` is the capture before any narrowing.
    pub(crate) fn new(
        capture: &Capture,
        whole: &Capture,
        omitted_copies: &List<Work>,
        naming: Naming,
    ) -> Self {
        let mut paths = Paths::new(Sites::new(capture, naming));
        let mut is_work_name = vec![false; capture.strings.count()];
        let launches = Launches::new(capture, omitted_copies, &mut paths, &mut is_work_name);
        let work_names = WorkNames::new(capture, is_work_name, naming);
        Self { paths, launches, work_names, call_sites: CallSites::new(whole) }
    }

    /// The names of ranges, marks and kernels that each stand for many.
    pub(crate) fn folded_names(&self) -> Vec<String> {
        let sites = self.paths.sites.folded().map(|site| self.paths.sites.name(site).to_owned());
        sites.chain(self.work_names.folded().iter().cloned()).collect()
    }
}
