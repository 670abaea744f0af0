//! The recorder as another release of `nvtx` would call it.

use std::mem::offset_of;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use nvtx_record::{Recording, TABLE};
use nvtx_sys::bridge::{Details, PAYLOAD_SIGNED, PAYLOAD_UNSIGNED, Site, Text};
use nvtx_trace::{Capture, Payload};

/// What `work` records. A process has one recording at a time, so the tests take turns.
fn record(work: impl FnOnce()) -> Capture {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let recording = Recording::start(&nvtx_record::Options::default()).unwrap();
    work();
    Capture::read(recording.finish().as_slice()).unwrap()
}

#[test]
fn any_text_comes_back_whole_up_to_a_mebibyte_and_unknown_kinds_are_ignored() {
    let mut names = ["", "nul\0inside", "日本語 🚀", &"long ".repeat(100_000), &"x".repeat(3 << 20)]
        .map(str::to_owned)
        .to_vec();
    // More than a chunk remembers, so that its slots are reused.
    names.extend((0..1000).map(|number| number.to_string()));

    // SAFETY: every text outlives its call.
    let capture = record(|| unsafe {
        let site = (TABLE.site)(&Site { flags: 1 << 31, name: Text::new("{}"), ..Site::NONE });
        (TABLE.name)(999, Text::NONE, 1, Text::new("of a kind from the future"));
        let on_pop = Details { payload_kind: PAYLOAD_SIGNED, payload: u64::MAX, ..Details::NONE };
        for name in names.iter().chain(&names) {
            let on_push = Details { message: Text::new(name), payload_kind: 999, ..Details::NONE };
            (TABLE.pop)(site, (TABLE.push)(site, &on_push), &on_pop);
        }
        assert_eq!((TABLE.push)(site + 1_000_000, ptr::null()), 0);
    });

    names[4] = "x".repeat(1 << 20) + "…";
    let ranges = &capture.threads[0].ranges;
    let recorded = ranges.iter().map(|range| &capture.strings[capture.labels[range.label].name]);
    assert!(recorded.eq(names.iter().chain(&names)));
    assert!(ranges.iter().all(|range| range.payload == Some(Payload::Signed(-1))));
    assert_eq!(capture.resources, []);
}

/// A struct of a later release: ours, then fields that we do not know.
#[repr(C)]
struct Longer<T>(T, [u64; 4]);

/// What is recorded of a range whose site and details have every field set, but claim these sizes.
fn range_with_sizes(site_size: usize, details_size: usize) -> String {
    let site = Site {
        size: site_size as u32,
        flags: 0,
        domain: Text::new("domain"),
        name: Text::new("site"),
        file: Text::new("main.rs"),
        line: 7,
        category: 1,
        color: 2,
    };
    let details = Details {
        size: details_size as u32,
        payload_kind: PAYLOAD_UNSIGNED,
        payload: 42,
        message: Text::new("message"),
        fields: Text::NONE,
        category: 3,
        color: 4,
        task: 5,
    };
    let (site, details) = (Longer(site, [u64::MAX; 4]), Longer(details, [u64::MAX; 4]));
    // SAFETY: each struct is at least as long as it claims, and every text outlives its call.
    let capture = record(|| unsafe {
        let (site, details) = ((TABLE.site)((&raw const site).cast()), (&raw const details).cast());
        (TABLE.pop)(site, (TABLE.push)(site, details), details);
        (TABLE.end)((TABLE.start)(site, details), details);
        (TABLE.mark)(site, details);
    });

    let thread = &capture.threads[0];
    let (range, span) = (thread.ranges.iter().next().unwrap(), thread.spans.iter().next().unwrap());
    let mark = thread.events.marks().next().unwrap();
    assert_eq!((span.label, span.payload, span.task), (range.label, range.payload, range.task));
    assert_eq!((mark.label, mark.payload), (range.label, range.payload));
    let label = capture.labels[range.label];
    let [domain, name, file, category] =
        [label.domain, label.name, label.file, label.category].map(|text| &capture.strings[text]);
    let payload = range.payload.map(|payload| payload.to_text(&capture.strings)).unwrap_or_default();
    let (line, color, task) = (label.line, label.color, range.task);
    format!(
        "{domain}/{name} at {file}:{line} category={category} color={color} task={task} payload={payload}"
    )
}

#[test]
fn a_shorter_site_is_read_as_far_as_it_goes() {
    for (size, expected) in [
        (offset_of!(Site, file), "domain/site at :0 category= color=0 task=0 payload="),
        (offset_of!(Site, category), "domain/site at main.rs:7 category= color=0 task=0 payload="),
        (size_of::<Site>(), "domain/site at main.rs:7 category=1 color=2 task=0 payload="),
    ] {
        assert_eq!(range_with_sizes(size, offset_of!(Details, payload_kind)), expected);
    }
}

#[test]
fn shorter_details_are_read_as_far_as_they_go() {
    for (size, expected) in [
        (offset_of!(Details, message), "domain/site at main.rs:7 category=1 color=2 task=0 payload=42"),
        (offset_of!(Details, category), "domain/message at main.rs:7 category=1 color=2 task=0 payload=42"),
        (offset_of!(Details, task), "domain/message at main.rs:7 category=3 color=4 task=0 payload=42"),
    ] {
        assert_eq!(range_with_sizes(size_of::<Site>(), size), expected);
    }
}

#[test]
fn longer_structs_give_every_field_that_we_know() {
    assert_eq!(
        range_with_sizes(size_of::<Longer<Site>>(), size_of::<Longer<Details>>()),
        "domain/message at main.rs:7 category=3 color=4 task=5 payload=42"
    );
}

#[test]
fn thousands_of_call_sites_keep_their_lines_from_chunk_to_chunk_and_stay_cheap() {
    const SITES: u32 = 5000;
    const ROUNDS: u32 = 200;
    // SAFETY: every text outlives its call.
    let capture = record(|| unsafe {
        let site = |line| (TABLE.site)(&Site { file: Text::new("src/generated.rs"), line, ..Site::NONE });
        let sites: Vec<_> = (1..=SITES).map(site).collect();
        for &site in (0..ROUNDS).flat_map(|_| &sites) {
            (TABLE.pop)(site, (TABLE.push)(site, ptr::null()), ptr::null());
        }
    });
    let thread = &capture.threads[0];
    let lines = thread.ranges.iter().map(|range| capture.labels[range.label].line);
    assert!(lines.eq((0..ROUNDS).flat_map(|_| 1..=SITES)));
    // If chunks did not grow, defining the call sites in each would take about 70 of them.
    let chunks = thread.events.of(nvtx_trace::EventKind::Overhead).len();
    assert!(chunks < 15, "{chunks}");
}
