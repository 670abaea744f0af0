//! What clippy says of a function does not depend on whether it is annotated.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use nvtx_kit_tests::{root, tools};
use serde_json::Value;

use crate::{cargo, stdout};

fn messages(json: &str) -> impl Iterator<Item = Value> {
    json.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// The `nvtx` that the other tests' program links.
fn library() -> PathBuf {
    let [program, arguments @ ..] = cargo("build");
    let built =
        stdout(Command::new(program).args(arguments).arg("--message-format=json").current_dir(root()));
    let artifact = messages(&built).find(|message| message["target"]["name"] == "nvtx").unwrap();
    artifact["filenames"][0].as_str().unwrap().into()
}

#[test]
fn the_same_lints_fire_at_the_same_places() {
    let Some(clippy) = tools::program("clippy-driver") else { return };
    let (library, folder) = (library(), tempfile::tempdir().unwrap());
    let [plain, annotated] = ["plain", "annotated"].map(|setting| {
        let mut command = Command::new(&clippy);
        command.args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=json"]);
        command.args(["-Wclippy::pedantic", "-Wclippy::shadow_same", "-Wclippy::shadow_reuse"]);
        command.args(["-Wclippy::shadow_unrelated", "-Wclippy::undocumented_unsafe_blocks"]);
        command.args(["--cfg", setting, "--extern", &format!("nvtx={}", library.display())]);
        command.arg("-L").arg(library.parent().unwrap()).arg("--out-dir").arg(folder.path());
        let output = command.arg("tests/programs/lints.rs").current_dir(root()).output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{printed}");
        let lint = |message: Value| {
            let place = &message["spans"][0];
            Some((
                place["line_start"].as_u64()?,
                place["column_start"].as_u64()?,
                message["code"]["code"].as_str()?.to_owned(),
            ))
        };
        messages(&printed).filter_map(lint).collect::<BTreeSet<_>>()
    });
    assert_eq!(annotated, plain);
    for lint in ["needless_return", "unused_async", "used_underscore_binding", "unused_variables"] {
        assert!(plain.iter().any(|found| found.2.ends_with(lint)), "{lint} is not among {plain:?}");
    }
}
