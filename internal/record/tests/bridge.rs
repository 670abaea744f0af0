//! The recorder as another release of `nvtx` would call it.

use nvtx_journal::Payload;
use nvtx_record::{Recording, TABLE};
use nvtx_sys::bridge::{Details, PAYLOAD_SIGNED, Site, Text};

#[test]
fn any_text_comes_back_whole_up_to_a_mebibyte_and_unknown_kinds_are_ignored() {
    let mut names = ["", "nul\0inside", "日本語 🚀", &"long ".repeat(100_000), &"x".repeat(3 << 20)]
        .map(str::to_owned)
        .to_vec();
    // More than a stream remembers, so that its slots are reused.
    names.extend((0..1000).map(|number| number.to_string()));
    let (size, none) = (size_of::<Site>() as u32, Text::NONE);
    let site = Site {
        size,
        flags: 1 << 31,
        domain: none,
        name: Text::new("{}"),
        file: none,
        line: 0,
        category: 0,
        color: 0,
    };

    let recording = Recording::start(true).unwrap();
    // SAFETY: every text outlives its call.
    unsafe {
        let site = (TABLE.site)(&site);
        (TABLE.name)(999, none, 1, Text::new("of a kind from the future"));
        for name in names.iter().chain(&names) {
            let token = (TABLE.push)(
                site,
                Some(&Details { message: Text::new(name), payload_kind: 999, ..Details::NONE }),
            );
            (TABLE.pop)(
                site,
                token,
                Some(&Details { payload_kind: PAYLOAD_SIGNED, payload: u64::MAX, ..Details::NONE }),
            );
        }
        assert_eq!((TABLE.push)(site + 1000, None), 0);
    }
    let capture = recording.finish();

    names[4] = "x".repeat(1 << 20) + "…";
    let ranges = &capture.threads[0].ranges;
    assert!(
        ranges
            .iter()
            .map(|range| &capture.strings[capture.labels[range.label].name])
            .eq(names.iter().chain(&names))
    );
    assert!(
        ranges.iter().all(|range| range.payload == Some(Payload::Signed(-1))) && capture.resources.is_empty()
    );
}
