//! What a range records as it ends, for [`end!`](crate::end) and the `end(…)` option.
#![allow(missing_docs, missing_debug_implementations)]

use core::pin::Pin;
use core::task::{Context, Poll};

use crate::event::AsPayload;
use crate::field::Value;
use crate::future::PollsInRanges;
use crate::{Range, Span, engine};

/// A payload or fields. It borrows nothing, so that a closure can return it.
pub struct Outcome(pub(crate) engine::Outcome);

impl Outcome {
    #[inline]
    pub fn payload(payload: impl AsPayload) -> Self {
        Self(engine::Outcome::number("payload", payload.convert()))
    }

    #[inline]
    pub fn fields(fields: &[(&'static str, Value<'_>)]) -> Self {
        Self(engine::Outcome::fields(fields))
    }
}

/// What `end!` ends at once.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an open NVTX range",
    label = "expected the guard that `range!` or `start!` gave",
    note = "for an annotated future, name its output: `end!(future, |output| payload = …)`"
)]
pub trait Guard {
    /// Whether a tool saw it open, and so will see it end.
    fn is_recorded(&self) -> bool;

    fn end_with(self, outcome: Outcome);
}

impl Guard for Range {
    #[inline(always)]
    fn is_recorded(&self) -> bool {
        self.pushed.is_recorded()
    }

    #[inline(always)]
    fn end_with(mut self, outcome: Outcome) {
        self.pushed.pop_with(&outcome.0);
    }
}

impl Guard for Span {
    #[inline(always)]
    fn is_recorded(&self) -> bool {
        self.0.is_recorded()
    }

    #[inline]
    fn end_with(mut self, outcome: Outcome) {
        self.0.end(Some(&outcome.0));
    }
}

/// Calls `describe`. Passing a closure through here tells the compiler the type of its parameter.
#[inline(always)]
pub fn outcome_of<T>(value: &T, describe: impl FnOnce(&T) -> Outcome) -> Outcome {
    describe(value)
}

/// An annotated future whose last poll records something of its output.
#[must_use = "futures do nothing unless they are polled"]
pub struct Ending<F, D> {
    future: F,
    describe: Option<D>,
}

#[inline]
pub fn ending<F: PollsInRanges, D: FnOnce(&F::Output) -> Outcome>(future: F, describe: D) -> Ending<F, D> {
    Ending { future, describe: Some(describe) }
}

impl<F: PollsInRanges, D: FnOnce(&F::Output) -> Outcome> Future for Ending<F, D> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: `future` is pinned whenever `self` is: nothing moves it, and there is no `Drop` impl.
        let (future, describe) = unsafe {
            let Self { future, describe } = self.get_unchecked_mut();
            (Pin::new_unchecked(future), describe)
        };
        future.poll_and_describe(context, |output| describe.take().map(|describe| describe(output)))
    }
}
