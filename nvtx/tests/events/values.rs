//! What `fields(…)` takes beyond numbers and strings.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::{self, Display};
use std::panic::catch_unwind;
use std::rc::Rc;
use std::time::Duration;

use nvtx::{FutureExt, annotate, counter, end, mark, range, start, task};

use crate::spy::Spy;
use crate::{block_on, pause, unwind};

fn values(spy: &Spy) -> Vec<String> {
    spy.events().into_iter().map(|call| call.value).filter(|value| !value.is_empty()).collect()
}

/// A `Display` that calls a closure.
struct Shows<F>(F);

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> Display for Shows<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0(formatter)
    }
}

fn shows(show: impl Fn(&mut fmt::Formatter<'_>) -> fmt::Result) -> impl Display {
    Shows(show)
}

#[test]
fn slices_durations_and_options_nest() {
    let spy = Spy::attached();
    let (shape, names) = (vec![2_usize, 3], [String::from("a\""), String::new()]);
    mark!("", fields(shape, tail = shape[1..], names, empty = [0_u8; 0], unique = &mut [true][..]));
    mark!(
        "",
        fields(shared = Rc::<[f32]>::from([0.5, f32::NAN]), cow = Cow::from(&shape), boxed = Box::new(1))
    );
    mark!("", fields(some = Some("x"), none = None::<u8>, nested = [Some(vec![1]), None, Some(vec![])]));
    mark!("", fields(waited = Duration::from_millis(3), never = Duration::MAX, each = [Duration::ZERO]));
    mark!("", payload = Duration::from_micros(2));
    counter!("wait", Duration::from_secs(1));
    let expected = [
        r#"{"shape":[2,3],"tail":[3],"names":["a\"",""],"empty":[],"unique":[true]}"#,
        r#"{"shared":[0.5,null],"cow":[2,3],"boxed":1}"#,
        r#"{"some":"x","none":null,"nested":[[1],null,[]]}"#,
        r#"{"waited":3000000,"never":18446744073709551615,"each":[0]}"#,
        "2000",
        "1000000000",
    ];
    assert_eq!(values(&spy), expected);
}

#[test]
fn debug_and_display_work_in_every_macro() {
    #[annotate(fields(?text, shown = %text, ?rows))]
    async fn later(text: &str, (rows, _): (&[u8], u8)) {
        pause().await;
    }
    #[annotate(fields(?pair))]
    fn now(pair: (u8, char)) {}
    let spy = Spy::attached();
    let (r#type, text) = (Some(1), "a\n");
    mark!("", fields(?r#type, sum = %1 + 2, part = ?text[..1]));
    drop((range!("", fields(%text)), start!("", fields(%text))));
    block_on(async {}.annotate(task!("", fields(%text))));
    now((1, 'x'));
    block_on(later("b", (&[1], 0)));
    let (shown, polled) = (r#"{"text":"a\u000a"}"#, r#"{"text":"\"b\"","shown":"b","rows":"[1]"}"#);
    let first = r#"{"type":"Some(1)","sum":"3","part":"\"a\""}"#;
    assert_eq!(values(&spy), [first, shown, shown, shown, r#"{"pair":"(1, 'x')"}"#, polled, polled]);
}

#[test]
fn a_long_list_keeps_what_fits_and_counts_the_rest() {
    let spy = Spy::attached();
    for (length, width) in
        [0, 1, 7, 580, 2_029, 2_031, 5_000].into_iter().flat_map(|n| [0, 1, 4, 5_000].map(|w| (n, w)))
    {
        let word = "é".repeat(width);
        let list = vec![word.as_str(); length];
        mark!("", fields(list));
        mark!("", fields(list = [&list, &list]));
        let [flat, nested] = &values(&spy)[..] else { panic!() };
        let kept = flat.matches(&format!("\"{word}\"")).count();
        let mut items = vec![format!("\"{word}\""); kept];
        items.extend((kept < length).then(|| format!("\"… {} more\"", length - kept)));
        assert_eq!(*flat, format!("{{\"list\":[{}]}}", items.join(",")));
        let room = "{\"list\":}".len() + 4_095;
        assert!(flat.len() <= room && nested.len() <= room);
        assert!(kept == length || flat.len() + word.len() + 40 > room, "{kept} of {length}");
        assert_eq!(nested.matches('[').count(), nested.matches(']').count());
    }
}

#[test]
fn a_formatter_runs_once_and_may_run_on_fail_annotate_or_panic() {
    let spy = Spy::attached();
    let calls = Cell::new(0);
    let counted = shows(|out| write!(out, "{}", calls.replace(calls.get() + 1)));
    block_on(pause().annotate(task!("", fields(%counted))));
    assert_eq!(values(&spy), [r#"{"counted":"0"}"#; 2]);

    let endless = shows(|out| {
        loop {
            out.write_str("ab")?
        }
    });
    let failing = shows(|out| out.write_str("so far").and(Err(fmt::Error)));
    mark!("", fields(%endless, %failing));
    assert_eq!(values(&spy), [format!(r#"{{"endless":"{}…","failing":"so far…"}}"#, "ab".repeat(2_046))]);

    let annotating = shows(|_| range!("inner", { Ok(()) }));
    end!(range!("outer", fields(%annotating)), fields(%annotating));
    assert_eq!(spy.story(), "+inner -inner +outer +inner -inner -outer");

    assert!(catch_unwind(|| range!("opening", fields(bad = %shows(|_| unwind()))).end()).is_err());
    assert!(catch_unwind(|| end!(range!("ending"), fields(bad = %shows(|_| unwind())))).is_err());
    assert_eq!(spy.story(), "+ending -ending");
}
