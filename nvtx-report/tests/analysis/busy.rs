//! The three parts of busy time, against the rule as it is written, applied to one nanosecond at a time.

use std::time::Duration;

use nvtx_report::{Filter, Report};
use nvtx_trace::{Work, WorkKind};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::build::{Run, seeded};

const STEPS: u64 = 4;
const STEP_NS: u64 = 50;
const END: u64 = 400;

/// Each name with the index of its part. The empty name is a memset's.
const NAMES: [(&str, usize); 6] = [
    ("gemm", 0),
    ("pack_for_nccl", 0),
    ("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)", 1),
    ("_Z16rccl_main_kernelILi2EEvPv", 1),
    ("", 2),
    ("", 2),
];

#[derive(Clone, Debug)]
struct Piece {
    gpu: usize,
    submitted: u64,
    start: u64,
    end: u64,
    name: (&'static str, usize),
}

/// In the order of their start, which no two share.
fn pieces() -> impl Strategy<Value = Vec<Piece>> {
    let piece = (0..2usize, 0..STEPS * STEP_NS, 0..100u64, 0..60u64, select(NAMES.to_vec()));
    let piece = piece.prop_map(|(gpu, submitted, delay, ns, name)| {
        let start = submitted + delay;
        Piece { gpu, submitted, start, end: start + ns, name }
    });
    vec(piece, 1..30).prop_map(|mut pieces| {
        pieces.sort_by_key(|piece| piece.start);
        pieces.dedup_by_key(|piece| piece.start);
        pieces
    })
}

fn report_of(pieces: &[Piece]) -> Report {
    let mut run = Run::new();
    (0..STEPS).for_each(|step| _ = run.range("step", step * STEP_NS, (step + 1) * STEP_NS));
    for &Piece { gpu, submitted, start, end, name: (name, _) } in pieces {
        run.gpu(gpu).call("cudaLaunchKernel", submitted, submitted);
        match name {
            "" => run.work(Work { start, end, kind: WorkKind::Memset, ..Work::default() }),
            _ => run.kernel(name, start, end),
        };
    }
    run.report()
}

/// The parts of the instants of a GPU that `counts`, which is given the first piece to cover each.
fn expected(pieces: &[Piece], gpu: usize, counts: impl Fn(u64, &Piece) -> bool) -> [u64; 3] {
    let mut parts = [0; 3];
    for time in 0..END {
        let running =
            pieces.iter().filter(|piece| piece.gpu == gpu && (piece.start..piece.end).contains(&time));
        if running.clone().next().is_some_and(|first| counts(time, first)) {
            parts[running.map(|piece| piece.name.1).min().unwrap()] += 1;
        }
    }
    parts
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_devices_parts_follow_the_rule_in_any_window(pieces in pieces(), since in 0..100u64, ns in 1..END) {
        let whole = report_of(&pieces);
        let window = Filter::new().since(Duration::from_nanos(since)).until(Duration::from_nanos(since + ns));
        for (report, time) in [(&whole.narrow(&window).unwrap(), since..since + ns), (&whole, 0..END)] {
            for device in report.devices() {
                let gpu = device.id as usize;
                let parts = [device.compute_ns, device.collective_ns, device.copy_ns];
                assert_eq!(parts, expected(&pieces, gpu, |instant, _| time.contains(&instant)));
                assert_eq!(parts.iter().sum::<u64>(), device.busy_ns);
            }
        }
    }

    #[test]
    fn a_steps_parts_are_those_of_its_busiest_gpu(pieces in pieces()) {
        let report = report_of(&pieces);
        prop_assume!(report.steps().is_some());
        for (index, step) in (0..).zip(&report.steps().unwrap().all) {
            let on_each = [1, 0].map(|gpu| expected(&pieces, gpu, |_, first| first.submitted / STEP_NS == index));
            let busiest = on_each.into_iter().max_by_key(|parts| parts.iter().sum::<u64>()).unwrap();
            assert_eq!([step.compute_ns, step.collective_ns, step.copy_ns], busiest);
            assert_eq!(busiest.iter().sum::<u64>(), step.busy_ns);
        }
    }
}
