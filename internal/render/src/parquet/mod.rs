//! Reports as Parquet tables, partitioned by rank, for DuckDB or Spark to query.

mod file;
mod partition;
mod tables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use nvtx_trace::{Error, ErrorKind};
use tempfile::TempDir;

use self::file::{TableFile, Type};
use self::partition::Partition;
use self::tables::TABLES;
use crate::document::Document;

/// Writes many reports into one set of Parquet tables, without holding any of them.
#[derive(Debug)]
pub struct Writer {
    folder: PathBuf,
    /// Holds the new tables until they are whole. Readers pass over a name that starts with a dot.
    draft: TempDir,
    failed: AtomicBool,
}

impl Writer {
    /// Creates `folder` if need be. Tables that were written there before are replaced by
    /// [`finish`](Self::finish), and nothing else in it is touched.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref().to_owned();
        let at = |error: io::Error| Error::from(error).at(&folder);
        if folder.exists() && !folder.is_dir() {
            return Err(
                in_the_way("Parquet tables go in a folder, and this is a file; name a folder").at(&folder)
            );
        }
        fs::create_dir_all(&folder).map_err(at)?;
        check_replaceable(&folder)?;
        let draft = tempfile::Builder::new().prefix(".draft-").tempdir_in(&folder).map_err(at)?;
        Ok(Self { folder, draft, failed: AtomicBool::new(false) })
    }

    /// Writes the report of one input. Several threads may do so at once.
    ///
    /// `input` must differ from call to call. It fills the column of that name, and is the rank of
    /// any process that has none.
    pub fn add(&self, input: u32, document: &Document) -> Result<(), Error> {
        let result = document.check_has_events().and_then(|()| {
            write_input(self.draft.path(), input, document)
                .map_err(|error| Error::from(error).at(&self.folder))
        });
        if result.is_err() {
            self.failed.store(true, Ordering::Relaxed);
        }
        result
    }

    /// Puts the new tables in place. If it is not called, or an `add` failed, the old ones stay.
    pub fn finish(self) -> Result<(), Error> {
        if self.failed.into_inner() {
            let message = "some tables could not be written, so none were replaced";
            return Err(Error::new(ErrorKind::Io(io::ErrorKind::Other), message).at(&self.folder));
        }
        check_replaceable(&self.folder)?;
        for (name, ..) in TABLES {
            let (table, new) = (self.folder.join(name), self.draft.path().join(name));
            let replace = || {
                if fs::exists(&table)? {
                    fs::rename(&table, self.draft.path().join(format!("old-{name}")))?;
                }
                if fs::exists(&new)? { fs::rename(&new, &table) } else { Ok(()) }
            };
            replace().map_err(|error| Error::from(error).at(&table))?;
        }
        Ok(())
    }
}

/// Writes a file for each rank and table, even an empty one, so that every table can be queried.
fn write_input(root: &Path, input: u32, document: &Document) -> io::Result<()> {
    let capture = document.capture();
    let mut ranks: BTreeSet<_> =
        capture.processes.iter().map(|process| process.rank.unwrap_or(input)).collect();
    if ranks.is_empty() {
        ranks.insert(input);
    }
    for rank in ranks {
        for (name, columns, write_rows) in TABLES {
            let folder = root.join(name).join(format!("rank={rank}"));
            fs::create_dir_all(&folder)?;
            let columns = [&[("input", Type::Integer)], &columns.concat()[..]].concat();
            let mut file = TableFile::create(&folder.join(format!("input-{input}.parquet")), &columns)?;
            write_rows(Partition { document, capture, input, rank }, &mut file)?;
            file.finish()?;
        }
    }
    Ok(())
}

fn in_the_way(message: &str) -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::AlreadyExists), message)
}

/// Whatever has a table's name is about to be deleted, so it must hold only what we write.
fn check_replaceable(folder: &Path) -> Result<(), Error> {
    fn holds_only(folder: &Path, prefix: &str, check: impl Fn(&Path) -> bool) -> bool {
        let ours = |entry: fs::DirEntry| {
            entry.file_name().to_string_lossy().starts_with(prefix) && check(&entry.path())
        };
        fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(ours)))
    }
    let is_file =
        |path: &Path| path.is_file() && path.extension().is_some_and(|extension| extension == "parquet");
    for table in
        TABLES.iter().map(|table| folder.join(table.0)).filter(|table| table.symlink_metadata().is_ok())
    {
        if table.is_symlink() || !holds_only(&table, "rank=", |rank| holds_only(rank, "input-", is_file)) {
            return Err(in_the_way(
                "this is not a table that nvtx-kit wrote; move it, or name another folder",
            )
            .at(&table));
        }
    }
    Ok(())
}
