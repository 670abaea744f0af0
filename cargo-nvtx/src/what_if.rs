//! `cargo nvtx what-if`: how long a step would take after some changes.

use std::path::PathBuf;

use nvtx_report::{Loader, Table, WhatIf};

use crate::exit::{Error, Result};
use crate::narrow::Narrow;
use crate::output::{Format, Output, Stream};
use crate::values::{self, Limit};
use crate::{report, terminal};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A capture, or a trace from Nsight Systems or PyTorch
    input: PathBuf,
    /// More inputs, which are taken only so that the error can say what is wrong with them
    #[arg(hide = true)]
    others: Vec<PathBuf>,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    view: PredictionView,
    #[command(flatten)]
    narrow: Narrow,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Changes, which apply together")]
struct Changes {
    /// A kernel, a sampled function or a range's own host code takes FACTOR times as long; 0 removes it
    #[arg(long, value_name = "NAME=FACTOR", value_parser = values::scaling)]
    scale: Vec<(String, f64)>,
    /// What this range launches is replayed as one CUDA graph
    #[arg(long, value_name = "RANGE")]
    graph: Vec<String>,
    /// Every copy uses pinned host memory
    #[arg(long)]
    pin: bool,
    /// The host does not wait for the GPU inside this range
    #[arg(long, value_name = "RANGE")]
    no_sync: Vec<String>,
}

/// The options of a report. Those that mean nothing here are hidden, and refused with a reason.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
struct PredictionView {
    #[command(flatten)]
    output: Output,
    /// How many rows of the critical path the text shows [default: 12]
    #[arg(long, value_name = "N|all")]
    rows: Option<Limit>,
    #[arg(long, hide = true)]
    table: Option<String>,
    #[arg(long, hide = true)]
    gaps: Option<String>,
    #[arg(long, hide = true)]
    events: bool,
}

pub(crate) fn run(Args { input, others, changes, view, narrow }: &Args) -> Result {
    if !others.is_empty() {
        return Err(Error::Usage("what-if replays one input; of a job's ranks, name the slowest".into()));
    }
    let format = view.format()?;
    view.output.check(&[Format::Text, Format::Json, Format::Csv, Format::Html], Stream::Stdout, &[input])?;
    let report = report::load(Loader::new().filter(narrow.filter()), std::slice::from_ref(input))?;
    let prediction = report.what_if(&changes.what_if())?;
    view.output.write(Stream::Stdout, |sink, text_format| match format {
        Format::Json => prediction.write_json(sink),
        Format::Csv => prediction.write_csv(sink),
        Format::Html => sink.write_all(prediction.to_html().as_bytes()),
        _ => {
            let layout = view.rows.iter().fold(text_format.layout(), |layout, rows| layout.rows(rows.0));
            sink.write_all(prediction.to_text(&layout).as_bytes())
        }
    })?;
    if format == Format::Csv {
        // The table has no place for them.
        prediction.warnings().iter().for_each(|warning| terminal::status("Warning", warning));
    }
    Ok(())
}

impl Changes {
    fn what_if(&self) -> WhatIf {
        let all = self.scale.iter().fold(WhatIf::new(), |all, (name, factor)| all.scale(name, *factor));
        let all = self.graph.iter().fold(all, WhatIf::graph);
        let all = self.no_sync.iter().fold(all, WhatIf::no_sync);
        if self.pin { all.pin() } else { all }
    }
}

impl PredictionView {
    /// The format to write, if the options make sense together.
    fn format(&self) -> Result<Format> {
        let format = self.output.format_or(if self.table.is_some() { Format::Csv } else { Format::Text });
        let mistake = if self.events || self.gaps.is_some() {
            "a prediction has no events or gaps to list; `cargo nvtx report` lists the recorded ones"
        } else if self.table.as_ref().is_some_and(|table| table != Table::CriticalPath.as_str()) {
            "a prediction's only table is critical_path; `cargo nvtx report` has the others"
        } else if self.table.is_some() && format != Format::Csv {
            "--table is for --format csv"
        } else {
            return Ok(format);
        };
        Err(Error::Usage(mistake.into()))
    }
}
