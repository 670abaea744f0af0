//! The table of hot functions: the sampled stacks, by the program's own innermost function.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Capture, StackId};

use super::columns::{
    Cell, Column, Columns, Fields, LOCATION, ReportTotals, Topic, View, frame_fields, join,
};
use super::frame::{Frame, frames_of};
use super::host_stacks::HostStack;
use super::totals::{TableInput, Totals};
use crate::base::{Site, add, sum};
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
    let named = stacks.iter().filter(|stack| !stack.frames.is_empty()).map(|stack| {
        // The program's own source is best, then a dependency's, then any name that is not a library's.
        let first = |fits: fn(&Frame) -> bool| stack.frames.iter().position(fits);
        let own = first(is_own).or_else(|| first(is_source));
        (stack, own.or_else(|| first(|frame| !is_library(frame))).unwrap_or(0))
    });
    sum_by_frame(named, by_range)
}

/// The function that a sample of this stack counts for, unless the stack is empty.
pub fn hot_function_of(capture: &Capture, stack: StackId) -> Option<HotFunction> {
    hot_functions(&[HostStack { frames: frames_of(capture, stack), ..HostStack::default() }], false).pop()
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
        functions.entry((range, &stack.frames[own].function, stack.blocked)).or_default().push((stack, own));
    }
    let rows = functions.into_iter().map(|((range, _, blocked), mut paths)| {
        paths.sort_by_key(|(stack, _)| Reverse(stack.ns));
        let mut lines: BTreeMap<&Frame, (u64, &HostStack, usize)> = BTreeMap::new();
        for &(stack, own) in &paths {
            add(&mut lines.entry(&stack.frames[own]).or_insert((0, stack, own)).0, stack.ns);
        }
        let (stack, own) =
            lines.into_values().max_by_key(|line| line.0).map_or(paths[0], |line| (line.1, line.2));
        HotFunction {
            frame: stack.frames[own].clone(),
            callers: stack.frames[own + 1..].iter().filter(|frame| !is_library(frame)).cloned().collect(),
            inside: own.checked_sub(1).map(|callee| stack.frames[callee].function.clone()),
            range: range.cloned(),
            blocked,
            samples: paths.iter().map(|(stack, _)| stack.samples).sum(),
            ns: sum(paths.iter().map(|(stack, _)| stack.ns)),
        }
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.ns));
    rows
}

fn is_source(frame: &Frame) -> bool {
    frame.file.is_some() && !is_library(frame)
}

fn is_own(frame: &Frame) -> bool {
    is_source(frame) && !is_dependency(frame)
}

fn is_dependency(frame: &Frame) -> bool {
    frame
        .file
        .as_ref()
        .is_some_and(|file| file.contains("/registry/src/") || file.contains("/git/checkouts/"))
}

/// Whether a frame belongs to the standard library, the C library, the kernel or nvtx-kit.
fn is_library(frame: &Frame) -> bool {
    const CRATES: &str = "std:: core:: alloc:: hashbrown:: nvtx:: nvtx_sys:: nvtx_record:: nvtx_journal:: nvtx_profile:: nvtx_stacks::";
    const PREFIXES: &str = "__ _int_ _dl_ _IO_ _start pthread_ clock_ futex 0x [ ?";
    const FUNCTIONS: &str = "malloc calloc realloc free cfree posix_memalign memcpy memmove memset memcmp bcmp strlen \
        read write pread64 pwrite64 recv send poll epoll_wait select open open64 close fsync ioctl mmap mmap64 \
        munmap mremap madvise brk sbrk syscall nanosleep usleep sleep sched_yield gettimeofday start_thread clone \
        clone3 sin cos tan exp log pow";
    const FOLDERS: &str =
        "/rustc/ /rust/deps/ /rustlib/ /usr/include/ /usr/lib/ sysdeps/ /glibc ./nptl/ ./malloc/ ./csu/";
    let name = frame.function.trim_start_matches(['<', '&']);
    // The file decides where there is one: a program may implement a trait for a type from std.
    match &frame.file {
        Some(file) => {
            file.starts_with("library/")
                || FOLDERS.split(' ').any(|folder| file.contains(folder))
                || name.starts_with("__")
                || CRATES.split(' ').any(|prefix| prefix.starts_with("nvtx") && name.starts_with(prefix))
        }
        None => {
            name.is_empty()
                || name.contains(".so")
                || CRATES.split(' ').chain(PREFIXES.split(' ')).any(|prefix| name.starts_with(prefix))
                || FUNCTIONS.split_whitespace().any(|function| name == function)
        }
    }
}
