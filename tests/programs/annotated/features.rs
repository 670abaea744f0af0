//! One of everything. The hooks are left to `NVTX_HOOKS`.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use nvtx::{Category, Color, Domain, FutureExt, Name, annotate, counter, end, mark, range, start, task};
use tracing::Instrument;
use tracing_subscriber::prelude::*;

static SOLVER: Domain = Domain::new("solver");
static IO: Category = Category::new("io").with_id(5);

#[derive(Category)]
enum Phase {
    #[category(name = "host to device")]
    Upload,
}

struct Model<T>(T);

#[annotate]
impl<T> Model<T> {
    fn step(&self, batch: usize) {
        let _upload = range!("upload", category = Phase::Upload, color = "teal", payload = batch);
        range!("read {batch} rows", category = IO, color = Color::rgb(1, 2, 3), { self.scale::<2>() });
    }

    #[annotate(generics, domain = SOLVER)]
    fn scale<const N: usize>(&self) {}
}

pub(crate) fn run() {
    Model(0_f32).step(32);
    names();
    payloads();
    values();
    results();
    threads();
    futures_and_spans();
    hooks();
    objects();
}

fn names() {
    mark!("日本語 🦀\0after");
    mark!(Name::new(&format!("layer {}", 7)));
    mark!("{}", "long ".repeat(20_000));
    mark!("global", domain = Domain::GLOBAL);
    let (first, second) = (range!("dropped first"), range!("dropped second"));
    drop(first);
    mark!("between the drops");
    drop(second);
}

fn payloads() {
    mark!("u64", payload = 1_u64 << 40);
    mark!("i64", payload = -1_i64 << 40);
    mark!("f64", payload = 0.25);
    mark!("u32", payload = 7_u32);
    mark!("i32", payload = -7);
    mark!("f32", payload = 0.5_f32);
    for dtype in ["é", "a name of more than 16 bytes"] {
        mark!("fields", fields(rows = 3_u8, dtype, offset = -2, scale = 1.5));
    }
    counter!("queued", 3_usize);
    counter!("queued", 5_usize);
    counter!("loss", 0.125, domain = SOLVER);
}

fn values() {
    let (shape, waited, peer) = (vec![2, 3], Duration::from_micros(5), std::net::Ipv4Addr::LOCALHOST);
    mark!("values", fields(shape, waited, some = Some(1), none = None::<u8>, %peer, span = ?(1..2)));
}

#[annotate("parse", payload = id, end(|parsed| fields(ok = parsed.is_ok())))]
fn parse(id: u64, text: &str) -> Result<u8, std::num::ParseIntError> {
    Ok(text.parse::<u8>()? + 1)
}

#[annotate("reply", fields(id), lifetime, end(|bytes| fields(bytes)))]
async fn reply(id: u64) -> usize {
    tokio::task::yield_now().await;
    64
}

fn results() {
    end!(range!("counted"), payload = 12_u32);
    end!(range!("replaced", payload = 1), payload = 2);
    let (early, late) = (range!("ended early", fields(id = 1)), range!("ended late"));
    end!(early, fields(state = "done"));
    drop(late);
    let queued = start!("in queue", fields(id = 2));
    thread::spawn(move || end!(queued, fields(batch = [2, 3]))).join().unwrap();
    assert!(parse(7, "x").is_err());
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(reply(8));
}

fn threads() {
    let handed_over = start!("handed over");
    let worker = move || range!("on the worker", { handed_over.end() });
    thread::Builder::new().name("a worker with a long name".into()).spawn(worker).unwrap().join().unwrap();
    let renamed = || {
        nvtx::name::thread("renamed");
        drop(range!("on the renamed"));
    };
    thread::spawn(renamed).join().unwrap();
}

#[annotate(lifetime)]
async fn fetch() {
    tokio::task::yield_now().await;
    tokio::task::yield_now().annotate(task!("extension")).await;
}

fn futures_and_spans() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(fetch());
    let _subscriber =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(nvtx::tracing::Layer::new()));
    runtime.block_on(tokio::task::yield_now().instrument(tracing::info_span!("span", layers = 12)));
    (0..3).for_each(|_| tracing::info_span!("plain span").in_scope(|| ()));
    tracing::warn!(key = 4, "missed {} times", 3);
}

fn hooks() {
    let mut block = black_box(Vec::<u8>::with_capacity(4 << 20));
    block.reserve_exact(8 << 20);
    nvtx::gc::drop(black_box(block));

    // The `gc` crate is a tracing collector, whose garbage stays until it collects.
    drop(gc::Gc::new([0_u64; 8]));
    let (before, pause) = (gc::stats().bytes_allocated, nvtx::gc::begin(nvtx::gc::Collection::Full));
    gc::force_collect();
    let freed = before - gc::stats().bytes_allocated;
    pause.end(freed);
    mark!("the collector freed", payload = freed);
    nvtx::gc::begin(nvtx::gc::Collection::Incremental).end(0);
}

fn objects() {
    let lock = nvtx::sync::Object::new(SOLVER, "arena");
    drop(lock.acquire());
    lock.acquire().succeed().release();
    drop(lock);
    drop(nvtx::name::Resource::handle(SOLVER, 42, "socket"));
    nvtx::name::device(1, "rank 1");
    // SAFETY: null is the default stream.
    unsafe { nvtx::name::stream(std::ptr::null_mut(), "compute") };
}
