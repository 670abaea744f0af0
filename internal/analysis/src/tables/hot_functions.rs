//! The table of hot functions: the sampled stacks, by the program's own innermost function.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Capture, StackId};

use super::columns::{
    About, Cell, Column, Columns, Fields, LOCATION, ReportTotals, Sampled, Topic, View, frame_fields, join,
};
use super::host_stacks::HostStack;
use super::totals::{TableInput, Totals};
use crate::base::origin::{is_interpreter, is_library, is_own, is_python, is_source, naming_frame};
use crate::base::{Frame, Site, add, blamed_frames_of, sum};
use crate::fields;

/// The [`HostStack`]s of one range that share their innermost function outside the standard and
/// system libraries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HotFunction {
    /// The function, at its hottest line.
    pub frame: Frame,
    /// The program's functions that led there on the hottest path, nearest first.
    pub callers: Vec<Frame>,
    /// The library function that it was calling on that path.
    pub inside: Option<String>,
    /// The innermost range.
    pub range: Option<Site>,
    /// The thread was asleep.
    pub blocked: bool,
    /// How often it was seen.
    pub samples: u64,
    /// The time that those samples stand for.
    pub ns: u64,
}

impl HotFunction {
    /// What its row is about.
    #[doc(hidden)]
    pub fn about(&self) -> About {
        let file = self.frame.file.clone().filter(|_| is_python(&self.frame));
        let sampled = Sampled { range: self.range.clone(), blocked: self.blocked };
        About::Function(self.frame.function.clone(), file, sampled)
    }
}

/// The rows are not added up, but made anew from the stacks whenever those are finished.
impl Totals for HotFunction {
    fn add_up(_input: &TableInput) -> Vec<Self> {
        Vec::new()
    }

    fn finish(rows: &mut [Self], has_gpu: bool) {
        rows.sort_by_key(|row| row.blocked && !has_gpu);
    }
}

impl Columns for HotFunction {
    const KEY: &str = "hot_functions";

    fn fields(&self) -> Fields<'_> {
        let figures = fields![
            "samples" => self.samples,
            "ns" => self.ns,
            "blocked" => self.blocked,
            "inside" => self.inside.as_deref(),
            "range" => self.range.as_ref().map(|range| &*range.name),
        ];
        join([frame_fields(&self.frame), figures])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        vec![hot_function_view(rows)]
    }
}

/// The columns of hot functions, for any selection of them.
pub fn hot_function_view<'a>(rows: impl IntoIterator<Item = &'a HotFunction>) -> View<'a> {
    View::of("Hot functions", Topic::Answer, rows)
        .column(Column::measure("time"), |row| Cell::Time(row.ns))
        .column(Column::number("samples"), |row| Cell::Count(row.samples))
        .column(Column::text("state").self_evident(), |row| Cell::Blocked(row.blocked))
        .column(Column::name("function"), |row| Cell::Function(&row.frame))
        .column(LOCATION, |row| Cell::location(row.frame.location()))
        .column(Column::text("called from").html_only(), |row| {
            Cell::text(row.callers.first().map_or("", |caller| &caller.function))
        })
        .column(Column::text("inside").html_only(), |row| Cell::text(row.inside.as_deref().unwrap_or("")))
        .column(Column::text("range").optional(), |row| Cell::range(row.range.as_ref()))
        .build()
}

/// Sums call stacks by the program's innermost function and, if `by_range`, by range. Hottest first.
pub fn hot_functions(stacks: &[HostStack], by_range: bool) -> Vec<HotFunction> {
    let named = stacks.iter().filter_map(|stack| Some((stack, naming_frame(&stack.frames)?)));
    sum_by_frame(named, by_range)
}

/// The function that a sample of this stack counts for, unless the stack is empty.
pub fn hot_function_of(capture: &Capture, stack: StackId) -> Option<HotFunction> {
    hot_functions(&[HostStack { frames: blamed_frames_of(capture, stack), ..HostStack::default() }], false)
        .pop()
}

/// Of the call paths that go from the program into a dependency, sums each by its innermost function there.
pub fn hot_in_dependencies(stacks: &[HostStack]) -> Vec<HotFunction> {
    let named = stacks.iter().filter_map(|stack| {
        let own = stack.frames.iter().position(is_own)?;
        Some((stack, stack.frames[..own].iter().position(is_source)?))
    });
    sum_by_frame(named, false)
}

fn sum_by_frame<'a>(
    stacks: impl Iterator<Item = (&'a HostStack, usize)>,
    by_range: bool,
) -> Vec<HotFunction> {
    let mut functions: BTreeMap<_, Vec<(&HostStack, usize)>> = BTreeMap::new();
    for (stack, own) in stacks {
        let range = stack.range.as_ref().filter(|_| by_range);
        // A Python function's name has no module in it, and many are called `forward` or `<lambda>`.
        let frame = &stack.frames[own];
        let function = (&frame.function, is_python(frame).then_some(&frame.file));
        functions.entry((range, function, stack.blocked)).or_default().push((stack, own));
    }
    let rows = functions.into_iter().map(|((range, _, blocked), mut paths)| {
        paths.sort_by_key(|(stack, _)| Reverse(stack.ns));
        let mut lines: BTreeMap<&Frame, (u64, &HostStack, usize)> = BTreeMap::new();
        for &(stack, own) in &paths {
            add(&mut lines.entry(&stack.frames[own]).or_insert((0, stack, own)).0, stack.ns);
        }
        // A Python frame has no line while it is returned to, which is seldom where its time goes.
        let ns = sum(paths.iter().map(|(stack, _)| stack.ns));
        lines.retain(|frame, line| frame.line.is_some() || !is_python(frame) || line.0 > ns / 2);
        let (stack, own) =
            lines.into_values().max_by_key(|line| line.0).map_or(paths[0], |line| (line.1, line.2));
        HotFunction {
            frame: stack.frames[own].clone(),
            callers: stack.frames[own + 1..].iter().filter(|frame| !is_library(frame)).cloned().collect(),
            inside: stack.frames[..own]
                .iter()
                .rfind(|callee| !is_interpreter(callee))
                .map(|callee| callee.function.clone()),
            range: range.cloned(),
            blocked,
            samples: paths.iter().map(|(stack, _)| stack.samples).sum(),
            ns,
        }
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.ns));
    rows
}
