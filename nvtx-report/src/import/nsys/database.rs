//! Read-only access to an export whose tables and columns may or may not be there.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::import::Progress;
use crate::import::limits::{self, MAX_EVENTS};
use crate::{Error, ErrorKind};

pub(super) struct Database<'a> {
    connection: Connection,
    tables: Vec<String>,
    progress: Progress<'a>,
    rows_read: Cell<u64>,
    rows_expected: u64,
}

impl<'a> Database<'a> {
    /// Progress is measured against the tables in `large`.
    pub(super) fn open(path: &Path, large: &[&str], progress: Progress<'a>) -> Result<Self, Error> {
        let path = path.canonicalize()?;
        check_length(&path)?;
        let flags =
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri(&path), flags).map_err(damaged)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false).map_err(damaged)?;
        // A view or a virtual table is code, which could run for ever. An export's data is in neither.
        let stored = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0";
        let tables = names(&connection, stored, &[])?;
        let mut database = Self { connection, tables, progress, rows_read: Cell::new(0), rows_expected: 0 };
        // The last row's id is found at once. Counting reads the table, so it only confirms a refusal.
        let rows = |how: &str| {
            let of = |table| {
                database.connection.query_row(&format!("SELECT {how} FROM {table}"), [], |row| row.get(0))
            };
            let present = large.iter().filter(|table| database.has(table));
            present.map(|table| of(table).unwrap_or(0_i64).clamp(0, 1 << 40) as u64).sum::<u64>()
        };
        let expected =
            Some(rows("max(rowid)")).filter(|rows| *rows <= MAX_EVENTS).unwrap_or_else(|| rows("count(*)"));
        if expected > MAX_EVENTS {
            return Err(limits::too_many_events());
        }
        database.rows_expected = expected;
        Ok(database)
    }

    pub(super) fn tables(&self) -> &[String] {
        &self.tables
    }

    pub(super) fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name.eq_ignore_ascii_case(table))
    }

    /// Visits each row of a table. An absent table has no rows, and an absent column is NULL.
    pub(super) fn scan<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        visit: impl FnMut([Value<'_>; N]),
    ) -> Result<(), Error> {
        self.scan_where(table, columns, "1", visit)
    }

    /// As [`scan`](Self::scan), for the rows that pass an SQL condition on `columns`.
    pub(super) fn scan_where<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        condition: &str,
        mut visit: impl FnMut([Value<'_>; N]),
    ) -> Result<(), Error> {
        if !self.has(table) {
            return Ok(());
        }
        let present = names(&self.connection, "SELECT name FROM pragma_table_info(?)", &[table])?;
        let list = columns.map(|column| match present.iter().any(|name| name.eq_ignore_ascii_case(column)) {
            true => format!("[{column}]"),
            false => format!("NULL AS [{column}]"),
        });
        let query = format!("SELECT {} FROM {table} WHERE {condition}", list.join(", "));
        let mut statement = self.connection.prepare(&query).map_err(damaged)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(damaged)? {
            visit(std::array::from_fn(|column| Value(row.get_ref(column).unwrap_or(ValueRef::Null))));
            let read = self.rows_read.get() + 1;
            self.rows_read.set(read);
            if read.is_multiple_of(1 << 16) {
                (self.progress)(read.min(self.rows_expected), self.rows_expected);
            }
        }
        Ok(())
    }
}

/// One cell. SQLite lets any column hold any type.
#[derive(Clone, Copy)]
pub(super) struct Value<'a>(ValueRef<'a>);

impl<'a> Value<'a> {
    pub(super) fn int(self) -> Option<i64> {
        match self.0 {
            ValueRef::Integer(number) => Some(number),
            ValueRef::Null => None,
            ValueRef::Real(number) => Some(number as i64),
            _ => self.text()?.parse().ok(),
        }
    }

    /// An id or a size, which the export stores as a signed number; 0 if there is none.
    pub(super) fn id(self) -> u64 {
        self.int().unwrap_or(0) as u64
    }

    pub(super) fn real(self) -> Option<f64> {
        match self.0 {
            ValueRef::Real(number) => Some(number),
            _ => self.int().map(|number| number as f64),
        }
    }

    pub(super) fn text(self) -> Option<Cow<'a, str>> {
        match self.0 {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(match str::from_utf8(bytes) {
                Ok(text) => Cow::Borrowed(text),
                Err(_) => String::from_utf8_lossy(bytes),
            }),
            _ => None,
        }
    }
}

fn names(connection: &Connection, query: &str, parameters: &[&str]) -> Result<Vec<String>, Error> {
    let mut statement = connection.prepare(query).map_err(damaged)?;
    let rows = statement.query_map(rusqlite::params_from_iter(parameters), |row| row.get(0));
    rows.and_then(Iterator::collect).map_err(damaged)
}

/// SQLite calls a truncated file "malformed". Its header, which counts the pages, tells the difference.
fn check_length(path: &Path) -> Result<(), Error> {
    let (length, mut head) = (path.metadata()?.len(), Vec::new());
    File::open(path)?.take(100).read_to_end(&mut head)?;
    let number = |at: usize, size: usize| head[at..at + size].iter().fold(0, |n, &b| n << 8 | u64::from(b));
    let expected = if head.len() < 100 {
        "at least 512".to_owned()
    } else {
        let page_size = if number(16, 2) == 1 { 1 << 16 } else { number(16, 2) };
        let count_is_current = number(24, 4) == number(92, 4);
        if !count_is_current || length >= page_size * number(28, 4) {
            return Ok(());
        }
        (page_size * number(28, 4)).to_string()
    };
    let message = format!(
        "the SQLite file is truncated, with {length} of {expected} bytes; \
         copy it again, or repeat `nsys export --type sqlite`"
    );
    Err(Error::new(ErrorKind::Damaged, message))
}

/// An immutable file needs no lock and no side file, so it opens in a read-only folder and over NFS.
/// Only a file with changes waiting in a write-ahead log must be opened the ordinary way.
fn uri(path: &Path) -> String {
    let mut uri = String::from("file:");
    for &byte in path.as_os_str().as_encoded_bytes() {
        let _ = if byte == b'/' { write!(uri, "/") } else { write!(uri, "%{byte:02X}") };
    }
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let pending = Path::new(&log).metadata().is_ok_and(|log| log.len() > 0);
    uri + if pending { "?mode=ro" } else { "?immutable=1" }
}

fn damaged(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::CannotOpen | ErrorCode::SystemIoFailure) => std::io::Error::other(error).into(),
        _ => Error::new(
            ErrorKind::Damaged,
            format!("the SQLite file is corrupt ({error}); repeat `nsys export --type sqlite`"),
        ),
    }
}
