//! Our own saved captures and journals.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(capture) = nvtx_trace::Capture::read(input) {
        nvtx_kit_fuzz::exercise(capture);
    }
});
