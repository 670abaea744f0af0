//! Checks a job of several ranks, under a real `mpirun`.

use std::process::Command;

use nvtx_report::{Cause, Loader};

use super::ensure;
use crate::Outcome;
use crate::bundle::{Bundle, need, run};

/// How long each rank stalls in each step, in microseconds.
const STALLS: [&str; 4] = ["1000", "1000", "6000", "1000"];

pub(super) fn ranks(bundle: &Bundle) -> Outcome<String> {
    let (mut mpirun, program) = (Command::new(need("mpirun")?), bundle.cuda_program("tenant")?);
    mpirun.args(["--allow-run-as-root", "--oversubscribe"]);
    for (rank, stall) in STALLS.iter().enumerate() {
        let exec = bundle.exec(&bundle.output("ranks.nvtx"), &[]);
        mpirun
            .args((rank > 0).then_some(":"))
            .args(["-n", "1"])
            .arg(exec.get_program())
            .args(exec.get_args());
        mpirun.arg(&program).args(["step", stall, "20"]);
    }
    run(&mut mpirun)?;
    let files: Vec<_> =
        (0..STALLS.len()).map(|rank| bundle.output(&format!("ranks.rank{rank}.nvtx"))).collect();
    let report = Loader::new().load(&files)?;
    let straggler = report.straggler().ok_or_else(|| format!("no straggler in {report}"))?;
    let range = straggler.range.as_ref().map(|range| range.name.as_str());
    ensure!((straggler.rank, straggler.cause, range) == (2, Some(Cause::Host), Some("stall")), "{report}");
    Ok(straggler.to_string())
}
