//! What `nsys profile cargo run` exports.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;

use nvtx_kit_tests::{root, tools};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::{TaskRange, assert_balanced, cargo, program, stdout};

// Values of `eventType`.
const CATEGORY: u32 = 33;
const MARK: u32 = 34;
const THREAD_NAME: u32 = 39;
const PUSH_POP: u32 = 59;
const START_END: u32 = 60;

#[derive(Debug)]
struct Event {
    kind: u32,
    name: String,
    registered: bool,
    domain: Option<String>,
    category: Option<u32>,
    color: Option<u32>,
    /// The column that it is in, and its value.
    payload: Option<String>,
    fields: Value,
    start: u64,
    end: u64,
    thread: u64,
    end_thread: Option<u64>,
}

struct Export {
    events: Vec<Event>,
    counters: Vec<(String, f64)>,
}

impl Export {
    /// With `capture`, the program profiles itself as well.
    fn of(mode: &str, capture: bool) -> Option<Self> {
        let nsys = tools::program("nsys")?;
        program();
        let folder = tempfile::tempdir().unwrap();
        let [report, export, saved] =
            ["run.nsys-rep", "run.sqlite", "run.nvtx"].map(|name| folder.path().join(name));
        let mut profile = Command::new(&nsys);
        profile
            .args(["profile", "--trace=nvtx", "--sample=none", "--cpuctxsw=none", "--output"])
            .arg(&report);
        profile.args(cargo("run")).arg(mode).args(capture.then_some(&saved));
        stdout(profile.env("NVTX_HOOKS", "alloc, gc").current_dir(root()));
        stdout(
            Command::new(nsys)
                .args(["export", "--type=sqlite", "--include-json=true", "--output"])
                .args([&export, &report]),
        );
        if capture {
            crate::report::assert_tasks(&nvtx_report::Report::load(saved).unwrap());
        }
        let database = Connection::open(export).unwrap();
        Some(Self { events: events(&database).unwrap(), counters: counters(&database).unwrap_or_default() })
    }

    fn all(&self, kind: u32, name: &str) -> Vec<&Event> {
        self.events.iter().filter(|event| event.kind == kind && event.name == name).collect()
    }

    #[track_caller]
    fn one(&self, kind: u32, name: &str) -> &Event {
        let found = self.all(kind, name);
        assert_eq!(found.len(), 1, "{name}");
        found[0]
    }

    fn category(&self, event: &Event) -> &str {
        let names =
            |it: &&Event| it.kind == CATEGORY && (it.category, &it.domain) == (event.category, &event.domain);
        &self.events.iter().find(names).unwrap().name
    }
}

fn events(database: &Connection) -> rusqlite::Result<Vec<Event>> {
    let query = "SELECT eventType, coalesce(text, value, ''), value IS NOT NULL,
            (SELECT text FROM NVTX_EVENTS d WHERE d.eventType = 75 AND d.domainId = e.domainId), category, color,
            coalesce('u64 ' || uint64Value, 'i64 ' || int64Value, 'f64 ' || doubleValue,
                     'u32 ' || uint32Value, 'i32 ' || int32Value, 'f32 ' || floatValue),
            coalesce(jsonText, 'null'), start, coalesce(end, start), globalTid, endGlobalTid
        FROM NVTX_EVENTS e LEFT JOIN StringIds ON id = textId ORDER BY start";
    let event = |row: &rusqlite::Row<'_>| {
        // Strings come padded to the length that their schema gave them.
        let fields = row.get::<_, String>(7)?.replace("\\u0000", "");
        Ok(Event {
            kind: row.get(0)?,
            name: row.get(1)?,
            registered: row.get(2)?,
            domain: row.get(3)?,
            category: row.get(4)?,
            color: row.get(5)?,
            payload: row.get(6)?,
            fields: serde_json::from_str(&fields).unwrap(),
            start: row.get(8)?,
            end: row.get(9)?,
            thread: row.get(10)?,
            end_thread: row.get(11)?,
        })
    };
    database.prepare(query)?.query_map([], event)?.collect()
}

fn counters(database: &Connection) -> rusqlite::Result<Vec<(String, f64)>> {
    let query = "SELECT value, coalesce(intVal, doubleVal) FROM GENERIC_EVENTS JOIN GENERIC_EVENT_DATA USING (genericEventId)
        JOIN GENERIC_EVENT_TYPES USING (typeId) JOIN StringIds ON id = nameId ORDER BY timestamp";
    database.prepare(query)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

fn features() -> Option<&'static Export> {
    static EXPORT: LazyLock<Option<Export>> = LazyLock::new(|| Export::of("features", false));
    EXPORT.as_ref()
}

fn inside(inner: &Event, outer: &Event) -> bool {
    inner.thread == outer.thread && outer.start <= inner.start && inner.end <= outer.end
}

#[test]
fn names_domains_categories_colours_and_nesting() {
    let Some(export) = features() else { return };
    let names = [
        "annotated::features::Model::step",
        "upload",
        "read 32 rows",
        "annotated::features::Model<f32>::scale<2>",
    ];
    let ranges @ [step, upload, read, scale] = names.map(|name| export.one(PUSH_POP, name));
    assert!(inside(upload, step) && inside(read, upload) && inside(scale, read));
    assert_eq!(
        ranges.map(|range| range.domain.as_deref().unwrap()),
        ["annotated", "annotated", "annotated", "solver"]
    );
    assert_eq!(ranges.map(|range| range.registered), [true, true, false, true]);
    let colors = [nvtx::Color::of(names[0]).argb(), 0xff00_8080, 0xff01_0203];
    assert_eq!([step, upload, read].map(|range| range.color.unwrap()), colors);
    assert_eq!(
        (export.category(upload), export.category(read), read.category),
        ("host to device", "io", Some(5))
    );
    assert_eq!(
        (upload.payload.as_deref(), export.one(MARK, "global").domain.as_deref()),
        (Some("u64 32"), None)
    );
}

#[test]
fn awkward_text_and_guards_out_of_order() {
    let Some(export) = features() else { return };
    assert!(export.one(MARK, "日本語 🦀␀after").registered && export.one(MARK, "layer 7").registered);
    export.one(MARK, &"long ".repeat(12_800));
    let second = export.one(PUSH_POP, "dropped second");
    assert!(
        inside(export.one(MARK, "between the drops"), second)
            && inside(second, export.one(PUSH_POP, "dropped first"))
    );
}

#[test]
fn payloads_fields_and_counters() {
    let Some(export) = features() else { return };
    for payload in ["u64 1099511627776", "i64 -1099511627776", "f64 0.25", "u32 7", "i32 -7", "f32 0.5"] {
        assert_eq!(export.one(MARK, &payload[..3]).payload.as_deref(), Some(payload));
    }
    let fields: Vec<_> = export.all(MARK, "fields").iter().map(|mark| mark.fields.clone()).collect();
    let expected = |dtype| json!({"rows": 3, "dtype": dtype, "offset": -2, "scale": 1.5});
    assert_eq!(fields, [expected("é"), expected("a name of more than 16 bytes")]);
    let counters: Vec<_> = export.counters.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    assert_eq!(counters[..3], [("queued", 3.0), ("queued", 5.0), ("loss", 0.125)]);
}

#[test]
fn lists_options_and_formatted_values_are_text() {
    let Some(export) = features() else { return };
    let expected = json!({"shape": "[2,3]", "waited": 5000, "some": 1, "none": "null", "peer": "127.0.0.1", "span": "1..2"});
    assert_eq!(export.one(MARK, "values").fields, expected);
}

#[test]
fn a_result_is_on_its_range_or_on_one_mark_inside_it() {
    let Some(export) = features() else { return };
    let carried = |event: &Event| event.payload.clone().map_or(event.fields.clone(), Value::from);
    for (kind, name, on_range, on_mark) in [
        (PUSH_POP, "counted", json!({"payload": 12}), None),
        (PUSH_POP, "ended late", Value::Null, None),
        (PUSH_POP, "replaced", json!("i32 1"), Some(json!("i32 2"))),
        (PUSH_POP, "ended early", json!({"id": 1}), Some(json!({"state": "done"}))),
        (PUSH_POP, "parse", json!("u64 7"), Some(json!({"ok": 0}))),
        (START_END, "in queue", json!({"id": 2}), Some(json!({"batch": "[2,3]"}))),
        (START_END, "reply", json!({"id": 8}), Some(json!({"bytes": 64}))),
    ] {
        let (range, marks) = (export.one(kind, name), export.all(MARK, name));
        assert_eq!(carried(range), on_range, "{name}");
        assert_eq!(Vec::from_iter(marks.iter().map(|mark| carried(mark))), Vec::from_iter(on_mark), "{name}");
        assert!(marks.iter().all(|mark| (range.start..=range.end).contains(&mark.start)), "{name}");
    }
    assert!(inside(export.one(MARK, "reply"), export.all(PUSH_POP, "reply")[1]));
    assert_eq!(export.one(START_END, "in queue").end_thread, Some(export.one(MARK, "in queue").thread));
}

#[test]
fn threads_are_named_and_a_span_crosses_them() {
    let Some(export) = features() else { return };
    let thread = |name| export.one(THREAD_NAME, name).thread;
    let (main, worker) = (thread("main"), thread("a worker with a long name"));
    assert_eq!(export.one(PUSH_POP, "on the worker").thread, worker);
    assert_eq!(export.one(PUSH_POP, "on the renamed").thread, thread("renamed"));
    let span = export.one(START_END, "handed over");
    assert!(main != worker && (span.thread, span.end_thread) == (main, Some(worker)));
}

#[test]
fn futures_and_tracing() {
    let Some(export) = features() else { return };
    let name = "annotated::features::fetch";
    let (life, polls, extension) =
        (export.one(START_END, name), export.all(PUSH_POP, name), export.all(PUSH_POP, "extension"));
    assert!(polls.len() == 3 && polls.iter().all(|poll| inside(poll, life)));
    assert!(extension.len() == 2 && inside(extension[0], polls[1]) && inside(extension[1], polls[2]));

    let (entries, event) = (export.all(PUSH_POP, "span"), export.one(MARK, "missed 3 times"));
    assert!(entries.len() >= 2 && entries.iter().all(|entry| entry.fields == json!({"layers": 12})));
    assert_eq!(
        (export.category(entries[0]), export.category(event), &event.fields),
        ("INFO", "WARN", &json!({"key": 4}))
    );
}

#[test]
fn hooks_turned_on_by_the_environment() {
    let Some(export) = features() else { return };
    let blocks = ["alloc", "realloc", "free"].map(|name| export.one(PUSH_POP, name));
    assert_eq!(
        blocks.map(|block| block.payload.as_deref().unwrap()),
        ["u64 4194304", "u64 8388608", "u64 8388608"]
    );
    let live: Vec<_> = export
        .counters
        .iter()
        .filter(|counter| counter.0 == "live bytes")
        .map(|it| it.1 as u64 >> 20)
        .collect();
    assert_eq!(live, [4, 8, 0]);

    let pauses = ["drop alloc::vec::Vec<u8>", "full collection", "incremental collection"]
        .map(|name| export.one(PUSH_POP, name));
    assert!(pauses.iter().all(|pause| pause.domain.as_deref() == Some("gc")) && inside(blocks[2], pauses[0]));
    assert_eq!(blocks[0].domain.as_deref(), Some("alloc"));
    let freed = pauses[1].fields["bytes_freed"].as_u64().unwrap();
    assert!(freed >= 64 && export.one(MARK, "the collector freed").payload == Some(format!("u64 {freed}")));
    assert_eq!(export.all(PUSH_POP, "waiting for arena").len(), 2);
}

#[test]
fn a_thousand_tasks_leave_every_stack_balanced_in_nsight_and_our_recorder_at_once() {
    let Some(export) = Export::of("tasks", true) else { return };
    let lives = export.all(START_END, "task");
    assert!(lives.len() == 1_000 && lives.iter().all(|life| life.end > life.start));
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for event in export
        .events
        .iter()
        .filter(|event| event.kind == PUSH_POP && event.domain.as_deref() == Some("annotated"))
    {
        let id = event.payload.as_ref().unwrap()["u64 ".len()..].parse().unwrap();
        threads.entry(event.thread).or_default().push(TaskRange {
            name: event.name.clone(),
            start: event.start,
            end: event.end,
            id,
        });
    }
    assert_balanced(threads.into_values().collect());
}
