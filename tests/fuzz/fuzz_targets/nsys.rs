//! Nsight Systems exports, from their pages up.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(b"SQLite") {
        nvtx_kit_fuzz::import(input);
    }
});
