//! Reports as Parquet tables, partitioned by rank, for DuckDB or Spark to query.

use std::path::Path;

use nvtx_render::parquet::Writer;
use nvtx_trace::Error;

use crate::report::Report;

impl Report {
    /// Writes the events and the explained gaps as Parquet tables in `folder`, one subfolder a table.
    /// For several inputs, use a [`ParquetWriter`].
    pub fn write_parquet(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let writer = ParquetWriter::create(folder)?;
        writer.add(0, self)?;
        writer.finish()
    }
}

/// Writes many reports into one set of Parquet tables, without holding any of them.
///
/// ```no_run
/// use nvtx_report::{ParquetWriter, Report};
///
/// # fn main() -> Result<(), nvtx_report::Error> {
/// let writer = ParquetWriter::create("tables")?;
/// for rank in 0..256 {
///     writer.add(rank, &Report::load(format!("run.rank{rank}.nvtx"))?)?;
/// }
/// writer.finish()
/// # }
/// ```
#[derive(Debug)]
pub struct ParquetWriter(Writer);

impl ParquetWriter {
    /// Creates `folder` if need be. Tables that were written there before are replaced by
    /// [`finish`](Self::finish), and nothing else in it is touched.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Writer::create(folder).map(Self)
    }

    /// Writes the report of one input. Several threads may do so at once.
    ///
    /// `input` must differ from call to call. It fills the column of that name, and is the rank of
    /// any process that has none.
    pub fn add(&self, input: u32, report: &Report) -> Result<(), Error> {
        self.0.add(input, &report.0)
    }

    /// Puts the new tables in place. If it is not called, or an `add` failed, the old ones stay.
    pub fn finish(self) -> Result<(), Error> {
        self.0.finish()
    }
}
