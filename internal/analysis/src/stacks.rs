//! Turns stack samples into hot call paths and hot functions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Capture, FastMap, Sample};

use super::cursor::RangeCursor;
use super::paths::{Path, Paths};
use super::ranges::add;
use super::recurrence::Share;
use super::{Events, owned};
use crate::report::Tables;
use crate::{Frame, HostStack, HotFunction};

/// A sample, or the part of a sleep that lies in one stretch of host code.
struct Counted {
    /// The device that waited, and an instant of its gap.
    at: (u32, u64),
    path: Path,
    stack: u32,
    blocked: bool,
    is_new: bool,
    ns: u64,
}

/// The samples that count.
#[derive(Default)]
pub(super) struct Tally {
    /// The device whose gaps are being followed.
    pub device: u32,
    counted: Vec<Counted>,
}

impl Tally {
    fn add(&mut self, path: Path, sample: &Sample, is_new: bool, (time, ns): (u64, u64)) {
        let Sample { stack, blocked, .. } = *sample;
        self.counted.push(Counted { at: (self.device, time), path, stack, blocked, is_new, ns });
    }

    /// Counts every sample of the capture.
    pub(super) fn add_all(&mut self, capture: &Capture, paths: &mut Paths) {
        for thread in &capture.threads {
            let mut ranges = RangeCursor::new(thread);
            for sample in &thread.samples {
                self.add(ranges.path_at(sample.time, paths), sample, true, (sample.time, sample.ns));
            }
        }
    }

    /// The call paths, hottest first.
    pub(super) fn stacks(&self, capture: &Capture, paths: &Paths) -> Vec<HostStack> {
        Self::sum(self.counted.iter(), capture, paths)
    }

    /// The same, of the samples in the gaps of `shares`.
    pub(super) fn stacks_in(&self, shares: &[Share], events: &Events) -> Vec<HostStack> {
        if self.counted.is_empty() {
            return Vec::new();
        }
        let ends = |share: &Share| {
            let gap = share.gap(&events.idle);
            [gap.start, gap.end].map(|time| (share.device, time))
        };
        let mut gaps: Vec<_> = shares.iter().map(ends).collect();
        gaps.sort_unstable();
        let inside = |counted: &&Counted| {
            let next = gaps.get(gaps.partition_point(|[_, end]| *end <= counted.at));
            next.is_some_and(|[start, _]| *start <= counted.at)
        };
        Self::sum(self.counted.iter().filter(inside), &events.capture, &events.paths)
    }

    fn sum<'a>(
        counted: impl Iterator<Item = &'a Counted>,
        capture: &Capture,
        paths: &Paths,
    ) -> Vec<HostStack> {
        let mut sums: FastMap<_, (u64, u64)> = FastMap::default();
        for counted in counted {
            let (samples, ns) = sums.entry((counted.path, counted.stack, counted.blocked)).or_default();
            *samples += u64::from(counted.is_new || *samples == 0);
            add(ns, counted.ns);
        }
        let frame = |frame: &nvtx_trace::Frame| Frame {
            function: capture.strings[frame.function].to_owned(),
            file: owned(capture, frame.file),
            line: (frame.line != 0).then_some(frame.line),
        };
        sum_stacks(sums.into_iter().map(|((path, stack, blocked), (samples, ns))| HostStack {
            frames: capture.stacks[stack].iter().map(frame).collect(),
            range: paths.innermost(capture, path),
            blocked,
            samples,
            ns,
        }))
    }
}

/// Sums the stacks that are alike, and puts the hottest first.
pub(crate) fn sum_stacks(stacks: impl IntoIterator<Item = HostStack>) -> Vec<HostStack> {
    let mut sums: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for stack in stacks {
        let (samples, ns) = sums.entry((stack.frames, stack.range, stack.blocked)).or_default();
        *samples += stack.samples;
        add(ns, stack.ns);
    }
    let stack = |((frames, range, blocked), (samples, ns))| HostStack { frames, range, blocked, samples, ns };
    let mut stacks: Vec<_> = sums.into_iter().map(stack).collect();
    stacks.sort_by_key(|stack| Reverse(stack.ns));
    stacks
}

/// Reads one thread's samples as time moves forward.
pub(super) struct SampleCursor<'a> {
    rest: &'a [Sample],
    /// The first of `rest` is a sleep that has been counted, and goes on.
    counted: bool,
}

impl<'a> SampleCursor<'a> {
    pub(super) fn new(samples: &'a [Sample]) -> Self {
        Self { rest: samples, counted: false }
    }

    /// Counts the running samples taken in a stretch, and as much of each sleep as lies in it.
    pub(super) fn count(&mut self, (start, end): (u64, u64), path: Path, tally: &mut Tally) {
        while let Some(sample) = self.rest.first().filter(|sample| sample.time < end) {
            let woke = sample.time.saturating_add(sample.ns);
            if sample.blocked && woke > start {
                let from = sample.time.max(start);
                tally.add(path, sample, !self.counted, (from, woke.min(end) - from));
                if woke > end {
                    self.counted = true;
                    return;
                }
            } else if !sample.blocked && sample.time >= start {
                tally.add(path, sample, true, (sample.time, sample.ns));
            }
            (self.rest, self.counted) = (&self.rest[1..], false);
        }
    }
}

/// Finds the hot functions. With no GPU, sleep comes after running code: most of it is threads that
/// had nothing to do.
pub(crate) fn rank_samples(tables: &mut Tables) {
    tables.hot_functions = hot_functions(&tables.host_stacks, true);
    if tables.devices.is_empty() {
        tables.host_stacks.sort_by_key(|stack| stack.blocked);
        tables.hot_functions.sort_by_key(|function| function.blocked);
    }
}

/// Sums call paths, which come hottest first, by the program's innermost function.
pub(crate) fn hot_functions(stacks: &[HostStack], by_range: bool) -> Vec<HotFunction> {
    let named = stacks.iter().filter(|stack| !stack.frames.is_empty()).map(|stack| {
        // The program's own source is best, then a dependency's, then any name that is not a library's.
        let first = |fits: fn(&Frame) -> bool| stack.frames.iter().position(fits);
        let own = first(is_own).or_else(|| first(is_source));
        (stack, own.or_else(|| first(|frame| !is_library(frame))).unwrap_or(0))
    });
    sum_by_frame(named, by_range)
}

/// Of the call paths that go from the program into a dependency, sums each by its innermost function there.
pub(crate) fn hot_in_dependencies(stacks: &[HostStack]) -> Vec<HotFunction> {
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
    let rows = functions.into_iter().map(|((range, _, blocked), paths)| {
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
            ns: super::sum(paths.iter().map(|(stack, _)| stack.ns)),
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
    const CRATES: &str =
        "std:: core:: alloc:: hashbrown:: nvtx:: nvtx_sys:: nvtx_record:: nvtx_profile:: nvtx_stacks::";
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
