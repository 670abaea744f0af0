//! Reads whole tables from an SQLite file, by its published format: <https://sqlite.org/fileformat2.html>.
//!
//! An importer only ever scans. Doing so directly is several times quicker than through SQLite's
//! virtual machine, needs no C compiler, takes no lock, and runs nothing that the file contains.

mod pages;
mod record;
mod schema;

use std::cell::Cell;
use std::path::Path;

use self::pages::Pages;
pub(super) use self::record::Value;
use self::schema::Table;
use super::Progress;
use super::limits::{self, MAX_EVENTS};
use crate::{Error, ErrorKind};

pub(super) struct Database<'a> {
    pages: Pages<'a>,
    tables: Vec<Table>,
    /// How many rows have been read.
    rows: Cell<u64>,
}

impl<'a> Database<'a> {
    pub(super) fn open(path: &Path, progress: Progress<'a>) -> Result<Self, Error> {
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        if Path::new(&log).metadata().is_ok_and(|log| log.len() > 0) {
            let message = "the SQLite file has changes waiting in its `-wal` file; close the program that has it \
                open, or run `sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let pages = Pages::open(path, progress)?;
        let mut tables = Vec::new();
        pages.walk(1, &mut |_, payload| {
            let [kind, name, _, root, sql] = record::decode(payload, &[0, 1, 2, 3, 4]).ok_or_else(corrupt)?;
            // Views and virtual tables have no pages.
            if kind.text().as_deref() == Some("table") && root.id() != 0 {
                let [name, sql] = [name, sql].map(|text| text.text().unwrap_or_default());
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

    /// Visits each row of a table. An absent table has no rows, and an absent column is NULL.
    pub(super) fn scan<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut([Value<'_>; N]),
    ) -> Result<(), Error> {
        let Some(table) = self.tables.iter().find(|known| known.name.eq_ignore_ascii_case(table)) else {
            return Ok(());
        };
        let slot =
            |name: &String| columns.iter().position(|wanted| wanted.eq_ignore_ascii_case(name)).unwrap_or(N);
        let mut slots: Vec<_> = table.columns.iter().map(slot).collect();
        let key_slot = table.key.map_or(N, |column| slots[column]);
        while slots.pop_if(|slot| *slot == N).is_some() {}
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

#[cold]
fn corrupt() -> Error {
    Error::new(
        ErrorKind::Damaged,
        "the SQLite file is corrupt; copy it again, or repeat `nsys export --type sqlite`",
    )
}
