//! The analysis of a run, as a value.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use nvtx_trace::Capture;

use crate::analysis::{self, Events, KEPT_GAPS, function_name, longest_indices};
use crate::filter::is_short_for;
use crate::rows::*;
use crate::{Error, ErrorKind, Filter, Rank, Straggler, import};

/// What ran, and why each GPU waited.
///
/// Print it for the answer, or read the figures through its accessors. Every table comes largest
/// first. Times are nanoseconds, and instants count from the capture's start.
#[derive(Clone)]
pub struct Report {
    pub(crate) events: Events,
    pub(crate) tables: Tables,
    /// The capture before any narrowing; none if there were several inputs.
    pub(crate) whole: Option<Arc<Capture>>,
}

/// The part of a report that does not grow with the number of events.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    /// The first and the last instant.
    pub span: (u64, u64),
    pub ranges: Vec<RangeStats>,
    pub tree: Vec<TreeNode>,
    pub marks: Vec<MarkStats>,
    pub kernels: Vec<KernelStats>,
    pub copies: Vec<CopyStats>,
    pub api_calls: Vec<ApiStats>,
    pub counters: Vec<CounterStats>,
    pub threads: Vec<ThreadInfo>,
    pub resources: Vec<Resource>,
    pub devices: Vec<Device>,
    pub steps: Option<Steps>,
    pub findings: Vec<Finding>,
    pub host_stacks: Vec<HostStack>,
    pub hot_functions: Vec<HotFunction>,
    pub ranks: Vec<Rank>,
    pub straggler: Option<Straggler>,
    pub warnings: Vec<String>,
}

impl Report {
    /// Analyses a capture.
    #[doc(hidden)]
    pub fn new(mut capture: Capture) -> Self {
        capture.finish();
        Self::of(Arc::new(capture)).with_ranks(&Filter::new())
    }

    pub(crate) fn of(whole: Arc<Capture>) -> Self {
        let (events, tables) = analysis::analyse(whole.clone());
        Self { events, tables, whole: Some(whole) }
    }

    pub(crate) fn whole(&self) -> Result<&Arc<Capture>, Error> {
        let message = "a report of several inputs keeps no events; load the input that you need by itself";
        self.whole.as_ref().ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }

    /// The events that the report is about.
    #[doc(hidden)]
    pub fn capture(&self) -> &Capture {
        &self.events.capture
    }

    /// Reads and analyses a saved capture or, with their cargo features, a Nsight Systems or
    /// PyTorch trace. The kind is told from the content.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        import::open(path.as_ref()).map(Self::new)
    }

    /// Saves the whole capture, for [`load`](Self::load) or `cargo nvtx report`. If that fails, a
    /// file that was already there is left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        self.whole()?.save(path).map_err(|error: io::Error| Error::from(error).at(path))
    }

    /// The time from the first event to the last.
    pub fn duration_ns(&self) -> u64 {
        self.tables.span.1.saturating_sub(self.tables.span.0)
    }

    /// The ranges, summed by name and source line.
    pub fn ranges(&self) -> &[RangeStats] {
        &self.tables.ranges
    }

    /// The range with this name or, if there is none, whose path ends in it: `step` finds
    /// `app::step<f32>`. Where several sites fit, it is their sum, with the site of the longest.
    pub fn range(&self, name: &str) -> Option<RangeStats> {
        let is_exact = self.ranges().iter().any(|range| range.site.name == name);
        let fits = |range: &&RangeStats| {
            if is_exact { range.site.name == name } else { is_short_for(name, &range.site.name) }
        };
        let mut rows = self.ranges().iter().filter(fits).cloned();
        let mut sum = rows.next()?;
        rows.for_each(|row| sum.absorb(row));
        sum.summarise();
        Some(sum)
    }

    /// The ranges, summed by call path.
    pub fn tree(&self) -> &[TreeNode] {
        &self.tables.tree
    }

    /// The marks.
    pub fn marks(&self) -> &[MarkStats] {
        &self.tables.marks
    }

    /// The kernels.
    pub fn kernels(&self) -> &[KernelStats] {
        &self.tables.kernels
    }

    /// The copies, by direction, and the memsets.
    pub fn copies(&self) -> &[CopyStats] {
        &self.tables.copies
    }

    /// The CUDA runtime and driver calls.
    pub fn api_calls(&self) -> &[ApiStats] {
        &self.tables.api_calls
    }

    /// The counters, by name.
    pub fn counters(&self) -> &[CounterStats] {
        &self.tables.counters
    }

    /// The host threads that did anything.
    pub fn threads(&self) -> &[ThreadInfo] {
        &self.tables.threads
    }

    /// The devices, contexts, streams and other things that the program named.
    pub fn resources(&self) -> &[Resource] {
        &self.tables.resources
    }

    /// The GPUs.
    pub fn devices(&self) -> &[Device] {
        &self.tables.devices
    }

    /// Every gap, device by device, in time order.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.devices().iter().enumerate().flat_map(move |(index, device)| {
            let mut kept: Vec<_> = device.longest.iter().collect();
            kept.sort_by_key(|gap| gap.start_ns);
            let mut kept = kept.into_iter().peekable();
            let mut raw = self.events.idle.gaps.get(index).into_iter().flatten();
            std::iter::from_fn(move || match raw.next() {
                Some(raw) if kept.peek().is_none_or(|gap| gap.start_ns != raw.start) => {
                    Some(self.events.gap(index, raw))
                }
                _ => kept.next().cloned(),
            })
        })
    }

    /// Up to `count` gaps of the device at this index in [`devices`](Self::devices), longest first.
    pub fn longest_gaps(&self, device_index: usize, count: usize) -> impl Iterator<Item = Gap> {
        let kept = self.devices().get(device_index).into_iter().flat_map(|device| &device.longest);
        let raw = self
            .events
            .idle
            .gaps
            .get(device_index)
            .filter(|_| count > KEPT_GAPS)
            .map_or(&[][..], Vec::as_slice);
        let rest = longest_indices(raw, count).into_iter().skip(KEPT_GAPS);
        kept.take(count).cloned().chain(rest.map(move |index| self.events.gap(device_index, &raw[index])))
    }

    /// The loop that the program repeats, if there is one.
    pub fn steps(&self) -> Option<&Steps> {
        self.tables.steps.as_ref()
    }

    /// What is worth fixing: recurring findings, then one-off ones. A healthy GPU has none.
    pub fn findings(&self) -> &[Finding] {
        &self.tables.findings
    }

    /// The command that looks inside the kernel with the most time.
    pub fn ncu_command(&self) -> Option<String> {
        let name = function_name(&self.kernels().first()?.name);
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let quoted = if is_plain { name.to_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) };
        (!name.is_empty()).then(|| format!("cargo nvtx ncu --kernel {quoted}"))
    }

    /// The call paths sampled while a GPU waited for host code or, with no GPU, in the whole run.
    pub fn host_stacks(&self) -> &[HostStack] {
        &self.tables.host_stacks
    }

    /// The same samples, by range and by the program's own innermost function.
    pub fn hot_functions(&self) -> &[HotFunction] {
        &self.tables.hot_functions
    }

    /// The ranks side by side, if there are several, or several inputs.
    pub fn ranks(&self) -> &[Rank] {
        &self.tables.ranks
    }

    /// The rank that holds the others up, if one does.
    pub fn straggler(&self) -> Option<&Straggler> {
        self.tables.straggler.as_ref()
    }

    /// Whatever was lost, cut short or guessed.
    pub fn warnings(&self) -> &[String] {
        &self.tables.warnings
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut report = f.debug_struct("Report");
        report
            .field("ranges", &self.ranges())
            .field("findings", &self.findings())
            .field("warnings", &self.warnings());
        report.finish_non_exhaustive()
    }
}
