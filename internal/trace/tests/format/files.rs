//! The golden files, which are never written again, and what becomes of them when they are cut or damaged.

use std::fs;
use std::io::{self, Write};

use nvtx_trace::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::describe::describe;
use crate::{read, seeded, write};

/// These two hold the same capture.
const SAVED_V1: &[u8] = include_bytes!("../golden/saved-v1.nvtx");
pub(crate) const SAVED_V2: &[u8] = include_bytes!("../golden/saved-v2.nvtx");
/// `tests/programs/causes.cu` on an H100.
const JOURNAL_V1: &[u8] = include_bytes!("../golden/journal-v1.nvtx");
/// What `journal::one_of_everything` writes.
const JOURNAL_V2: &[u8] = include_bytes!("../golden/journal-v2.nvtx");

fn count_events(capture: &Capture) -> usize {
    let on_threads = capture.threads.iter().map(|thread| thread.ranges.len() + thread.calls.len());
    on_threads.chain(capture.devices.iter().map(|device| device.work.len())).sum()
}

#[test]
fn the_saved_captures_of_both_versions_open_whole() {
    for file in [SAVED_V1, SAVED_V2] {
        assert_eq!(describe(&read(file)), include_str!("../golden/saved.txt"));
    }
}

#[test]
fn the_journal_of_version_2_opens_whole() {
    let capture = read(JOURNAL_V2);
    assert_eq!(describe(&capture), include_str!("../golden/journal-v2.txt"));
    assert_eq!(read(&write(&capture)), capture);
}

#[test]
fn a_gpu_journal_of_version_1_opens_whole() {
    let capture = read(JOURNAL_V1);
    let name = |range: &Range| &capture.strings[capture.labels[range.label].name];
    let ranges: Vec<_> = capture.threads.iter().flat_map(|thread| &thread.ranges).collect();
    let parse = ranges.iter().find(|range| name(range) == "parse").unwrap();
    assert_eq!((ranges.len(), (parse.end - parse.start) / 1000), (19, 400));
    assert_eq!(capture.threads.iter().map(|thread| thread.calls.len()).sum::<usize>(), 602);
    let device = &capture.devices[0];
    assert_eq!((device.work.len(), &capture.strings[device.name]), (233, "NVIDIA H100 80GB HBM3"));
    assert_eq!(capture.warnings, []);
    assert_eq!(read(&write(&capture)), capture);
}

/// Version 0.1.0 recorded `tests/programs/every_event.c`, and saved what it read from that journal.
#[test]
fn a_journal_of_version_1_gives_what_its_own_release_read_from_it() {
    let journal = read(include_bytes!("../golden/every-event-journal-v1.nvtx"));
    let saved = read(include_bytes!("../golden/every-event-saved-v1.nvtx"));
    assert_eq!(describe(&journal), describe(&saved));
    assert!(journal.counters().count() > 0 && journal.threads.iter().any(|thread| !thread.spans.is_empty()));
}

#[test]
fn a_truncated_file_gives_more_the_more_there_is_and_says_so() {
    for (file, header, step) in
        [(SAVED_V1, 16, 7), (SAVED_V2, 16, 7), (JOURNAL_V1, 4096, 397), (JOURNAL_V2, 4096, 29)]
    {
        let mut seen = 0;
        for len in (2..file.len()).step_by(step) {
            match Capture::read(&file[..len]) {
                Ok(capture) => {
                    assert!(capture.warnings.contains(&Warning::Truncated), "{len}");
                    assert!(!capture.warnings.contains(&Warning::DamagedInPart), "{len}");
                    assert!(count_events(&capture) >= seen, "{len}");
                    seen = count_events(&capture);
                }
                Err(error) => {
                    assert!(len < header && matches!(error, ReadError::Truncated), "{len}: {error}")
                }
            }
        }
        assert_eq!(seen, count_events(&read(file)));
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn whatever_a_damaged_file_gives_is_sound_enough_to_save_and_read_again(
        file in select(vec![0, 1, 2, 3]),
        damage in vec(any::<(Index, u8)>(), 1..20),
    ) {
        let mut file = [SAVED_V1, SAVED_V2, JOURNAL_V1, JOURNAL_V2][file].to_vec();
        // Most of a journal is room that was never filled, where damage does nothing.
        let in_use: Vec<_> = (16..file.len()).filter(|&at| file[at] != 0 || file[at - 1] != 0).collect();
        for (place, byte) in damage {
            file[*place.get(&in_use)] = byte;
        }
        if let Ok(capture) = Capture::read(file.as_slice()) {
            prop_assert!(write(&read(&write(&capture))) == write(&capture));
        }
    }
}

#[test]
fn other_files_and_newer_formats_are_named() {
    let message = |file: &[u8]| Capture::read(file).unwrap_err().to_string();
    assert!(message(b"").contains("not an nvtx-kit capture"));
    assert!(message(b"SQLite format 3\0").contains("not an nvtx-kit capture"));
    for file in [SAVED_V2, JOURNAL_V2] {
        assert!(message(&[&file[..8], &[3], &file[9..]].concat()).contains("format version 3, newer"));
    }
}

#[test]
fn a_failed_write_spares_the_earlier_file_and_leaves_nothing_behind() {
    let (folder, capture) = (tempfile::tempdir().unwrap(), read(SAVED_V2));
    let path = folder.path().join("run.nvtx");
    capture.save(&path).unwrap();
    let failed =
        replace_file(&path, |file| file.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into())));
    assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (write(&capture), 1));
}

#[test]
fn one_process_can_be_taken_alone() {
    let whole = read(SAVED_V2);
    let part = whole.only_processes(|process| process.rank == Some(0));
    assert_eq!((part.processes.len(), count_events(&part) * 2), (1, count_events(&whole)));
    assert_eq!((&part.threads[0].ranges, part.devices[0].ordinal), (&whole.threads[1].ranges, 1));
    assert_eq!(read(&write(&part)), part);
}
