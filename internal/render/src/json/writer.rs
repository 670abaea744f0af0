//! Streams [`Value`]s through `serde_json`.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};

use nvtx_analysis::tables::columns::{Fields, Value};
use serde::{Serialize, Serializer};
use serde_json::ser::{CharEscape, Formatter};

/// Writes a whole file, in which each top-level key and each row of a list starts a line.
pub(crate) fn write_document(out: impl Write, document: Fields<'_>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out, Value::Object(document), Style { breaks_lines: true, ..Style::default() })?;
    out.write_all(b"\n")?;
    out.flush()
}

/// Writes a value on one line.
pub(crate) fn write_inline(out: impl Write, value: Value<'_>) -> io::Result<()> {
    write(out, value, Style::default())
}

/// A value on one line.
pub(crate) fn inline(value: Value<'_>) -> String {
    in_memory(|out| write_inline(out, value))
}

/// What `write` writes, which must be JSON.
pub fn in_memory(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("writing to memory cannot fail");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

fn write(out: impl Write, value: Value<'_>, style: Style) -> io::Result<()> {
    Ok(Consumed::new(value).serialize(&mut serde_json::Serializer::with_formatter(out, style))?)
}

/// A value that is used up by being written, since its lists are iterators.
struct Consumed<'a>(Cell<Value<'a>>);

impl<'a> Consumed<'a> {
    fn new(value: Value<'a>) -> Self {
        Self(Cell::new(value))
    }
}

impl Serialize for Consumed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0.replace(Value::Null) {
            Value::Null => out.serialize_none(),
            Value::Bool(value) => out.serialize_bool(value),
            Value::Integer(value) => out.serialize_u64(value),
            Value::Signed(value) => out.serialize_i64(value),
            Value::Float(value) => out.serialize_f64(value),
            Value::Text(text) => out.serialize_str(&text),
            Value::List(items) => out.collect_seq(items.map(Consumed::new)),
            Value::Object(fields) => {
                out.collect_map(fields.into_iter().map(|(key, value)| (key, Consumed::new(value))))
            }
        }
    }
}

/// Compact JSON that can be read line by line, and that is safe to print to a terminal.
#[derive(Default)]
struct Style {
    breaks_lines: bool,
    /// How many of each enclose what is being written.
    arrays: usize,
    objects: usize,
    /// What is being written is an item of an array, and not the value of a key.
    is_item: bool,
}

impl Style {
    fn new_line<W: ?Sized + Write>(&self, out: &mut W, indents: usize) -> io::Result<()> {
        if self.breaks_lines { write!(out, "\n{:1$}", "", 2 * indents) } else { Ok(()) }
    }
}

impl Formatter for Style {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.arrays += 1;
        out.write_all(b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.arrays -= 1;
        out.write_all(b"]")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_item = true;
        out.write_all(if first { b"" } else { b"," })
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.objects += 1;
        if self.is_item {
            self.new_line(out, self.arrays + 1)?;
        }
        out.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.objects -= 1;
        if self.objects == 0 {
            self.new_line(out, 0)?;
        }
        out.write_all(b"}")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_item = false;
        out.write_all(if first { b"" } else { b"," })?;
        if self.objects == 1 { self.new_line(out, 1) } else { Ok(()) }
    }

    /// Spelt as a payload is in `payload_last`, so that the two can be compared as text.
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        write!(out, "{value:?}")
    }

    /// JSON allows the control characters from U+007F to U+009F as they are, but terminals obey them.
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, mut text: &str) -> io::Result<()> {
        while let Some((at, control)) = text.char_indices().find(|(_, c)| c.is_control()) {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(control))?;
            text = &text[at + control.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }

    /// Every control character is written in the same way, by its number.
    fn write_char_escape<W: ?Sized + Write>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        let control = match escape {
            CharEscape::Quote => return out.write_all(b"\\\""),
            CharEscape::ReverseSolidus => return out.write_all(b"\\\\"),
            CharEscape::Solidus => return out.write_all(b"/"),
            CharEscape::Backspace => 0x08,
            CharEscape::Tab => b'\t',
            CharEscape::LineFeed => b'\n',
            CharEscape::FormFeed => 0x0c,
            CharEscape::CarriageReturn => b'\r',
            CharEscape::AsciiControl(byte) => byte,
        };
        write!(out, "\\u{control:04x}")
    }
}

#[cfg(test)]
mod tests {
    use nvtx_analysis::fields;
    use nvtx_analysis::tables::columns::list;

    use super::*;

    #[test]
    fn each_row_has_a_line_and_no_control_character_is_left() {
        let row = fields!["name" => "\"\\\n\u{1b}\u{7f}\u{9b}é", "parts" => list([fields!["ns" => 1_u64]])];
        let numbers = list([1e16, 2.0, f64::NAN]);
        let document = fields!["rows" => list([row]), "one" => fields!["numbers" => numbers]];
        let mut bytes = Vec::new();
        write_document(&mut bytes, document).unwrap();
        let expected = r#"{
  "rows":[
    {"name":"\"\\\u000a\u001b\u007f\u009bé","parts":[
      {"ns":1}]}],
  "one":{"numbers":[1e16,2.0,null]}
}
"#;
        assert_eq!(String::from_utf8(bytes).unwrap(), expected);
    }

    #[test]
    fn a_failed_write_keeps_its_kind() {
        let error = write_inline(&mut [0; 3][..], Value::from("too long")).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
    }
}
