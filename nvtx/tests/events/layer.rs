//! The `tracing` layer.

use std::sync::Barrier;
use std::thread;

use tracing::{Instrument, info_span, warn};
use tracing_subscriber::prelude::*;

use crate::spy::{Spy, allocations};
use crate::{block_on, pause};

fn subscribe() -> impl Drop {
    tracing::subscriber::set_default(tracing_subscriber::registry().with(nvtx::tracing::Layer::new()))
}

#[test]
fn every_entry_is_a_range_and_a_span_is_one_task() {
    let (spy, _subscriber) = (Spy::attached(), subscribe());
    block_on(pause().instrument(info_span!("request")));
    info_span!("request").in_scope(|| ());
    let pushes: Vec<_> = spy.events().into_iter().filter(|call| call.verb == "+").collect();
    let (last, earlier) = pushes.split_last().unwrap();
    assert!(
        earlier.len() >= 2
            && earlier.iter().all(|call| call.task == earlier[0].task && call.task != last.task)
    );
    assert!(last.domain == "events" && last.place.starts_with("layer.rs:") && last.category != 0);
}

#[test]
fn messages_and_fields_are_kept() {
    let (spy, _subscriber) = (Spy::attached(), subscribe());
    let span = info_span!("load", shape = ?[2, 3], bytes = tracing::field::Empty);
    span.record("bytes", 6_u64);
    span.in_scope(|| warn!(hit = false, ratio = 0.5, key = "k", "missed {} times", 3));
    let events: Vec<_> = spy.events().into_iter().map(|call| call.name + &call.value).collect();
    assert_eq!(
        events[..2],
        [r#"load{"shape":"[2, 3]","bytes":6}"#, r#"missed 3 times{"hit":false,"ratio":0.5,"key":"k"}"#]
    );
}

#[test]
fn two_threads_may_be_inside_one_span() {
    let (spy, _subscriber) = (Spy::attached(), subscribe());
    let (span, both) = (info_span!("shared"), Barrier::new(2));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| span.in_scope(|| both.wait()));
        }
    });
    assert_eq!(spy.story(), "+shared +shared -shared -shared");
}

#[test]
fn spans_may_be_left_out_of_order_and_across_an_attach() {
    let (spy, _subscriber) = (Spy::detached(), subscribe());
    let (old, early) = (info_span!("old"), info_span!("early").entered());
    spy.attach();
    let (old, new) = (old.entered(), info_span!("new").entered());
    drop((early, old));
    spy.detach();
    drop(new);
    assert_eq!(spy.story(), "+old +new -new -old");
}

#[test]
fn a_span_without_fields_allocates_nothing() {
    let (_spy, _subscriber) = (Spy::attached(), subscribe());
    let many = || (0..1_000).for_each(|_| info_span!("step").in_scope(|| ()));
    many();
    assert_eq!(allocations(many), 0);
}
