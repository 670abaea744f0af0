//! A table as people read it: short headings over typed cells. The renderer formats the cells, and
//! lays the same view out as text and as HTML.

use std::borrow::Cow;

use super::about::About;
use crate::base::Frame;
use crate::base::{Cause, Site};
use crate::ranges::Payloads;
use crate::waits::{WaitEvidence, WaitReason};

/// One figure or name of a row.
#[derive(Clone, Debug)]
pub enum Cell<'a> {
    /// Nothing. A column that is blank all the way down is left out.
    Blank,
    /// Any text.
    Text(Cow<'a, str>),
    /// The name of a range, mark or counter.
    Site(&'a Site),
    /// The name of a range, some calls of which were still open when the recording ended.
    CutShort(&'a Site),
    /// The name of a function.
    Function(&'a Frame),
    /// The name of a thread, if it has one.
    Thread(Option<&'a str>),
    /// The executable of a process, if it is known, and its id.
    Process(Option<&'a str>, u32),
    /// A cause of idle time, and the words for it.
    Cause(Cause, String),
    /// Whether a thread was asleep, or else running.
    Blocked(bool),
    /// What a wait comes down to, and how that is known.
    Reason(WaitReason, WaitEvidence),
    /// The values attached to the events of a site.
    Payloads(&'a Payloads),
    /// How many.
    Count(u64),
    /// Nanoseconds.
    Time(u64),
    /// A median, an extreme or a spread, in nanoseconds. Of a single call, it says nothing new.
    Statistic {
        /// The figure.
        ns: u64,
        /// How many calls it is of.
        calls: u64,
    },
    /// A size.
    Bytes(u64),
    /// Bytes for each nanosecond.
    Rate(f64),
    /// A part, and the whole that it is a part of.
    Share(u64, u64),
    /// A value that the program reported.
    Number(f64),
    /// A number that is a name, such as a thread's id.
    Id(u64),
    /// The same where it may be an address.
    Handle(u64),
}

impl<'a> Cell<'a> {
    /// Any text.
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    /// `file:line`, for the column [`LOCATION`].
    pub fn location(location: Option<String>) -> Self {
        location.map_or(Self::Blank, Self::text)
    }

    /// The range that something happened in, if it was in any.
    pub fn range(range: Option<&'a Site>) -> Self {
        range.map_or(Self::Blank, Self::Site)
    }

    /// The values attached to the events of a site, if there are any.
    pub fn payloads(payloads: Option<&'a Payloads>) -> Self {
        payloads.map_or(Self::Blank, Self::Payloads)
    }

    /// A count, or a blank for 0.
    pub fn count_if_any(count: u64) -> Self {
        if count == 0 { Self::Blank } else { Self::Count(count) }
    }

    /// A size, or a blank for none.
    pub fn bytes(bytes: Option<u64>) -> Self {
        bytes.map_or(Self::Blank, Self::Bytes)
    }

    /// A time, or a blank for 0.
    pub fn time_if_any(ns: u64) -> Self {
        if ns == 0 { Self::Blank } else { Self::Time(ns) }
    }
}

/// What a column holds, which decides how it is aligned, coloured and cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Figures.
    Number,
    /// Words.
    Text,
    /// Words that matter less than the rest.
    Note,
    /// Names from the program.
    Name,
    /// Names whose start matters most, such as a kernel with its parameters.
    Signature,
    /// Places in the source. HTML puts those beside the name, and not in a column.
    Location,
}

/// How readily text drops a column from a table that is too wide. HTML has room for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// It goes only when nothing else will do.
    Essential,
    /// It goes before names are cut short.
    Optional,
    /// It goes before the optional ones.
    Minor,
    /// Text never has it.
    HtmlOnly,
}

/// What a column is to its row. HTML orders its columns by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It says what the row is about.
    Subject,
    /// Anything else.
    Detail,
    /// The time by which rows are ranked.
    Measure,
}

/// A column of a [`View`].
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// A word or two, in lower case.
    pub heading: &'static str,
    /// What it holds.
    pub content: Content,
    /// How readily text drops it.
    pub priority: Priority,
    /// What it is to its row.
    pub role: Role,
    /// Its cells explain themselves, so text has no heading over them.
    pub is_self_evident: bool,
}

/// The column for [`Cell::location`].
pub const LOCATION: Column = Column::new("source", Content::Location).self_evident();

impl Column {
    /// An essential column of details.
    pub const fn new(heading: &'static str, content: Content) -> Self {
        Self { heading, content, priority: Priority::Essential, role: Role::Detail, is_self_evident: false }
    }

    /// The names that the rows are about.
    pub const fn name(heading: &'static str) -> Self {
        Self::new(heading, Content::Name).subject()
    }

    /// Words.
    pub const fn text(heading: &'static str) -> Self {
        Self::new(heading, Content::Text)
    }

    /// Figures.
    pub const fn number(heading: &'static str) -> Self {
        Self::new(heading, Content::Number)
    }

    /// The times by which the rows are ranked.
    pub const fn measure(heading: &'static str) -> Self {
        Self { role: Role::Measure, ..Self::number(heading) }
    }

    /// See [`Role::Subject`].
    #[must_use]
    pub const fn subject(self) -> Self {
        Self { role: Role::Subject, ..self }
    }

    /// See [`Priority::Optional`].
    #[must_use]
    pub const fn optional(self) -> Self {
        Self { priority: Priority::Optional, ..self }
    }

    /// See [`Priority::Minor`].
    #[must_use]
    pub const fn minor(self) -> Self {
        Self { priority: Priority::Minor, ..self }
    }

    /// See [`Priority::HtmlOnly`].
    #[must_use]
    pub const fn html_only(self) -> Self {
        Self { priority: Priority::HtmlOnly, ..self }
    }

    /// See [`is_self_evident`](Self::is_self_evident).
    #[must_use]
    pub const fn self_evident(self) -> Self {
        Self { is_self_evident: true, ..self }
    }
}

/// What a view is about. Reports list views in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// Why the GPU waited. These views have places of their own in a report, and are not listed.
    Answer,
    /// Where the host's time went.
    Ranges,
    /// What CUDA was asked to do.
    Cuda,
    /// What else the program said.
    Annotations,
    /// Threads and resources.
    Names,
}

/// Which of the formats for people show a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    /// Text and HTML.
    Everywhere,
    /// It has the columns of another view that text has no room for there.
    InText,
    /// It would say too little to be worth lines of text.
    InHtml,
}

/// Some rows and columns of a table, under a title.
#[expect(missing_debug_implementations, reason = "it holds closures")]
pub struct View<'a> {
    /// What it is called.
    pub title: &'static str,
    /// The id of its section in HTML, if that is not the table's key.
    pub anchor: Option<&'static str>,
    /// Where it goes.
    pub topic: Topic,
    /// Which formats have it.
    pub shown: Shown,
    /// Its columns, in the order of text.
    pub columns: Vec<Column>,
    /// How many rows it has.
    pub rows: usize,
    /// For a tree that is listed depth first, the depth of each row. Otherwise empty.
    pub depths: Vec<usize>,
    cell: Box<dyn Fn(usize, usize) -> Cell<'a> + 'a>,
    about: Box<dyn Fn(usize) -> Option<About> + 'a>,
}

impl<'a> View<'a> {
    /// Starts a view of these rows.
    pub fn of<R: Copy + 'a>(
        title: &'static str,
        topic: Topic,
        rows: impl IntoIterator<Item = R>,
    ) -> ViewBuilder<'a, R> {
        let rows = rows.into_iter().collect();
        ViewBuilder { title, topic, rows, columns: Vec::new(), cells: Vec::new() }
    }

    /// Makes one cell. Only the rows that are shown are ever made.
    pub fn cell(&self, row: usize, column: usize) -> Cell<'a> {
        (self.cell)(row, column)
    }

    /// The time by which a row is ranked, or 0 if no column is a [`Role::Measure`].
    pub fn measure(&self, row: usize) -> u64 {
        let column = self.columns.iter().position(|column| column.role == Role::Measure);
        match column.map(|column| self.cell(row, column)) {
            Some(Cell::Time(ns)) => ns,
            _ => 0,
        }
    }

    /// What a row is about, if it has events.
    pub fn about(&self, row: usize) -> Option<About> {
        (self.about)(row)
    }

    /// Says what the row at each index is about, so that it can lead to its events.
    #[must_use]
    pub fn rows_about<A: Into<Option<About>>>(self, about: impl Fn(usize) -> A + 'a) -> Self {
        Self { about: Box::new(move |row| about(row).into()), ..self }
    }

    /// Sets [`shown`](Self::shown).
    #[must_use]
    pub fn shown(self, shown: Shown) -> Self {
        Self { shown, ..self }
    }

    /// Sets [`anchor`](Self::anchor).
    #[must_use]
    pub fn anchor(self, anchor: &'static str) -> Self {
        Self { anchor: Some(anchor), ..self }
    }

    /// Sets [`depths`](Self::depths).
    #[must_use]
    pub fn tree(self, depths: impl IntoIterator<Item = usize>) -> Self {
        Self { depths: depths.into_iter().collect(), ..self }
    }
}

/// A [`View`] that is being given its columns.
#[expect(missing_debug_implementations, reason = "it holds closures")]
pub struct ViewBuilder<'a, R> {
    title: &'static str,
    topic: Topic,
    rows: Vec<R>,
    columns: Vec<Column>,
    cells: Vec<Box<dyn Fn(R) -> Cell<'a> + 'a>>,
}

impl<'a, R: Copy + 'a> ViewBuilder<'a, R> {
    /// Adds a column, and how a row makes its cell.
    #[must_use]
    pub fn column(mut self, column: Column, cell: impl Fn(R) -> Cell<'a> + 'a) -> Self {
        self.columns.push(column);
        self.cells.push(Box::new(cell));
        self
    }

    /// The view, shown everywhere.
    pub fn build(self) -> View<'a> {
        let Self { title, topic, rows, columns, cells } = self;
        View {
            title,
            anchor: None,
            topic,
            shown: Shown::Everywhere,
            columns,
            rows: rows.len(),
            depths: Vec::new(),
            cell: Box::new(move |row, column| cells[column](rows[row])),
            about: Box::new(|_| None),
        }
    }
}
