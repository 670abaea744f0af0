//! A payload or fields that are recorded as a range ends.

use std::cell::RefCell;
use std::error::Error;
use std::num::ParseIntError;
use std::panic::catch_unwind;
use std::pin::pin;

use nvtx::{FutureExt, annotate, end, mark, range, start, task};

use crate::futures::Noisy;
use crate::spy::{Call, Spy, allocations};
use crate::{block_on, pause, poll, unwind};

/// As [`Spy::story`], with each event's value.
fn story(spy: &Spy) -> String {
    let word = |call: &Call| format!("{}{}{}", call.verb, call.name.rsplit("::").next().unwrap(), call.value);
    spy.events().iter().map(word).collect::<Vec<_>>().join(" ")
}

fn never<T>() -> T {
    panic!("an argument was evaluated")
}

#[test]
fn guards_spans_and_blocks() {
    let spy = Spy::attached();
    end!(range!("a", payload = 1), payload = 0.5);
    let span = start!("b");
    std::thread::spawn(move || end!(span, fields(rows = [1], why = ?'x'),)).join().unwrap();
    let text = range!("c", end(|text| payload = text.len()), { String::from("four") });
    assert_eq!(story(&spy), r#"+a+1 -a0.5 [b ]b{"rows":[1],"why":"'x'"} +c -c4"#);
    assert_eq!(text, "four");
}

#[test]
fn a_range_that_ends_out_of_turn_keeps_its_values_until_it_closes() {
    let spy = Spy::attached();
    let (first, second, third) = (range!("a"), range!("b"), range!("c"));
    end!(first, fields(text = String::from("gone")));
    end!(second, payload = 2_u8);
    mark!("m");
    end!(third, payload = 3_u8);
    assert_eq!(story(&spy), r#"+a +b +c !m -c3 -b2 -a{"text":"gone"}"#);
}

#[test]
fn nothing_is_evaluated_or_allocated_for_a_range_that_no_tool_saw() {
    #[annotate(fields(a = ?never::<u8>()), end(|_| fields(a = never::<Vec<u8>>())))]
    fn now(value: u8) -> u8 {
        value
    }
    #[annotate(fields(a = %never::<u8>()), lifetime, end(|_| payload = never::<u8>()))]
    async fn later(value: u8) -> u8 {
        pause().await;
        value
    }
    let spy = Spy::detached();
    let count = allocations(|| {
        end!(range!("range"), payload = never::<u8>());
        end!(start!("span"), fields(a = ?never::<u8>()));
        range!("block", end(|()| payload = never::<u8>()), {});
        block_on(end!(pause().annotate(task!("task")), |()| payload = never::<u8>()));
        assert_eq!((now(1), block_on(later(2))), (1, 2));
    });
    assert_eq!(count, 0);

    let (range, span) = (range!("range"), start!("span"));
    spy.attach();
    end!(range, payload = never::<u8>());
    end!(span, payload = never::<u8>());
    let seen = range!("seen");
    spy.detach();
    end!(seen, payload = 1_u8);
    assert_eq!(story(&spy), "+seen -seen1");
}

#[test]
fn a_function_ends_with_its_result_however_it_returns() {
    #[annotate(payload = text.len(), end(|parsed| fields(ok = parsed.is_ok(), ?parsed, limit)))]
    fn parse(text: String, limit: u8) -> Result<u8, Box<dyn Error>> {
        if text == "!" {
            unwind();
        }
        if text.is_empty() {
            return Err(Box::new(std::fmt::Error));
        }
        Ok(text.parse::<u8>()?.min(limit))
    }
    let spy = Spy::attached();
    assert_eq!(["7", "", "xx"].map(|text| parse(text.into(), 5).ok()), [Some(5), None, None]);
    assert!(catch_unwind(|| parse("!".into(), 5).is_ok()).is_err());
    let expected = [
        r#"+parse1 -parse{"ok":true,"parsed":"Ok(5)","limit":5}"#,
        r#"+parse0 -parse{"ok":false,"parsed":"Err(Error)","limit":5}"#,
        r#"+parse2 -parse{"ok":false,"parsed":"Err(ParseIntError { kind: InvalidDigit })","limit":5}"#,
        "+parse1 -parse",
    ];
    assert_eq!(story(&spy), expected.join(" "));
}

#[test]
fn a_function_with_an_end_keeps_its_meaning() {
    struct Rows(Vec<u8>);
    impl Rows {
        #[annotate(end(|row| payload = **row))]
        fn first(&mut self) -> &mut u8 {
            &mut self.0[0]
        }
        #[annotate(end(|_| payload = self.0.len()))]
        fn iter(&self) -> impl Iterator<Item = &u8> {
            self.0.iter()
        }
        #[annotate(fields(extra), end(|(length, _)| payload = length))]
        fn grow(mut self, (extra, _): (u8, u8)) -> (usize, Self) {
            self.0.push(extra);
            (self.0.len(), self)
        }
    }
    #[annotate(end(|byte| payload = byte))]
    unsafe extern "C" fn read(pointer: *const u8) -> u8 {
        // SAFETY: the caller passes a valid pointer.
        unsafe { *pointer }
    }
    let spy = Spy::attached();
    let (_, mut rows) = Rows(vec![4]).grow((5, 0));
    *rows.first() += 2;
    // SAFETY: it is a reference.
    assert_eq!(unsafe { read(rows.iter().next().unwrap()) }, 6);
    assert_eq!(story(&spy), r#"+grow{"extra":5} -grow2 +first -first4 +iter -iter2 +read -read6"#);
}

macro_rules! with_and_without_end {
    ($($name:ident $(#[$attribute:meta])?),*) => {
        impl Noisy<'_> {$(
            $(#[$attribute])?
            fn $name(self, b: Self, _: Self, (d, _): (Self, Self), #[cfg(any())] no: u8, _f: Self) -> char {
                let _local = Noisy('l', b.1);
                if d.0 == '?' {
                    drop(b);
                }
                d.0
            }
        )*}
    };
}

with_and_without_end!(without_end, with_end #[annotate(end(|letter| fields(%letter)))]);

#[test]
fn parameters_drop_in_the_same_order() {
    let _spy = Spy::attached();
    let log = RefCell::new(String::new());
    let new = |name| Noisy(name, &log);
    let [with, without] = [Noisy::with_end, Noisy::without_end].map(|method| {
        method(new('a'), new('b'), new('c'), (new('d'), new('e')), new('f'));
        log.take()
    });
    assert_eq!(with, without);
}

#[annotate(payload = id, lifetime, end(|parsed| fields(ok = parsed.is_ok())))]
async fn serve(id: u8, text: &str) -> Result<u8, ParseIntError> {
    pause().await;
    Ok(text.parse::<u8>()? + id)
}

#[test]
fn a_future_ends_its_last_poll_and_its_life_with_its_output() {
    fn sendable<F: Future + Send>(future: F) -> F {
        future
    }
    let spy = Spy::attached();
    assert!(block_on(sendable(async { serve(1, "x").await })).is_err());
    assert_eq!(story(&spy), r#"[serve1 +serve1 -serve +serve1 -serve{"ok":false} ]serve{"ok":false}"#);
    let _ = poll(pin!(serve(2, "1")));
    assert_eq!(story(&spy), "[serve2 +serve2 -serve ]serve");

    let unit = String::from("rows");
    let future = end!(async { vec![1, 2] }.annotate(task!("load")), |rows| fields(rows, unit));
    assert_eq!(block_on(sendable(future)), [1, 2]);
    assert_eq!(story(&spy), r#"+load -load{"rows":[1,2],"unit":"rows"}"#);
}

#[test]
fn a_tool_that_attaches_late_sees_the_output() {
    let spy = Spy::detached();
    let mut future = pin!(serve(1, "2"));
    let _ = poll(future.as_mut());
    spy.attach();
    assert_eq!(block_on(future), Ok(3));
    assert_eq!(story(&spy), r#"[serve +serve -serve{"ok":true} ]serve{"ok":true}"#);
}

#[test]
fn async_trait_and_returned_futures_end_with_their_output() {
    #[async_trait::async_trait]
    trait Service {
        async fn call(&self, text: &str) -> Result<u8, Box<dyn Error + Send + Sync>>;
    }
    #[async_trait::async_trait]
    impl Service for () {
        #[annotate(end(|number| fields(number = number.as_ref().ok())))]
        async fn call(&self, text: &str) -> Result<u8, Box<dyn Error + Send + Sync>> {
            Ok(text.parse()?)
        }
    }
    #[annotate(end(|double| payload = double))]
    fn double(number: u8) -> impl Future<Output = u8> {
        let double = number * 2;
        async move { double }
    }
    let spy = Spy::attached();
    assert_eq!(block_on(double(block_on(().call("4")).unwrap())), 8);
    assert_eq!(story(&spy), r#"+call -call{"number":4} +double -double +double -double8"#);
}

#[test]
fn a_function_called_end_can_still_give_a_name_or_an_argument() {
    fn end<T>(_: T) -> &'static str {
        "mine"
    }
    #[annotate("{}", end(|x: u8| x))]
    fn named() {}
    let spy = Spy::attached();
    range!(end(1), { range!("{}", end(2), { named() }) });
    assert_eq!(spy.pushed(), ["mine"; 3]);
}
