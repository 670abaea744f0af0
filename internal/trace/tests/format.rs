//! The file format: whatever is saved comes back, a damaged file gives what is whole, and old files open.

use std::io::{self, Write};
use std::{env, fs, process};

use nvtx_trace::*;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 8) % bound
    }

    /// Of any magnitude, so that every length of number is written.
    fn time(&mut self) -> u64 {
        let bits = self.below(50);
        self.below(1 << bits)
    }

    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.below(values.len() as u64) as usize]
    }
}

/// A capture with `rows` of everything. The golden file was written from seed 1 with 20 rows.
fn sample(seed: u64, rows: usize) -> Capture {
    let (random, mut capture) = (&mut Random(seed), Capture::default());
    let texts = ["", "step", "日本語", "nul\0", "src/main.rs"].map(|text| capture.strings.intern(text));
    let labels = [1, 2, 3].map(|line| {
        let [domain, name, file, category] = [(); 4].map(|()| random.pick(&texts));
        capture.labels.intern(Label { domain, name, file, line, category, color: u32::MAX - line })
    });
    let stack =
        capture.stacks.intern(vec![Frame { function: texts[1], file: texts[4], line: 9 }, Frame::default()]);
    let values =
        [Payload::Unsigned(u64::MAX), Payload::Signed(-1), Payload::Float(-0.5), Payload::Fields(texts[2])];
    let payloads = [[None; 4], values.map(Some)].concat();
    let copy = |direction, pageable| WorkKind::Copy { direction, pageable };
    let kinds = [
        WorkKind::Kernel,
        WorkKind::Memset,
        copy(Direction::Unknown, false),
        copy(Direction::PeerToPeer, true),
    ];
    for process in 0..2_u32 {
        let rank = process.checked_sub(1);
        capture.processes.push(Process {
            pid: 7 + process,
            name: texts[1],
            host: texts[2],
            rank,
            debug_build: process == 0,
        });
        capture.resources.push(Resource {
            process,
            kind: ResourceKind::Stream,
            id: u64::MAX,
            name: texts[3],
        });
        let mut thread = Thread { process, tid: random.time(), name: texts[2], ..Thread::default() };
        let mut device =
            Device { id: process, uuid: texts[1], host: texts[2], name: texts[3], work: Vec::new() };
        let mut counter = Counter { process, label: labels[0], values: Vec::new() };
        for _ in 0..rows {
            let (start, ns, label, payload) =
                (random.time(), random.time(), random.pick(&labels), random.pick(&payloads));
            let (end, name, correlation) = (start + ns, random.pick(&texts), random.time() as u32);
            let range = Range {
                start,
                end,
                label,
                payload,
                task: random.pick(&[0, 0, u64::MAX]),
                cut_short: random.below(9) == 0,
            };
            thread.ranges.push(range);
            thread.spans.push(Range { start: end, ..range });
            thread.marks.push(Mark { time: start, label, payload });
            thread.calls.push(Call { start, end, name, correlation });
            thread.overhead.push(Call { start, end, name, correlation: 0 });
            thread.samples.push(Sample { time: start, ns, stack, blocked: ns % 2 == 0 });
            device.work.push(Work {
                start,
                end,
                kind: random.pick(&kinds),
                name,
                bytes: ns,
                process,
                stream: 13,
                correlation,
            });
            counter.values.push((start, ns as f64 / 3.0));
        }
        capture.threads.push(thread);
        capture.devices.push(device);
        capture.counters.push(counter);
    }
    (capture.windows, capture.start_unix_ns, capture.start_monotonic_ns) =
        (vec![(1, 5), (9, 1 << 52)], u64::MAX, 3);
    capture.warn("Something was guessed.");
    capture.finish();
    capture
}

fn bytes(capture: &Capture) -> Vec<u8> {
    let mut bytes = Vec::new();
    capture.write(&mut bytes).unwrap();
    bytes
}

fn events(capture: &Capture) -> usize {
    let on_threads = capture.threads.iter().map(|thread| thread.ranges.len() + thread.calls.len());
    on_threads.chain(capture.devices.iter().map(|device| device.work.len())).sum()
}

const SAVED: &[u8] = include_bytes!("golden/saved-v1.nvtx");
/// `tests/programs/causes.cu` on an H100.
const JOURNAL: &[u8] = include_bytes!("golden/journal-v1.nvtx");

#[test]
fn what_is_saved_comes_back_exactly() {
    for (seed, rows) in (0..50).map(|seed| (seed, seed as usize)).chain([(50, 20_000)]) {
        let capture = sample(seed, rows);
        assert!(Capture::read(bytes(&capture).as_slice()).unwrap() == capture, "seed {seed}");
    }
}

#[test]
fn the_golden_saved_capture_of_version_1_opens_whole() {
    assert_eq!(Capture::read(SAVED).unwrap(), sample(1, 20));
}

#[test]
fn the_golden_journal_of_version_1_opens_whole() {
    let capture = Capture::read(JOURNAL).unwrap();
    let name = |range: &Range| &capture.strings[capture.labels[range.label].name];
    let ranges: Vec<_> = capture.threads.iter().flat_map(|thread| thread.ranges.iter()).collect();
    let parse = ranges.iter().find(|range| name(range) == "parse").unwrap();
    assert_eq!((ranges.len(), (parse.end - parse.start) / 1000), (19, 400));
    assert_eq!(capture.threads.iter().map(|thread| thread.calls.len()).sum::<usize>(), 602);
    assert_eq!(
        (capture.devices[0].work.len(), &capture.strings[capture.devices[0].name]),
        (233, "NVIDIA H100 80GB HBM3")
    );
    assert_eq!(capture.warnings, [""; 0]);
    assert_eq!(Capture::read(bytes(&capture).as_slice()).unwrap(), capture);
}

#[test]
fn a_truncated_file_gives_more_the_more_there_is_and_says_so() {
    for (file, header, step) in [(SAVED, 16, 7), (JOURNAL, 4096, 397)] {
        let mut seen = 0;
        for len in (2..file.len()).step_by(step) {
            match Capture::read(&file[..len]) {
                Ok(capture) => {
                    assert!(capture.warnings.iter().any(|warning| warning.contains("truncated")), "{len}");
                    assert!(events(&capture) >= seen, "{len}");
                    seen = events(&capture);
                }
                Err(error) => {
                    assert!(len < header && matches!(error, ReadError::Truncated), "{len}: {error}")
                }
            }
        }
        assert_eq!(seen, events(&Capture::read(file).unwrap()));
    }
}

#[test]
fn whatever_a_damaged_file_gives_is_sound_enough_to_save_and_read_again() {
    let random = &mut Random(2);
    for file in [SAVED, JOURNAL] {
        for _ in 0..300 {
            let mut damaged = file.to_vec();
            for _ in 0..20 {
                damaged[16 + random.below(file.len() as u64 - 16) as usize] = random.below(256) as u8;
            }
            if let Ok(capture) = Capture::read(damaged.as_slice()) {
                assert_eq!(bytes(&Capture::read(bytes(&capture).as_slice()).unwrap()), bytes(&capture));
            }
        }
    }
}

#[test]
fn other_files_and_newer_formats_are_named() {
    let message = |file: &[u8]| Capture::read(file).unwrap_err().to_string();
    assert!(
        message(b"").contains("not an nvtx-kit capture") && message(b"SQLite format 3\0").contains("not an")
    );
    assert!(message(&[&SAVED[..8], &[2], &SAVED[9..]].concat()).contains("format version 2, newer"));
}

#[test]
fn a_failed_write_spares_the_earlier_file_and_leaves_nothing_behind() {
    let folder = env::temp_dir().join(format!("nvtx-kit-format-{}", process::id()));
    fs::create_dir(&folder).unwrap();
    let path = folder.join("run.nvtx");
    sample(3, 3).save(&path).unwrap();
    let failed =
        replace_file(&path, |file| file.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into())));
    assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (bytes(&sample(3, 3)), 1));
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn one_process_can_be_taken_alone() {
    let (whole, rank) = (sample(4, 10), Some(0));
    let part = whole.only_processes(|process| process.rank == rank);
    assert_eq!((part.processes.len(), events(&part) * 2), (1, events(&whole)));
    assert_eq!((&part.threads[0].ranges, part.devices[0].id), (&whole.threads[1].ranges, 1));
    assert_eq!(Capture::read(bytes(&part).as_slice()).unwrap(), part);
}
