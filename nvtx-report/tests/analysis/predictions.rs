//! A prediction and the critical path as users get them: words, formats and errors.

use nvtx_report::{ErrorKind, FindingKind, Report, WhatIf};
use nvtx_trace::Work;
use serde_json::Value;

use crate::build::Run;

const US: u64 = 1000;

/// Each step runs `side` for 800 µs on one stream, beside `first` and `second` for 1 ms on another. Each
/// fills half of the GPU.
fn two_streams(first: &str) -> Report {
    let mut run = Run::new();
    for start in (0..20).map(|step| step * 1020 * US) {
        let at = |micros| start + micros * US;
        run.range("step", start, at(1020));
        for (name, stream, call, from, to) in
            [(first, 1, 0, 10, 610), ("second", 1, 5, 610, 1010), ("side", 2, 10, 20, 820)]
        {
            let work = Work { start: at(from), end: at(to), name: run.text(name), stream, ..Work::default() };
            run.call("cudaLaunchKernel", at(call), at(call + 5)).work(Work { blocks: 4, ..work });
        }
        run.call("cudaDeviceSynchronize", at(15), at(1015));
    }
    run.capture.devices[0].multiprocessors = 8;
    run.report()
}

#[test]
fn ncu_is_suggested_for_the_critical_paths_kernel_and_not_the_largest() {
    let report = two_streams("first");
    assert_eq!(report.kernels()[0].name, "side");
    assert_eq!(report.ncu_command().as_deref(), Some("cargo nvtx ncu --kernel first"));
    for unfit in ["ncclDevKernel_AllReduce", "CUDA graph 7"] {
        assert_eq!(two_streams(unfit).ncu_command().as_deref(), Some("cargo nvtx ncu --kernel second"));
    }
}

#[test]
fn the_verdict_says_which_way_the_step_moves() {
    let report = two_streams("first");
    let verdict = |name, factor| {
        let text = report.what_if(&WhatIf::new().scale(name, factor)).unwrap().to_string();
        text.lines().next().unwrap().to_owned()
    };
    assert_eq!(verdict("side", 0.5), "A step would still take 1.02 ms");
    assert_eq!(verdict("second", 1.01), "A step would take 1.02 ms, only 4.00 µs more");
    assert_eq!(verdict("second", 2.0), "A step would take 1.42 ms, not 1.02 ms: 400 µs (39%) more");
    assert!(verdict("first", 0.5).ends_with("(19%) less"), "{}", verdict("first", 0.5));
}

#[test]
fn a_name_stays_text_in_every_format() {
    let name = "=<b>\u{1b}[2J";
    let prediction = two_streams(name).what_if(&WhatIf::new().scale(name, 2.0)).unwrap();
    let json: Value = serde_json::from_str(&prediction.to_json()).unwrap();
    assert_eq!(json["critical_path"][0]["name"], name);
    assert_eq!(json["predicted_ns"], prediction.predicted_ns());
    assert!(!prediction.to_string().contains('\u{1b}') && !prediction.to_html().contains("=<b>"));
    let mut csv = Vec::new();
    prediction.write_csv(&mut csv).unwrap();
    assert!(String::from_utf8(csv).unwrap().contains("\nkernel,'=<b>"));
}

#[test]
fn errors_have_a_kind_and_name_the_cause() {
    let report = two_streams("first");
    let error = |changes: WhatIf| report.what_if(&changes).unwrap_err();
    for factor in [-1.0, f64::NAN, f64::INFINITY, f64::MAX] {
        let error = error(WhatIf::new().scale("side", factor));
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().starts_with("`side` cannot be scaled by"), "{error}");
    }
    let error = error(WhatIf::new().scale("frist", 0.5));
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().contains("called `frist`; the nearest are `first`, "), "{error}");

    let without_calls = Run::new().orphan(0, 10 * US).orphan(50 * US, 60 * US).report();
    let error = without_calls.what_if(&WhatIf::new()).unwrap_err();
    assert!(error.to_string().ends_with("record API calls too"), "{error}");
    assert_eq!(without_calls.findings()[0].kind, FindingKind::MissingCalls);
    assert!(!without_calls.to_string().contains("save"), "{without_calls}");
}
