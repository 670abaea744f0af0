//! The report as one HTML file that needs no network.
//!
//! Findings and tables are plain markup. The script in `web/` makes the tables sortable, and draws
//! the timeline from packed events. `links` joins the two.

mod answer;
mod data;
mod findings;
mod gaps;
mod kinds;
mod lanes;
mod links;
mod markup;
mod rows;
mod sections;
mod stacks;
mod steps;
mod table;
mod timeline;
mod tracks;

use self::links::Links;
pub use self::markup::escape_html;
use self::markup::{Html, html};
use self::sections::Section;
use crate::document::{Document, PredictionDocument};
use crate::tables;

/// With more events than this, the timeline merges short ones. It makes a page of some 15 MB.
const FILE_EVENTS: usize = 1_500_000;

/// The same for a notebook, which stores every output.
const NOTEBOOK_EVENTS: usize = 100_000;

/// JavaScript modules, each after those it imports. Their top-level names must all differ.
const MODULES: [&str; 19] = [
    include_str!("web/util.js"),
    include_str!("web/lane.js"),
    include_str!("web/data.js"),
    include_str!("web/chain.js"),
    include_str!("web/nesting.js"),
    include_str!("web/stretch.js"),
    include_str!("web/tables.js"),
    include_str!("web/panel.js"),
    include_str!("web/details.js"),
    include_str!("web/paint.js"),
    include_str!("web/overview.js"),
    include_str!("web/draw.js"),
    include_str!("web/timeline.js"),
    include_str!("web/search.js"),
    include_str!("web/keys.js"),
    include_str!("web/controls.js"),
    include_str!("web/theme.js"),
    include_str!("web/address.js"),
    include_str!("web/main.js"),
];

/// The report as a web page.
pub fn report(document: &Document) -> String {
    report_page(document, FILE_EVENTS)
}

/// A prediction as a web page.
pub fn prediction(document: &PredictionDocument) -> String {
    let verdict = answer::verdict(Some(document.verdict()), &[document.assumptions()], Html::default());
    let content = rows::plain(&tables::critical_path::view(&document.figures().critical_path));
    let path = Section { id: "critical_path", title: document.path_title(), about: "", content };
    page("what if", html!("{}{}", verdict, answer::warnings(document.warnings())), vec![path])
}

/// The page as the output of a cell in an evcxr notebook.
///
/// It goes in a frame, which keeps its style and script apart from the notebook's, and on one line, so
/// that no name can end evcxr's block.
pub fn notebook_output(document: &Document) -> String {
    let page = escape_html(&report_page(document, NOTEBOOK_EVENTS).replace('\r', ""));
    format!(
        "EVCXR_BEGIN_CONTENT text/html\n\
         <iframe title=\"nvtx-kit report\" sandbox=\"allow-scripts\" style=\"width:100%;height:760px;border:0\" \
         srcdoc=\"{page}\"></iframe>\n\
         EVCXR_END_CONTENT"
    )
}

fn report_page(document: &Document, events: usize) -> String {
    let mut links = Links::new(document);
    let summary = answer::summary(document, &mut links);
    page(
        document.tables().main_process().unwrap_or("report"),
        summary,
        sections::all(document, links, events),
    )
}

fn page(title: &str, summary: Html, sections: Vec<Section>) -> String {
    let links: Html =
        sections.iter().map(|section| html!("<a href=#{}>{}</a>", section.id, section.title)).collect();
    let sections = sections.into_iter().map(|Section { id, title, about, content }| {
        html!(
            "<section id={}><h2 tabindex=-1>{} <small>{}</small></h2>{}</section>\n",
            id,
            title,
            about,
            content
        )
    });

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
        summary,
        sections.collect::<Html>(),
        Html(script),
    );
    page.0
}
