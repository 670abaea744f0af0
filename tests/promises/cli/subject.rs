//! The program that one release records for another. It is compiled twice: into this test executable, on
//! the checkout's crates, and by itself on the release's. So it may use only the released API and std.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::{future, thread};

use nvtx::gc::{self, Collection};
use nvtx::{Domain, FutureExt, Name};

static SOLVER: Domain = Domain::new("solver");

#[test]
#[ignore = "not a test, but the program that the tests record"]
fn run() {
    for batch in [32, 64] {
        step(batch);
    }
    complete(fetch());
    complete(yield_once().annotate(nvtx::task!("request {}", 7)));
    hand_over();
    hooks();

    let ((), report) = nvtx_profile::profile(|| nvtx::range!("profiled", {})).unwrap();
    assert_eq!(report.range("profiled").unwrap().count, 1);
}

#[nvtx::annotate]
fn step(batch: u64) {
    let _upload = nvtx::range!("upload", category = "io", payload = batch);
    nvtx::range!("batch of {batch}", domain = SOLVER, {});
    nvtx::range!(Name::new("registered"), {});
    nvtx::mark!("loss", payload = 0.25);
    nvtx::mark!("resized", fields(batch, dtype = "f32"));
    nvtx::counter!("queued", batch);
}

#[nvtx::annotate(lifetime)]
async fn fetch() {
    yield_once().await;
    yield_once().await;
}

fn yield_once() -> impl Future<Output = ()> {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    future::poll_fn(move |_| polls.next().unwrap())
}

fn complete(future: impl Future<Output = ()>) {
    let mut future = pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
}

fn hand_over() {
    let span = nvtx::start!("handed over");
    let work = || nvtx::range!("on the worker", { span.end() });
    thread::Builder::new().name("worker".into()).spawn(work).unwrap().join().unwrap();
}

fn hooks() {
    gc::set_enabled(true);
    gc::begin(Collection::Full).end(4096);
    nvtx::sync::Object::new(SOLVER, "arena").acquire().succeed().release();
    nvtx::name::device(0, "first GPU");
}
