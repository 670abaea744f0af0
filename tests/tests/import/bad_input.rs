//! Whatever cannot be read gets one line that names the file and the cause.

use std::fs::{self, File};
use std::io::{self, Read};

use nvtx_report::{ErrorKind, import};
use nvtx_trace::Warning;
use tempfile::TempDir;

use crate::nsys::edited_file;
use crate::pytorch::TRAINING;
use crate::{assert_warns, bytes, gzip, open};

#[track_caller]
fn assert_refused(content: &[u8], kind: ErrorKind, words: &str) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("input.json");
    fs::write(&path, content).unwrap();
    let error = import::open(&path).unwrap_err();
    let message = error.to_string();
    assert!(message.contains(words) && message.contains("input.json: "), "{message}");
    assert!(!message.contains(char::is_control), "{message:?}");
    assert_eq!((error.kind(), error.path()), (kind, Some(&*path)), "{message}");
}

#[test]
fn things_that_are_not_traces() {
    use ErrorKind::{Unrecognized, Unsupported};
    assert_refused(b"", Unrecognized, "empty");
    assert_refused(b"\xef\xbb\xbf \r\n", Unrecognized, "empty");
    assert_refused(&gzip(b""), Unrecognized, "empty");
    assert_refused(b"name,count\nstep,3\n", Unrecognized, "not an nvtx-kit capture");
    assert_refused(b"[INFO] starting: done", Unrecognized, "not a");
    assert_refused(
        b"{\"name\": \"app\", \"\x1b[31m\": 1}",
        Unrecognized,
        "no `traceEvents` array, but `name`",
    );
    assert_refused(br#"{"traceEvents": 3}"#, Unrecognized, "no `traceEvents` array");
    assert_refused(br#"[1, {"a": 2}]"#, Unrecognized, "holds no events");
    assert_refused(br#"{"schema_version": 1, "ranges": []}"#, Unrecognized, "a JSON report");
    assert_refused(b"U3w[END]NVIDIA Nsight Systems Stream 2025.3", Unsupported, "QdstrmImporter");
    assert_refused(b"NVR\0\x02\0\0\0", Unsupported, "Nsight Compute");
    assert_refused(b"\xff\xfe{\0}\0", Unsupported, "UTF-16");
    assert_refused(&gzip(&gzip(b"[]")), Unsupported, "gzipped twice");
}

#[test]
fn a_missing_file_and_a_folder() {
    let folder = TempDir::new().unwrap();
    let missing = import::open(folder.path().join("absent")).unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Io(io::ErrorKind::NotFound));
    assert!(import::open(folder.path()).unwrap_err().to_string().contains("a folder"));
}

#[test]
fn another_kind_of_sqlite() {
    let folder = TempDir::new().unwrap();
    for (table, kind, words) in [
        ("albums", ErrorKind::Unrecognized, "the table albums"),
        ("StringTable", ErrorKind::Unsupported, "nvprof"),
    ] {
        let path = folder.path().join(table);
        rusqlite::Connection::open(&path)
            .unwrap()
            .execute(&format!("CREATE TABLE {table} (id)"), [])
            .unwrap();
        assert_refused(&fs::read(path).unwrap(), kind, words);
    }
}

#[test]
fn damaged_sqlite() {
    let mut export = bytes("nsys/causes.sqlite");
    for length in [10, 50, 100, 4096, export.len() / 2, export.len() - 1] {
        assert_refused(&export[..length], ErrorKind::Damaged, &format!("truncated, with {length} of"));
    }
    assert_refused(&gzip(&export)[..9000], ErrorKind::Damaged, "gzip file is truncated");
    // The first page lists the tables. Make it its own last child.
    let mut looped = export.clone();
    assert_eq!(looped[100], 5, "an interior page");
    looped[108..112].copy_from_slice(&1_u32.to_be_bytes());
    assert_refused(&looped, ErrorKind::Damaged, "corrupt");
    export[100..].fill(0x55);
    assert_refused(&export, ErrorKind::Damaged, "corrupt");
}

#[test]
fn damaged_json() {
    let trace = bytes(TRAINING);
    assert_refused(&trace[..200], ErrorKind::Damaged, "truncated before its first whole event");
    assert_refused(&gzip(&trace)[..12], ErrorKind::Damaged, "truncated");
    assert_refused(br#"{"traceEvents": [{"ph" "X"}]}"#, ErrorKind::Damaged, "malformed at byte 23");
    let mut archive = gzip(&trace);
    let checksum = archive.len() - 6;
    archive[checksum] ^= 1;
    assert_refused(&archive, ErrorKind::Damaged, "gzip file is corrupt");
    assert_warns(&import::read(&*trace.repeat(2)).unwrap(), "follows the end of the trace");
    assert_warns(&import::read(&br#"{"traceEvents": []}"#[..]).unwrap(), "holds no ranges");
}

#[test]
fn our_own_captures() {
    let capture = open(TRAINING);
    let mut saved = Vec::new();
    capture.write(&mut saved).unwrap();
    assert!(import::read(&*saved).unwrap() == capture);
    assert!(import::read(&*gzip(&saved)).unwrap() == capture);
    assert!(import::read(&saved[..saved.len() - 100]).unwrap().warnings.contains(&Warning::Truncated));
    assert_refused(&saved[..10], ErrorKind::Damaged, "truncated");
    saved[8] = 200;
    assert_refused(&saved, ErrorKind::Unsupported, "format version 200");
}

#[test]
fn limits_are_enforced_without_reading_on() {
    let endless = br#"{"traceEvents": [{"name": ""#.chain(io::repeat(b'a'));
    let error = import::read(endless).unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains("64 MiB"), "{error}");

    let folder = TempDir::new().unwrap();
    let sparse = folder.path().join("sparse");
    fs::write(&sparse, "[").unwrap();
    File::options().write(true).open(&sparse).unwrap().set_len(257 << 30).unwrap();
    assert!(import::open(sparse).unwrap_err().to_string().contains("limit of 256 GiB"));
}

#[test]
fn no_one_value_may_take_unbounded_memory() {
    let (_folder, path) =
        edited_file("nsys/causes.sqlite", "UPDATE NVTX_EVENTS SET text = zeroblob(65 << 20) WHERE rowid = 1");
    let error = import::open(path).unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains("a row"), "{error}");

    // Each argument makes a counter whose name repeats the event's.
    let (name, arguments) = ("n".repeat(1 << 20), r#""a": 1, "#.repeat(70));
    let counters = format!(r#"[{{"ph": "C", "ts": 1, "name": "{name}", "args": {{{arguments}}}}}]"#);
    assert_refused(&gzip(counters.as_bytes()), ErrorKind::TooLarge, "counter names is over 64 MiB");
}

#[test]
fn what_is_only_odd_is_within_the_limits() {
    let deep = format!(
        r#"[{{"ph": "i", "ts": 1, "args": {{"a": {}{}}}}}]"#,
        "[".repeat(1 << 20),
        "]".repeat(1 << 20)
    );
    assert_eq!(import::read(deep.as_bytes()).unwrap().threads[0].events.marks().count(), 1);
    let (_folder, path) =
        edited_file("nsys/causes.sqlite", "UPDATE NVTX_EVENTS SET rowid = rowid + (1 << 50)");
    assert_eq!(import::open(path).unwrap().threads[0].ranges.len(), 18);
}
