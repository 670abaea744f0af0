//! A thousand tasks on four threads. Every tenth is cancelled, and every tenth panics.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::task::yield_now;

/// How many tasks are waiting to be cancelled.
static STUCK: AtomicUsize = AtomicUsize::new(0);

/// Each of its three launches says whose it is.
#[nvtx::annotate("task", payload = id, lifetime)]
async fn work(id: u64) {
    for _ in 0..3 {
        nvtx::range!("launch", payload = id, { std::thread::yield_now() });
        yield_now().await;
    }
    if id % 10 == 1 {
        STUCK.fetch_add(1, Ordering::Relaxed);
        std::future::pending().await
    } else if id % 10 == 2 {
        let _doomed = nvtx::range!("doomed", payload = id);
        std::panic::resume_unwind(Box::new(()));
    }
}

pub(crate) fn run() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();
    let tasks: Vec<_> = (0..1_000).map(|id| runtime.spawn(work(id))).collect();
    while STUCK.load(Ordering::Relaxed) < 100 {
        std::thread::yield_now();
    }
    tasks.iter().skip(1).step_by(10).for_each(|task| task.abort());
    let errors: Vec<_> = tasks.into_iter().filter_map(|task| runtime.block_on(task).err()).collect();
    assert_eq!((errors.len(), errors.iter().filter(|error| error.is_panic()).count()), (200, 100));
}
