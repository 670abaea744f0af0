//! What is kept for each thread: how deep its ranges are, who knows its name, and what it is in the middle of.

use core::cell::Cell;
use core::hash::BuildHasherDefault;
use core::mem::ManuallyDrop;

use super::emit::Open;
use super::id_map::IdMap;
use super::outcome::Outcome;
use super::state::{self, Sinks};
use super::thread_name;

/// Domains beyond this many share stacks. Their ranges then wait for each other if they overlap.
const LANES: usize = 32;

/// Ranges by lane and depth, each with what its pop will carry.
type Waiting = IdMap<(usize, u32), (Open, Option<Outcome>)>;

/// It has no destructor, so it is there for as long as the thread is, and reaching it never allocates.
struct Thread {
    depths: [Cell<u32>; LANES],
    introduced: Cell<Sinks>,
    registering: Cell<bool>,
    in_allocator: Cell<bool>,
    any_waiting: Cell<bool>,
    /// Ranges whose guards are gone, under one that is still open. It is freed whenever it empties.
    waiting: ManuallyDrop<Cell<Waiting>>,
}

std::thread_local! {
    static THREAD: Thread = const {
        Thread {
            depths: [const { Cell::new(0) }; LANES],
            introduced: Cell::new(0),
            registering: Cell::new(false),
            in_allocator: Cell::new(false),
            any_waiting: Cell::new(false),
            waiting: ManuallyDrop::new(Cell::new(Waiting::with_hasher(BuildHasherDefault::new()))),
        }
    };
}

/// Counts a range that has been pushed, and returns its depth.
#[inline(always)]
pub(super) fn enter(lane: usize) -> u32 {
    THREAD.with(|thread| {
        let depth = &thread.depths[lane % LANES];
        depth.set(depth.get().wrapping_add(1));
        depth.get()
    })
}

/// Uncounts a range if it can be popped at once: it is its domain's innermost, and none is waiting.
#[inline(always)]
pub(super) fn leave_innermost(lane: usize, depth: u32) -> bool {
    THREAD.with(|thread| !thread.any_waiting.get() && thread.take_if_innermost(lane, depth))
}

/// Makes a range wait if a later one is open. Otherwise closes it, and those that were waiting for it.
/// The cost for each range does not depend on how many are waiting.
#[cold]
#[inline(never)]
pub(super) fn leave_in_turn(open: Open, outcome: Option<&Outcome>) {
    // Ranges that open and close inside these calls, as the allocator hook's do, find none waiting.
    THREAD.with(|thread| {
        thread.any_waiting.set(false);
        let (mut waiting, lane) = (thread.waiting.take(), open.label.lane % LANES);
        if thread.take_if_innermost(lane, open.depth) {
            open.close(outcome);
            let depth = &thread.depths[lane];
            while let Some((open, outcome)) = waiting.remove(&(lane, depth.get())) {
                depth.set(open.depth.wrapping_sub(1));
                open.close(outcome.as_ref());
            }
        } else {
            waiting.insert((lane, open.depth), (open, outcome.cloned()));
        }
        if !waiting.is_empty() {
            thread.waiting.set(waiting);
            thread.any_waiting.set(true);
        }
    });
}

impl Thread {
    #[inline(always)]
    fn take_if_innermost(&self, lane: usize, depth: u32) -> bool {
        let current = &self.depths[lane % LANES];
        let innermost = current.get() == depth;
        if innermost {
            current.set(depth.wrapping_sub(1));
        }
        innermost
    }
}

/// Runs `work`, which may allocate, unless it was reached from inside other such work.
pub(super) fn registering<T>(work: impl FnOnce() -> T) -> Option<T> {
    THREAD.with(|thread| alone(&thread.registering, work))
}

/// Runs `work` for the allocator hook, unless the allocation is the hook's own or a registration's.
pub(super) fn in_allocator<T>(work: impl FnOnce() -> T) -> Option<T> {
    THREAD.with(|thread| if thread.registering.get() { None } else { alone(&thread.in_allocator, work) })
}

/// None of the work runs the user's code, so it does not unwind.
fn alone<T>(busy: &Cell<bool>, work: impl FnOnce() -> T) -> Option<T> {
    (!busy.replace(true)).then(|| {
        let result = work();
        busy.set(false);
        result
    })
}

/// The sinks that have been told this thread's name, if it has one.
#[inline(always)]
pub(super) fn introduced() -> Sinks {
    THREAD.with(|thread| thread.introduced.get())
}

pub(super) fn introduce(sinks: Sinks) {
    let strangers = sinks & !introduced();
    // The allocator runs while `std` is setting a thread up, when asking for its name would abort.
    if strangers == 0 || THREAD.with(|thread| thread.in_allocator.get()) {
        return;
    }
    THREAD.with(|thread| thread.introduced.set(thread.introduced.get() | sinks));
    thread_name::tell(strangers);
}

pub(super) fn rename(name: &str) {
    thread_name::set(name);
    THREAD.with(|thread| thread.introduced.set(0));
    let sinks = state::sinks();
    registering(|| introduce(sinks));
}
