//! `thread` without `std`, where nothing can be kept for a thread: a guard pops the innermost range
//! of its domain, and a name is given only to the sinks that are listening at the time.

use super::emit::Open;
use super::names;
use super::outcome::Outcome;
use super::state::{self, Sinks};
use super::text::Utf8;

pub(super) fn enter(_: usize) -> u32 {
    0
}

pub(super) fn leave_innermost(_: usize, _: u32) -> bool {
    true
}

pub(super) fn leave_in_turn(open: Open, outcome: Option<&Outcome>) {
    open.close(outcome);
}

pub(super) fn registering<T>(work: impl FnOnce() -> T) -> Option<T> {
    Some(work())
}

pub(super) fn in_allocator<T>(_: impl FnOnce() -> T) -> Option<T> {
    None
}

pub(super) fn introduced() -> Sinks {
    Sinks::MAX
}

pub(super) fn introduce(_: Sinks) {}

pub(super) fn rename(name: &str) {
    names::tell_thread(state::sinks(), Utf8::new().tool_text(name));
}
