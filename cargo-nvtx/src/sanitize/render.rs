//! Faults as rustc would print them.

use std::io::{self, Write};

use super::faults::{Fault, Findings, Snippet};
use super::log::Location;
use crate::source;
use crate::terminal::{self, TextFormat, printable};

/// How many launches of one fault, and how many callers of each, are listed.
const LISTED: usize = 3;

pub(super) fn text(sink: &mut dyn Write, findings: &Findings, text_format: TextFormat) -> io::Result<()> {
    for fault in &findings.faults {
        diagnostic(sink, fault, text_format)?;
    }
    findings
        .warnings
        .iter()
        .try_for_each(|warning| writeln!(sink, "{}\n", text_format.wrap("warning: ", warning)))
}

fn diagnostic(sink: &mut dyn Write, fault: &Fault, text_format: TextFormat) -> io::Result<()> {
    let snippets = || fault.device.iter().chain(fault.host.iter().take(LISTED));
    let gutter = snippets().filter_map(|snippet| snippet.location.line).max().unwrap_or(0).to_string().len();
    let margin = |left: &str, sign: &str| text_format.paint(terminal::BLUE, format!("{left:>gutter$}{sign}"));
    let message = text_format.paint(terminal::BOLD, format!(": {}", printable(&fault.message)));
    writeln!(sink, "{}{message}", text_format.paint(terminal::RED, "error"))?;

    let mut above: Option<&Snippet> = None;
    for (index, snippet) in snippets().enumerate() {
        let continues = above
            .is_some_and(|above| above.text.is_some() && above.location.file == snippet.location.file)
            && snippet.text.is_some()
            && index < fault.device.len();
        if !continues {
            let arrow = margin("", if index == 0 { "-->" } else { ":::" });
            let label = if snippet.text.is_none() && !snippet.label.is_empty() {
                format!(": {}", snippet.label)
            } else {
                String::new()
            };
            writeln!(sink, "{arrow} {}{}", describe(&snippet.location), printable(&label))?;
        }
        if let Some(text) = &snippet.text {
            let text = printable(text);
            let code = text.trim_start();
            let (style, stroke) =
                if index < fault.device.len().max(1) { (terminal::RED, "^") } else { (terminal::BLUE, "-") };
            let underline =
                format!("{} {}", stroke.repeat(code.chars().count().max(1)), printable(&snippet.label));
            if !continues {
                writeln!(sink, "{}", margin("", " |"))?;
            } else if above
                .and_then(|above| above.location.line)
                .zip(snippet.location.line)
                .is_some_and(|(a, b)| a.abs_diff(b) > 1)
            {
                writeln!(sink, "{}", text_format.paint(terminal::BLUE, "..."))?;
            }
            writeln!(sink, "{} {text}", margin(&snippet.location.line.unwrap_or(0).to_string(), " |"))?;
            writeln!(
                sink,
                "{} {}{}",
                margin("", " |"),
                &text[..text.len() - code.len()],
                text_format.paint(style, underline)
            )?;
        }
        for caller in snippet.callers.iter().take(LISTED) {
            writeln!(sink, "{} called from {}", margin("", " ="), describe(caller))?;
        }
        if snippet.text.is_some() && index + 1 >= fault.device.len() {
            writeln!(sink, "{}", margin("", " |"))?;
        }
        above = Some(snippet);
    }

    let others = fault.host.len().saturating_sub(LISTED);
    let others = (others > 0).then(|| format!("and from {others} more places"));
    let count = (fault.count > 1).then(|| format!("reported {} times; this is the first", fault.count));
    for note in others.iter().chain(&fault.notes).chain(&count) {
        let lead = format!("{:gutter$} = note: ", "");
        writeln!(sink, "{} note: {}", margin("", " ="), &text_format.wrap(&lead, note)[lead.len()..])?;
    }
    writeln!(sink)
}

fn describe(location: &Location) -> String {
    printable(&match location.file.as_deref().zip(location.line) {
        Some((file, line)) => format!("{}:{line}, in {}", source::short(file), location.function),
        None => location.function.clone(),
    })
}
