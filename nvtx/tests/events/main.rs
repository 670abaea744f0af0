//! What each annotation sends, call by call, to a table attached as `nvtx-profile` attaches its own.
#![cfg(all(
    any(target_os = "linux", all(windows, target_pointer_width = "64")),
    feature = "std",
    not(feature = "off")
))]
// An expansion must not make the code around it warn.
#![deny(warnings)]

mod annotate;
mod ends;
mod futures;
mod hooks;
#[cfg(feature = "tracing")]
mod layer;
mod ranges;
mod spy;
mod values;

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = poll(future.as_mut()) {
            return output;
        }
    }
}

/// Pending once.
async fn pause() {
    let mut paused = false;
    std::future::poll_fn(
        |_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
}

/// Unwinds without printing.
fn unwind() -> ! {
    std::panic::resume_unwind(Box::new(()))
}
