//! Runs the executable, and finds the files that it is held to.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::{env, str};

use nvtx_kit_tests::{data, root};

/// The checkout's `cargo-nvtx`.
pub(crate) const EXECUTABLE: &str = env!("CARGO_BIN_EXE_cargo-nvtx");

/// Set it to write what the checkout produces into `tests/data/promises`.
pub(crate) const UPDATE_VARIABLE: &str = "NVTX_KIT_UPDATE_PROMISES";

pub(crate) fn is_updating() -> bool {
    env::var_os(UPDATE_VARIABLE).is_some_and(|value| !value.is_empty() && value != "0")
}

/// A file under `tests/data/promises`.
pub(crate) fn promised(path: &str) -> PathBuf {
    data("promises").join(path)
}

/// `cargo nvtx` of any release, in the checkout's root and out of reach of the settings of whoever runs the
/// tests. No argument holds a space.
pub(crate) fn cargo_nvtx(executable: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(executable);
    command.arg("nvtx").args(arguments.split_whitespace()).current_dir(root());
    for name in ["COLUMNS", "CLICOLOR_FORCE", "NVTX_HOOKS", "RANK", "SLURM_PROCID"] {
        command.env_remove(name);
    }
    command
}

/// The standard output of a command, which must end with this status.
#[track_caller]
pub(crate) fn stdout(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{out}\n{err}");
    str::from_utf8(&output.stdout).expect("the output is UTF-8").to_owned()
}
