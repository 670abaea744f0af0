//! What a table says about its own columns, so that every format can loop over the tables.
//!
//! Programs read a row as [`Fields`], and people read a table as one or more [`View`]s.

mod about;
mod fields;
mod shared;
mod view;

pub use self::about::{About, Sampled, Sleeps};
pub use self::fields::{Fields, Records, Value, join, list};
pub use self::shared::{attached_fields, call_site_fields, frame_fields, range_fields, site_fields};
pub use self::view::{Cell, Column, Content, LOCATION, Priority, Role, Shown, Topic, View, ViewBuilder};

/// The columns of the table that has this type for its row.
pub trait Columns: Default {
    /// Its key in JSON, which is also its name for `--table`.
    const KEY: &str;

    /// The row in JSON and CSV. The keys must not depend on the values.
    fn fields(&self) -> Fields<'_>;

    /// The table in text and HTML.
    fn views(rows: &[Self], totals: ReportTotals) -> Vec<View<'_>>;
}

/// Figures of the whole report, against which a view may weigh its rows.
#[derive(Clone, Copy, Debug)]
pub struct ReportTotals {
    /// The summed duration of the work that any thread submitted.
    pub submitted_ns: u64,
}

/// The rows of a table, whatever their type.
pub trait AnyTable {
    /// See [`Columns::KEY`].
    fn key(&self) -> &'static str;

    /// See [`Columns::fields`].
    fn records(&self) -> Records<'_>;

    /// See [`Columns::views`].
    fn views(&self, totals: ReportTotals) -> Vec<View<'_>>;
}

impl<T: Columns> AnyTable for Vec<T> {
    fn key(&self) -> &'static str {
        T::KEY
    }

    fn records(&self) -> Records<'_> {
        Records::of(self, T::fields)
    }

    fn views(&self, totals: ReportTotals) -> Vec<View<'_>> {
        T::views(self, totals)
    }
}
