//! What a replay reads: grids, graph nodes, the recorder and its costs.

use nvtx_trace::*;

use crate::describe::describe;
use crate::{read, write};

/// `tests/programs/dependencies.cu` on an H100, with the cost of a launch from another run there.
const SAVED: &[u8] = include_bytes!("../golden/dependencies-saved-v2.nvtx");

const LAUNCH: Cost = Cost { bare_ns: 4025.25, recorded_ns: 4855.5, inside_ns: 4590.5 };

#[test]
fn a_saved_capture_with_all_of_them_opens_whole() {
    let capture = read(SAVED);
    assert_eq!(describe(&capture), include_str!("../golden/dependencies.txt"));
    assert_eq!(
        (capture.recorder, capture.cost("launch"), capture.cost("copy")),
        (Recorder::NvtxKit, Some(LAUNCH), None)
    );
    assert_eq!(read(&write(&capture)), capture);
}

#[test]
fn a_cost_that_is_no_time_is_damage() {
    let mut capture = Capture::default();
    capture.costs.insert("launch".to_owned(), Cost { bare_ns: f64::NAN, ..LAUNCH });
    let capture = read(&write(&capture));
    assert_eq!((capture.cost("launch"), capture.warnings), (None, vec![Warning::DamagedFromHereOn]));
}

#[test]
fn costs_outlast_a_subset_and_a_merge_but_not_one_with_another_profilers_capture() {
    let ours = read(SAVED);
    let unmeasured = Capture { recorder: Recorder::NvtxKit, ..Capture::default() };
    let theirs = Capture { recorder: Recorder::Nsight, ..Capture::default() };
    let captures = [
        ours.only_processes(|_| true),
        Capture::merge(vec![unmeasured, ours.clone()]),
        Capture::merge(vec![ours, theirs]),
    ];
    let kept = (Recorder::NvtxKit, Some(LAUNCH), 132);
    assert_eq!(
        captures.map(|capture| (
            capture.recorder,
            capture.cost("launch"),
            capture.devices[0].multiprocessors
        )),
        [kept, kept, (Recorder::Unknown, None, 132)]
    );
}
