//! The list of programs, their times with no profiler, and their recordings.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{LazyLock, OnceLock};

use nvtx_kit_tests::{data, root};
use nvtx_report::Report;
use serde_json::Value;

/// An entry of `tests/programs/truths/cases.json`. The README beside it describes the fields.
pub(super) struct Case {
    pub(super) name: String,
    pub(super) about: Option<String>,
    pub(super) framework: Option<String>,
    pub(super) recorders: Vec<String>,
    pub(super) is_one_off: bool,
    pub(super) fixes: Vec<Fix>,
}

pub(super) struct Fix {
    pub(super) form: String,
    pub(super) change: String,
    /// Whose recording predicts it.
    pub(super) recorder: String,
    pub(super) question: Question,
}

/// Where the prediction of a fix comes from.
pub(super) enum Question {
    /// The first finding of a kind, of those that name the range or function `at`.
    Finding { kind: String, at: Option<String> },
    /// `cargo nvtx what-if` with these arguments.
    WhatIf(Vec<String>),
}

pub(super) static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let text = fs::read_to_string(root().join("tests/programs/truths/cases.json")).unwrap();
    items(&serde_json::from_str(&text).unwrap()).map(Case::new).collect()
});

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// A time over several rounds, each of which is a new process.
#[derive(Clone, Copy)]
pub(super) struct Measured {
    pub(super) median_ns: f64,
    /// The slowest round less the quickest, as a fraction of the median.
    pub(super) spread: f64,
}

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

impl Case {
    fn new(entry: &Value) -> Self {
        let fix = |fix: &Value| Fix {
            form: text(&fix["form"]).unwrap(),
            change: text(&fix["change"]).unwrap(),
            recorder: text(&fix["recorder"]).unwrap_or_else(|| "ours".to_owned()),
            question: match text(&fix["finding"]) {
                Some(kind) => Question::Finding { kind, at: text(&fix["at"]) },
                None => Question::WhatIf(items(&fix["what_if"]).filter_map(text).collect()),
            },
        };
        Self {
            name: text(&entry["name"]).unwrap(),
            about: text(&entry["about"]),
            framework: text(&entry["framework"]),
            recorders: ["ours".to_owned()]
                .into_iter()
                .chain(items(&entry["also"]).filter_map(text))
                .collect(),
            is_one_off: entry["is_one_off"] == true,
            fixes: items(&entry["fixes"]).map(fix).collect(),
        }
    }

    /// A form's step with no profiler or, if the case is one-off, its whole loop.
    pub(super) fn truth(&self, form: &str) -> Measured {
        self.time("none", form)
    }

    /// The same under a recorder, by the program's own clock.
    pub(super) fn time(&self, recorder: &str, form: &str) -> Measured {
        self.measured(recorder, form, self.is_one_off)
    }

    /// A form's step or, if `is_whole`, its whole loop.
    pub(super) fn measured(&self, recorder: &str, form: &str, is_whole: bool) -> Measured {
        let mut rounds = BTreeMap::<_, Vec<f64>>::new();
        for row in csv::Reader::from_path(data("truths/times.csv")).unwrap().records().map(Result::unwrap) {
            if [&row[0], &row[2], &row[3]] == [&self.name, recorder, form] {
                let ns = &row[if is_whole { 5 } else { 4 }];
                rounds.entry(row[1].to_owned()).or_default().push(ns.parse().unwrap());
            }
        }
        let mut times: Vec<_> = rounds.into_values().map(median).collect();
        assert!(!times.is_empty(), "{} {form} was never timed under `{recorder}`", self.name);
        times.sort_by(f64::total_cmp);
        let median_ns = median(times.iter().copied());
        Measured { median_ns, spread: (times[times.len() - 1] - times[0]) / median_ns }
    }
}

pub(super) fn case(name: &str) -> &'static Case {
    CASES.iter().find(|case| case.name == name).unwrap()
}

/// The recording of a case's flawed form. The tests share each, since loading takes most of their time.
pub(super) fn recording(case: &str, recorder: &str) -> &'static Report {
    static LOADED: LazyLock<BTreeMap<String, OnceLock<Report>>> = LazyLock::new(|| {
        let names =
            |case: &'static Case| case.recorders.iter().map(|recorder| format!("{}.{recorder}", case.name));
        CASES.iter().flat_map(names).map(|name| (name, OnceLock::new())).collect()
    });
    let name = format!("{case}.{recorder}");
    let extension = if recorder.starts_with("nsys") { "sqlite" } else { "nvtx" };
    LOADED[&name].get_or_init(|| Report::load(data(&format!("truths/{name}.{extension}.gz"))).unwrap())
}
