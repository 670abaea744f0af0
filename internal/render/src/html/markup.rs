//! HTML that is safe by construction: text is escaped unless it is already [`Html`].

use std::fmt::Write;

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

impl<T: std::fmt::Display> From<T> for Html {
    fn from(text: T) -> Self {
        let mut escaped = String::new();
        for c in visible(&text.to_string()) {
            match c {
                '&' | '<' | '>' | '"' | '\'' | '\n' => drop(write!(escaped, "&#{};", u32::from(c))),
                _ => escaped.push(c),
            }
        }
        Self(escaped)
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// Text cut to length, without the characters that are invisible or reorder their neighbours.
fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().take(LONGEST_TEXT + 1).enumerate().map(|(at, c)| match c {
        _ if at == LONGEST_TEXT => '…',
        '\n' | '\t' => c,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ if c.is_control() => '\u{fffd}',
        _ => c,
    })
}

/// A JSON string that cannot end the `<script>` that it stands in.
pub(super) fn json(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in visible(text) {
        match c {
            '"' | '\\' | '<' | '\n' | '\t' => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// A JSON array of values that are already JSON.
pub(super) fn array(values: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", values.into_iter().collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_place() {
        let name = "</script><a b='c' d=\"\\\">&\0\u{202e}\n";
        let escaped = "&#60;/script&#62;&#60;a b=&#39;c&#39; d=&#34;\\&#34;&#62;&#38;��&#10;";
        assert_eq!(html!("<p>{}</p>", html!("<b>{}</b>", name)).0, format!("<p><b>{escaped}</b></p>"));
        assert_eq!(json(name), r#""\u003c/script>\u003ca b='c' d=\u0022\u005c\u0022>&��\u000a""#);
        assert_eq!(Html::from("é".repeat(5000)).0, "é".repeat(LONGEST_TEXT) + "…");
    }
}
