//! Every form that the macros of `nvtx` take.

use std::borrow::Cow;
use std::num::ParseIntError;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use nvtx::{Category, Color, Domain, FutureExt, Name, Payload, Range, Span, Task};
use nvtx::{annotate, counter, end, mark, range, start, task};

const TITLE: &str = "title";
static SOLVER: Domain = Domain::new("solver");
static IO: Category = Category::new("io");

#[derive(Category)]
enum Phase {
    Compute,
    #[category(name = "host to device")]
    Upload,
    #[category(id = 7)]
    Download,
    #[category(name = "linear solve", id = 8)]
    Solve,
}

const _: fn(Phase) -> Category = Category::from;

/// Defines a function that gives one macro each name and option that they all share.
macro_rules! shared_arguments {
    ($function:ident, $macro:ident -> $output:ty) => {
        fn $function(text: String, name: Name, rows: usize, dtype: &str) {
            let _: [$output; 13] = [
                $macro!("literal"),
                $macro!("trailing comma",),
                $macro!(TITLE),
                $macro!(concat!("joined ", "text")),
                $macro!(name),
                $macro!(&name),
                $macro!(text),
                $macro!(text.as_str()),
                $macro!(name = "by key"),
                $macro!("step {}", rows),
                $macro!("step {rows:>4} of {dtype:?}"),
                $macro!("step {index}", index = rows + 1),
                $macro!(
                    "step {} {{braces}}",
                    rows,
                    payload = rows,
                    color = "red",
                    domain = "d",
                    category = "c"
                ),
            ];
            let _: [$output; 5] = [
                $macro!("domain", domain = "solver"),
                $macro!("domain", domain = SOLVER),
                $macro!("domain", domain = &SOLVER),
                $macro!("domain", domain = name),
                $macro!("domain", domain = Domain::GLOBAL),
            ];
            let _: [$output; 6] = [
                $macro!("category", category = "io"),
                $macro!("category", category = IO),
                $macro!("category", category = &IO),
                $macro!("category", category = name),
                $macro!("category", category = 3),
                $macro!("category", category = Phase::Upload),
            ];
            let _: [$output; 5] = [
                $macro!("color", color = "teal"),
                $macro!("color", color = "#008080"),
                $macro!("color", color = 0x008080),
                $macro!("color", color = Color::TEAL),
                $macro!("color", color = Color::rgb(1, 2, rows as u8)),
            ];
            let _: [$output; 6] = [
                $macro!("payload", payload = rows),
                $macro!("payload", payload = &rows),
                $macro!("payload", payload = -1),
                $macro!("payload", payload = 0.5),
                $macro!("payload", payload = true),
                $macro!("payload", payload = Payload::U32(1)),
            ];
            let (cow, boxed, shared) = (Cow::from(dtype), Box::<str>::from(dtype), Arc::<str>::from(dtype));
            let _: [$output; 5] = [
                $macro!("fields", fields(rows, dtype, pinned = true, borrowed = &rows)),
                $macro!("fields", fields(text, cow, boxed, shared, literal = "f32")),
                $macro!("fields", fields(a = 1_u8, b = 1_u16, c = 1_u32, d = 1_u64, e = 1_usize)),
                $macro!("fields", fields(a = 1_i8, b = 1_i16, c = 1_i32, d = 1_i64, e = 1_isize)),
                $macro!("fields", fields(a = 1_f32, b = 1_f64)),
            ];
            let (list, waited) = (vec![rows], Duration::ZERO);
            let _: [$output; 5] = [
                $macro!("duration", payload = waited),
                $macro!("values", fields(waited, maybe = Some(dtype), unique = &mut 1, shared = Rc::new(1))),
                $macro!("lists", fields(list, slice = list[1..], array = [dtype], nested = [Some([true])])),
                $macro!("lists", fields(cow = Cow::from(&list), boxed = Box::<[u8]>::from([1]))),
                $macro!("formatted", fields(?list, %rows, debug = ?list[1..], display = %rows + 1)),
            ];
        }
    };
}

shared_arguments!(marks, mark -> ());
shared_arguments!(ranges, range -> Range);
shared_arguments!(spans, start -> Span);
shared_arguments!(tasks, task -> Task);

fn lifetimes(id: u32) -> [Task; 2] {
    [task!("request", lifetime), task!("request {id}", lifetime, payload = id)]
}

fn blocks(text: &str) -> Result<usize, ParseIntError> {
    let size: usize = range!("parse", { text.parse()? });
    let pointer = &raw const size;
    // SAFETY: the pointer is to a live local.
    let copy: usize = range!("read {text}", category = IO, unsafe { pointer.read() });
    Ok(copy)
}

fn ends(range: Range, span: Span, rows: usize) -> impl Future<Output = usize> + Send {
    let (): () = end!(range, payload = rows);
    let (): () = end!(span, fields(rows, why = ?"done"));
    let rows: usize = range!("count", end(|rows| payload = rows), { rows + 1 });
    end!(async move { rows }.annotate(task!("later")), |output| fields(output, rows))
}

#[annotate(payload = limit, end(|parsed| fields(ok = parsed.is_ok(), limit)))]
fn with_result(text: &str, limit: u8) -> Result<u8, ParseIntError> {
    Ok(text.parse::<u8>()?.min(limit))
}

#[annotate(lifetime, end(|length| payload = length))]
async fn with_output(text: String) -> usize {
    text.len()
}

fn counters(queue: &[u8]) {
    counter!("queued", queue.len());
    counter!(TITLE, -1);
    counter!(concat!("is ", "full"), true);
    counter!(name = "by key", 1);
    counter!("loss", 0.25, domain = "training");
    counter!("loss", Payload::F32(0.25), domain = SOLVER);
}

#[annotate]
fn plain() {}

#[annotate("load {path}", color = "orange", payload = bytes)]
fn with_options(path: &str, bytes: usize) {}

#[annotate("load {}", path.len(), domain = SOLVER, category = Phase::Compute, fields(path, rows = 3))]
fn with_fields(path: &str) {}

#[annotate(name = "load")]
fn named_by_key() {}

#[annotate(TITLE)]
fn named_by_constant() {}

#[annotate(generics)]
fn generic<T, const N: usize>(values: [T; N]) -> [T; N] {
    values
}

/// # Safety
/// The pointer is valid for a read.
#[annotate]
unsafe extern "C" fn foreign(pointer: *const u8) -> u8 {
    // SAFETY: the caller vouches for it.
    unsafe { *pointer }
}

mod reexport {
    pub(super) use nvtx as annotations;
}

#[annotate(crate = reexport::annotations)]
fn through_a_reexport() {}

#[annotate(payload = id, lifetime)]
async fn asynchronous(id: u64) -> u64 {
    id
}

#[annotate]
fn ends_in_async(id: u64) -> impl Future<Output = u64> + Send {
    let next = id + 1;
    async move { asynchronous(next).await }
}

#[annotate(lifetime)]
fn ends_in_boxed_async(id: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    Box::pin(async move { id })
}

struct Model<T>(T);

#[annotate(category = "model", color = "blue", domain = "models", generics, lifetime)]
impl<T> Model<T> {
    const fn new(weights: T) -> Self {
        Self(weights)
    }

    fn forward(&self) {}

    async fn fetch(&self) {}

    #[annotate(color = "red")]
    fn backward(&mut self) {}

    #[annotate(skip)]
    fn weights(self) -> T {
        self.0
    }
}

#[annotate]
trait Layer {
    fn required(&self);

    fn provided(&self) {}
}

#[annotate]
impl<T> Layer for Model<T> {
    fn required(&self) {}
}

#[annotate(domain = crate::macros::SOLVER)]
mod solver {
    fn assemble() {}
}
