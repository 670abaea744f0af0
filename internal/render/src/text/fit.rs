//! Makes one piece of text safe for a terminal, and short enough for its place.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

/// The part of a text that gives way to an ellipsis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    Middle,
    End,
    /// The start, up to a slash if there is one.
    Folders,
}

/// How many columns of a terminal it takes.
pub(super) fn width(text: &str) -> usize {
    text.chars().map(|c| c.width().unwrap_or(0)).sum()
}

/// Escapes control characters, and those that turn the direction of text.
pub(super) fn clean(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The text, cut to `room` columns if it is wider.
pub(super) fn shorten(text: &str, room: usize, cut: Cut) -> Cow<'_, str> {
    if width(text) <= room {
        return text.into();
    }
    let room = room.saturating_sub(1);
    let head_room = match cut {
        Cut::Folders => 0,
        Cut::End => room,
        Cut::Middle => room / 2,
    };
    let head = &text[..bytes_within(text.chars(), head_room)];
    let mut tail = &text[text.len() - bytes_within(text.chars().rev(), room - head_room)..];
    if let (Cut::Folders, Some(slash)) = (cut, tail.find('/')) {
        tail = &tail[slash..];
    }
    format!("{head}…{tail}").into()
}

/// The length in bytes of as many of the characters as fit in `room` columns.
fn bytes_within(chars: impl Iterator<Item = char>, room: usize) -> usize {
    let (mut bytes, mut columns) = (0, 0);
    for c in chars {
        columns += c.width().unwrap_or(0);
        if columns > room {
            break;
        }
        bytes += c.len_utf8();
    }
    bytes
}
