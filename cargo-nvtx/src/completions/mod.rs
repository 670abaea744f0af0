//! `cargo nvtx completions`.

use clap::Command;
use clap_complete::Shell;

use crate::exit::Result;
use crate::output;

pub(crate) fn run(shell: Shell, command: Command) -> Result {
    let command = without_hidden_subcommands(&command);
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

/// Those are for `cargo nvtx` itself to call, but `clap_complete` would offer them.
fn without_hidden_subcommands(command: &Command) -> Command {
    let public = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
    Command::new("cargo-nvtx").version(env!("CARGO_PKG_VERSION")).subcommands(public.cloned())
}
