//! Device memory, in recordings of programs whose allocations are known. Those of `memory.cu` are named after its
//! modes. `leak.json.gz` and `cached.nvtx` are of PyTorch keeping a tensor of 4 MiB each step, the first by its own
//! profiler. Their figures are what `torch.cuda` gave for the allocated and the reserved bytes.

use nvtx_kit_tests::data;
use nvtx_report::{FindingKind, Report};

fn load(name: &str) -> Report {
    Report::load(data(&format!("memory/{name}"))).unwrap()
}

#[test]
fn every_recorder_gives_the_true_peak_reserve_and_end() {
    let truths = [
        ("leak.nvtx", [204, 224, 192]),
        ("leak.sqlite.gz", [204, 224, 192]),
        // It lacks the 8 MiB of `cuMemCreate`, which were never given access.
        ("kinds.sqlite.gz", [23, 53, 0]),
        // This session began at the loop, and lists what was allocated before.
        ("queue.sqlite.gz", [304, 320, 288]),
        ("rare.nvtx", [23, 23, 23]),
        ("leak.json.gz", [108, 116, 96]),
        ("cached.nvtx", [596, 596, 596]),
    ];
    for (name, mib) in truths {
        let report = load(name);
        let [row] = report.memory() else { panic!("{name}: {report:#}") };
        assert_eq!(
            [row.peak_bytes, row.peak_reserved_bytes, row.live_bytes],
            mib.map(|mib| Some(mib << 20)),
            "{name}"
        );
        let live: Vec<_> =
            report.counters().iter().filter(|it| it.site.name == "GPU 0 bytes allocated").collect();
        assert!(matches!(live[..], [counter] if counter.max == (mib[0] << 20) as f64), "{name}: {live:?}");
    }
}

#[test]
fn a_real_leak_is_on_the_first_screen_with_its_size_and_its_range() {
    for name in ["leak.nvtx", "leak.sqlite.gz", "leak.json.gz"] {
        let text = load(name).to_string();
        assert!(text.contains("Device memory grows by 4.00 MiB in keep, every step"), "{name}: {text}");
        assert!(text.lines().count() <= 50, "{text}");
    }
    let cached = load("cached.nvtx");
    let found = cached.findings().iter().find(|found| found.kind == FindingKind::MemoryGrowth).unwrap();
    assert!(
        found.evidence.starts_with("4.00 MiB more") && found.evidence.ends_with("only where it ran out."),
        "{cached}"
    );
}

#[test]
fn saving_a_report_does_not_repeat_its_counters() {
    let (report, file) = (load("leak.nvtx"), tempfile::NamedTempFile::new().unwrap());
    report.save(file.path()).unwrap();
    assert_eq!(Report::load(file.path()).unwrap().to_json(), report.to_json());
}
