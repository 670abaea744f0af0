//! Snapshots of an interface, which may grow but never shrink or change.
//!
//! A snapshot has a line for each name in the interface: `name: word word …`. The words say what is
//! promised about that name, such as its type or its columns.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{is_updating, promised};

/// Each name, and the words that describe it.
pub(crate) type Interface = BTreeMap<String, Vec<String>>;

/// Whether the second description of a name keeps what the first promised.
pub(crate) type Rule = fn(&[String], &[String]) -> bool;

/// The promised words are all there and in their order, perhaps among new ones.
pub(crate) fn only_grew(promised: &[String], current: &[String]) -> bool {
    let mut rest = current.iter();
    promised.iter().all(|word| rest.any(|other| other == word))
}

/// Fails if `current` breaks a promise of the snapshot `name`. An update adds what is new to the snapshot,
/// and fails in the same way, so it cannot lose a promise.
#[track_caller]
pub(crate) fn hold(name: &str, current: &Interface, rule: Rule) {
    let path = promised(&format!("interfaces/{name}.txt"));
    let snapshot = match fs::read_to_string(&path) {
        Ok(text) => parse(&text),
        Err(_) if is_updating() => Interface::new(),
        Err(error) => panic!("cannot read {}: {error}", path.display()),
    };
    let broken = broken_promises(&snapshot, current, rule);
    assert!(broken.is_empty(), "promises in {} are broken:\n{}", path.display(), broken.join("\n"));
    if is_updating() {
        let mut text = String::new();
        for (name, words) in current {
            // A snapshot may allow what no input shows, such as a null.
            let words = snapshot.get(name).filter(|promised| promised.len() > words.len()).unwrap_or(words);
            text += &format!("{name}: {}\n", words.join(" "));
        }
        fs::write(path, text).unwrap();
    }
}

fn parse(text: &str) -> Interface {
    let entries = text.lines().map(|line| line.split_once(": ").expect("each line is `name: words`"));
    entries.map(|(name, words)| (name.to_owned(), words.split(' ').map(String::from).collect())).collect()
}

fn broken_promises(snapshot: &Interface, current: &Interface, rule: Rule) -> Vec<String> {
    let mut broken = Vec::new();
    for (name, promised) in snapshot {
        match current.get(name) {
            None => broken.push(format!("`{name}` is gone")),
            Some(words) if rule(promised, words) => {}
            Some(words) => {
                broken.push(format!("`{name}` was `{}`, and is `{}`", promised.join(" "), words.join(" ")));
            }
        }
    }
    broken
}

#[test]
fn an_interface_may_grow_but_not_shrink_or_be_reordered() {
    let broken = |current| broken_promises(&parse("api: name count"), &parse(current), only_grew);
    assert!(broken("api: name calls count max\nmarks: name").is_empty());
    assert_eq!(broken("calls: name count"), ["`api` is gone"]);
    assert_eq!(broken("api: name"), ["`api` was `name count`, and is `name`"]);
    assert_eq!(broken("api: count name"), ["`api` was `name count`, and is `count name`"]);
}
