//! Reads whole tables from an SQLite file, by its published format: <https://sqlite.org/fileformat2.html>.
//!
//! This is not rusqlite, because an importer only ever scans. Through SQLite's virtual machine, a report
//! was 7 times faster than `nsys stats`, where the target is 10 and this reader gave 14; and compiling
//! SQLite added over two minutes to a release build. Scanning directly also needs no C compiler, takes
//! no lock, and runs no view or trigger that the file contains. The tests use SQLite as their oracle.

mod pages;
mod record;
mod schema;

use std::cell::Cell;
use std::fs::File;
use std::path::Path;

use nvtx_trace::{Error, ErrorKind};

use self::pages::{Pages, corrupt};
pub(super) use self::record::Value;
use self::schema::Table;
use crate::limits::{self, MAX_EVENTS};
use crate::stream::Progress;

/// Opens a file for [`Database::new`], unless some of its content is in a write-ahead log beside it.
pub(super) fn open_file(path: &Path) -> Result<File, Error> {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    if Path::new(&log).metadata().is_ok_and(|log| log.len() > 0) {
        let message = "the SQLite file has changes waiting in its `-wal` file; close the program that has it \
            open, or run `sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'`";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(File::open(path)?)
}

pub(super) struct Database<'a> {
    pages: Pages<'a>,
    tables: Vec<Table>,
    /// How many rows have been read.
    rows: Cell<u64>,
}

impl<'a> Database<'a> {
    pub(super) fn new(file: File, progress: Progress<'a>) -> Result<Self, Error> {
        let pages = Pages::new(file, progress)?;
        let mut tables = Vec::new();
        pages.walk(1, &mut |_, payload| {
            let [kind, name, _, root, sql] = record::decode(payload, &[0, 1, 2, 3, 4]).ok_or_else(corrupt)?;
            let [kind, name, sql] = [kind, name, sql].map(|text| text.text().unwrap_or_default());
            if kind == "table" || kind == "view" {
                tables.push(Table::new(&name, root.id(), &sql));
            }
            Ok(())
        })?;
        Ok(Self { pages, tables, rows: Cell::new(0) })
    }

    pub(super) fn table_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tables.iter().map(|table| table.name.as_str())
    }

    pub(super) fn has(&self, table: &str) -> bool {
        self.table_names().any(|name| name.eq_ignore_ascii_case(table))
    }

    /// Visits each row of a table. An absent table has no rows, and an absent column is NULL. But a table that
    /// is there and cannot be read is an error, and so is one of events that does not say when they start.
    pub(super) fn scan<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut([Value<'_>; N]),
    ) -> Result<(), Error> {
        let Some(table) = self.tables.iter().find(|known| known.name.eq_ignore_ascii_case(table)) else {
            return Ok(());
        };
        let lacks_start = columns.contains(&"start") && !table.has("start");
        if let Some(fault) = table.obstacle.or(lacks_start.then_some("has no stored column `start`")) {
            let message = format!(
                "{} {fault}, which cannot be read; repeat `nsys export --type sqlite`, or put a plain table in its \
                 place (`CREATE TABLE … AS SELECT`)",
                table.name
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // For each stored column, its place in `columns`, or `N` if it is not wanted.
        let slot =
            |name: &String| columns.iter().position(|wanted| wanted.eq_ignore_ascii_case(name)).unwrap_or(N);
        let mut slots: Vec<_> = table.columns.iter().map(slot).collect();
        let key_slot = table.key.map_or(N, |column| slots[column]);
        slots.truncate(slots.iter().rposition(|&slot| slot < N).map_or(0, |last| last + 1));
        self.pages.walk(table.root, &mut |key, payload| {
            let mut row = record::decode(payload, &slots).ok_or_else(corrupt)?;
            if let Some(cell) = row.get_mut(key_slot) {
                *cell = Value::Integer(key);
            }
            visit(row);
            self.rows.set(self.rows.get() + 1);
            if self.rows.get() > MAX_EVENTS { Err(limits::too_many_events()) } else { Ok(()) }
        })
    }
}
