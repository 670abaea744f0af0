//! The JSON report.

use std::io::{self, BufWriter, Write};

use super::Layout;
use super::records::{self, Fields, Record, Value, fields, join, list, rows};
use crate::{Gap, Report, Steps};

pub(super) const SCHEMA_VERSION: u32 = 1;

impl Report {
    /// The report as JSON, with each device's 20 longest gaps. Its keys are stable.
    pub fn to_json(&self) -> String {
        to_string(self.json(&Layout::new()))
    }

    /// Writes the JSON report, with as many gaps as `layout` asks for.
    pub fn write_json(&self, out: impl Write, layout: &Layout) -> io::Result<()> {
        write(out, self.json(layout))
    }

    fn json(&self, layout: &Layout) -> Fields<'_> {
        let count = layout.gaps.unwrap_or(records::GAPS);
        let devices = self.devices().iter().enumerate().map(move |(index, device)| {
            let gaps = list(self.longest_gaps(index, count).map(gap));
            join([device.fields(), fields!["causes" => rows(&device.causes), "gaps" => gaps]])
        });
        fields![
            "schema_version" => SCHEMA_VERSION,
            "duration_ns" => self.duration_ns(),
            "findings" => rows(self.findings()),
            "ncu_command" => self.ncu_command(),
            "devices" => list(devices),
            "steps" => self.steps().map(steps),
            "ranks" => rows(self.ranks()),
            "straggler" => self.straggler().map(Record::fields),
            "ranges" => rows(self.ranges()),
            "tree" => rows(self.tree()),
            "marks" => rows(self.marks()),
            "kernels" => rows(self.kernels()),
            "copies" => rows(self.copies()),
            "api" => rows(self.api_calls()),
            "counters" => rows(self.counters()),
            "threads" => rows(self.threads()),
            "resources" => rows(self.resources()),
            "host_stacks" => rows(self.host_stacks()),
            "hot_functions" => rows(self.hot_functions()),
            "warnings" => self.warnings(),
        ]
    }
}

fn gap<'a>(gap: Gap) -> Fields<'a> {
    let head = records::gap(&gap);
    let meanwhile = list(gap.meanwhile.into_iter().map(Some).map(records::range));
    join([head, fields!["parts" => list(gap.parts.into_iter().map(records::part)), "meanwhile" => meanwhile]])
}

fn steps(steps: &Steps) -> Fields<'_> {
    let outliers = steps.all.iter().enumerate().filter(|(_, step)| step.outlier);
    let figures = fields![
        "count" => steps.all.len(),
        "median_ns" => steps.median_ns,
        "spread_ns" => steps.spread_ns,
        "busy_ns" => steps.busy_ns,
        "idle_ns" => steps.idle_ns,
        "warm_up" => rows(&steps.all[..steps.warm_up]),
        "outliers" => list(outliers.map(|(index, step)| join([fields!["index" => index], step.fields()]))),
    ];
    join([records::range(steps.range.clone()), figures])
}

pub(super) fn to_string(document: Fields) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, document).expect("writing to memory cannot fail");
    String::from_utf8(bytes).expect("only whole strings were written")
}

pub(super) fn write(out: impl Write, document: Fields) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write_value(&mut out, Value::Object(document), Some(0))?;
    out.write_all(b"\n")?;
    out.flush()
}

/// With a `depth`, the document's keys and the objects in its lists get a line each.
pub(super) fn write_value(out: &mut impl Write, value: Value, depth: Option<usize>) -> io::Result<()> {
    let new_line = |out: &mut dyn Write, depth: usize| write!(out, "\n{:1$}", "", depth * 2);
    match value {
        Value::Bool(value) => write!(out, "{value}"),
        Value::Integer(value) => write!(out, "{value}"),
        Value::Float(value) if value.is_finite() => write!(out, "{value:?}"),
        Value::Null | Value::Float(_) => out.write_all(b"null"),
        Value::Text(text) => write_text(out, &text),
        Value::List(items) => {
            out.write_all(b"[")?;
            for (index, item) in items.enumerate() {
                out.write_all(if index == 0 { b"" } else { b"," })?;
                if let (Some(depth), Value::Object(_)) = (depth, &item) {
                    new_line(out, depth + 1)?;
                }
                write_value(out, item, depth.map(|depth| depth + 1))?;
            }
            out.write_all(b"]")
        }
        Value::Object(fields) => {
            let is_document = depth == Some(0);
            out.write_all(b"{")?;
            for (index, (key, value)) in fields.into_iter().enumerate() {
                out.write_all(if index == 0 { b"" } else { b"," })?;
                if is_document {
                    new_line(out, 1)?;
                }
                write_text(out, key)?;
                out.write_all(b":")?;
                write_value(out, value, depth.map(|depth| depth.max(1)))?;
            }
            out.write_all(if is_document { b"\n}" } else { b"}" })
        }
    }
}

fn write_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    out.write_all(b"\"")?;
    let mut written = 0;
    for (at, special) in text.match_indices(|c: char| c.is_control() || c == '"' || c == '\\') {
        out.write_all(&text.as_bytes()[written..at])?;
        written = at + special.len();
        match special {
            "\"" | "\\" => write!(out, "\\{special}")?,
            _ => special.chars().try_for_each(|c| write!(out, "\\u{:04x}", u32::from(c)))?,
        }
    }
    out.write_all(&text.as_bytes()[written..])?;
    out.write_all(b"\"")
}
