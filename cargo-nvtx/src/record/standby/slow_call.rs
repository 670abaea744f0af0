//! The process that saves the ranges around one slow call, and then records the GPU in case it comes again.

use std::path::{Path, PathBuf};

use nvtx_report::Report;
use nvtx_trace::Capture;

use super::capture;
use super::window::Window;
use crate::exit::{Context, Result};
use crate::record::ranks::tagged;
use crate::terminal::{self, TextFormat};

/// The hidden subcommand that it runs.
pub(crate) const SUBCOMMAND: &str = "save-slow-call";

/// How much is saved of the time before the call began.
const LEAD_NS: u64 = 5_000_000_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The `cargo nvtx … --standby`
    pid: u32,
    /// When the call began, on CLOCK_MONOTONIC
    start_ns: u64,
    /// Where to save the ranges
    file: PathBuf,
    /// Record no window
    #[arg(long)]
    ranges_only: bool,
    #[command(flatten)]
    window: Window,
}

pub(crate) fn run(Args { pid, start_ns, file, ranges_only, window }: &Args) -> Result {
    let (standby, _) = capture::find(*pid)?;
    let journal = standby.recent_journal(start_ns.saturating_sub(LEAD_NS)).context("cannot read the ring")?;
    let mut ranges = Capture::read(journal.as_slice()).context("cannot read the ring")?;
    drop(journal);
    if ranges.start_monotonic_ns > *start_ns {
        ranges.warn("The slow call is not here, because the ring no longer had its start.");
    }
    save(ranges, file, true)?;
    if *ranges_only || !standby.uses_cuda() {
        return Ok(());
    }
    let file = tagged(file, "gpu");
    let (capture, _journal) = window.record(&standby, None, Some(&file))?;
    let has_recurred = standby.has_recurred();
    let news = if has_recurred { "a call was slow again" } else { "no call was slow" };
    terminal::status("Recorded", format_args!("the GPU after that, and {news}"));
    save(capture, &file, has_recurred)
}

fn save(capture: Capture, file: &Path, is_shown: bool) -> Result {
    capture.save(file).context(format_args!("cannot write {}", file.display()))?;
    if is_shown {
        terminal::write_to_stderr(&Report::new(capture).to_text(&TextFormat::stderr().layout()));
    }
    terminal::status("Saved", file.display());
    Ok(())
}
