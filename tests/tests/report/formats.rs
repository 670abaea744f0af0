//! Text, JSON, CSV and HTML show the same rows.

use nvtx_kit_tests::data;
use nvtx_report::{Layout, Loader, Report, Table};
use nvtx_trace::{Capture, Range};
use serde_json::{Map, Value};
use tempfile::TempDir;

use crate::job::{STEPS, job};

const EVERYTHING: Layout = Layout::new().width(1000).rows(usize::MAX).gaps(usize::MAX);

/// The page lists this many of the longest gaps.
const GAPS_IN_HTML: usize = 50;

type Record = Map<String, Value>;

/// One report in each format.
struct Formats<'a> {
    report: &'a Report,
    json: Value,
    text: String,
    html: String,
}

impl<'a> Formats<'a> {
    fn of(report: &'a Report) -> Self {
        let mut json = Vec::new();
        report.write_json(&mut json, &EVERYTHING).unwrap();
        let json = serde_json::from_slice(&json).unwrap();
        Self { report, json, text: report.to_text(&EVERYTHING), html: report.to_html() }
    }

    fn csv_rows(&self, table: Table) -> Vec<Vec<(String, String)>> {
        let mut bytes = Vec::new();
        self.report.write_csv(&mut bytes, table, &EVERYTHING).unwrap();
        let mut reader = csv::Reader::from_reader(&bytes[..]);
        let keys = reader.headers().unwrap().clone();
        let cells =
            |row: csv::StringRecord| keys.iter().zip(&row).map(|(k, v)| (k.into(), v.into())).collect();
        reader.records().map(|row| cells(row.unwrap())).collect()
    }

    /// A table's rows. Those that JSON nests in a device are given its index.
    fn json_rows(&self, table: Table) -> Vec<Record> {
        let of_devices = |key: &'static str| {
            objects(&self.json["devices"]).into_iter().enumerate().flat_map(move |(index, device)| {
                objects(&device[key]).into_iter().map(move |row| with(row, "device_index", index.into()))
            })
        };
        match table {
            Table::Causes | Table::Gaps => of_devices(table.as_str()).collect(),
            Table::Warnings => {
                let warnings = self.json["warnings"].as_array().unwrap();
                warnings.iter().map(|warning| with(Record::new(), "warning", warning.clone())).collect()
            }
            Table::Steps => vec![Record::new(); self.json["steps"]["count"].as_u64().unwrap_or(0) as usize],
            _ => objects(&self.json[table.as_str()]),
        }
    }

    fn html_section(&self, id: &str) -> &str {
        between(&self.html, &format!("<section id={id}>"), "</section>").pop().unwrap_or_default()
    }

    /// The rows of a table as HTML shows them, each as its words with two spaces between cells.
    fn html_rows(&self, table: Table) -> Vec<String> {
        let rows = match table {
            Table::Devices => between(&self.html, "<div class='card pad device'>", "<div class=stack>"),
            Table::Warnings => {
                between(between(&self.html, "=Warnings>", "</ul>").pop().unwrap_or(""), "<li>", "</li>")
            }
            Table::Findings => between(self.html_section("findings"), "<h3>", "</article>"),
            Table::Steps => between(self.html_section("steps"), "title='Step ", "'"),
            Table::HostStacks => {
                between(self.html_section("stacks"), "<details><summary><span class=num>", "</ol>")
            }
            _ => {
                let mut rows = between(self.html_section(html_id(table)), "<tr ", "</tr>");
                // Only the page breaks a row down by GPU.
                rows.retain(|row| !row.contains(" data-gpu>"));
                // It also has a row for each part of a slow call.
                rows.retain(|row| table != Table::SlowestCalls || row.contains("data-depth=0"));
                rows
            }
        };
        rows.into_iter().map(words).collect()
    }

    /// The same for text.
    fn text_rows(&self, table: Table) -> Vec<String> {
        let lines =
            |keep: fn(&str) -> bool| self.text.lines().filter(|line| keep(line)).map(Into::into).collect();
        match table {
            Table::Devices => lines(|line| line.contains(": busy ")),
            Table::Gaps => lines(|line| line.contains(" ms, from ")),
            Table::Warnings => self.under("Warnings"),
            Table::Causes => self.under("Why the GPU waited"),
            Table::Waits => self.under("What the host waited for").into_iter().skip(1).collect(),
            Table::CriticalPath => self.under("Critical path"),
            Table::SlowestCalls => {
                let headings = self.text.lines().filter(|line| line.starts_with("Slow"));
                let rows =
                    |heading| self.under(heading).into_iter().map(move |row| format!("{heading}{row}"));
                headings.flat_map(rows).collect()
            }
            Table::HotFunctions => self
                .under("What the host ran")
                .into_iter()
                .skip(1)
                .take_while(|line| !line.contains("hottest path"))
                .collect(),
            Table::Findings => {
                self.under("What to do").chunks_exact(3).map(|lines| lines.join("  ")).collect()
            }
            _ => match between(self.html_section(html_id(table)), "<h2 tabindex=-1>", " <small>").pop() {
                Some(title) => self.under(&format!("{title}  ")),
                None => Vec::new(),
            },
        }
    }

    /// The indented lines under every heading that starts like this.
    fn under(&self, heading: &str) -> Vec<String> {
        let (mut is_under, mut found) = (false, Vec::new());
        for line in self.text.lines().filter(|line| !line.is_empty()) {
            if !line.starts_with(' ') {
                is_under = line.starts_with(heading);
            } else if is_under {
                found.push(line.to_owned());
            }
        }
        found
    }

    fn assert_csv_is_json(&self, table: Table) {
        let mut records = self.json_rows(table);
        if table == Table::Gaps {
            let parts = |gap: Record| {
                objects(&gap["parts"])
                    .into_iter()
                    .map(move |part| gap.clone().into_iter().chain(part).collect())
            };
            records = records.into_iter().flat_map(parts).collect();
        }
        let rows = self.csv_rows(table);
        assert_eq!(rows.len(), records.len(), "{table:?}");
        if table == Table::Steps {
            let flagged =
                |key: &str| rows.iter().filter(|row| row.contains(&(key.into(), "true".into()))).count();
            let listed = |key: &str| self.json["steps"][key].as_array().map_or(0, Vec::len);
            return assert_eq!(["warm_up", "outlier"].map(flagged), ["warm_up", "outliers"].map(listed));
        }
        for (row, record) in rows.iter().zip(&records) {
            for (key, cell) in row {
                match &record[key] {
                    Value::Null => assert_eq!(cell, "", "{table:?} {key}"),
                    Value::String(text) => assert_eq!(cell, text, "{table:?} {key}"),
                    other => {
                        assert_eq!(&serde_json::from_str::<Value>(cell).unwrap(), other, "{table:?} {key}")
                    }
                }
            }
        }
    }

    fn assert_people_see_json(&self, table: Table) {
        let (mut records, html) = (self.json_rows(table), self.html_rows(table));
        if table == Table::Findings {
            records.iter_mut().for_each(|finding| self.keep_the_saving_that_is_shown(finding));
        }
        if table == Table::Waits {
            // People are shown the function in place of its range, and the evidence only if it is weak.
            records.iter_mut().for_each(|wait| wait.retain(|key, _| key != "range" && key != "evidence"));
        }
        match table {
            // Text sums these up, and has no row for each.
            Table::Steps if records.is_empty() => {}
            Table::Steps => assert!(self.text.contains(&format!("\n{} steps", records.len()))),
            Table::HostStacks => {}
            _ => assert_rows(table, "text", &records, self.text_rows(table)),
        }
        if table == Table::Gaps {
            records.sort_by_key(|gap| gap["start_ns"].as_i64().unwrap() - gap["end_ns"].as_i64().unwrap());
            records.truncate(GAPS_IN_HTML);
        }
        assert_rows(table, "HTML", &records, html);
    }

    /// Of a saving that every step has, people are shown the step that it would leave.
    fn keep_the_saving_that_is_shown(&self, finding: &mut Record) {
        let step_saving_ns = finding["step_saving_ns"].as_u64().filter(|&ns| ns > 0);
        let step_ns = self.json["steps"]["unprofiled_ns"].as_u64().filter(|_| finding["recurring"] == true);
        if let Some((step_ns, saving_ns)) = step_ns.zip(step_saving_ns) {
            finding["saving_ns"] = (step_ns - saving_ns).into();
        }
    }
}

fn html_id(table: Table) -> &'static str {
    match table {
        Table::Api => "calls",
        Table::HotFunctions => "stacks",
        _ => table.as_str(),
    }
}

/// Each record has a row of its own, with its names and its main time.
fn assert_rows(table: Table, format: &str, records: &[Record], mut rows: Vec<String>) {
    assert_eq!(rows.len(), records.len(), "{table:?} in {format}: {rows:#?}");
    for record in records {
        let names = ["name", "function", "range", "before", "after", "evidence", "warning"];
        let names: Vec<_> = names.iter().filter_map(|key| record.get(*key)?.as_str()).collect();
        let ns = |key: &str| record.get(key)?.as_u64();
        let length = ns("end_ns").zip(ns("start_ns")).map(|(end, start)| end - start);
        let time = ["saving_ns", "total_ns", "own_ns", "ns", "busy_ns", "gpu_ns"]
            .into_iter()
            .find_map(ns)
            .or(length);
        let shows = |row: &String| {
            // People are shown a kernel by its function, and a copy's direction with spaces.
            let has = |name: &&str| {
                let name = name.split(['(', '<']).next().unwrap().trim_start_matches("void ");
                row.replace('_', " ").contains(&name.replace('_', " ").replace('`', "")) || row.contains(name)
            };
            names.iter().all(has) && time.is_none_or(|ns| ns == 0 || has_time(row, ns))
        };
        let found = rows.iter().position(shows);
        rows.remove(found.unwrap_or_else(|| panic!("{table:?} in {format} lacks {record:?}: {rows:#?}")));
    }
}

/// Whether some time in the words is `ns`, to three digits.
fn has_time(words: &str, ns: u64) -> bool {
    let words: Vec<_> = words.split_whitespace().collect();
    words.windows(2).any(|pair| {
        let unit =
            ["ns", "µs", "ms", "s"].iter().position(|unit| *unit == pair[1].trim_end_matches([',', '.']));
        let shown =
            unit.zip(pair[0].parse::<f64>().ok()).map(|(unit, value)| value * 1000_f64.powi(unit as i32));
        shown.is_some_and(|shown| (shown - ns as f64).abs() <= ns as f64 / 199.0)
    })
}

fn objects(list: &Value) -> Vec<Record> {
    list.as_array().unwrap().iter().map(|row| row.as_object().unwrap().clone()).collect()
}

fn with(mut record: Record, key: &str, value: Value) -> Record {
    record.insert(key.into(), value);
    record
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

/// Markup as the text that it shows.
fn words(html: &str) -> String {
    let html = html.replace("<code>", "").replace("</code>", "");
    let shown: Vec<_> = html.split('<').map(|piece| piece.rsplit('>').next().unwrap()).collect();
    "<>\"'&"
        .chars()
        .fold(shown.join("  "), |text, c| text.replace(&format!("&#{};", c as u32), &c.to_string()))
}

fn assert_formats_agree(report: &Report) {
    let formats = Formats::of(report);
    for &table in Table::ALL {
        formats.assert_csv_is_json(table);
        formats.assert_people_see_json(table);
    }
    if let Some(straggler) = report.straggler() {
        assert_eq!(formats.json["straggler"]["rank"], straggler.rank);
        assert!(formats.text.contains(&straggler.to_string()));
        assert!(words(between(&formats.html, "<main>", "<section")[0]).contains(&straggler.to_string()));
    }
}

#[test]
fn every_table_has_the_same_rows_in_every_format() {
    let folder = TempDir::new().unwrap();
    let paths = [0, 1, 2].map(|rank| {
        let path = folder.path().join(rank.to_string());
        Report::new(job([rank], |_| "step".into())).save(&path).unwrap();
        path
    });
    let (together, apart) = (Report::new(job(0..3, |_| "step".into())), Loader::new().load(&paths).unwrap());
    let formats = Formats::of(&together);
    for &table in Table::ALL {
        assert!(!formats.json_rows(table).is_empty(), "the job has no rows for {table:?}");
    }
    assert_eq!(objects(&formats.json["ranks"]).len(), 3);
    for report in [&together, &apart] {
        assert_eq!(report.straggler().unwrap().rank, 1);
        assert_formats_agree(report);
    }
}

#[test]
fn the_formats_agree_on_a_real_recording() {
    assert_formats_agree(&Report::load(data("nsys/causes.sqlite")).unwrap());
}

#[test]
fn every_list_in_json_is_a_table() {
    let json: Record = serde_json::from_str(&Report::new(Capture::default()).to_json()).unwrap();
    for (key, _) in json.iter().filter(|(_, value)| value.is_array()) {
        assert_eq!(key.parse::<Table>().unwrap().as_str(), key);
    }
}

#[test]
fn people_see_numbered_steps_as_one_cause_and_programs_see_each() {
    let report = Report::new(job([0], |step| format!("ProfilerStep#{step}")));
    let formats = Formats::of(&report);
    for rows in [formats.text_rows(Table::Causes), formats.html_rows(Table::Causes)] {
        let in_steps: Vec<_> =
            rows.iter().filter(|row| row.contains("host code") && row.contains("ProfilerStep")).collect();
        assert!(
            matches!(in_steps[..], [row] if row.contains("every step") && !row.contains('#')),
            "{rows:#?}"
        );
    }
    assert_eq!(formats.text_rows(Table::Causes).len(), formats.html_rows(Table::Causes).len());
    let causes = formats.json_rows(Table::Causes);
    let in_steps = causes.iter().filter(|row| row["cause"] == "host" && row["range"] != "load");
    assert_eq!(in_steps.count() as u64, STEPS - 1, "no gap comes before the first work");
}

#[test]
fn people_see_folded_names_as_one_row_and_programs_see_each() {
    let mut capture = job([0], |_| "step".into());
    // They fill most of one step's `load`, so that they are blamed for a gap.
    for (id, start) in (0..1500).zip((1_020_000..).step_by(50)) {
        let name = capture.intern(&format!("request {id}"));
        let label = capture.intern_label(nvtx_trace::Label { name, ..Default::default() });
        capture.threads[0].ranges.push(Range { start, end: start + 50, label, ..Range::default() });
    }
    let report = Report::new(capture);
    let formats = Formats::of(&report);
    let requests =
        |rows: Vec<String>| rows.into_iter().filter(|row| row.contains("request ")).collect::<Vec<_>>();
    for table in [Table::Ranges, Table::Tree, Table::Causes] {
        for rows in [requests(formats.text_rows(table)), requests(formats.html_rows(table))] {
            assert!(matches!(&rows[..], [row] if row.contains("request {id}")), "{table:?}: {rows:#?}");
        }
        formats.assert_csv_is_json(table);
        let each = formats.json_rows(table).into_iter().map(|row| Value::from(row).to_string());
        assert_eq!(requests(each.collect()).len(), 1500, "{table:?}");
    }
    for shown in [&formats.text, &words(&formats.html)] {
        assert!(shown.contains("request {id} stands for more than 1,000 names"));
    }
    assert_eq!(report.range("request 7").unwrap().total_ns, 50);
}
