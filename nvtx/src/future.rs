//! Futures. Each poll is a range on the thread that runs it, so no range is ever open across a task switch.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};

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

impl<F: Future> Future for Annotated<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: `future` is pinned whenever `self` is: nothing moves it, and there is no `Drop` impl.
        let (future, task) = unsafe {
            let Self { future, task } = self.get_unchecked_mut();
            (Pin::new_unchecked(future), task)
        };
        let range = enter(task);
        let poll = future.poll(context);
        range.end();
        if poll.is_ready() {
            task.0.finish();
        }
        poll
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
