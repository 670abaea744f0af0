//! `cargo nvtx diff`: what changed between two runs.

use std::path::PathBuf;

use nvtx_report::{Diff, Loader};

use crate::exit::{Exit, Result, fail};
use crate::narrow::Narrow;
use crate::output::{Format, Output, Stream};
use crate::{report, terminal, values};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A capture, or a trace from Nsight Systems or PyTorch
    before: PathBuf,
    /// The run to compare with it
    after: PathBuf,
    /// Exit with 3 if busy time, idle time, a range that matters or its latency grew by more than this and its spread
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    fail_above: Option<f64>,
    #[command(flatten)]
    narrow: Narrow,
    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(Args { before, after, fail_above, narrow, output }: &Args) -> Result<Exit> {
    output.check(&[Format::Text, Format::Json, Format::Csv], Stream::Stdout, &[before, after])?;
    let load =
        |path: &PathBuf| report::load(Loader::new().filter(narrow.filter()), std::slice::from_ref(path));
    let (old, new) = (load(before)?, load(after)?);
    let diff = Diff::new(&old, &new);
    let diff = fail_above.iter().fold(diff, |diff, percent| diff.threshold(percent / 100.0));
    output.write(Stream::Stdout, |sink, text_format| match output.format() {
        Format::Json => diff.write_json(sink),
        Format::Csv => diff.write_csv(sink),
        _ => sink.write_all(diff.to_text(&text_format.layout()).as_bytes()),
    })?;
    match (fail_above, diff.regressions().count()) {
        (Some(percent), count @ 1..) => {
            let figures = if count == 1 { "figure" } else { "figures" };
            terminal::error(format_args!("{count} {figures} grew by more than {percent}%"));
            Ok(Exit::Regression)
        }
        // A runner that has lost its GPU must not pass for a quick one.
        (Some(_), _) if !old.devices().is_empty() && new.devices().is_empty() => {
            fail!(
                "{} has no GPU work to compare; `cargo nvtx doctor` says if it can be recorded",
                after.display()
            )
        }
        (Some(_), _) if old.duration_ns() > 0 && new.duration_ns() == 0 => {
            fail!("{} is empty, so nothing was compared", after.display())
        }
        _ => Ok(Exit::Success),
    }
}
