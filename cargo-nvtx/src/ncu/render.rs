//! A kernel profile as text, HTML or CSV.

use std::io::{self, Write};

use nvtx_report::escape_html;

use super::profile::{Kernel, Profile, REPLAY_NOTE};
use crate::terminal::{self, TextFormat, clip};

pub(super) fn text(
    sink: &mut dyn Write,
    profile: &Profile,
    text_format: TextFormat,
    lines: usize,
) -> io::Result<()> {
    for kernel in &profile.kernels {
        writeln!(
            sink,
            "{}",
            text_format.paint(terminal::BOLD, clip(kernel.short_name(), text_format.width))
        )?;
        writeln!(sink, "{}", text_format.paint(terminal::DIM, text_format.wrap("  ", &kernel.shape())))?;
        for (name, value) in kernel.figures() {
            writeln!(sink, "  {name:20}{value}")?;
        }
        if kernel.samples > 0 {
            writeln!(sink, "\n  {}", heading(kernel))?;
        }
        let room = text_format.width.saturating_sub(10);
        for line in kernel.hottest().iter().take(lines).filter(|line| line.percent >= 0.05) {
            let place = line.place();
            let text = line.text.as_deref().unwrap_or_default();
            let share = text_format.paint(terminal::BOLD, format!("{:5.1}%", line.percent));
            if place.is_empty() {
                writeln!(sink, "  {share}  {}", clip(text, room))?;
            } else {
                writeln!(sink, "  {share}  {}", text_format.paint(terminal::BLUE, clip(&place, usize::MAX)))?;
                if !text.is_empty() {
                    writeln!(sink, "{:10}{}", "", clip(text, room))?;
                }
            }
            writeln!(
                sink,
                "{}",
                text_format.paint(terminal::DIM, text_format.wrap(&" ".repeat(10), &line.explanation()))
            )?;
        }
        writeln!(sink)?;
    }
    for warning in &profile.warnings {
        writeln!(sink, "{}", text_format.wrap("warning: ", warning))?;
    }
    writeln!(sink, "{}", text_format.wrap("note: ", REPLAY_NOTE))
}

fn heading(kernel: &Kernel) -> String {
    let what = if kernel.lines.is_empty() { "instructions" } else { "lines" };
    format!("Hottest {what}, of {} samples", kernel.samples)
}

pub(super) fn html(sink: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    writeln!(sink, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
    writeln!(
        sink,
        "<meta name=\"viewport\" content=\"width=device-width\">\n<link rel=\"icon\" href=\"data:,\">"
    )?;
    writeln!(sink, "<title>Kernel profile</title>\n<style>\n{}</style>", include_str!("page.css"))?;
    writeln!(sink, "<h1>Kernel profile</h1>\n<p>{REPLAY_NOTE}</p>")?;
    for warning in &profile.warnings {
        writeln!(sink, "<p class=\"warning\">{}</p>", escape_html(warning))?;
    }
    for kernel in &profile.kernels {
        let (name, shape) = (escape_html(kernel.short_name()), escape_html(&kernel.shape()));
        writeln!(sink, "<section>\n<h2>{name}</h2>\n<p>{shape}</p>\n<dl>")?;
        for (name, value) in kernel.figures() {
            writeln!(sink, "<div><dt>{name}</dt><dd>{value}</dd></div>")?;
        }
        writeln!(sink, "</dl>")?;
        if kernel.samples > 0 {
            writeln!(sink, "<table>\n<caption>{}</caption>", heading(kernel))?;
            writeln!(sink, "<tr><th>samples<th>where<th>code<th>main stall")?;
            for line in kernel.hottest() {
                let (percent, place, why) =
                    (line.percent, escape_html(&line.place()), escape_html(&line.explanation()));
                let text = escape_html(line.text.as_deref().unwrap_or_default());
                write!(sink, "<tr><td class=\"share\" style=\"--share:{percent}%\">{percent:.1}%")?;
                writeln!(sink, "<td>{place}<td><code>{text}</code><td>{why}")?;
            }
            writeln!(sink, "</table>")?;
        }
        writeln!(sink, "</section>")?;
    }
    writeln!(sink, "</html>")
}

/// A row for each sampled line.
pub(super) fn csv(sink: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    writeln!(sink, "kernel,file,line,text,samples,percent,stall")?;
    for kernel in &profile.kernels {
        for line in kernel.hottest() {
            let stall = line.stall.as_ref().map(|stall| stall.reason.as_str());
            let [name, file, text, stall] =
                [Some(kernel.name.as_str()), line.file.as_deref(), line.text.as_deref(), stall].map(cell);
            let number = line.line.map(|number| number.to_string()).unwrap_or_default();
            writeln!(sink, "{name},{file},{number},{text},{},{},{stall}", line.samples, line.percent)?;
        }
    }
    Ok(())
}

fn cell(text: Option<&str>) -> String {
    text.map(nvtx_report::csv_cell).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_text_stays_text() {
        assert_eq!(cell(Some("@P0 f(\"a\", b)")), r#""'@P0 f(""a"", b)""#);
        assert_eq!(cell(Some(" =1+1\u{1b}")), "' =1+1\u{fffd}");
    }
}
