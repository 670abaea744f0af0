//! Futures: a range for each poll, and the meaning of an `async fn` kept.

use std::cell::RefCell;
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;

use nvtx::{FutureExt, annotate, mark, task};

use crate::spy::{Spy, allocations};
use crate::{block_on, pause, poll, unwind};

#[annotate(lifetime)]
async fn twice(panics: bool) {
    mark!("a");
    pause().await;
    if panics {
        unwind();
    }
}

#[test]
fn polls_share_a_task_and_the_life_runs_from_the_first_to_the_last() {
    let spy = Spy::attached();
    let (mut first, mut second) = (pin!(twice(false)), pin!(twice(false)));
    assert_eq!(spy.story(), "");
    for _ in 0..2 {
        let _ = (poll(first.as_mut()), poll(second.as_mut()));
    }
    let events = spy.events();
    let verbs: String = events.iter().map(|call| call.verb).collect();
    assert_eq!(verbs, "[+!-[+!-+-]+-]");
    let tasks: Vec<_> = events.iter().map(|call| call.task).filter(|&task| task != 0).collect();
    let (a, b) = (tasks[0], tasks[2]);
    assert!(a != b && tasks == [a, a, b, b, a, b]);
}

#[test]
fn cancellation_and_a_panic_close_everything() {
    let spy = Spy::attached();
    let _ = poll(pin!(twice(false)));
    assert_eq!(spy.story(), "[twice +twice !a -twice ]twice");
    assert!(catch_unwind(AssertUnwindSafe(|| block_on(twice(true)))).is_err());
    assert_eq!(spy.story(), "[twice +twice !a -twice +twice -twice ]twice");
}

#[test]
fn a_late_attach_sees_the_later_polls_with_what_is_constant() {
    const DOMAIN: nvtx::Domain = nvtx::Domain::new("late");
    let spy = Spy::detached();
    let id = 7;
    let mut future = pin!(pause().annotate(task!("request {id}", domain = DOMAIN, payload = id)));
    let _ = poll(future.as_mut());
    spy.attach();
    let _ = poll(future);
    let push = &spy.events()[0];
    assert_eq!((&*push.name, &*push.domain, &*push.value), ("request {id}", "late", ""));
}

#[test]
fn every_poll_has_the_arguments_that_the_call_had() {
    struct Size {
        rows: u8,
        _columns: u8,
    }
    #[annotate("job {name}", fields(rows, first, scale))]
    async fn job(name: String, Size { rows, .. }: Size, (mut first, other): (u8, u8), &scale: &u8) {
        drop(name);
        first += other;
        pause().await;
        assert_eq!(first, 5);
    }
    let spy = Spy::attached();
    block_on(job("x".into(), Size { rows: 1, _columns: 0 }, (2, 3), &4));
    let polls: Vec<_> = spy
        .events()
        .into_iter()
        .filter(|call| call.verb == "+")
        .map(|call| call.name + &call.value)
        .collect();
    assert_eq!(polls, [r#"job x{"rows":1,"first":2,"scale":4}"#; 2]);
}

#[test]
fn a_plain_async_fn_allocates_nothing_per_call() {
    #[annotate]
    async fn plain() {
        pause().await;
    }
    let _spy = Spy::attached();
    block_on(plain());
    assert_eq!(allocations(|| block_on(plain())), 0);
}

/// Writes its letter down when it is dropped.
pub(crate) struct Noisy<'a>(pub(crate) char, pub(crate) &'a RefCell<String>);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

macro_rules! with_and_without {
    ($($name:ident $(#[$attribute:meta])?),*) => {
        impl<'a> Noisy<'a> {$(
            $(#[$attribute])?
            #[allow(unused_variables)]
            async fn $name(self, b: Self, _: Self, (d, _): (Self, Self), ref f: Self, #[cfg(any())] no: u8, g: Self) -> char {
                let local = Noisy('l', b.1);
                pause().await;
                if g.0 == '?' {
                    drop(b);
                }
                Noisy('t', d.1).0
            }
        )*}
    };
}

#[allow(clippy::toplevel_ref_arg)]
const _: () = {
    with_and_without!(without, with #[annotate]);
};

#[test]
fn parameters_drop_in_the_same_order_at_every_stage() {
    let _spy = Spy::attached();
    for polls in 0..3 {
        macro_rules! order {
            ($method:ident) => {{
                let log = RefCell::new(String::new());
                let new = |name| Noisy(name, &log);
                let mut future =
                    Box::pin(new('a').$method(new('b'), new('c'), (new('d'), new('e')), new('f'), new('g')));
                (0..polls).for_each(|_| _ = poll(future.as_mut()));
                drop(future);
                log.take()
            }};
        }
        assert_eq!(order!(with), order!(without), "after {polls} polls");
    }
}

#[test]
fn returns_coerce_and_opaque_types_stay() {
    #[annotate]
    async fn coerces(text: &str) -> Result<Box<dyn ToString + '_>, Box<dyn Error>> {
        pause().await;
        if text.is_empty() {
            return Err(Box::new(std::fmt::Error));
        }
        match text.parse::<u8>()? {
            0 => Ok(Box::new(text)),
            number => Ok(Box::new(number + 1)),
        }
    }
    #[annotate]
    async fn opaque<F>(_: F) -> Result<(impl Fn() -> Vec<u8>, [impl Copy; 1]), Box<dyn Error>>
    where
        F: Fn() -> u8,
    {
        pause().await;
        Ok((Vec::new, [0]))
    }
    #[annotate]
    async fn diverges() -> ! {
        pause().await;
        unwind()
    }
    #[annotate]
    async unsafe fn returns_early(one: u8) -> u8 {
        #![allow(clippy::needless_return)]
        pause().await;
        return one;
    }
    let _spy = Spy::attached();
    assert_eq!(block_on(coerces("1")).unwrap().to_string(), "2");
    assert!(block_on(coerces("")).is_err() && block_on(opaque(|| 0)).unwrap().0().is_empty());
    assert!(catch_unwind(|| block_on(diverges())).is_err());
    // SAFETY: it has no conditions.
    assert_eq!(block_on(unsafe { returns_early(1) }), 1);
}

#[test]
fn a_future_stays_send_and_barely_grows() {
    async fn body() -> u8 {
        let buffer = [1_u8; 4096];
        pause().await;
        buffer[7]
    }
    #[annotate("{}", count, fields(count), lifetime)]
    async fn annotated(count: u8) -> u8 {
        body().await
    }
    fn size(future: impl Future + Send + Sync) -> usize {
        size_of_val(&future)
    }
    assert!(size(annotated(1)) <= size(body()) + 96, "{} from {}", size(annotated(1)), size(body()));
}

#[test]
fn borrowed_arguments_keep_a_future_send_and_can_be_returned() {
    struct Rows(Vec<String>, std::cell::Cell<u8>);
    impl Rows {
        #[annotate(end(|row| fields(row)))]
        async fn add<'a>(
            &'a mut self,
            trim: impl Fn(&str) -> &str,
            words: &mut (dyn Iterator<Item = &'static str> + Send),
            _error: Option<Box<dyn Error + Send>>,
        ) -> &'a mut String {
            pause().await;
            self.1.set(1);
            self.0.extend(words.map(|word| trim(word).to_owned()));
            &mut self.0[0]
        }
    }
    fn spawn<F: Future + Send + 'static>(future: F) -> F::Output {
        block_on(future)
    }
    let _spy = Spy::attached();
    let rows = spawn(async {
        let mut rows = Rows(Vec::new(), 0.into());
        rows.add(|word| word.trim(), &mut [" a "].into_iter(), None).await.push('b');
        rows.0
    });
    assert_eq!(rows, ["ab"]);
}

/// Each level takes the compiler nine queries deep, and its limit is 128.
#[test]
fn fourteen_annotated_functions_can_await_each_other() {
    macro_rules! chain {
        ($outer:ident $inner:ident $($rest:ident)*) => {
            #[annotate]
            async fn $outer(depth: usize) -> usize {
                $inner(depth + 1).await
            }
            chain!($inner $($rest)*);
        };
        ($last:ident) => {
            use std::future::ready as $last;
        };
    }
    chain!(a b c d e f g h i j k l m n last);
    let spy = Spy::attached();
    assert_eq!((block_on(a(0)), spy.pushed().len()), (14, 14));
}

#[test]
fn a_large_argument_is_stored_no_more_often_than_without_the_attribute() {
    macro_rules! size {
        ($(#[$attribute:meta])? $pattern:pat => $bytes:ident) => {{
            $(#[$attribute])?
            async fn function(_first: String, $pattern: ([u8; 4096],)) {
                pause().await;
                std::hint::black_box(&$bytes);
            }
            size_of_val(&function(String::new(), ([0; 4096],)))
        }};
    }
    let plain = size!(bytes => bytes);
    let sizes = [
        size!(#[annotate] bytes => bytes),
        size!(#[annotate(payload = bytes.0.len(), lifetime)] bytes => bytes),
        size!(#[annotate(fields(?bytes), end(|()| payload = 1))] bytes => bytes),
    ];
    assert!(sizes.iter().all(|&size| size <= plain + 64), "{sizes:?} from {plain}");
    let (plain, annotated) = (size!((bytes,) => bytes), size!(#[annotate(fields(bytes))] (bytes,) => bytes));
    assert!(annotated <= plain + 64, "{annotated} from {plain}");
}

#[test]
fn a_body_that_never_awaits_is_one_poll_and_one_that_awaits_in_a_macro_is_two() {
    macro_rules! rest {
        () => {
            pause().await
        };
    }
    #[annotate(payload = count, lifetime)]
    async fn at_once(count: u8) -> impl Future {
        assert!(count > 0);
        async { pause().await }
    }
    #[annotate]
    async fn hidden() {
        rest!();
    }
    let spy = Spy::attached();
    let future = at_once(1);
    assert_eq!(spy.story(), "");
    block_on(block_on(future));
    let events = spy.events();
    assert_eq!(events.iter().map(|call| call.verb).collect::<String>(), "[+-]");
    assert!(events[0].task != 0 && events[0].task == events[1].task && events[1].value == "1");
    block_on(hidden());
    assert_eq!(spy.story(), "+hidden -hidden +hidden -hidden");
}

#[test]
fn parameters_keep_their_names_for_other_macros() {
    #[annotate]
    #[annotate("below", payload = count)]
    async fn stacked(count: u8) -> u8 {
        std::future::ready(count).await
    }
    macro_rules! with_own_count {
        ($theirs:ident) => {
            #[annotate]
            async fn difference(count: u8, $theirs: u8) -> u8 {
                std::future::ready(count - $theirs).await
            }
        };
    }
    with_own_count!(count);
    let _spy = Spy::attached();
    assert_eq!((block_on(stacked(1)), block_on(difference(5, 3))), (1, 2));
}

#[test]
fn async_trait_and_returned_futures_are_annotated_by_poll() {
    #[async_trait::async_trait]
    trait Service {
        async fn below(&self, id: u8) -> Result<u8, Box<dyn Error>>;
    }
    #[annotate]
    #[async_trait::async_trait]
    trait Provided: Sync {
        async fn above(&self, (id, _): (u8, u8)) -> u8 {
            pause().await;
            id
        }
    }
    #[async_trait::async_trait]
    impl Service for () {
        #[annotate(payload = id)]
        async fn below(&self, id: u8) -> Result<u8, Box<dyn Error>> {
            pause().await;
            Ok("1".parse::<u8>()? + id)
        }
    }
    impl Provided for () {}
    #[annotate]
    fn eager() -> impl Future<Output = ()> {
        mark!("set up");
        async move { mark!("run") }
    }

    let spy = Spy::attached();
    assert_eq!((block_on(().below(1)).unwrap(), block_on(().above((3, 0)))), (2, 3));
    assert_eq!(spy.story(), "+below -below +below -below +above -above +above -above");
    block_on(eager());
    let events = spy.events();
    assert!(events.len() == 6 && events[0].task == events[3].task && events[3].task != 0);
}
