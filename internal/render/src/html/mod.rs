//! The report as one HTML file that needs no network.
//!
//! Findings and tables are plain markup. The script in `web/` makes the tables sortable, and draws
//! the timeline from packed events.

mod idle;
mod kinds;
mod lanes;
mod listings;
mod markup;
mod table;
mod timeline;
mod tracks;

use self::markup::{Html, html};
use crate::Report;

/// With more events than this, the timeline merges short ones. It makes a page of some 15 MB.
const FILE_EVENTS: usize = 1_500_000;

/// The same for a notebook, which stores every output.
const NOTEBOOK_EVENTS: usize = 100_000;

/// JavaScript modules, each after those it imports. Their top-level names must all differ.
const MODULES: [&str; 9] = [
    include_str!("web/util.js"),
    include_str!("web/data.js"),
    include_str!("web/paint.js"),
    include_str!("web/details.js"),
    include_str!("web/overview.js"),
    include_str!("web/timeline.js"),
    include_str!("web/controls.js"),
    include_str!("web/tables.js"),
    include_str!("web/main.js"),
];

impl Report {
    /// The report as a web page that works offline: findings, a zoomable timeline and sortable tables.
    ///
    /// ```no_run
    /// let report = nvtx_report::Report::load("train.nvtx")?;
    /// std::fs::write("train.html", report.to_html())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to_html(&self) -> String {
        page(self, FILE_EVENTS)
    }

    /// Prints the page for an evcxr notebook, which calls this when a cell's value is a report.
    pub fn evcxr_display(&self) {
        println!("{}", notebook_output(self));
    }
}

/// The page goes in a frame, which keeps its style and script apart from the notebook's, and on one
/// line, so that no name can end evcxr's block.
fn notebook_output(report: &Report) -> String {
    let page = page(report, NOTEBOOK_EVENTS).replace('&', "&amp;").replace('"', "&quot;");
    let page = page.replace('<', "&lt;").replace('\r', "").replace('\n', "&#10;");
    format!(
        "EVCXR_BEGIN_CONTENT text/html\n\
         <iframe title=\"nvtx-kit report\" sandbox=\"allow-scripts\" style=\"width:100%;height:760px;border:0\" \
         srcdoc=\"{page}\"></iframe>\n\
         EVCXR_END_CONTENT"
    )
}

fn page(report: &Report, events: usize) -> String {
    // Each section's id, heading, explanation and content. One without content is left out.
    let mut sections = vec![
        ("findings", "Findings", "most worth fixing first", idle::findings(report)),
        ("timeline", "Timeline", "", timeline::section(report, events)),
        ("causes", "Causes", "every nanosecond of idle time", idle::causes(report)),
        ("stacks", "Host stacks", listings::stacks_scope(report), listings::stacks(report)),
        ("steps", "Steps", "", idle::steps(report)),
        ("gaps", "Longest gaps", "", idle::gaps(report)),
        ("tree", "Range tree", "by call path, children included", listings::tree(report)),
        ("ranges", "Ranges", "by name", listings::ranges(report)),
        ("kernels", "Kernels", "", listings::kernels(report)),
        ("copies", "Copies", "", listings::copies(report)),
        ("calls", "CUDA calls", "", listings::api_calls(report)),
        ("marks", "Marks", "", listings::marks(report)),
        ("counters", "Counters", "", listings::counters(report)),
        ("threads", "Threads", "", listings::threads(report)),
        ("resources", "Resources", "", listings::resources(report)),
    ];
    sections.retain(|section| !section.3.0.is_empty());
    let links: Html = sections.iter().map(|(id, title, ..)| html!("<a href=#{}>{}</a>", id, title)).collect();
    let sections = sections.into_iter().map(|(id, title, about, content)| {
        html!(
            "<section id={}><h2 tabindex=-1>{} <small>{}</small></h2>{}</section>\n",
            id,
            title,
            about,
            content
        )
    });

    let program = report.threads().iter().max_by_key(|thread| (thread.api_calls, thread.ranges));
    let title = program.and_then(|thread| thread.process.as_deref()).unwrap_or("report");
    let lines = MODULES.iter().flat_map(|module| module.split_inclusive('\n'));
    let script = lines.filter(|line| !line.starts_with("import ")).collect();
    let page = html!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content='width=device-width, initial-scale=1'>\n\
         <meta http-equiv=Content-Security-Policy \
         content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <link rel=icon href=data:,>\n<title>{} · nvtx-kit</title>\n<style>\n{}</style>\n\
         <header><h1><span>nvtx-kit</span> {}</h1><nav aria-label=Sections>{}</nav>\
         <button class=tool id=theme title='Change the theme'>Dark</button></header>\n\
         <main>{}\n{}</main>\n<script type=module>\n{}</script>\n</html>\n",
        title,
        Html(include_str!("web/page.css").into()),
        title,
        links,
        idle::summary(report),
        sections.collect::<Html>(),
        Html(script),
    );
    page.0
}
