//! The allocator and collector hooks, and synchronisation objects.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::thread;

use nvtx::alloc::Traced;
use nvtx::gc::{self, Collection};

use crate::spy::Spy;

#[test]
fn hooks_are_off_until_they_are_turned_on() {
    let spy = Spy::attached();
    gc::begin(Collection::Full).end(1);
    gc::drop(black_box(vec![0_u8; 1 << 20]));
    assert_eq!(spy.story(), "");
}

#[test]
fn blocks_from_the_floor_up_are_ranges_with_their_size() {
    static ALLOCATOR: Traced<System> = Traced::new(System).with_floor(100_003);
    let layout = |size| Layout::from_size_align(size, 1).unwrap();
    let spy = Spy::attached();
    nvtx::alloc::set_enabled(true);
    // SAFETY: each block is freed once, with the layout that it has then.
    unsafe {
        ALLOCATOR.dealloc(ALLOCATOR.alloc(layout(100_002)), layout(100_002));
        let block = ALLOCATOR.alloc_zeroed(layout(100_003));
        assert_eq!(*block.add(100_002), 0);
        ALLOCATOR.dealloc(ALLOCATOR.realloc(block, layout(100_003), 200_001), layout(200_001));
    }
    nvtx::alloc::set_enabled(false);
    // The harness's threads allocate too, and their events may fall anywhere among these.
    let ours = |value: &str| ["100002", "100003", "200001"].contains(&value);
    let ranges: Vec<_> =
        spy.events().into_iter().filter(|call| call.verb == "+" && ours(&call.value)).collect();
    let ranges: Vec<_> =
        ranges.iter().map(|call| format!("{}@{} {}", call.name, call.domain, call.value)).collect();
    assert_eq!(ranges, ["alloc@alloc 100003", "realloc@alloc 200001", "free@alloc 200001"]);
}

#[test]
fn the_allocator_hook_never_reenters_and_survives_a_threads_start_and_end() {
    struct Late(Vec<u8>);
    impl Drop for Late {
        fn drop(&mut self) {
            let (first, _second) = (nvtx::range!("teardown"), nvtx::range!("{:300}", 1));
            drop(first);
            self.0 = black_box(vec![0; 77_777]);
        }
    }
    thread_local!(static LATE: Late = Late(vec![0]));

    let spy = Spy::attached();
    nvtx::alloc::set_enabled(true);
    thread::Builder::new()
        .name("brief".into())
        .spawn(|| LATE.with(|_| nvtx::mark!("alive")))
        .unwrap()
        .join()
        .unwrap();
    nvtx::alloc::set_enabled(false);
    let events = spy.events();
    assert_eq!(events.iter().filter(|call| call.value == "77777" && call.verb == "+").count(), 2);
    assert_eq!(events.iter().filter(|call| call.name == "teardown").count(), 2);
}

#[test]
fn a_pause_has_its_kind_its_line_and_the_bytes_that_it_freed() {
    let spy = Spy::attached();
    gc::set_enabled(true);
    let (line, pause) = (line!(), gc::begin(Collection::Full));
    pause.end(4096);
    drop(gc::begin(Collection::Incremental));
    gc::drop(vec![0_u8]);
    let events = spy.events();
    assert!(events.iter().all(|call| call.domain == "gc") && events[0].place == format!("hooks.rs:{line}"));
    let pops: Vec<_> =
        events.iter().filter(|call| call.verb == "-").map(|call| (&*call.name, &*call.value)).collect();
    assert_eq!(
        pops,
        [("full collection", "4096"), ("incremental collection", ""), ("drop alloc::vec::Vec<u8>", "")]
    );
}

#[test]
fn the_wait_for_a_lock_is_a_range() {
    let spy = Spy::attached();
    let object = nvtx::sync::Object::new(nvtx::Domain::new("locks"), "arena");
    let _held = object.acquire().succeed();
    nvtx::mark!("held");
    assert_eq!(spy.story(), "+waiting for arena -waiting for arena !held");
}
