//! `cargo nvtx completions`.

use clap::Command;
use clap_complete::Shell;

use crate::exit::Result;
use crate::output;

pub(crate) fn run(shell: Shell, command: Command) -> Result {
    let (name, mut command, ending) = match shell {
        // The generated script for bash cannot cope with a hyphen in the name.
        Shell::Bash => ("nvtx", command.name("nvtx"), include_str!("cargo.bash")),
        // Cargo's completion for zsh calls that of `cargo-nvtx` by itself.
        _ => ("cargo-nvtx", command, ""),
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    output::print([&script, ending.as_bytes()].concat())
}
