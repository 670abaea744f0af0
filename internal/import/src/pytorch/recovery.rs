//! Finds where to go on after text that is not JSON. PyTorch writes some names without escaping their quotes.

use super::json::{Cursor, Scan, ScanError};

/// An event's phase is looked for within this many bytes of its start.
const HEAD_BYTES: usize = 16 << 10;

/// Moves from the start of a malformed event, in which scanning failed `failed_at` bytes on, to the next event.
pub(super) fn to_next_event(cursor: &mut Cursor<'_>, failed_at: usize) -> Scan<()> {
    let bytes = cursor.rest();
    // A stray quote may hide the start of the next event until scanning is inside it.
    for at in (failed_at.saturating_sub(HEAD_BYTES).max(1)..bytes.len()).filter(|&at| bytes[at] == b'{') {
        let head = &bytes[at..bytes.len().min(at + HEAD_BYTES)];
        match has_phase(&mut Cursor::new(head)) {
            Ok(true) => {
                cursor.at += at;
                return Ok(());
            }
            Err(ScanError::Incomplete) if head.len() < HEAD_BYTES => break,
            _ => {}
        }
    }
    Err(ScanError::Incomplete)
}

fn has_phase(cursor: &mut Cursor<'_>) -> Scan<bool> {
    cursor.eat(b'{')?;
    while cursor.has_member(b'}')? {
        if cursor.key()? == b"ph" {
            return Ok(true);
        }
        cursor.value()?;
    }
    Ok(false)
}

/// Moves from the start of a malformed event that is the last, to the bracket that ends the list.
pub(super) fn to_end_of_events(cursor: &mut Cursor<'_>) -> Scan<()> {
    let bytes = cursor.rest();
    let ends_the_list = |at: usize| {
        let before = bytes[..at].trim_ascii_end();
        before.strip_suffix(b",").unwrap_or(before).trim_ascii_end().ends_with(b"}")
    };
    cursor.at +=
        (0..bytes.len()).find(|&at| bytes[at] == b']' && ends_the_list(at)).ok_or(ScanError::Incomplete)?;
    Ok(())
}

/// Moves past a malformed property of the trace, to the key of the list of events.
pub(super) fn to_events(cursor: &mut Cursor<'_>) -> Scan<()> {
    const KEY: &[u8] = b"\"traceEvents\"";
    cursor.at +=
        cursor.rest().windows(KEY.len()).position(|text| text == KEY).ok_or(ScanError::Incomplete)?;
    Ok(())
}
