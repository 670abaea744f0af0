//! The section of stack samples: the hot functions, and under them the whole call paths.

use nvtx_analysis::tables::hot_function_view;
use nvtx_analysis::tables::{Frame, HostStack};

use super::links::Links;
use super::markup::{Html, html};
use super::{rows, table};
use crate::document::Document;
use crate::words::units::{counted, time};

const MOST_PATHS: usize = 25;

/// Which samples are counted.
pub(super) fn scope(document: &Document) -> &'static str {
    if document.devices().is_empty() {
        "over the whole run"
    } else {
        "what the host ran while the GPU waited"
    }
}

pub(super) fn section(document: &Document, links: &mut Links<'_>) -> Html {
    let tables = document.tables();
    if tables.host_stacks.is_empty() {
        return Html::default();
    }
    let functions =
        hot_function_view(&tables.hot_functions).rows_about(|row| tables.hot_functions[row].about());
    html!(
        "{}<details><summary class='note action'>Whole call paths</summary><div class='card pad paths'>{}{}</div></details>",
        rows::linked(&functions, &[], links),
        tables.host_stacks.iter().take(MOST_PATHS).map(|stack| path(stack, links)).collect::<Html>(),
        table::left_out(tables.host_stacks.len(), MOST_PATHS)
    )
}

fn path(stack: &HostStack, links: &mut Links<'_>) -> Html {
    let button = match links.row(Some(stack.about()), 0) {
        link if link.0.is_empty() => link,
        link => html!(" <button class=action {}>Show</button>", link),
    };
    let innermost = stack.frames.first().map(|frame| html!("in <code>{}</code>", &frame.function));
    let range = stack.range.as_ref().map(|range| format!(", in {range}"));
    let item = |frame: &Frame| html!("<li>{}</li>", table::named(&frame.function, frame.location()));
    html!(
        "<details><summary><span class=num>{}</span>{} {} <span class=muted>{}{}</span>{}</summary><ol>{}</ol></details>",
        time(stack.ns),
        table::thread_state(stack.blocked),
        innermost.unwrap_or_default(),
        counted(stack.samples, "sample"),
        range.unwrap_or_default(),
        button,
        stack.frames.iter().map(item).collect::<Html>()
    )
}
