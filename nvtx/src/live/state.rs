//! The one word that every annotation reads: who is listening, and which hooks are on.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use nvtx_sys::bridge::Table;
use nvtx_sys::loader::{self, Tool};

use super::recorder::Recorder;
use super::{allocator, kept, unlikely};
use crate::__private::OuterTool;

/// A set of [`FOREIGN`], [`INJECTED`] and [`LOCAL`].
pub(super) type Sinks = u32;

pub(super) const FOREIGN: Sinks = 1;
pub(super) const INJECTED: Sinks = 2;
pub(super) const LOCAL: Sinks = 4;
/// No one has looked for a tool yet. It counts as a listener, so that starting up needs no check of its own.
const UNSEARCHED: u32 = 8;
const AWAKE: u32 = FOREIGN | INJECTED | LOCAL | UNSEARCHED;

/// `NVTX_HOOKS` has not been read.
const UNREAD: u32 = 16;
/// Follows from the other bits, so that the allocator tests only one.
const WATCH_ALLOCATOR: u32 = 32;

/// The injected recorder records only now and then.
const MAY_PAUSE: u32 = 256;

#[derive(Clone, Copy)]
pub(crate) enum Hook {
    Alloc = 64,
    Gc = 128,
}

static STATE: AtomicU32 = AtomicU32::new(UNSEARCHED | UNREAD | WATCH_ALLOCATOR);

fn update(change: impl Fn(u32) -> u32) {
    let watching =
        |state: u32| state & UNREAD != 0 || (state & Hook::Alloc as u32 != 0 && state & AWAKE != 0);
    let _ = STATE.fetch_update(AcqRel, Acquire, |old| {
        let new = change(old) & !WATCH_ALLOCATOR;
        if watching(new) && !watching(old) {
            allocator::restart_count();
        }
        Some(if watching(new) { new | WATCH_ALLOCATOR } else { new })
    });
}

/// False if it is certain that no one is listening.
#[inline(always)]
pub(super) fn awake() -> bool {
    STATE.load(Relaxed) & AWAKE != 0
}

/// Whether anyone is listening.
#[inline(always)]
pub fn enabled() -> bool {
    let state = STATE.load(Relaxed);
    state & AWAKE != 0 && {
        unlikely();
        state & (UNSEARCHED | MAY_PAUSE) == 0 || is_heard()
    }
}

#[inline(never)]
fn is_heard() -> bool {
    match sinks() {
        INJECTED => !Recorder::among(INJECTED, 0).is_some_and(Recorder::is_paused),
        sinks => sinks != 0,
    }
}

/// Who is listening or, before the search, a set that no label is ready for.
#[inline(always)]
pub(super) fn listening() -> Sinks {
    STATE.load(Acquire) & AWAKE
}

/// Who is listening.
#[inline]
pub(super) fn sinks() -> Sinks {
    Some(listening()).filter(|sinks| sinks & UNSEARCHED == 0).unwrap_or_else(search)
}

#[cold]
fn search() -> Sinks {
    let outer = match loader::tool() {
        // The tool's own initializer has reached annotated code.
        None => return 0,
        Some(Tool::None) => 0,
        Some(Tool::Foreign) => FOREIGN,
        Some(Tool::Bridge(table)) => {
            Recorder::install(INJECTED, table) | table.is_paused.map_or(0, |_| MAY_PAUSE)
        }
    };
    update(|state| state & !UNSEARCHED | outer);
    sinks()
}

/// Sends every event to `table` too, until [`detach`]. It must be the same table each time.
pub fn attach(table: &'static Table) {
    let sink = Recorder::install(LOCAL, table);
    update(|state| state | sink);
    kept::replay(false);
}

/// Follows [`attach`], whose names may be of destroyed objects, with those of objects known to be alive.
pub fn name_live_objects() {
    if listening() & LOCAL != 0 {
        kept::replay(true);
    }
}

/// Stops sending new events to the attached table. Ranges that it saw open are still closed there.
pub fn detach() {
    update(|state| state & !LOCAL);
}

/// Searches for the tool if need be.
pub fn outer_tool() -> OuterTool {
    match sinks() & !LOCAL {
        FOREIGN => OuterTool::Foreign,
        INJECTED => OuterTool::Ours,
        _ => OuterTool::None,
    }
}

pub(crate) fn set_hook(hook: Hook, on: bool) {
    read_hooks();
    update(|state| if on { state | hook as u32 } else { state & !(hook as u32) });
}

/// False if it is certain that allocations are not being recorded.
#[inline(always)]
pub(crate) fn watches_allocator() -> bool {
    cfg!(feature = "std") && STATE.load(Relaxed) & WATCH_ALLOCATOR != 0
}

#[inline]
pub(crate) fn watches_gc() -> bool {
    awake() && is_live(Hook::Gc)
}

/// Whether the hook is on and someone is listening. A hook that is off does not start the search.
pub(super) fn is_live(hook: Hook) -> bool {
    read_hooks();
    STATE.load(Relaxed) & hook as u32 != 0 && enabled()
}

/// This runs inside the first allocation, so it must not allocate.
#[inline]
fn read_hooks() {
    if STATE.load(Relaxed) & UNREAD != 0 {
        unlikely();
        let hooks = loader::with_variable(c"NVTX_HOOKS", |list| parse_hooks(list.to_bytes())).unwrap_or(0);
        update(|state| if state & UNREAD == 0 { state } else { state & !UNREAD | hooks });
    }
}

fn parse_hooks(list: &[u8]) -> u32 {
    let bit = |word: &[u8]| match word.trim_ascii() {
        word if word.eq_ignore_ascii_case(b"alloc") => Hook::Alloc as u32,
        word if word.eq_ignore_ascii_case(b"gc") => Hook::Gc as u32,
        _ => 0,
    };
    list.split(|&byte| byte == b',').fold(0, |hooks, word| hooks | bit(word))
}
