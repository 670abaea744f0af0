//! Idle time as folded stacks, which flame-graph tools read. `docs/reference/flame-graphs.md` describes the lines.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use nvtx_analysis::tables::Frame;
use nvtx_analysis::{IdleStack, add};

use crate::document::Document;
use crate::words::is_obeyed;

/// A longer name is cut, since it may stand in thousands of lines.
const LONGEST_NAME: usize = 1000;

/// Writes a line for each distinct stack, in sorted order, with its nanoseconds.
pub fn write(output: impl Write, document: &Document) -> io::Result<()> {
    let mut lines: BTreeMap<String, u64> = BTreeMap::new();
    for stack in document.analysis().idle_stacks() {
        add(lines.entry(names(stack).join(";")).or_default(), stack.ns);
    }
    let mut output = BufWriter::new(output);
    for (line, ns) in lines {
        writeln!(output, "{line} {ns}")?;
    }
    output.flush()
}

/// From the bottom of the flame to its top. The last is always a word of ours, because tools would take a
/// number at the end of a name for a second weight.
fn names(stack: &IdleStack) -> Vec<String> {
    let mut names = Vec::new();
    names.extend(stack.lacks_outer_ranges.then(|| "[outer ranges]".to_owned()));
    names.extend(stack.ranges.iter().map(|range| escaped(range)));
    names.extend(functions(&stack.frames));
    names.extend(stack.blocked.then(|| "[asleep]".to_owned()));
    if let Some((thread, frames)) = &stack.culprit {
        names.push(escaped(&format!("[waits for {}]", if thread.is_empty() { "a thread" } else { thread })));
        names.extend(functions(frames));
    }
    names.extend(stack.api.as_deref().map(escaped));
    names.push(stack.cause.as_str().to_owned());
    names
}

fn functions(frames: &[Frame]) -> impl Iterator<Item = String> {
    frames.iter().rev().map(|frame| escaped(&frame.function))
}

/// A name as one frame. The format has no escapes, so a `;`, which parts frames, and a leading `#`, which
/// starts a comment, become their full-width forms.
fn escaped(name: &str) -> String {
    let name = name.trim();
    if name.is_empty() {
        return "[unnamed]".to_owned();
    }
    let mut chars = name.chars().enumerate().map(|(index, c)| match c {
        ';' => '；',
        '#' if index == 0 => '＃',
        _ if c.is_whitespace() => ' ',
        // Flame graphs are XML, which has no place for these.
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if is_obeyed(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    });
    let mut text: String = chars.by_ref().take(LONGEST_NAME).collect();
    text.extend(chars.next().map(|_| '…'));
    text
}
