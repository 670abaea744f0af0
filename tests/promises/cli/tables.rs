//! Reads a Parquet export back.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;

use crate::support::{EXECUTABLE, cargo_nvtx, stdout};

/// One file of an export.
pub(crate) struct TableFile {
    /// From the export's folder, such as `ranges/rank=0/input-0.parquet`.
    pub(crate) path: String,
    pub(crate) columns: Vec<ColumnDescPtr>,
    /// As CSV.
    pub(crate) rows: String,
}

/// Has the checkout export `input`.
pub(crate) fn export(input: &str) -> Vec<TableFile> {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("tables");
    stdout(cargo_nvtx(EXECUTABLE, &format!("report {input} --format parquet -o")).arg(&folder), 0);
    files_under(&folder).iter().map(|file| read(&folder, file)).collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    fs::read_dir(path).unwrap().flat_map(|entry| files_under(&entry.unwrap().path())).collect()
}

fn read(folder: &Path, file: &Path) -> TableFile {
    let reader = SerializedFileReader::new(File::open(file).unwrap()).unwrap();
    let columns = reader.metadata().file_metadata().schema_descr().columns().to_vec();
    let mut rows = csv::Writer::from_writer(Vec::new());
    rows.write_record(columns.iter().map(|column| column.name())).unwrap();
    for row in reader.get_row_iter(None).unwrap() {
        rows.write_record(row.unwrap().get_column_iter().map(|(_, field)| cell(field))).unwrap();
    }
    TableFile {
        path: file.strip_prefix(folder).unwrap().to_str().unwrap().to_owned(),
        columns,
        rows: String::from_utf8(rows.into_inner().unwrap()).unwrap(),
    }
}

fn cell(field: &Field) -> String {
    match field {
        Field::Str(text) => text.clone(),
        Field::Double(number) => format!("{number:?}"),
        other => other.to_string(),
    }
}
