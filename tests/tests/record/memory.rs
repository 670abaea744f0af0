//! Device memory, with the stand-in for CUPTI. Its records are those of `memory.cu kinds`.

use std::process::Command;
use std::{env, fs};

use nvtx_kit_tests::data;
use nvtx_profile::profile;
use nvtx_report::{MemoryCoverage, Report};
use nvtx_trace::EventKind;
use serde_json::json;

use crate::cupti::{Machine, function, outcome};

const MIB: u64 = 1 << 20;

/// The MiB that were allocated, that were freed, and that were live at the peak.
fn figures(report: &Report) -> [u64; 3] {
    let [row] = report.memory() else { panic!("{report:#}") };
    [row.allocated_bytes, row.freed_bytes, row.peak_rise_bytes.unwrap()].map(|bytes| bytes / MIB)
}

#[test]
fn real_records_of_cupti_12_and_13_give_device_memory_and_not_the_hosts() {
    let Some(machine) = Machine::usual() else { return };
    for (records, version) in [("cupti/memory-12.txt", "18"), ("cupti/memory-13.txt", "130001")] {
        let capture = machine.capture(&data(records), &[("API_VERSION", version)]);
        let events = capture.tracks.iter().flat_map(|track| track.events.of(EventKind::Memory));
        let events: Vec<_> =
            events.map(|event| (capture.name(event.name), event.unsigned(3), event.unsigned(5))).collect();
        let tid = capture.threads.iter().find(|thread| !thread.calls.is_empty()).map(|thread| thread.tid);
        let pool = Some(32 * MIB);
        #[rustfmt::skip]
        assert_eq!(events, [
            ("Allocate", None, tid), ("Allocate", pool, tid), ("Allocate Managed", None, tid), ("Allocate", None, tid),
            ("Free", None, None), ("Free", pool, None), ("Free", None, None), ("Free", None, None),
            ("Pool Resized", Some(0), None),
        ]);
        let report = Report::new(capture);
        assert_eq!((figures(&report), report.memory()[0].coverage), ([23; 3], MemoryCoverage::LateStart));
    }
}

#[test]
fn a_mapping_is_not_counted_again_when_it_is_given_access() {
    let Some(machine) = Machine::usual() else { return };
    let (records, edited) =
        (fs::read_to_string(data("cupti/memory-13.txt")).unwrap(), machine.0.path().join("edited"));
    let records = records
        .replace("cudaMallocArray_v3020", "cuMemSetAccess")
        .replace("cudaFreeArray_v3020", "cuMemUnmap");
    fs::write(&edited, records).unwrap();
    assert_eq!(figures(&Report::new(machine.capture(&edited, &[]))), [7; 3]);
}

#[test]
fn dropped_records_leave_a_gap() {
    let Some(machine) = Machine::usual() else { return };
    let report = Report::new(machine.capture(&data("cupti/memory-13.txt"), &[("FAULT", "dropped")]));
    assert_eq!(report.memory()[0].coverage, MemoryCoverage::Gaps);
}

/// Prints the warnings of recordings that free a pool's memory, then other memory, and then a pool's again.
#[test]
#[ignore = "the next test runs it"]
fn subject() {
    // SAFETY: that is the signature of the stand-in's function.
    let free: extern "C" fn(u64) -> i32 = unsafe { function(c"cuMemFreeAsync") };
    let warnings =
        [4097, 4096, 4097].map(|address| profile(|| free(address)).unwrap().1.warnings().join(" "));
    println!("\n{}", json!({ "warnings": warnings }));
}

#[test]
fn a_free_that_would_crash_cupti_ends_the_records_of_memory_first() {
    let Some(machine) = Machine::usual() else { return };
    let mut subject = machine.subject(Command::new(env::current_exe().unwrap()), "memory::subject");
    let (printed, result) = outcome(subject.env_remove("RECORDS"));
    let warnings = result["warnings"].as_array().unwrap().iter();
    assert!(
        warnings.map(|text| text.to_string().contains("came from no pool")).eq([false, true, false]),
        "{printed}"
    );
}
