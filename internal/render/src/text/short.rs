//! The text report as it is by default: the answer, the top rows and the warnings, on one screen.

use nvtx_analysis::per_step::OrdinarySteps;
use nvtx_analysis::sum;
use nvtx_analysis::tables::columns::View;
use nvtx_analysis::tables::{CauseTotal, Device};

use super::findings::Section;
use super::terminal::{DIM, PLAIN, Terminal};
use super::{causes, findings, report, samples, tails, views};
use crate::document::Document;
use crate::layout::Layout;
use crate::ncu::NcuSuggestion;
use crate::tables;
use crate::words::units::count;
use crate::words::{self, Finding};

/// The most lines, for one GPU.
const SCREEN: usize = 50;
/// What each further kind of GPU adds to them.
const BLOCK_LINES: usize = 7;
/// The most kinds of GPU that get a block.
const MOST_BLOCKS: usize = 3;
/// The tables of a run with no steps.
const WHOLE_RUN_TABLES: &[&str] = &["Ranges", "Async ranges", "Kernels", "Copies"];
/// Those of a run with no GPU work.
const HOST_TABLES: &[&str] = &["Ranges", "Async ranges", "Marks", "Counters"];

/// How much of each section to show.
#[derive(Clone, Copy)]
struct Plan {
    findings: usize,
    rows: usize,
    warnings: usize,
}

/// From the most generous on. Warnings go last, since they say how far to trust the rest.
fn plans(warnings: usize) -> impl Iterator<Item = Plan> {
    let with_all_warnings = [(3, 8), (3, 5), (3, 4), (3, 3), (2, 3), (2, 2), (1, 2), (1, 1), (1, 0)];
    let fewer_warnings =
        (1..warnings.min(SCREEN)).rev().map(|warnings| Plan { findings: 1, rows: 0, warnings });
    with_all_warnings
        .into_iter()
        .map(move |(findings, rows)| Plan { findings, rows, warnings })
        .chain(fewer_warnings)
}

/// What the report is written from, whichever plan is used.
struct Content<'a> {
    document: &'a Document,
    ordinary: Option<&'a OrdinarySteps>,
    /// The indices of GPUs that behave alike. The first of each waited longest.
    groups: Vec<Vec<usize>>,
    latency: Vec<View<'a>>,
    tables: Vec<View<'a>>,
    ncu: Option<NcuSuggestion>,
}

pub(super) fn write(document: &Document, layout: &Layout) -> String {
    let has_gpu = !document.devices().is_empty();
    let ordinary = if has_gpu { document.analysis().ordinary_steps() } else { None };
    let listed = document.listed_views().into_iter().map(|(_, view)| view);
    let (call_sites, others): (Vec<_>, Vec<_>) = listed.partition(|view| view.title == "Call sites");
    let (latency, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|view| view.title == "Latency");
    let wanted = if has_gpu { WHOLE_RUN_TABLES } else { HOST_TABLES };
    let mut tables = match &ordinary {
        Some(ordinary) => tables::per_step::views(ordinary).into(),
        None => others.into_iter().filter(|view| wanted.contains(&view.title)).collect::<Vec<_>>(),
    };
    tables.extend(call_sites);
    let groups = groups(document, ordinary.as_ref());
    let ranks_lines = if document.ranks().is_empty() { 0 } else { BLOCK_LINES };
    let most_lines =
        SCREEN + BLOCK_LINES * groups.len().clamp(1, MOST_BLOCKS).saturating_sub(1) + ranks_lines;
    let ncu = if words::step::kernels_matter(document.analysis().summary()) {
        document.ncu_suggestion()
    } else {
        None
    };
    let content = Content { document, ordinary: ordinary.as_ref(), groups, latency, tables, ncu };
    let (out, mut text) = (&mut Terminal::for_report(layout, document), String::new());
    for plan in plans(document.warnings().len()) {
        content.write(out, plan);
        text = out.take();
        if text.lines().count() <= most_lines {
            break;
        }
    }
    text
}

impl Content<'_> {
    fn write(&self, out: &mut Terminal, plan: Plan) {
        let document = self.document;
        out.layout.rows = plan.rows;
        report::unprofiled_step(out, document);
        if document.devices().is_empty() {
            report::no_gpu_work(out, document);
        } else if let Some(steps) = document.steps() {
            out.paragraph(
                "",
                &words::step::steps_and_start_up(steps, self.ordinary, document.extent()),
                PLAIN,
            );
        }
        report::memory(out, document);
        self.requests(out, plan);
        report::ranks(out, document);
        for group in self.groups.iter().take(MOST_BLOCKS) {
            self.devices(out, group, plan.rows.min(5));
        }
        report::hidden_devices(out, self.groups.iter().skip(MOST_BLOCKS).map(Vec::len).sum());
        if !document.devices().is_empty() {
            self.findings(out, plan.findings);
        }
        if self.is_about_all_idle_time() {
            samples::write_top(out, document);
        }
        self.tables.iter().for_each(|view| views::write(out, view));
        if let Some(note) = document.folding_note().filter(|_| plan.rows > 0) {
            out.blank();
            out.paragraph("", &note, DIM);
        }
        let (shown, others) = document.warnings().split_at(plan.warnings);
        report::warnings(out, shown);
        out.more(others.len());
        out.blank();
        out.line("", "For every section, pass --full, or in Rust print with {:#}.", DIM);
    }

    /// What a server's callers wait for. Its first row and its slowest call stay, whatever else must go.
    fn requests(&self, out: &mut Terminal, plan: Plan) {
        out.layout.rows = plan.rows.clamp(1, 3);
        self.latency.iter().for_each(|view| views::write(out, view));
        tails::write_top(out, self.document, plan.rows.saturating_sub(1).clamp(1, 3));
        out.layout.rows = plan.rows;
    }

    /// Samples are summed over the whole run. Where start-up has much of its idle time, they would be start-up's.
    fn is_about_all_idle_time(&self) -> bool {
        let all = sum(self.document.devices().iter().map(|device| device.idle_ns));
        self.ordinary
            .is_none_or(|steps| sum(steps.causes.iter().flatten().map(|cause| cause.ns)) >= all / 4 * 3)
    }

    /// The block of GPUs that behave alike.
    fn devices(&self, out: &mut Terminal, group: &[usize], rows: usize) {
        let (document, index) = (self.document, group[0]);
        let name = words::group_name(document.devices(), group);
        let causes = causes_of(document, self.ordinary, index);
        match document.steps() {
            None => report::headline(out, document, index, &name),
            Some(_) if causes.is_empty() => out.heading(&format!("{name}: it does not wait in its steps")),
            Some(_) if self.ordinary.is_some() => {
                out.heading(&format!("{name}: why it waited in a step{}", document.as_recorded()));
            }
            Some(steps) => {
                let steps = count(steps.all.len() as u64);
                out.heading(&format!("{name}: what recurs of its waiting, over {steps} steps"));
            }
        }
        causes::write_top(out, document, &causes, self.ordinary.map(|ordinary| ordinary.count), rows);
    }

    /// What recurs comes first. What happens once gets a place too, unless it is part of start-up.
    fn findings(&self, out: &mut Terminal, most: usize) {
        let (outside, wanted): (Vec<&Finding>, Vec<_>) =
            self.document.findings().iter().partition(|found| found.is_outside_steps);
        let mut shown: Vec<_> = wanted.iter().copied().take(most).collect();
        if let (Some(&stall), [_, .., last]) = (wanted.iter().find(|found| !found.recurring), &mut shown[..])
            && last.recurring
            && stall.saving_ns > last.saving_ns
        {
            *last = stall;
        }
        words::show_growth(&mut shown, self.document.findings());
        let others = wanted.len() - shown.len();
        findings::write(
            out,
            self.document,
            Section { shown: &shown, others, outside: &outside, ncu: self.ncu.as_ref() },
        );
    }
}

/// The causes that stand for a device, largest first.
fn causes_of<'a>(
    document: &'a Document,
    ordinary: Option<&'a OrdinarySteps>,
    index: usize,
) -> Vec<&'a CauseTotal> {
    let all = document.devices()[index].causes.iter();
    match ordinary {
        Some(ordinary) => ordinary.causes[index].iter().collect(),
        // The events of several inputs are gone, but what recurs is known.
        None if document.steps().is_some() => all.filter(|cause| cause.recurring).collect(),
        None => all.collect(),
    }
}

/// GPUs behave alike if they are of one model, wait for about as long, and wait most for the same cause. A straggler
/// is alone, and first. Then come those that waited longest.
fn groups(document: &Document, ordinary: Option<&OrdinarySteps>) -> Vec<Vec<usize>> {
    let devices = document.devices();
    let causes: Vec<_> = (0..devices.len()).map(|index| causes_of(document, ordinary, index)).collect();
    let idle: Vec<_> = causes.iter().map(|causes| sum(causes.iter().map(|cause| cause.ns))).collect();
    let is_straggler = |index: usize| report::is_straggler(document, devices[index].rank);
    let are_alike = |a: usize, b: usize| {
        let [first, second]: [&Device; 2] = [&devices[a], &devices[b]];
        let top = |index: usize| causes[index].first().map(|cause| (cause.cause, &cause.range));
        let slight = first.busy_ns / 50;
        first.name == second.name
            && is_straggler(a) == is_straggler(b)
            && first.busy_ns.abs_diff(second.busy_ns) <= first.busy_ns / 5
            && (idle[a].max(idle[b]) <= slight
                || (idle[a].abs_diff(idle[b]) <= idle[a] / 5 && top(a) == top(b)))
    };
    let mut order: Vec<_> = (0..devices.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse((is_straggler(index), idle[index])));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for index in order {
        match groups.iter_mut().find(|group| are_alike(group[0], index)) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}
