//! Faults as rustc would print them.

use std::io::{self, Write};

use super::faults::{Fault, Findings, Site};
use super::log::Place;
use crate::source;
use crate::terminal::{Ink, Look, printable};

/// How many launches of one fault, and how many callers of each, are listed.
const LISTED: usize = 3;

pub(super) fn text(sink: &mut dyn Write, findings: &Findings, look: Look) -> io::Result<()> {
    for fault in &findings.faults {
        diagnostic(sink, fault, look)?;
    }
    findings.warnings.iter().try_for_each(|warning| writeln!(sink, "{}\n", look.wrap("warning: ", warning)))
}

fn diagnostic(sink: &mut dyn Write, fault: &Fault, look: Look) -> io::Result<()> {
    let sites = || fault.device.iter().chain(fault.host.iter().take(LISTED));
    let gutter = sites().filter_map(|site| site.place.line).max().unwrap_or(0).to_string().len();
    let margin = |left: &str, sign: &str| look.paint(Ink::Blue, format!("{left:>gutter$}{sign}"));
    let message = look.paint(Ink::Bold, format!(": {}", printable(&fault.message)));
    writeln!(sink, "{}{message}", look.paint(Ink::Red, "error"))?;

    let mut above: Option<&Site> = None;
    for (index, site) in sites().enumerate() {
        let continues = above
            .is_some_and(|above| above.text.is_some() && above.place.file == site.place.file)
            && site.text.is_some()
            && index < fault.device.len();
        if !continues {
            let arrow = margin("", if index == 0 { "-->" } else { ":::" });
            let label = if site.text.is_none() && !site.label.is_empty() {
                format!(": {}", site.label)
            } else {
                String::new()
            };
            writeln!(sink, "{arrow} {}{}", describe(&site.place), printable(&label))?;
        }
        if let Some(text) = &site.text {
            let text = printable(text);
            let code = text.trim_start();
            let (ink, stroke) =
                if index < fault.device.len().max(1) { (Ink::Red, "^") } else { (Ink::Blue, "-") };
            let underline =
                format!("{} {}", stroke.repeat(code.chars().count().max(1)), printable(&site.label));
            if !continues {
                writeln!(sink, "{}", margin("", " |"))?;
            } else if above
                .and_then(|above| above.place.line)
                .zip(site.place.line)
                .is_some_and(|(a, b)| a.abs_diff(b) > 1)
            {
                writeln!(sink, "{}", look.paint(Ink::Blue, "..."))?;
            }
            writeln!(sink, "{} {text}", margin(&site.place.line.unwrap_or(0).to_string(), " |"))?;
            writeln!(
                sink,
                "{} {}{}",
                margin("", " |"),
                &text[..text.len() - code.len()],
                look.paint(ink, underline)
            )?;
        }
        for caller in site.callers.iter().take(LISTED) {
            writeln!(sink, "{} called from {}", margin("", " ="), describe(caller))?;
        }
        if site.text.is_some() && index + 1 >= fault.device.len() {
            writeln!(sink, "{}", margin("", " |"))?;
        }
        above = Some(site);
    }

    let others = fault.host.len().saturating_sub(LISTED);
    let others = (others > 0).then(|| format!("and from {others} more places"));
    let count = (fault.count > 1).then(|| format!("reported {} times; this is the first", fault.count));
    for note in others.iter().chain(&fault.notes).chain(&count) {
        let lead = format!("{:gutter$} = note: ", "");
        writeln!(sink, "{} note: {}", margin("", " ="), &look.wrap(&lead, note)[lead.len()..])?;
    }
    writeln!(sink)
}

fn describe(place: &Place) -> String {
    printable(&match place.file.as_deref().zip(place.line) {
        Some((file, line)) => format!("{}:{line}, in {}", source::short(file), place.function),
        None => place.function.clone(),
    })
}
