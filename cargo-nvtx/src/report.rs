//! `cargo nvtx report`, and the options that every report shares.

use std::fs::{self, File};
use std::io::Read;
use std::mem;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use nvtx_report::{Layout, Loader, ParquetWriter, Report, Table};
use nvtx_trace::Capture;

use crate::exit::{Error, Result};
use crate::narrow::Narrow;
use crate::output::{Format, Output, Stream};
use crate::progress::Progress;
use crate::terminal::{self, TextFormat};
use crate::values::Limit;
use crate::{memory, ncu, sanitize};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A capture, .nsys-rep, Nsight SQLite export, PyTorch trace, .ncu-rep or sanitizer log. Several are ranks
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    view: View,
}

/// What part of a run to report on, and how.
#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct View {
    #[command(flatten)]
    pub(crate) output: Output,
    /// Give every section in text, not only the answer and the top rows; --gaps and --rows do so too
    #[arg(long)]
    full: bool,
    /// How many of each device's longest gaps to list [default: 3 in text, else 20]
    #[arg(long, value_name = "N|all")]
    gaps: Option<Limit>,
    /// How many rows of each table the text shows [default: 12]
    #[arg(long, value_name = "N|all")]
    rows: Option<Limit>,
    /// Which table CSV holds; implies --format csv [default: ranges]
    #[arg(long, value_parser = tables())]
    table: Option<Table>,
    /// List every event in time order, as text, instead of summing them
    #[arg(long, conflicts_with = "table")]
    events: bool,
    #[command(flatten)]
    narrow: Narrow,
}

fn tables() -> impl TypedValueParser<Value = Table> {
    PossibleValuesParser::new(Table::ALL.iter().map(|table| table.as_str()))
        .try_map(|name| name.parse::<Table>())
}

pub(crate) fn run(Args { inputs, view }: &Args) -> Result {
    for input in inputs {
        memory::reading(input.display());
        let start = start_of(input);
        let report = if ncu::is_report(&start) {
            ncu::report
        } else if sanitize::is_log(&start) {
            sanitize::report
        } else {
            continue;
        };
        if inputs.len() > 1 || !view.narrow.keeps_all() || view.table.is_some() || view.events {
            let name = input.display();
            return Err(Error::Usage(format!(
                "{name} has no timeline; read it alone, with only --format and -o"
            )));
        }
        return report(input, &view.output);
    }
    view.check(Stream::Stdout, inputs)?;
    let loader = Loader::new().filter(view.narrow.filter());
    if let Some(folder) = view.parquet_folder() {
        let tables = ParquetWriter::create(folder)?;
        load(loader.each(|index, report| tables.add(index as u32, report)), inputs)?;
        return Ok(tables.finish()?);
    }
    if inputs.len() > 1 && (view.events || view.format() == Format::Perfetto) {
        return Err(Error::Usage(
            "a timeline shows one input; name one, or use --format parquet for all".into(),
        ));
    }
    view.write(load(loader, inputs)?, Stream::Stdout)
}

pub(crate) fn load(loader: Loader<'_>, inputs: &[PathBuf]) -> Result<Report> {
    let subject = match inputs {
        [only] => only.display().to_string(),
        _ => format!("{} inputs", inputs.len()),
    };
    memory::reading(&subject);
    let read = |progress: &Progress| loader.progress(|done, total| progress.set(done, total)).load(inputs);
    Ok(Progress::during("Reading", &subject, read)?)
}

/// The first bytes of a regular file. A pipe is left alone, since it can be read only once.
fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if fs::metadata(path).is_ok_and(|found| found.is_file()) {
        // Whatever is wrong with the file, its reader will say.
        let _ = File::open(path).and_then(|file| file.take(32).read_to_end(&mut start));
    }
    start
}

/// Reads one input. `subject` is what the progress bar calls it.
pub(crate) fn open(path: &Path, subject: &str) -> Result<Capture> {
    let read =
        |progress: &Progress| nvtx_import::open_with_progress(path, &|done, total| progress.set(done, total));
    Ok(Progress::during("Reading", subject, read)?)
}

impl View {
    /// See [`Output::check`].
    pub(crate) fn check(&self, stream: Stream, spared: &[impl AsRef<Path>]) -> Result {
        match self.format() {
            format if self.table.is_some() && format != Format::Csv => {
                Err(Error::Usage("--table is for --format csv".into()))
            }
            format if self.events && format != Format::Text => {
                Err(Error::Usage("--events is for --format text".into()))
            }
            _ => self.output.check(Format::ALL, stream, spared),
        }
    }

    /// Reports on a run that has just ended.
    pub(crate) fn show(&self, capture: Capture, stream: Stream) -> Result {
        let (report, narrowed) = Progress::during("Analysing", "the run", |_| {
            if self.narrow.keeps_all() {
                return (Report::new(capture), Ok(()));
            }
            match Report::narrowed(capture.clone(), &self.narrow.filter()) {
                Ok(part) => (part, Ok(())),
                // A misspelt name should not cost the user the run.
                Err(miss) => {
                    let miss = Error::Failed(format!("{miss}; the report is of the whole run"));
                    (Report::new(capture), Err(miss))
                }
            }
        });
        match self.parquet_folder() {
            Some(folder) => report.write_parquet(folder)?,
            None => self.write(report, stream)?,
        }
        narrowed
    }

    /// False if standard error is to hold JSON or the like, which a message would spoil.
    pub(crate) fn leaves_stderr_to_people(&self) -> bool {
        self.output.path.is_some() || self.format() == Format::Text
    }

    fn parquet_folder(&self) -> Option<&Path> {
        self.output.file().filter(|_| self.format() == Format::Parquet)
    }

    fn write(&self, report: Report, stream: Stream) -> Result {
        let written = self.output.write(stream, |sink, text_format| match self.format() {
            Format::Text if self.events => {
                write!(sink, "{:1$}", report.listing(), text_format.width.min(u16::MAX.into()))
            }
            Format::Json => report.write_json(sink, &self.layout(text_format)),
            Format::Csv => {
                report.write_csv(sink, self.table.unwrap_or(Table::Ranges), &self.layout(text_format))
            }
            Format::Perfetto => report.write_perfetto(sink),
            Format::Folded => report.write_folded(sink),
            Format::Html => sink.write_all(report.to_html().as_bytes()),
            _ => sink.write_all(report.to_text(&self.layout(text_format)).as_bytes()),
        });
        if self.format() == Format::Folded && self.output.stream(stream) != Stream::Stderr {
            warn_beside_folded_stacks(&report);
        }
        // The process is about to end, which frees a large report much sooner.
        mem::forget(report);
        written
    }

    fn format(&self) -> Format {
        self.output.format_or(if self.table.is_some() { Format::Csv } else { Format::Text })
    }

    fn layout(&self, text_format: TextFormat) -> Layout {
        let mut layout = text_format.layout().full(self.full);
        if let Some(gaps) = &self.gaps {
            layout = layout.gaps(gaps.0);
        }
        if let Some(rows) = &self.rows {
            layout = layout.rows(rows.0);
        }
        layout
    }
}

/// Folded stacks have no place for what was lost or guessed.
fn warn_beside_folded_stacks(report: &Report) {
    report.warnings().iter().for_each(terminal::warning);
    if report.devices().is_empty() {
        terminal::warning(match report.host_stacks() {
            [] => {
                "there is no GPU work and there are no samples, so there are no stacks; record with --sample"
            }
            _ => "there is no GPU work, so the stacks are weighted by sampled time, not by idle time",
        });
    }
}
