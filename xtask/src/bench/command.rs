//! How long a user waits, beyond the program's own time, from typing the command to reading the answer.

use std::process::Command;

use super::Target::TimesLess;
use super::{Row, interleaved, nsys_profile, time_and_memory};
use crate::Outcome;
use crate::bundle::Bundle;

pub(super) fn time_to_answer(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let million = [bundle.path("trials").into_os_string(), "ranges".into(), "1000000".into()];
    let mut rows = Vec::new();
    for (what, program) in [("an empty program", &["true".into()][..]), ("1M ranges", &million)] {
        let ms = |command: &mut Command| time_and_memory(command).map(|[seconds, _]| seconds * 1e3);
        let [bare, ours, theirs] = interleaved(3, || {
            Ok([
                ms(Command::new(&program[0]).args(&program[1..]))?,
                ms(bundle.command("cargo-nvtx", &["exec", "--"]).args(program))?,
                ms(nsys_profile(bundle, "cuda,nvtx", "answer")?.arg("--stats=true").args(program))?,
            ])
        })?;
        let (what, peer) =
            (format!("time added from command to answer, {what}"), "nsys profile --stats=true");
        rows.push(Row::new(what, "ms", ours - bare, (peer, theirs - bare), TimesLess(20.0)));
    }
    Ok(rows)
}
