//! Headings, paragraphs and tables that fit a terminal. All text passes through here, so that no
//! name in a capture can steer the terminal.

use std::fmt::Write;
use std::mem;

use anstyle::{AnsiColor, Style};
use nvtx_analysis::tables::columns::{Column, Content};

use super::fit::{Cut, clean, shorten, width};
use super::widths::{GUTTER, INDENT, column_widths, overhang};
use crate::document::Document;
use crate::layout::Layout;
use crate::words::KernelNames;
use crate::words::units::count;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

/// A number is never wrapped apart from one of these.
const UNITS: [&str; 9] = ["ns", "µs", "ms", "s", "B", "KiB", "MiB", "GiB", "TiB"];

/// The columns of a table, and the style of each one's cells.
#[derive(Clone)]
pub(super) struct Columns {
    pub columns: Vec<Column>,
    pub styles: Vec<Style>,
}

impl FromIterator<Column> for Columns {
    fn from_iter<I: IntoIterator<Item = Column>>(columns: I) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        let styles = columns.iter().map(|column| match column.content {
            Content::Number | Content::Text => PLAIN,
            Content::Name | Content::Signature => CYAN,
            Content::Note | Content::Location => DIM,
        });
        Self { styles: styles.collect(), columns }
    }
}

/// One line of a table.
#[derive(Clone)]
pub(super) enum Row {
    /// A cell for each column; those that are missing at the end are blank.
    Cells(Vec<String>),
    Subheading(String),
    Blank,
}

/// The text that is being written.
pub(super) struct Terminal {
    pub layout: Layout,
    /// The kernels whose names are shortened in tables.
    pub kernels: KernelNames,
    out: String,
}

impl Terminal {
    pub(super) fn new(layout: &Layout) -> Self {
        Self { layout: *layout, kernels: KernelNames::default(), out: String::new() }
    }

    pub(super) fn for_report(layout: &Layout, document: &Document) -> Self {
        let kernels = KernelNames::new(document.tables().kernels.iter().map(|kernel| &*kernel.name));
        Self { kernels, ..Self::new(layout) }
    }

    /// The text so far.
    pub(super) fn take(&mut self) -> String {
        mem::take(&mut self.out)
    }

    /// An empty line, except at the very start.
    pub(super) fn blank(&mut self) {
        if !self.out.is_empty() {
            self.out.push('\n');
        }
    }

    pub(super) fn heading(&mut self, title: &str) {
        self.blank();
        self.paragraph("", title, BOLD);
    }

    /// Wraps `body` at spaces. The first line starts with `prefix`, and the others are indented as far.
    pub(super) fn paragraph(&mut self, prefix: &str, body: &str, style: Style) {
        let room = self.layout.width.saturating_sub(width(prefix)).max(10);
        let mut lines: Vec<String> = Vec::new();
        let body = clean(body);
        let mut words = body.split(' ').peekable();
        while let Some(word) = words.next() {
            let is_unit = |next: &&str| UNITS.contains(&next.trim_end_matches([',', '.', ';', ')']));
            let word = match words.next_if(is_unit) {
                Some(unit) => format!("{word} {unit}"),
                None => word.to_owned(),
            };
            match lines.last_mut() {
                Some(line) if width(line) + 1 + width(&word) <= room => *line += &format!(" {word}"),
                _ => lines.push(shorten(&word, room, Cut::Middle).into_owned()),
            }
        }
        let indent = " ".repeat(width(prefix));
        for (index, line) in lines.iter().enumerate() {
            self.out += if index == 0 { prefix } else { &indent };
            self.write(line, style);
            self.out.push('\n');
        }
    }

    /// A line that is cut where it does not fit.
    pub(super) fn line(&mut self, prefix: &str, body: &str, style: Style) {
        self.out += prefix;
        let room = self.layout.width.saturating_sub(width(prefix));
        self.write(&shorten(&clean(body), room, Cut::Middle), style);
        self.out.push('\n');
    }

    /// A command is there to be pasted, so it alone is never cut or wrapped.
    pub(super) fn command(&mut self, purpose: &str, command: &str) {
        let command = clean(command);
        let fits = INDENT + width(purpose) + 1 + width(&command) <= self.layout.width;
        self.out += &format!("  {purpose}{}{command}\n", if fits { " " } else { "\n    " });
    }

    /// Says how many rows were left out, if any were.
    pub(super) fn more(&mut self, rows: usize) {
        if rows > 0 {
            self.line("  ", &format!("and {} more", count(rows as u64)), DIM);
        }
    }

    /// A table, without the columns that are blank in every row.
    pub(super) fn table(&mut self, Columns { columns, styles }: &Columns, rows: &[Row]) {
        let rows: Vec<_> = rows.iter().map(|row| self.with_short_kernels(columns, row)).collect();
        let cells = rows.iter().filter_map(|row| match row {
            Row::Cells(cells) => Some(&cells[..]),
            _ => None,
        });
        let widths = column_widths(columns, cells, self.layout.width);
        if columns.iter().any(|column| !column.heading.is_empty()) {
            self.headings(columns, widths.clone());
        }
        for row in &rows {
            match row {
                Row::Cells(cells) => self.row(INDENT, columns, styles, &widths, cells),
                Row::Subheading(title) if !title.is_empty() => self.line("  ", title, BOLD),
                Row::Subheading(_) | Row::Blank => self.blank(),
            }
        }
    }

    fn with_short_kernels(&self, columns: &[Column], row: &Row) -> Row {
        let Row::Cells(cells) = row else { return row.clone() };
        let cell = |(cell, column): (&String, &Column)| match column.content {
            Content::Signature => self.kernels.shorten(cell),
            _ => cell.clone(),
        };
        Row::Cells(cells.iter().zip(columns).map(cell).collect())
    }

    fn headings(&mut self, columns: &[Column], mut widths: Vec<usize>) {
        let (overhang, mut styles) = (overhang(columns), vec![DIM; columns.len()]);
        if overhang > 0 {
            widths[0] += overhang;
            styles[0] = BOLD;
        }
        let headings: Vec<_> = columns.iter().map(|column| column.heading.to_owned()).collect();
        self.row(INDENT - overhang, columns, &styles, &widths, &headings);
    }

    fn row(
        &mut self,
        indent: usize,
        columns: &[Column],
        styles: &[Style],
        widths: &[usize],
        cells: &[String],
    ) {
        // Spaces are written only once something follows them, so that no line ends in any.
        let mut spaces = indent;
        for (index, cell) in cells.iter().enumerate().filter(|&(index, _)| widths[index] > 0) {
            let content = columns[index].content;
            let cut = match content {
                Content::Location => Cut::Folders,
                Content::Signature => Cut::End,
                _ => Cut::Middle,
            };
            let cell = clean(cell);
            let cell = shorten(&cell, widths[index], cut);
            let padding = widths[index] - width(&cell);
            let (before, after) = if content == Content::Number { (padding, 0) } else { (0, padding) };
            spaces += before;
            if !cell.is_empty() {
                self.out += &" ".repeat(spaces);
                self.write(&cell, styles[index]);
                spaces = 0;
            }
            spaces += after + GUTTER;
        }
        self.out.push('\n');
    }

    fn write(&mut self, text: &str, style: Style) {
        if self.layout.color {
            write!(self.out, "{style}{text}{style:#}").expect("writing to memory cannot fail");
        } else {
            self.out += text;
        }
    }
}
