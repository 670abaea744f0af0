//! The role `serve` of [`subject`](crate::subject): requests, until its input ends. It obeys each line of that, and
//! then answers with its id.

use std::pin::pin;
use std::sync::mpsc::{self, TryRecvError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{future, io, process, thread};

use nvtx::FutureExt;

pub(crate) fn serve() {
    let (send, orders) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().try_for_each(|line| send.send(line.unwrap())));
    for id in 0.. {
        request(id, Duration::from_micros(500));
        match orders.try_recv().as_deref() {
            Err(TryRecvError::Empty) => continue,
            Err(TryRecvError::Disconnected) => return,
            Ok("slow") => request(id, Duration::from_millis(600)),
            Ok("is quiet") => nvtx::mark!("quiet", payload = never()),
            Ok("flood") => flood(),
            Ok(_) => {}
        }
        println!("answered by {}", process::id());
    }
}

fn never() -> u64 {
    panic!("an argument was evaluated")
}

/// A future of two short polls. Between them, it waits for the tokenizer.
fn request(id: u64, time: Duration) {
    let mut is_done = false;
    let polls =
        future::poll_fn(
            |_| if std::mem::replace(&mut is_done, true) { Poll::Ready(()) } else { Poll::Pending },
        );
    let mut request =
        pin!(polls.annotate(nvtx::task!("polls")).annotate(nvtx::task!("request", payload = id, lifetime)));
    while request.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        let _queued = nvtx::start!("queued", payload = id);
        let _part = nvtx::range!("part_{}", u8::from(time.as_millis() > 0));
        nvtx::range!("tokenize", { tokenize(time) });
    }
}

#[inline(never)]
fn tokenize(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time.min(Duration::from_micros(500)) {}
    thread::sleep(time);
}

/// More than twice what the ring holds.
fn flood() {
    let padding = "x".repeat(1000);
    for index in 0..110_000 {
        let _flood = nvtx::range!("flood");
        nvtx::mark!("{index}{padding}");
    }
}
