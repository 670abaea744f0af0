//! The keys of JSON and the columns of CSV and Parquet, with their types. They may only be added to.

use std::collections::{BTreeMap, BTreeSet};

use nvtx_report::Table;
use serde_json::Value;

use crate::cases::{self, Cases, EVERY_ROW, GAP};
use crate::snapshot::{self, Interface, only_grew};
use crate::support::{EXECUTABLE, cargo_nvtx, stdout};
use crate::tables;

const NULL: &str = "null";

/// Every path in the JSON of these cases, with each type that it has in any of them.
fn json_schema(Cases(cases): &Cases) -> Interface {
    let mut types = BTreeMap::new();
    for case in cases.iter().filter(|case| case.file.ends_with(".json")) {
        add_types(&mut types, "$", &serde_json::from_str(&case.run()).unwrap());
    }
    types.into_iter().map(|(path, types)| (path, types.into_iter().map(String::from).collect())).collect()
}

fn add_types(types: &mut BTreeMap<String, BTreeSet<&str>>, path: &str, value: &Value) {
    let name = match value {
        Value::Null => NULL,
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| add_types(types, &format!("{path}[]"), item));
            "array"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| add_types(types, &format!("{path}.{key}"), field));
            "object"
        }
    };
    types.entry(path.to_owned()).or_default().insert(name);
}

/// A reader is ready for the promised types and for no other. A key may stop being null.
fn same_types(promised: &[String], current: &[String]) -> bool {
    current.iter().all(|name| promised.contains(name))
        && promised.iter().all(|name| name == NULL || current.contains(name))
}

#[test]
fn a_key_may_not_change_its_type_or_become_null() {
    let types = |names: &str| names.split(' ').map(String::from).collect::<Vec<_>>();
    assert!(same_types(&types("integer null"), &types("integer")));
    for changed in ["float", "integer null", "null"] {
        assert!(!same_types(&types("integer"), &types(changed)), "{changed}");
    }
}

#[test]
fn a_report_keeps_its_json_keys() {
    snapshot::hold("report-json", &json_schema(&cases::reports()), same_types);
}

#[test]
fn a_diff_keeps_its_json_keys() {
    snapshot::hold("diff-json", &json_schema(&cases::diffs()), same_types);
}

#[test]
fn a_prediction_keeps_its_json_keys() {
    snapshot::hold("what-if-json", &json_schema(&cases::predictions()), same_types);
}

#[test]
fn a_sanitizer_report_keeps_its_json_keys() {
    snapshot::hold("sanitizer-json", &json_schema(&cases::sanitizer_logs()), same_types);
}

#[test]
fn a_kernel_profile_keeps_its_json_keys_and_csv_columns() {
    let Some(cases) = cases::kernel_profiles() else { return };
    snapshot::hold("ncu-json", &json_schema(&cases), same_types);
    let csv = cases.0.iter().find(|case| case.file.ends_with(".csv")).unwrap().run();
    snapshot::hold("ncu-csv", &Interface::from([("lines".to_owned(), header(&csv))]), only_grew);
}

fn header(csv: &str) -> Vec<String> {
    csv.lines().next().unwrap_or_default().split(',').map(String::from).collect()
}

#[test]
fn csv_tables_keep_their_columns_in_order() {
    let columns = |arguments: &str| header(&stdout(&mut cargo_nvtx(EXECUTABLE, arguments), 0));
    let mut tables =
        Interface::from([("diff".to_owned(), columns(&format!("diff {GAP} {GAP} --format csv")))]);
    for table in Table::ALL.iter().map(|table| table.as_str()) {
        tables.insert(table.to_owned(), columns(&format!("report {GAP} --table {table}")));
    }
    snapshot::hold("csv", &tables, only_grew);
}

#[test]
fn parquet_tables_keep_their_files_columns_and_types() {
    let mut files = Interface::new();
    for file in tables::export(EVERY_ROW) {
        let columns = file.columns.iter().map(|column| {
            let nullable = if column.self_type().is_optional() { "?" } else { "" };
            let annotation = column.converted_type().to_string();
            let annotation = if annotation == "NONE" { String::new() } else { format!("/{annotation}") };
            format!("{}={}{annotation}{nullable}", column.name(), column.physical_type())
        });
        files.insert(file.path, columns.collect());
    }
    snapshot::hold("parquet", &files, only_grew);
}
