//! The macros, and their documentation. `nvtx-macros` writes the expansions.

/// Records an instant. The [crate's page](crate#arguments) lists the arguments.
///
/// ```
/// let (rows, dtype) = (128, "f32");
/// nvtx::mark!("cache miss");
/// nvtx::mark!("parsed {} rows", rows, color = "teal");
/// nvtx::mark!("resized", fields(rows, dtype, pinned = true));
/// ```
#[macro_export]
macro_rules! mark {
    ($($arguments:tt)*) => { $crate::__private::expand!(mark $crate $($arguments)*) };
}

/// Opens a range on this thread, and returns a [`Range`](crate::Range) that closes it when dropped.
/// With a block or an `unsafe` block as the last argument, it covers that block and gives its value.
/// The [crate's page](crate#arguments) lists the arguments.
///
/// ```
/// # fn main() -> Result<(), std::num::ParseIntError> {
/// let _load = nvtx::range!("load", category = "io");
/// let size: usize = nvtx::range!("parse", { "4096".parse()? });
/// assert_eq!(size, 4096);
/// # Ok(()) }
/// ```
///
/// With a block, `end(|value| payload = …)` or `end(|value| fields(…))` records something of its value, as
/// [`end!`](crate::end) does.
///
/// Bind the guard to a name: `let _ = range!(…)` closes it at once. Around an `.await`, use [`task!`](crate::task).
#[macro_export]
macro_rules! range {
    ($($arguments:tt)*) => { $crate::__private::expand!(range $crate $($arguments)*) };
}

/// Starts a range that need not nest, and returns a [`Span`](crate::Span) that any thread can end.
/// The [crate's page](crate#arguments) lists the arguments.
///
/// ```
/// let request = nvtx::start!("request {}", 7);
/// std::thread::spawn(move || request.end()).join().unwrap();
/// ```
#[macro_export]
macro_rules! start {
    ($($arguments:tt)*) => { $crate::__private::expand!(start $crate $($arguments)*) };
}

/// Ends a range with `payload = …` or `fields(…)`, such as its result. They are evaluated only if a tool saw
/// the range open. The first argument is the guard from [`range!`](crate::range) or [`start!`](crate::start).
///
/// ```
/// let (id, text) = (7, "1 2 3");
/// let parse = nvtx::range!("parse", fields(id));
/// let words: Vec<_> = text.split(' ').collect();
/// nvtx::end!(parse, fields(words = words.len()));
/// ```
///
/// Fields join those that the range opened with, and a payload replaces its payload. If one side has a payload
/// and the other has fields, the payload becomes the field `payload`.
///
/// Given an [`Annotated`](crate::Annotated) future and a name for a reference to its output, it returns a
/// future that ends that way. Any variable that the payload or the fields read moves into that future.
///
/// ```
/// use nvtx::FutureExt;
///
/// let fetch = async { vec![0_u8; 64] }.annotate(nvtx::task!("fetch"));
/// let fetch = nvtx::end!(fetch, |body| payload = body.len());
/// # let mut context = std::task::Context::from_waker(std::task::Waker::noop());
/// # assert!(std::pin::pin!(fetch).poll(&mut context).is_ready());
/// ```
#[macro_export]
macro_rules! end {
    ($($arguments:tt)*) => { $crate::__private::expand!(end $crate $($arguments)*) };
}

/// Describes a future, for [`FutureExt::annotate`](crate::FutureExt::annotate). It takes the
/// [usual arguments](crate#arguments), and `lifetime` for one more range from the first poll to the end.
///
/// ```
/// use nvtx::FutureExt;
///
/// let id = 7;
/// let future = async { 1 + 1 }.annotate(nvtx::task!("request {id}", lifetime));
/// # let mut context = std::task::Context::from_waker(std::task::Waker::noop());
/// # assert_eq!(std::pin::pin!(future).poll(&mut context), std::task::Poll::Ready(2));
/// ```
#[macro_export]
macro_rules! task {
    ($($arguments:tt)*) => { $crate::__private::expand!(task $crate $($arguments)*) };
}

/// Records a value of a counter, which tools draw as a graph. Counters with the same name and
/// `domain =` are one, wherever they are recorded. The value is any [`Payload`](crate::Payload).
///
/// ```
/// let queue = vec![1, 2, 3];
/// nvtx::counter!("queued", queue.len());
/// nvtx::counter!("loss", 0.25, domain = "training");
/// ```
#[macro_export]
macro_rules! counter {
    ($($arguments:tt)*) => { $crate::__private::expand!(counter $crate $($arguments)*) };
}

/// Makes each call of a function a range, named by the function's path.
///
/// ```
/// #[nvtx::annotate]
/// fn step() {}
///
/// #[nvtx::annotate("load {path}", color = "orange", payload = bytes)]
/// fn load(path: &str, bytes: usize) {}
///
/// #[nvtx::annotate(fields(text), end(|parsed| fields(ok = parsed.is_ok())))]
/// fn parse(text: &str) -> Result<u32, std::num::ParseIntError> {
///     text.trim().parse()
/// }
/// # assert_eq!(parse("1"), Ok(1));
/// # step();
/// # load("weights", 1);
/// ```
///
/// It takes the [usual arguments](crate#arguments), which may read the function's parameters, and:
///
/// | Option | Effect |
/// |---|---|
/// | `name = "…"` | The same as giving the name first. |
/// | `generics` | The path includes the generic arguments: `app::scale<f32, 4>`. |
/// | `lifetime` | For a future, one more range from its first poll to its end. |
/// | <code>end(\|result\| fields(…))</code> | Records fields, or `payload = …`, from a reference to the result, as [`end!`](crate::end) does. |
/// | `skip` | Leaves this item out of an annotated block. |
/// | `crate = path` | Where this crate is, if it is reached through a re-export. |
///
/// For an `async fn`, or a function that ends in `async { … }` or `Box::pin(async { … })`, each poll
/// is a range on the thread that runs it.
///
/// On an `impl` block, a trait or an inline module, it annotates every function inside that has a
/// body, except `const fn`s and GPU code. An item's own `#[annotate]` overrides the block's options.
///
/// ```
/// struct Model;
///
/// #[nvtx::annotate(category = "model")]
/// impl Model {
///     fn forward(&self) {}
///
///     #[nvtx::annotate(skip)]
///     fn len(&self) -> usize { 0 }
/// }
/// # Model.forward();
/// ```
pub use nvtx_macros::annotate;

/// Lets an enum's variants be used as categories. Each is named after its variant, unless it has
/// `#[category(name = "…")]`; `#[category(id = …)]` fixes its number.
///
/// ```
/// #[derive(nvtx::Category)]
/// enum Phase {
///     Compute,
///     #[category(name = "host to device", id = 2)]
///     Upload,
/// }
///
/// nvtx::mark!("batch ready", category = Phase::Upload);
/// assert_eq!(nvtx::Category::from(Phase::Compute), nvtx::Category::new("Compute"));
/// ```
pub use nvtx_macros::Category;
