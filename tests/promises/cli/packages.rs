//! What a user's manifest may name: each public package's folder, library or executable, and features.

use std::path::Path;
use std::process::Command;

use nvtx_kit_tests::root;
use serde_json::Value;

use crate::snapshot::{self, Interface, only_grew};
use crate::support::stdout;

const PUBLIC: [&str; 6] =
    ["cargo-nvtx", "nvtx-kit", "nvtx-kit-macros", "nvtx-kit-profile", "nvtx-kit-report", "nvtx-kit-sys"];

#[test]
fn public_packages_keep_their_folders_names_and_features() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps"]).current_dir(root());
    let metadata: Value = serde_json::from_str(&stdout(&mut cargo, 0)).unwrap();
    let workspace = Path::new(text(&metadata["workspace_root"]));

    let mut interface = Interface::new();
    for package in items(&metadata["packages"]).filter(|package| PUBLIC.contains(&text(&package["name"]))) {
        let mut add = |what: &str, mut words: Vec<String>| {
            words.sort();
            if !words.is_empty() {
                interface.insert(format!("{} {what}", text(&package["name"])), words);
            }
        };
        let manifest = Path::new(text(&package["manifest_path"])).strip_prefix(workspace).unwrap();
        add("folder", vec![manifest.parent().unwrap().display().to_string()]);
        for kind in ["bin", "lib", "proc-macro"] {
            let targets = items(&package["targets"]).filter(|target| target["kind"][0] == kind);
            add(kind, targets.map(|target| text(&target["name"]).to_owned()).collect());
        }
        let features = package["features"].as_object().unwrap();
        add("features", features.keys().cloned().collect());
        for (feature, implied) in features {
            let own = items(implied).map(text).filter(|name| features.contains_key(*name));
            add(&format!("feature {feature} implies"), own.map(String::from).collect());
        }
    }
    snapshot::hold("packages", &interface, only_grew);
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap()
}
