//! HTML that is safe by construction: text is escaped unless it is already [`Html`].

use std::borrow::Cow;
use std::fmt::Display;

use nvtx_analysis::tables::columns::Value;

use crate::json;
use crate::words::is_obeyed;

/// Names longer than this are cut, since one may be shown in many places.
const LONGEST_TEXT: usize = 2000;

/// Markup. It is made only by [`html!`] and by escaping.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Html(pub(super) String);

/// Fills the `{}`s of a literal template. Each argument is [`Html`], or is escaped.
macro_rules! html {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        // `concat!` stops the template from capturing variables unescaped.
        $crate::html::markup::Html(format!(
            concat!($template) $(, $crate::html::markup::Html::from($argument).0)*
        ))
    };
}
pub(super) use html;

impl<T: Display> From<T> for Html {
    fn from(text: T) -> Self {
        Self(escape_html(&shortened(&text.to_string())))
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// Text as it must be written in an HTML element or a quoted attribute, so that it stays text.
///
/// Characters that are invisible or that reorder their neighbours become U+FFFD.
pub fn escape_html(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars().map(visible) {
        match c {
            '&' | '<' | '>' | '"' | '\'' | '\n' => escaped += &format!("&#{};", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Text in which backticks mark code.
pub(super) fn prose(text: &str) -> Html {
    if !text.matches('`').count().is_multiple_of(2) {
        return text.into();
    }
    let pieces = text.split('`').enumerate();
    pieces
        .map(|(at, piece)| if at % 2 == 1 { html!("<code>{}</code>", piece) } else { piece.into() })
        .collect()
}

/// Text as the page's script should show it.
pub(super) fn displayable(text: &str) -> String {
    shortened(text).chars().map(visible).collect()
}

/// JSON that cannot end the `<script>` that it stands in.
pub(super) fn script_data(value: Value<'_>) -> Html {
    // In JSON, `<` can only be inside a string, where this escape means the same.
    Html(json::inline(value).replace('<', "\\u003c"))
}

fn shortened(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

fn visible(c: char) -> char {
    if is_obeyed(c) && !matches!(c, '\n' | '\t') { char::REPLACEMENT_CHARACTER } else { c }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_place() {
        let name = "</script><a b='c' d=\"\\\">&\0\u{202e}\n";
        let escaped = "&#60;/script&#62;&#60;a b=&#39;c&#39; d=&#34;\\&#34;&#62;&#38;��&#10;";
        assert_eq!(html!("<p>{}</p>", html!("<b>{}</b>", name)).0, format!("<p><b>{escaped}</b></p>"));
        let data = script_data(displayable(name).into());
        assert_eq!(data.0, r#""\u003c/script>\u003ca b='c' d=\"\\\">&��\u000a""#);
        assert_eq!(Html::from("é".repeat(5000)).0, "é".repeat(LONGEST_TEXT) + "…");
    }
}
