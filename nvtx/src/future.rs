//! Futures. Each poll is a range on the thread that runs it, so no range is ever open across a task switch.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};

use crate::end::Outcome;
use crate::event::Event;
use crate::{Range, engine};

/// Adds [`annotate`](Self::annotate) to every future.
pub trait FutureExt: Future + Sized {
    /// Makes each poll a range, so that GPU work is credited to the task that launched it. Tasks
    /// that the future spawns are not covered.
    ///
    /// ```
    /// use nvtx::FutureExt;
    ///
    /// async fn serve(id: u32) -> u32 {
    ///     async { id + 1 }.annotate(nvtx::task!("decode", payload = id)).await
    /// }
    /// # let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    /// # assert_eq!(std::pin::pin!(serve(1)).poll(&mut context), std::task::Poll::Ready(2));
    /// ```
    #[inline]
    fn annotate(self, task: Task) -> Annotated<Self> {
        annotated(task, self)
    }
}

impl<F: Future> FutureExt for F {}

/// What a future's ranges are called, from [`task!`](crate::task).
///
/// ```
/// use nvtx::{Annotated, FutureExt, Task};
///
/// let task: Task = nvtx::task!("prefetch");
/// let future: Annotated<_> = std::future::ready(()).annotate(task);
/// ```
#[must_use = "a task records nothing until it is given to `FutureExt::annotate`"]
pub struct Task(pub(crate) engine::Task);

impl Task {
    /// Polls `future` inside a range, as [`PollsInRanges::poll_and_describe`] says.
    #[inline(always)]
    pub(crate) fn poll<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        context: &mut Context<'_>,
        describe: impl FnOnce(&F::Output) -> Option<Outcome>,
    ) -> Poll<F::Output> {
        let mut range = enter(self);
        let poll = future.poll(context);
        if range.pushed.is_recorded()
            && let Poll::Ready(output) = &poll
            && let Some(outcome) = describe(output)
        {
            range.pushed.pop_with(&outcome.0);
            self.0.finish(Some(&outcome.0));
        }
        range.end();
        if poll.is_ready() {
            self.0.finish(None);
        }
        poll
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Task").finish_non_exhaustive()
    }
}

/// A future whose polls are ranges, from [`FutureExt::annotate`], which has an example.
#[derive(Debug)]
#[must_use = "futures do nothing unless they are polled"]
pub struct Annotated<F> {
    // First, so that a cancelled future's life includes its destructors.
    future: F,
    task: Task,
}

/// A future whose polls are ranges.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an annotated future",
    label = "expected what `.annotate(nvtx::task!(…))` gives"
)]
pub trait PollsInRanges: Future {
    /// Polls. If the future is ready and a tool sees this poll, its ranges end with what `describe` gives.
    fn poll_and_describe(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        describe: impl FnOnce(&Self::Output) -> Option<Outcome>,
    ) -> Poll<Self::Output>;
}

impl<F: Future> PollsInRanges for Annotated<F> {
    #[inline(always)]
    fn poll_and_describe(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        describe: impl FnOnce(&F::Output) -> Option<Outcome>,
    ) -> Poll<F::Output> {
        // SAFETY: `future` is pinned whenever `self` is: nothing moves it, and there is no `Drop` impl.
        let (future, task) = unsafe {
            let Self { future, task } = self.get_unchecked_mut();
            (Pin::new_unchecked(future), task)
        };
        task.poll(future, context, describe)
    }
}

impl<F: Future> Future for Annotated<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.poll_and_describe(context, |_| None)
    }
}

/// A task described by `fixed`, which is called only while a tool is attached.
#[inline]
pub fn task(fixed: fn() -> Event<'static>) -> Task {
    Task(engine::Task::new(fixed))
}

/// Opens the range of one poll.
#[inline]
pub fn enter(task: &mut Task) -> Range {
    Range::new(task.0.enter())
}

/// [`FutureExt::annotate`], with no trait to import.
#[inline]
pub fn annotated<F>(task: Task, future: F) -> Annotated<F> {
    Annotated { future, task }
}
