//! Finds where an output departs from the released one. New JSON keys and CSV columns are no departure.

use serde_json::Value;

/// The first line that differs.
pub(crate) fn text(released: &str, current: &str) -> Option<String> {
    let (mut released, mut current) = (released.split_inclusive('\n'), current.split_inclusive('\n'));
    for number in 1.. {
        match (released.next(), current.next()) {
            (None, None) => break,
            (old, new) if old == new => {}
            (old, new) => {
                let [old, new] = [old, new].map(Option::unwrap_or_default);
                return Some(format!("line {number}\n    was {old:?}\n     is {new:?}"));
            }
        }
    }
    None
}

/// The first value that differs.
pub(crate) fn json(released: &str, current: &str) -> Option<String> {
    let released = serde_json::from_str(released).expect("the released output is JSON");
    match serde_json::from_str(current) {
        Ok(current) => value("", &released, &current),
        Err(error) => Some(format!("it is not JSON: {error}")),
    }
}

fn value(path: &str, released: &Value, current: &Value) -> Option<String> {
    match (released, current) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(key, old)| match new.get(key) {
            Some(new) => value(&format!("{path}.{key}"), old, new),
            None => Some(format!("{path}.{key} is gone")),
        }),
        (Value::Array(old), Value::Array(new)) if old.len() != new.len() => {
            Some(format!("{path} had {} items, and has {}", old.len(), new.len()))
        }
        (Value::Array(old), Value::Array(new)) => {
            (0..old.len()).find_map(|index| value(&format!("{path}[{index}]"), &old[index], &new[index]))
        }
        _ => (released != current).then(|| format!("{path} was {released}, and is {current}")),
    }
}

/// The first cell that differs, with rows and columns named as in JSON.
pub(crate) fn csv(released: &str, current: &str) -> Option<String> {
    value("", &csv_rows(released), &csv_rows(current))
}

fn csv_rows(text: &str) -> Value {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().expect("the output is CSV").clone();
    let rows = reader.records().map(|row| row.expect("the output is CSV"));
    rows.map(|row| header.iter().zip(&row).collect::<Value>()).collect()
}

#[test]
fn only_whitespace_in_json_and_new_keys_and_columns_pass() {
    let released = r#"{"a":[{"b":1}]}"#;
    assert_eq!(json(released, r#"{ "c": 2, "a": [ { "b": 1, "d": 3 } ] }"#), None);
    assert_eq!(json(released, r#"{"a":[{"b":1.0}]}"#).unwrap(), ".a[0].b was 1, and is 1.0");
    assert_eq!(json(released, r#"{"a":[{"c":1}]}"#).unwrap(), ".a[0].b is gone");
    assert_eq!(json(released, r#"{"a":[{"b":1},{"b":1}]}"#).unwrap(), ".a had 1 items, and has 2");

    assert_eq!(csv("a,b\n1,\"x,y\"\n", "a,c,b\n1,2,\"x,y\"\n"), None);
    assert_eq!(csv("a,b\n1,2\n", "a,b\n1,3\n").unwrap(), r#"[0].b was "2", and is "3""#);

    assert_eq!(text("a\n", "a\n"), None);
    assert!(text("a\n", "a").unwrap().starts_with("line 1"));
    assert!(text("a\n", "a\nb\n").unwrap().starts_with("line 2"));
}
