//! One table of a report as CSV.

use std::io::{self, BufWriter, Write};
use std::str::FromStr;

use super::records::{self, Fields, Record, Value, fields, join};
use super::{Layout, json};
use crate::{CauseTotal, Error, ErrorKind, Gap, Part, Report, Step};

macro_rules! tables {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The tables that [`Report::write_csv`] can write. Their columns are the JSON report's keys.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Table {
            $($(#[$doc])* $variant,)*
        }

        impl Table {
            /// Every table.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that `FromStr` reads.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

tables! {
    /// [`Report::ranges`].
    Ranges = "ranges",
    /// [`Report::tree`].
    Tree = "tree",
    /// [`Report::marks`].
    Marks = "marks",
    /// [`Report::kernels`].
    Kernels = "kernels",
    /// [`Report::copies`].
    Copies = "copies",
    /// [`Report::api_calls`].
    Api = "api",
    /// [`Report::devices`].
    Devices = "devices",
    /// The causes of every device.
    Causes = "causes",
    /// The longest gaps of every device, a row for each part.
    Gaps = "gaps",
    /// [`Report::findings`].
    Findings = "findings",
    /// Every step.
    Steps = "steps",
    /// [`Report::counters`].
    Counters = "counters",
    /// [`Report::threads`].
    Threads = "threads",
    /// [`Report::resources`].
    Resources = "resources",
    /// [`Report::host_stacks`].
    HostStacks = "host_stacks",
    /// [`Report::hot_functions`].
    HotFunctions = "hot_functions",
    /// [`Report::ranks`].
    Ranks = "ranks",
    /// [`Report::warnings`].
    Warnings = "warnings",
}

impl FromStr for Table {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|table| table.as_str() == name).ok_or_else(|| {
            let names = Self::ALL.iter().map(|table| table.as_str()).collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::NotFound, format!("there is no table called `{name}`; choose from {names}"))
        })
    }
}

impl Report {
    /// Writes one table, with a header. Text that a spreadsheet would run as a formula is given a
    /// leading apostrophe.
    pub fn write_csv(&self, out: impl Write, table: Table, layout: &Layout) -> io::Result<()> {
        let devices = self.devices().iter().enumerate();
        match table {
            Table::Ranges => write_records(out, self.ranges()),
            Table::Tree => write_records(out, self.tree()),
            Table::Marks => write_records(out, self.marks()),
            Table::Kernels => write_records(out, self.kernels()),
            Table::Copies => write_records(out, self.copies()),
            Table::Api => write_records(out, self.api_calls()),
            Table::Devices => write_records(out, self.devices()),
            Table::Findings => write_records(out, self.findings()),
            Table::Counters => write_records(out, self.counters()),
            Table::Threads => write_records(out, self.threads()),
            Table::Resources => write_records(out, self.resources()),
            Table::HostStacks => write_records(out, self.host_stacks()),
            Table::HotFunctions => write_records(out, self.hot_functions()),
            Table::Ranks => write_records(out, self.ranks()),
            Table::Warnings => write(
                out,
                fields!["warning" => ""],
                self.warnings().iter().map(|text| fields!["warning" => &**text]),
            ),
            Table::Causes => {
                let rows = devices
                    .flat_map(|(index, device)| device.causes.iter().map(move |row| cause(index, row)));
                write(out, cause(0, &CauseTotal::default()), rows)
            }
            Table::Gaps => {
                let gaps = devices
                    .flat_map(|(index, _)| self.longest_gaps(index, layout.gaps.unwrap_or(records::GAPS)));
                let rows = gaps.flat_map(|mut gap| {
                    std::mem::take(&mut gap.parts).into_iter().map(move |row| part(&gap, row))
                });
                write(out, part(&Gap::default(), Part::default()), rows)
            }
            Table::Steps => {
                let rows = self.steps().into_iter().flat_map(|steps| {
                    steps.all.iter().enumerate().map(|(index, row)| step(index, index < steps.warm_up, row))
                });
                write(out, step(0, false, &Step::default()), rows)
            }
        }
    }
}

fn cause(device: usize, cause: &CauseTotal) -> Fields<'_> {
    join([fields!["device_index" => device], cause.fields()])
}

fn part<'a>(gap: &Gap, part: Part) -> Fields<'a> {
    join([fields!["device_index" => gap.device_index], records::gap(gap), records::part(part)])
}

fn step(index: usize, warm_up: bool, step: &Step) -> Fields<'_> {
    join([fields!["index" => index], step.fields(), fields!["warm_up" => warm_up]])
}

pub(super) fn write_records<R: Record>(out: impl Write, rows: &[R]) -> io::Result<()> {
    write(out, R::default().fields(), rows.iter().map(R::fields))
}

/// `sample` is any row, for the keys.
fn write<'a>(out: impl Write, sample: Fields, rows: impl Iterator<Item = Fields<'a>>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    writeln!(out, "{}", sample.iter().map(|(key, _)| *key).collect::<Vec<_>>().join(","))?;
    for row in rows {
        for (index, (_, value)) in row.into_iter().enumerate() {
            out.write_all(if index == 0 { b"" } else { b"," })?;
            match value {
                Value::Null => {}
                Value::Float(value) if !value.is_finite() => {}
                Value::Text(text) => out.write_all(csv_cell(&text).as_bytes())?,
                Value::List(_) | Value::Object(_) => {
                    let mut nested = Vec::new();
                    json::write_value(&mut nested, value, None)?;
                    out.write_all(csv_cell(&String::from_utf8_lossy(&nested)).as_bytes())?;
                }
                number => json::write_value(&mut out, number, None)?,
            }
        }
        out.write_all(b"\n")?;
    }
    out.flush()
}

/// One cell that stays text in a spreadsheet and on a terminal.
pub fn csv_cell(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let guard = if is_formula && !text.parse::<f64>().is_ok_and(f64::is_finite) { "'" } else { "" };
    // CSV is printed to terminals too.
    let text = text.replace(|c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r'), "\u{fffd}");
    // Some spreadsheets also split at semicolons and tabs.
    if text.contains([',', ';', '"', '\t', '\n', '\r']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
