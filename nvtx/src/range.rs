//! The guards that close ranges.

use core::fmt;
use core::marker::PhantomData;

use crate::engine::{Pushed, Started};

/// An open range on this thread, from [`range!`](crate::range). Dropping it closes the range, so an
/// early return, `?` and a panic all do.
///
/// ```
/// let upload = nvtx::range!("upload");
/// upload.end();
/// ```
///
/// A domain's ranges nest. One that is dropped while a later one is open closes when that one does.
/// It cannot leave its thread, so a future that holds it across `.await` is not `Send`:
///
/// ```compile_fail,E0277
/// let upload = nvtx::range!("upload");
/// std::thread::spawn(move || drop(upload));
/// ```
#[must_use = "this range closes at once, and so would `let _ = …`: write `let _range = range!(…);` to cover the rest \
              of the scope, `range!(…, { … })` to cover a block, or `mark!(…)` for an instant"]
pub struct Range {
    pub(crate) pushed: Pushed,
    thread: PhantomData<*const ()>,
}

impl Range {
    #[inline(always)]
    pub(crate) fn new(pushed: Pushed) -> Self {
        Self { pushed, thread: PhantomData }
    }

    /// Closes the range, as dropping it does.
    #[inline]
    pub fn end(self) {}
}

impl Drop for Range {
    #[inline(always)]
    fn drop(&mut self) {
        self.pushed.pop();
    }
}

impl fmt::Debug for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Range").finish_non_exhaustive()
    }
}

/// An open start/end range, from [`start!`](crate::start). It may overlap others and move between
/// threads. Dropping it ends the range.
///
/// ```
/// let first = nvtx::start!("first");
/// let second = nvtx::start!("second");
/// first.end();
/// second.end();
/// ```
#[must_use = "this range ends at once, and so would `let _ = …`: write `let _span = start!(…);`"]
pub struct Span(pub(crate) Started);

impl Span {
    /// Ends the range, as dropping it does.
    #[inline]
    pub fn end(self) {}
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        self.0.end(None);
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Span").finish_non_exhaustive()
    }
}

/// The guard of a range that no tool saw.
#[inline(always)]
pub fn no_range() -> Range {
    Range::new(Pushed::NONE)
}

/// The same for a start/end range.
#[inline(always)]
pub fn no_span() -> Span {
    Span(Started::NONE)
}
