//! The rank that a launcher gave this process.
//!
//! Launchers nest in any order, as in `srun torchrun` or `mpirun` in a pod that has a `RANK`, and each leaves its
//! variables to the next. The rank is the one that the innermost launcher gave.

use std::ffi::OsString;
use std::{env, fs};

use crate::ancestry::own_ancestors;

struct Launcher {
    rank: &'static str,
    /// Where `rank` is also set for a whole job or machine: a variable that comes with it for one process.
    proof: Option<&'static str>,
}

/// The kinds that usually run inside others come first.
const LAUNCHERS: [Launcher; 8] = [
    Launcher { rank: "RANK", proof: Some("LOCAL_RANK") },
    Launcher { rank: "OMPI_COMM_WORLD_RANK", proof: None },
    Launcher { rank: "PMIX_RANK", proof: None },
    Launcher { rank: "PMI_RANK", proof: None },
    Launcher { rank: "MV2_COMM_WORLD_RANK", proof: None },
    Launcher { rank: "PALS_RANKID", proof: None },
    Launcher { rank: "FLUX_TASK_RANK", proof: None },
    Launcher { rank: "SLURM_PROCID", proof: Some("SLURM_STEP_ID") },
];

/// What one launcher left in an environment.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Given {
    variable: &'static str,
    rank: u32,
    proof: Option<OsString>,
    is_proven: bool,
}

/// This process's rank under the innermost launcher.
pub fn rank() -> Option<u32> {
    innermost(given_by(|name| env::var_os(name)), own_ancestors().map(given_to))
}

/// `ancestors` has what the parent was given, then the grandparent, and so on.
fn innermost(mut own: Vec<Given>, mut ancestors: impl Iterator<Item = Vec<Given>>) -> Option<u32> {
    if own.iter().any(|given| given.rank != own[0].rank) {
        // The nearest ancestor that lacks some of them is the launcher. The ones that it has are inherited.
        let launcher = ancestors.find(|theirs| own.iter().any(|given| !theirs.contains(given)));
        own.retain(|given| launcher.as_ref().is_none_or(|theirs| !theirs.contains(given)));
    }
    own.iter().find(|given| given.is_proven).or(own.first()).map(|given| given.rank)
}

fn given_by(variable: impl Fn(&str) -> Option<OsString>) -> Vec<Given> {
    let given = |launcher: &Launcher| {
        let rank = variable(launcher.rank)?.to_str()?.parse().ok()?;
        let proof = launcher.proof.and_then(&variable);
        Some(Given {
            variable: launcher.rank,
            rank,
            is_proven: proof.is_some() || launcher.proof.is_none(),
            proof,
        })
    };
    LAUNCHERS.iter().filter_map(given).collect()
}

/// Nothing for another user's process, such as a scheduler's daemon.
fn given_to(pid: u32) -> Vec<Given> {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let environment = String::from_utf8_lossy(&environment);
    given_by(|name| {
        environment
            .split('\0')
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
            .map(OsString::from)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rank of a process with the first of these environments, whose ancestors have the others.
    fn rank_under(environments: &[&str]) -> Option<u32> {
        let mut all = environments.iter().map(|pairs| {
            given_by(|name| {
                pairs.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
            })
        });
        innermost(all.next().unwrap(), all)
    }

    #[test]
    fn each_launcher_is_known_alone() {
        for launcher in &LAUNCHERS {
            assert_eq!(rank_under(&[&format!("{}=5", launcher.rank), ""]), Some(5));
        }
        assert_eq!(rank_under(&["RANK=first", ""]), None);
    }

    #[test]
    fn the_innermost_launcher_decides_whatever_its_kind() {
        let (srun, torchrun) = ("SLURM_PROCID=1 SLURM_STEP_ID=0", "RANK=9 LOCAL_RANK=1");
        let both = &format!("{srun} {torchrun}");
        assert_eq!(rank_under(&[both, both, srun, ""]), Some(9));
        assert_eq!(rank_under(&[both, both, torchrun, ""]), Some(1));
        assert_eq!(rank_under(&["RANK=2 PMI_RANK=0", "PMI_RANK=0"]), Some(2));
    }

    #[test]
    fn a_launcher_may_give_the_number_that_it_inherited() {
        let agent = "RANK=1 PMI_RANK=0";
        assert_eq!(rank_under(&["RANK=1 LOCAL_RANK=1 PMI_RANK=0", agent, "RANK=1"]), Some(1));
    }

    #[test]
    fn where_the_launcher_cannot_be_seen_a_whole_jobs_variable_comes_last() {
        assert_eq!(rank_under(&["RANK=0 SLURM_PROCID=3 SLURM_STEP_ID=0", ""]), Some(3));
        assert_eq!(rank_under(&["RANK=0 FLUX_TASK_RANK=3"]), Some(3));
        assert_eq!(rank_under(&["RANK=3 SLURM_PROCID=0"]), Some(3));
    }
}
