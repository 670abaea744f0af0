//! One Parquet file, written a row at a time.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::Arc;

use nvtx_trace::FastMap;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

/// Rows wait in memory until there are this many.
const ROW_GROUP: usize = 128 << 10;

/// The type of a column. Any column may hold nulls.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Integer,
    /// An integer that seldom repeats, but changes little from row to row, so it is delta-encoded.
    Delta,
    Real,
    Flag,
    Text,
}

/// A value of its column's type. Empty text is null.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Flag(bool),
    Text(&'a str),
}

/// The values that wait for one column; only the list of its type is used.
#[derive(Default)]
struct Pending {
    /// For each row, 1 if it has a value.
    present: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

pub(super) struct TableFile {
    writer: SerializedFileWriter<BufWriter<File>>,
    columns: Vec<Pending>,
    /// The texts of the pending rows. Most are a few names over and over, so each is copied once.
    texts: FastMap<String, ByteArray>,
}

impl TableFile {
    pub(super) fn create(path: &Path, columns: &[(&str, Type)]) -> io::Result<Self> {
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        let mut schema = String::from("message table {");
        for &(name, kind) in columns {
            schema += &match kind {
                Type::Integer | Type::Delta => format!("optional int64 {name};"),
                Type::Real => format!("optional double {name};"),
                Type::Flag => format!("optional boolean {name};"),
                Type::Text => format!("optional binary {name} (STRING);"),
            };
            if kind == Type::Delta {
                properties = properties
                    .set_column_dictionary_enabled(name.into(), false)
                    .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
            }
        }
        let schema = Arc::new(parse_message_type(&(schema + "}")).map_err(io_error)?);
        let file = BufWriter::new(File::create_new(path)?);
        let writer =
            SerializedFileWriter::new(file, schema, Arc::new(properties.build())).map_err(io_error)?;
        let columns = columns.iter().map(|_| Pending::default()).collect();
        Ok(Self { writer, columns, texts: FastMap::default() })
    }

    pub(super) fn push<'a>(&mut self, row: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.present.push(i16::from(!matches!(cell, Cell::Null | Cell::Text(""))));
            match cell {
                Cell::Null | Cell::Text("") => {}
                Cell::Integer(value) => column.integers.push(value),
                Cell::Real(value) => column.reals.push(value),
                Cell::Flag(value) => column.flags.push(value),
                Cell::Text(value) => column.texts.push(match self.texts.get(value) {
                    Some(copy) => copy.clone(),
                    None => self.texts.entry(value.to_owned()).or_insert(value.into()).clone(),
                }),
            }
        }
        if self.columns[0].present.len() >= ROW_GROUP { self.flush().map_err(io_error) } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        if !self.columns[0].present.is_empty() {
            self.flush().map_err(io_error)?;
        }
        let file = self.writer.into_inner().map_err(io_error)?;
        file.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        self.texts.clear();
        let mut group = self.writer.next_row_group()?;
        for pending in self.columns.iter_mut().map(std::mem::take) {
            let Some(mut column) = group.next_column()? else { break };
            let present = Some(&pending.present[..]);
            match column.untyped() {
                ColumnWriter::Int64ColumnWriter(writer) => {
                    writer.write_batch(&pending.integers, present, None)
                }
                ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&pending.reals, present, None),
                ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&pending.flags, present, None),
                ColumnWriter::ByteArrayColumnWriter(writer) => {
                    writer.write_batch(&pending.texts, present, None)
                }
                _ => Err(ParquetError::General("a column has a type that no table uses".to_owned())),
            }?;
            column.close()?;
        }
        group.close().map(drop)
    }
}

/// Keeps the kind of an error, such as a full disk, that the library has wrapped.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}
