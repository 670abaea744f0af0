//! Gives an annotated function's arguments to its body, where that has become a closure or an `async` block.
//!
//! A future holds what it captures beside its variables, so an argument that the block captured and then
//! bound would be stored twice. Here the block is made at its first poll, and takes its arguments from that
//! poll's stack. Until then they wait in the space that the block will fill.
#![allow(missing_docs, missing_debug_implementations)]

use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{Context, Poll};

use crate::Task;
use crate::end::Outcome;
use crate::future::PollsInRanges;

/// Calls `body`. As a `FnOnce`, it may return what it borrows from `self`.
#[inline(always)]
pub fn call<A, T>(arguments: A, body: impl FnOnce(A) -> T) -> T {
    body(arguments)
}

/// The future that `body` will make, annotated with `task`.
#[inline(always)]
pub fn annotated_call<A, B: FnOnce(Handover<A>) -> F, F: Future>(
    task: Task,
    arguments: A,
    body: B,
) -> Call<A, B, F> {
    Call::Waiting(Some((arguments, body, task)))
}

/// It holds its task itself. One more type around the future, such as `Annotated`, would bring a chain of annotated
/// functions to the compiler's `recursion_limit` sooner.
pub enum Call<A, B, F> {
    Waiting(Option<(A, B, Task)>),
    /// The future is first, so that a cancelled one's life includes its destructors.
    Running(F, Task),
}

impl<A, B: FnOnce(Handover<A>) -> F, F: Future> Call<A, B, F> {
    /// Apart from the poll, so that an unoptimised build's copies of the future are off the stack while it runs.
    #[inline]
    fn start(&mut self, place: &mut Option<A>) {
        if let Self::Waiting(waiting) = self
            && let Some((arguments, body, task)) = waiting.take()
        {
            *place = Some(arguments);
            let handover = Handover(Place(core::ptr::from_mut(place).cast()), PhantomData);
            *self = Self::Running(body(handover), task);
        }
    }
}

impl<A, B: FnOnce(Handover<A>) -> F, F: Future> PollsInRanges for Call<A, B, F> {
    #[inline(always)]
    fn poll_and_describe(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        describe: impl FnOnce(&F::Output) -> Option<Outcome>,
    ) -> Poll<F::Output> {
        // SAFETY: only a running future is pinned, and `start` leaves one where it is.
        let this = unsafe { self.get_unchecked_mut() };
        let mut arguments = None;
        this.start(&mut arguments);
        let Self::Running(future, task) = this else { unreachable!("making an `async` block cannot fail") };
        // SAFETY: as above. Nothing else moves it, and there is no `Drop` impl.
        task.poll(unsafe { Pin::new_unchecked(future) }, context, describe)
    }
}

impl<A, B: FnOnce(Handover<A>) -> F, F: Future> Future for Call<A, B, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.poll_and_describe(context, |_| None)
    }
}

/// Where the arguments are during the first poll. It is `Send` and the like exactly if they are.
pub struct Handover<A>(Place, PhantomData<A>);

struct Place(*mut ());

// SAFETY: the pointer is followed only in the poll that made it, and so on that thread.
unsafe impl Send for Place {}
// SAFETY: nothing can be done with a reference to it.
unsafe impl Sync for Place {}

impl<A> Handover<A> {
    /// # Safety
    /// The future that was given this is in its first poll.
    #[inline(always)]
    pub unsafe fn take(self) -> A {
        // SAFETY: that poll's frame holds a `Some` there, and this is the only handover of it.
        unsafe { (*self.0.0.cast::<Option<A>>()).take().unwrap_unchecked() }
    }
}
