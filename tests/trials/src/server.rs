//! Programs that go on until their input ends, and answer each line of it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use cudarc::driver::{LaunchConfig, PushKernelArg};
use lessons::{Gpu, Result};
use nvtx::cudarc::SetName;
use tokio::sync::oneshot;

use crate::checks::{graph_of, open};
use crate::costs::ns_each;
use crate::{memory_kib, micros};

static REQUESTS: AtomicU64 = AtomicU64::new(0);
static FAILURES: AtomicU64 = AtomicU64::new(0);
static LONGEST_NS: AtomicU64 = AtomicU64::new(0);

struct Job {
    token: u64,
    reply: oneshot::Sender<u64>,
}

#[nvtx::annotate(payload = id)]
fn tokenize(id: u64, is_slow: bool) -> u64 {
    let start = Instant::now();
    while start.elapsed() < micros(if is_slow { 30_000 } else { 20 }) {}
    id
}

#[nvtx::annotate(payload = id, lifetime)]
async fn request(id: u64, is_slow: bool, jobs: &mpsc::Sender<Job>) -> Result<u64> {
    let token = tokio::task::spawn_blocking(move || tokenize(id, is_slow)).await?;
    let (reply, answer) = oneshot::channel();
    jobs.send(Job { token, reply })?;
    Ok(answer.await?)
}

async fn client(jobs: mpsc::Sender<Job>, slow_every: u64) {
    loop {
        let (id, start) = (REQUESTS.fetch_add(1, Relaxed), Instant::now());
        let is_slow = slow_every > 0 && id % slow_every == slow_every - 1;
        let is_right = request(id, is_slow, &jobs).await.is_ok_and(|answer| answer == 2 * id);
        FAILURES.fetch_add((!is_right).into(), Relaxed);
        LONGEST_NS.fetch_max(start.elapsed().as_nanos() as u64, Relaxed);
    }
}

/// Doubles each token on the GPU. It tells `ready` when it has compiled its kernels.
fn work(jobs: &Mutex<mpsc::Receiver<Job>>, has_graph: bool, ready: mpsc::Sender<()>) -> Result {
    let (gpu, model) = open()?;
    let double = gpu.kernel(
        "twice.cu",
        r#"extern "C" __global__ void twice(unsigned long long* x) { *x *= 2; }"#,
        "twice",
    )?;
    let mut buffer = gpu.stream.alloc_zeros::<u64>(1)?;
    gpu.stream.set_nvtx_name("inference");
    let graph = has_graph.then(|| graph_of(&gpu, || model.launch(&gpu, micros(200)))).transpose()?;
    drop(ready);
    loop {
        let Job { token, reply } = jobs.lock().expect("no panic").recv()?;
        let _forward = nvtx::range!("forward", payload = token);
        gpu.stream.memcpy_htod(&[token], &mut buffer)?;
        match &graph {
            Some(graph) => graph.launch()?,
            None => model.launch(&gpu, micros(200))?,
        }
        // SAFETY: the kernel takes one pointer, and its one thread touches one element.
        unsafe {
            gpu.stream
                .launch_builder(&double)
                .arg(&mut buffer)
                .launch(LaunchConfig { block_dim: (1, 1, 1), ..LaunchConfig::for_num_elems(1) })
        }?;
        let _ = reply.send(gpu.stream.clone_dtoh(&buffer)?[0]);
    }
}

/// A tokio server with four clients. One request in `slow_every` is slow, unless that is 0. Each answer has its id, the
/// requests, the failed ones, the longest in µs since the last answer, its KiB, and whether it has loaded CUPTI.
pub(crate) fn serve(gpu_threads: u64, slow_every: u64, has_graph: bool) -> Result {
    let ((jobs, queue), (ready, all_ready)) = (mpsc::channel(), mpsc::channel());
    let queue = Arc::new(Mutex::new(queue));
    for _ in 0..gpu_threads {
        let (queue, ready) = (queue.clone(), ready.clone());
        thread::Builder::new().name("gpu-worker".into()).spawn(move || {
            eprintln!("{:?}", work(&queue, has_graph, ready));
            process::exit(1)
        })?;
    }
    drop(ready);
    all_ready.iter().count();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    (0..4).for_each(|_| _ = runtime.spawn(client(jobs.clone(), slow_every)));
    for _ in io::stdin().lines() {
        let [requests, failures] = [&REQUESTS, &FAILURES].map(|count| count.load(Relaxed));
        let has_cupti = u8::from(fs::read_to_string("/proc/self/maps")?.contains("libcupti"));
        let longest = LONGEST_NS.swap(0, Relaxed) / 1000;
        println!("{} {requests} {failures} {longest} {} {has_cupti}", process::id(), memory_kib("VmRSS")?);
    }
    // The clients never end, and CUDA's exit handlers do not expect a thread to be launching.
    std::mem::forget(queue.lock());
    thread::sleep(micros(50_000));
    process::exit(0)
}

/// Each line gives a number of launches, and gets the nanoseconds of a launch in a loop that has a range around every
/// so many. After 0, it makes more ranges than a ring holds, and answers with its KiB.
pub(crate) fn launch_in_turns() -> Result {
    let gpu = Gpu::open()?;
    let spin = gpu.spin()?;
    // Every process takes its turns on the same core. Its other threads stay free.
    let tid = fs::read_link("/proc/thread-self")?.file_name().ok_or("no id")?.to_owned();
    process::Command::new("taskset").args(["-pc", "1"]).arg(tid).output()?;
    for line in io::stdin().lines() {
        let launches: u32 = line?.parse()?;
        if launches == 0 {
            (0..12_000_000).for_each(|_| drop(nvtx::range!("filler")));
            println!("{}", memory_kib("VmRSS")?);
            continue;
        }
        let step = |length: u32| {
            let _step = nvtx::range!("step");
            ns_each(length / launches, || {
                let _layer = nvtx::range!("layer");
                (0..launches).for_each(|_| spin.launch(&gpu, Duration::ZERO).expect("it launches"));
            })
        };
        // The first step brings the process back into the core's caches, and onto the GPU.
        step(60);
        let ns = step(200) / f64::from(launches);
        gpu.stream.synchronize()?;
        println!("{ns}");
    }
    Ok(())
}
