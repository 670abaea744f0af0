//! The API of `nvtx-report`, apart from its rows.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use nvtx_report::*;

use crate::check::{Auto, functions, implements, variants};

implements!(Report: Auto + Clone + Debug + Display);
functions! {
    Report::narrow: fn(&Report, &Filter) -> Result<Report, Error>;
    Report::to_html: fn(&Report) -> String;
    Report::evcxr_display: fn(&Report);
    Report::to_json: fn(&Report) -> String;
    Report::to_text: fn(&Report, &Layout) -> String;
    Report::duration_ns: fn(&Report) -> u64;
    Report::ranges: fn(&Report) -> &[RangeStats];
    Report::range: fn(&Report, &str) -> Option<RangeStats>;
    Report::tree: fn(&Report) -> &[TreeNode];
    Report::marks: fn(&Report) -> &[MarkStats];
    Report::kernels: fn(&Report) -> &[KernelStats];
    Report::copies: fn(&Report) -> &[CopyStats];
    Report::api_calls: fn(&Report) -> &[ApiStats];
    Report::counters: fn(&Report) -> &[CounterStats];
    Report::threads: fn(&Report) -> &[ThreadInfo];
    Report::resources: fn(&Report) -> &[Resource];
    Report::devices: fn(&Report) -> &[Device];
    Report::steps: fn(&Report) -> Option<&Steps>;
    Report::findings: fn(&Report) -> &[Finding];
    Report::ncu_command: fn(&Report) -> Option<String>;
    Report::host_stacks: fn(&Report) -> &[HostStack];
    Report::hot_functions: fn(&Report) -> &[HotFunction];
    Report::call_sites: fn(&Report) -> &[CallSite];
    Report::memory: fn(&Report) -> &[MemoryStats];
    Report::allocations: fn(&Report) -> &[AllocationStats];
    Report::waits: fn(&Report) -> &[Wait];
    Report::ranks: fn(&Report) -> &[Rank];
    Report::straggler: fn(&Report) -> Option<&Straggler>;
    Report::warnings: fn(&Report) -> &[String];
    Report::critical_path: fn(&Report) -> &[PathPart];
    Report::what_if: fn(&Report, &WhatIf) -> Result<Prediction, Error>;
}

implements!(WhatIf: Auto + Clone + Debug + Default + PartialEq);
functions! {
    WhatIf::new: fn() -> WhatIf;
    WhatIf::pin: fn(WhatIf) -> WhatIf;
}

implements!(Prediction: Auto + Clone + Debug + Display);
functions! {
    Prediction::per_step: fn(&Prediction) -> bool;
    Prediction::recorded_ns: fn(&Prediction) -> u64;
    Prediction::unprofiled_ns: fn(&Prediction) -> u64;
    Prediction::unprofiled_basis: fn(&Prediction) -> Basis;
    Prediction::predicted_ns: fn(&Prediction) -> u64;
    Prediction::critical_path: fn(&Prediction) -> &[PathPart];
    Prediction::warnings: fn(&Prediction) -> &[String];
    Prediction::to_text: fn(&Prediction, &Layout) -> String;
    Prediction::to_json: fn(&Prediction) -> String;
    Prediction::to_html: fn(&Prediction) -> String;
}

implements!(Diff: Auto + Clone + Debug + Display);
functions! {
    Diff::new: fn(&Report, &Report) -> Diff;
    Diff::threshold: fn(Diff, f64) -> Diff;
    Diff::comparisons: fn(&Diff) -> &[Comparison];
    Diff::warnings: fn(&Diff) -> &[String];
    Diff::to_text: fn(&Diff, &Layout) -> String;
    Diff::to_json: fn(&Diff) -> String;
}

implements!(Filter: Auto + Clone + Debug + Default + Eq);
functions! {
    Filter::new: fn() -> Filter;
    Filter::since: fn(Filter, Duration) -> Filter;
    Filter::until: fn(Filter, Duration) -> Filter;
    Filter::device: fn(Filter, u32) -> Filter;
    Filter::process: fn(Filter, u32) -> Filter;
    Filter::skip_warm_up: fn(Filter, bool) -> Filter;
}

implements!(Layout: Auto + Copy + Debug + Default + Eq);
functions! {
    Layout::new: fn() -> Layout;
    Layout::width: fn(Layout, usize) -> Layout;
    Layout::color: fn(Layout, bool) -> Layout;
    Layout::full: fn(Layout, bool) -> Layout;
    Layout::gaps: fn(Layout, usize) -> Layout;
    Layout::rows: fn(Layout, usize) -> Layout;
}
const _: Layout = Layout::new().width(80).color(true).gaps(1).rows(1);

implements!(Table: Auto + Copy + Debug + Eq + FromStr<Err = Error> + Hash);
variants! {
    Table {
        Ranges, Tree, Marks, Kernels, Copies, Api, Devices, Causes, Gaps, Findings, Steps, Counters, Threads,
        Resources, HostStacks, HotFunctions, Ranks, Warnings, CriticalPath, CallSites, Waits, Memory, Allocations,
        SlowestCalls,
    }
}
functions! {
    Table::as_str: fn(Table) -> &'static str;
}
const _: &[Table] = Table::ALL;

implements!(Error: Auto + Debug + Display + From<io::Error> + std::error::Error);
functions! {
    Error::kind: fn(&Error) -> ErrorKind;
    Error::path: fn(&Error) -> Option<&Path>;
}

implements!(ErrorKind: Auto + Copy + Debug + Eq + Hash);
variants!(ErrorKind { Unrecognized, Damaged, Unsupported, TooLarge, Tool, NotFound, InvalidArgument });
const _: fn(io::ErrorKind) -> ErrorKind = ErrorKind::Io;

implements!(ParquetWriter: Auto + Debug);
functions! {
    ParquetWriter::add: fn(&ParquetWriter, u32, &Report) -> Result<(), Error>;
    ParquetWriter::finish: fn(ParquetWriter) -> Result<(), Error>;
}

implements!(Loader<'_>: Clone + Debug + Default + Send + Sync + Unpin);

/// A loader's callbacks may borrow, and a loader may be used for less time than they last.
fn loader<'a: 'b, 'b, Progress, Each>()
where
    Progress: Fn(u64, u64) + Send + Sync + 'a,
    Each: Fn(usize, &Report) -> Result<(), Error> + Send + Sync + 'a,
{
    let _: fn() -> Loader<'a> = Loader::new;
    let _: fn(Loader<'a>, Filter) -> Loader<'a> = Loader::filter;
    let _: fn(Loader<'a>, Progress) -> Loader<'a> = Loader::progress;
    let _: fn(Loader<'a>, Each) -> Loader<'a> = Loader::each;
    let _: fn(Loader<'a>) -> Loader<'b> = |loader| loader;
}

fn generic_functions<'a, P: AsRef<Path>, W: Write, S: Into<String>>(_: Loader<'a>) {
    let _: fn(P) -> Result<Report, Error> = Report::load;
    let _: fn(&Report, P) -> Result<(), Error> = Report::save;
    let _: fn(&Report, P) -> Result<(), Error> = Report::write_parquet;
    let _: fn(&Report, W) -> io::Result<()> = Report::write_perfetto;
    let _: fn(&Report, W) -> io::Result<()> = Report::write_folded;
    let _: fn(&Report, W, &Layout) -> io::Result<()> = Report::write_json;
    let _: fn(&Report, W, Table, &Layout) -> io::Result<()> = Report::write_csv;
    let _: fn(&Diff, W) -> io::Result<()> = Diff::write_json;
    let _: fn(&Diff, W) -> io::Result<()> = Diff::write_csv;
    let _: fn(&Prediction, W) -> io::Result<()> = Prediction::write_json;
    let _: fn(&Prediction, W) -> io::Result<()> = Prediction::write_csv;
    let _: fn(WhatIf, S, f64) -> WhatIf = WhatIf::scale;
    let _: fn(WhatIf, S) -> WhatIf = WhatIf::graph;
    let _: fn(WhatIf, S) -> WhatIf = WhatIf::no_sync;
    let _: fn(Filter, S) -> Filter = Filter::range;
    let _: fn(P) -> Result<ParquetWriter, Error> = ParquetWriter::create;
    let _: fn(&Loader<'a>, &[P]) -> Result<Report, Error> = Loader::load;
}

/// An `impl Trait` shows its auto traits to callers, so they are promised too.
fn opaque_results(report: &Report, diff: &Diff, device_index: usize, count: usize) {
    fn iterates<Item>(_: impl Iterator<Item = Item> + Auto) {}
    fn displays(_: impl Display + Auto) {}

    iterates::<Gap>(Report::gaps(report));
    iterates::<Gap>(Report::longest_gaps(report, device_index, count));
    iterates::<&SlowCall>(Report::slowest_calls(report));
    iterates::<&Comparison>(Diff::changes(diff));
    iterates::<&Comparison>(Diff::regressions(diff));
    displays(Report::listing(report));
}
