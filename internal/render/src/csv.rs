//! One table as CSV.

use std::io::{self, BufWriter, Write};

use nvtx_analysis::tables::columns::{Records, Value};

use crate::json;

/// Writes a header and the rows. A list inside a cell is written as JSON.
pub fn write(out: impl Write, records: Records<'_>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    writeln!(out, "{}", records.keys.join(","))?;
    for row in records.rows {
        for (index, (_, value)) in row.into_iter().enumerate() {
            out.write_all(if index == 0 { b"" } else { b"," })?;
            match value {
                Value::Null => {}
                Value::Float(value) if !value.is_finite() => {}
                Value::Text(text) => out.write_all(csv_cell(&text).as_bytes())?,
                Value::List(_) | Value::Object(_) => {
                    out.write_all(csv_cell(&json::inline(value)).as_bytes())?
                }
                _ => json::write_inline(&mut out, value)?,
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
