//! Two kinds of task share one thread. One of them blocks it, and the other's GPU work waits.
//!
//! `cargo run --release --example async_tasks --features tokio`

use std::time::Duration;

use lessons::{Gpu, Result, Spin, compute, show};
use tokio::task::{self, JoinSet};

#[nvtx::annotate]
async fn infer(gpu: Gpu, spin: Spin) -> Result {
    for _ in 0..40 {
        spin.launch(&gpu, Duration::from_micros(250))?;
        task::yield_now().await;
    }
    Ok(())
}

#[nvtx::annotate]
async fn write_logs(off_thread: bool) -> Result {
    let compress = || compute(Duration::from_millis(1));
    for _ in 0..10 {
        if off_thread {
            task::spawn_blocking(compress).await?;
        } else {
            compress(); // The flaw: no other task on this thread runs meanwhile.
            task::yield_now().await;
        }
    }
    Ok(())
}

fn main() -> Result {
    let gpu = Gpu::required();
    let (spin, runtime) = (gpu.spin()?, tokio::runtime::Builder::new_current_thread().build()?);
    for (name, heading, fixed) in
        [("flawed", "Compressing in a task", false), ("fixed", "With spawn_blocking", true)]
    {
        let serve = async {
            let mut tasks = JoinSet::new();
            tasks.spawn(infer(gpu.clone(), spin.clone()));
            tasks.spawn(write_logs(fixed));
            tasks.join_all().await.into_iter().collect::<Result>()
        };
        let (outcome, report) = nvtx_profile::profile(|| runtime.block_on(serve))?;
        outcome?;
        show(name, heading, &report)?;
    }
    Ok(())
}
