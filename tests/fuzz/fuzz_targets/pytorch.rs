//! PyTorch traces, and the telling of formats.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // That would start `nsys`.
    if !input.starts_with(b"NVIDIA") {
        nvtx_kit_fuzz::import(input);
    }
});
