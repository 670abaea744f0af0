//! The options of the formats.

/// How much of a report to write, and how text should look.
///
/// ```
/// # use nvtx_render as nvtx_report;
/// let layout = nvtx_report::Layout::new().width(80).color(true).gaps(20);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) width: usize,
    pub(crate) color: bool,
    pub(crate) gaps: Option<usize>,
    pub(crate) rows: usize,
    pub(crate) full: bool,
}

impl Layout {
    /// 100 columns and no colour. A report's text is one screen: the answer, the top rows and the warnings.
    pub const fn new() -> Self {
        Self { width: 100, color: false, gaps: None, rows: 12, full: false }
    }

    /// Fits text to this many columns, or to 40 if it is fewer.
    #[must_use]
    pub const fn width(self, columns: usize) -> Self {
        Self { width: if columns < 40 { 40 } else { columns }, ..self }
    }

    /// Whether text has ANSI colours.
    #[must_use]
    pub const fn color(self, color: bool) -> Self {
        Self { color, ..self }
    }

    /// Whether a report's text has every section, with the longest gaps and 12 rows of each table.
    #[must_use]
    pub const fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }

    /// Lists this many of each device's longest gaps; `usize::MAX` lists all. Left alone, text has
    /// 3, and JSON and CSV have 20. It makes the text [`full`](Self::full).
    #[must_use]
    pub const fn gaps(self, count: usize) -> Self {
        Self { gaps: Some(count), full: true, ..self }
    }

    /// Shows this many rows of each table in text; `usize::MAX` shows all. JSON and CSV have all. It makes
    /// the text [`full`](Self::full).
    #[must_use]
    pub const fn rows(self, count: usize) -> Self {
        Self { rows: count, full: true, ..self }
    }
}

/// The layout for `Display`, where `{:80}` sets the width and `{:#}` asks for every section.
pub fn display_layout(formatter: &std::fmt::Formatter<'_>) -> Layout {
    formatter.width().map_or(Layout::new(), |width| Layout::new().width(width)).full(formatter.alternate())
}

impl Default for Layout {
    fn default() -> Self {
        Self::new()
    }
}
