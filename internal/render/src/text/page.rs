//! Headings, paragraphs and tables that fit a terminal. All text passes through here, so that no
//! name in a capture can steer the terminal.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

use super::Layout;
use super::units::count;

/// An ANSI style.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    Plain,
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Cyan,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    /// Right-aligned, and never cut.
    Number,
    /// Loses its middle.
    Text,
    /// Loses its end.
    Signature,
    /// Loses its start.
    Location,
}

/// How readily a column goes from a table that is too wide.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Essential,
    Optional,
    Minor,
}

/// A column that is empty in every row is left out.
#[derive(Clone, Copy)]
pub(super) struct Column {
    title: &'static str,
    fit: Fit,
    ink: Ink,
    need: Need,
}

pub(super) const fn number(title: &'static str) -> Column {
    Column { title, fit: Fit::Number, ink: Ink::Plain, need: Need::Essential }
}

pub(super) const fn text(title: &'static str) -> Column {
    Column { fit: Fit::Text, ..number(title) }
}

pub(super) const fn name(title: &'static str) -> Column {
    text(title).ink(Ink::Cyan)
}

pub(super) const fn signature(title: &'static str) -> Column {
    Column { fit: Fit::Signature, ..name(title) }
}

pub(super) const LOCATION: Column = Column { fit: Fit::Location, ink: Ink::Dim, ..number("") };

impl Column {
    pub(super) const fn ink(self, ink: Ink) -> Self {
        Self { ink, ..self }
    }

    /// Where the table is too wide, optional columns go, from the right.
    pub(super) const fn optional(self) -> Self {
        Self { need: Need::Optional, ..self }
    }

    /// Minor columns go before optional ones.
    pub(super) const fn minor(self) -> Self {
        Self { need: Need::Minor, ..self }
    }
}

/// A row that is a subheading in a table that starts with a number.
pub(super) fn subheading<const N: usize>(mut title: String) -> [String; N] {
    std::array::from_fn(|_| std::mem::take(&mut title))
}

const INDENT: usize = 2;
const GUTTER: usize = 2;
/// Optional columns go before text is cut below this.
const COMFORTABLE: usize = 34;

pub(super) struct Page {
    pub layout: Layout,
    out: String,
}

impl Page {
    pub(super) fn new(layout: &Layout) -> Self {
        Self { layout: *layout, out: String::new() }
    }

    /// The text so far.
    pub(super) fn take(&mut self) -> String {
        std::mem::take(&mut self.out)
    }

    pub(super) fn blank(&mut self) {
        if !self.out.is_empty() {
            self.out.push('\n');
        }
    }

    pub(super) fn heading(&mut self, title: &str) {
        self.blank();
        self.paragraph("", title, Ink::Bold);
    }

    /// Wraps `body` at spaces. The first line starts with `lead`, and the others are indented as far.
    pub(super) fn paragraph(&mut self, lead: &str, body: &str, ink: Ink) {
        let room = self.layout.width.saturating_sub(width(lead)).max(10);
        let mut lines: Vec<String> = Vec::new();
        let body = clean(body);
        let mut words = body.split(' ').peekable();
        while let Some(word) = words.next() {
            // A number stays with its unit.
            let is_unit = |next: &&str| UNITS.contains(&next.trim_end_matches([',', '.', ';', ')']));
            let word =
                words.next_if(is_unit).map_or_else(|| word.to_owned(), |unit| format!("{word} {unit}"));
            match lines.last_mut() {
                Some(line) if width(line) + 1 + width(&word) <= room => *line += &format!(" {word}"),
                _ => lines.push(shorten(&word, room, Fit::Text).into_owned()),
            }
        }
        for (index, line) in lines.iter().enumerate() {
            self.out += &if index == 0 { lead.to_owned() } else { " ".repeat(width(lead)) };
            self.write(line, ink);
            self.out.push('\n');
        }
    }

    /// A line that is cut where it does not fit.
    pub(super) fn line(&mut self, lead: &str, body: &str, ink: Ink) {
        self.out += lead;
        self.write(&shorten(&clean(body), self.layout.width.saturating_sub(width(lead)), Fit::Text), ink);
        self.out.push('\n');
    }

    /// A command is there to be pasted, so it alone is never cut or wrapped.
    pub(super) fn command(&mut self, purpose: &str, command: &str) {
        let command = clean(command);
        let fits = INDENT + width(purpose) + 1 + width(&command) <= self.layout.width;
        self.out += &format!("  {purpose}{}{command}\n", if fits { " " } else { "\n    " });
    }

    /// A table of the first rows, if there are any, and a note of how many more there are.
    pub(super) fn section<T, const N: usize>(
        &mut self,
        columns: [Column; N],
        rows: impl IntoIterator<Item = T>,
        cells: impl Fn(T) -> [String; N],
    ) {
        let mut rows = rows.into_iter();
        let shown: Vec<_> = rows.by_ref().take(self.layout.rows).map(cells).collect();
        if !shown.is_empty() {
            self.blank();
            self.table(columns, &shown);
            self.more(rows.count());
        }
    }

    pub(super) fn more(&mut self, rows: usize) {
        if rows > 0 {
            self.line("  ", &format!("and {} more", count(rows as u64)), Ink::Dim);
        }
    }

    /// A row with no cells but the first is a subheading, and an empty row a blank line. The first
    /// column's title is the table's heading, and stands out to the left.
    pub(super) fn table<const N: usize>(&mut self, columns: [Column; N], rows: &[[String; N]]) {
        let is_heading =
            |row: &[String; N]| columns[0].fit == Fit::Number && row[1..].iter().all(String::is_empty);
        let widths = self.widths(&columns, rows.iter().filter(|row| !is_heading(row)));
        if columns.iter().any(|column| !column.title.is_empty()) {
            let hangs = if columns[0].fit == Fit::Number { 0 } else { INDENT };
            let mut widths = widths;
            widths[0] += hangs;
            let titles = columns.map(|column| column.ink(Ink::Dim));
            let titles =
                std::array::from_fn(
                    |at| if at == 0 && hangs > 0 { titles[0].ink(Ink::Bold) } else { titles[at] },
                );
            self.row(INDENT - hangs, &titles, &widths, columns.map(|column| column.title));
        }
        for row in rows {
            match is_heading(row) {
                true if row[0].is_empty() => self.blank(),
                true => self.line("  ", &row[0], Ink::Bold),
                false => self.row(INDENT, &columns, &widths, row.each_ref().map(String::as_str)),
            }
        }
    }

    fn widths<'a, const N: usize>(
        &self,
        columns: &[Column; N],
        rows: impl Iterator<Item = &'a [String; N]>,
    ) -> [usize; N] {
        let mut widths = [0; N];
        for row in rows {
            widths.iter_mut().zip(row).for_each(|(widest, cell)| *widest = width(&clean(cell)).max(*widest));
        }
        for (index, (widest, column)) in widths.iter_mut().zip(columns).enumerate() {
            let hangs = if index == 0 && column.fit != Fit::Number { INDENT } else { 0 };
            *widest = if *widest == 0 { 0 } else { width(column.title).saturating_sub(hangs).max(*widest) };
        }
        let cut = |widths: &[usize; N], most: usize| -> [usize; N] {
            std::array::from_fn(|at| match columns[at].fit {
                Fit::Number => widths[at],
                // A path loses its folders before other text loses words.
                Fit::Location if most < COMFORTABLE => widths[at].min((most * 2 / 3).max(10)),
                _ => widths[at].min(most),
            })
        };
        let fits = |widths: [usize; N]| {
            let total: usize = widths.iter().filter(|&&width| width > 0).map(|width| width + GUTTER).sum();
            INDENT + total <= self.layout.width.saturating_add(GUTTER)
        };
        let going = |need| (0..N).rev().filter(move |&index| columns[index].need == need);
        for index in going(Need::Minor).chain(going(Need::Optional)) {
            widths[index] *= usize::from(fits(cut(&widths, COMFORTABLE)));
        }
        for index in (1..N).rev() {
            widths[index] *= usize::from(fits(cut(&widths, 10)));
        }
        let widest = widths.into_iter().max().unwrap_or(0).min(self.layout.width);
        let mut shown =
            cut(&widths, (10..=widest).rev().find(|&most| fits(cut(&widths, most))).unwrap_or(10));
        if let Some(at) = columns.iter().position(|column| column.fit == Fit::Location) {
            // The path gets back whatever room is left.
            let with = |room| std::array::from_fn(|index| if index == at { room } else { shown[index] });
            shown[at] =
                (shown[at]..=widths[at].min(widest)).rfind(|&room| fits(with(room))).unwrap_or(shown[at]);
        }
        shown
    }

    fn row<const N: usize>(
        &mut self,
        indent: usize,
        columns: &[Column; N],
        widths: &[usize; N],
        cells: [&str; N],
    ) {
        let mut owed = indent;
        for ((column, &room), cell) in
            columns.iter().zip(widths).zip(cells).filter(|((_, room), _)| **room > 0)
        {
            let cell = clean(cell);
            let cell = shorten(&cell, room, column.fit);
            let padding = room - width(&cell);
            let before = if column.fit == Fit::Number { padding } else { 0 };
            owed += before;
            if !cell.is_empty() {
                self.out += &" ".repeat(std::mem::take(&mut owed));
                self.write(&cell, column.ink);
            }
            owed += padding - before + GUTTER;
        }
        self.out.push('\n');
    }

    fn write(&mut self, text: &str, ink: Ink) {
        let code = match ink {
            _ if !self.layout.color => return self.out += text,
            Ink::Plain => return self.out += text,
            Ink::Bold => 1,
            Ink::Dim => 2,
            Ink::Red => 31,
            Ink::Green => 32,
            Ink::Yellow => 33,
            Ink::Cyan => 36,
        };
        self.out += &format!("\x1b[{code}m{text}\x1b[0m");
    }
}

const UNITS: [&str; 9] = ["ns", "µs", "ms", "s", "B", "KiB", "MiB", "GiB", "TiB"];

fn width(text: &str) -> usize {
    text.chars().map(|c| c.width().unwrap_or(0)).sum()
}

/// Escapes control characters, and those that turn the direction of text.
fn clean(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

fn shorten(text: &str, room: usize, fit: Fit) -> Cow<'_, str> {
    if width(text) <= room {
        return text.into();
    }
    let bytes_within = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> usize {
        let fitting = chars.map_while(|c| {
            room = room.checked_sub(c.width().unwrap_or(0))?;
            Some(c.len_utf8())
        });
        fitting.sum()
    };
    let room = room.saturating_sub(1);
    let head = match fit {
        Fit::Location => 0,
        Fit::Signature => room,
        _ => room / 2,
    };
    let (start, end) =
        (bytes_within(&mut text.chars(), head), bytes_within(&mut text.chars().rev(), room - head));
    let tail = &text[text.len() - end..];
    let folder = tail.find('/').filter(|_| fit == Fit::Location);
    format!("{}…{}", &text[..start], &tail[folder.unwrap_or(0)..]).into()
}
