//! One file for each rank, whether the launcher runs `cargo nvtx`, runs inside it, or both.

mod claim;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvtx_trace::{Capture, Process, ProcessId, enumerate};

use crate::exit::{Context, Result};
use crate::progress::Progress;
use claim::{Claim, Start};

/// Where this command's results go.
pub(super) struct Destinations {
    /// The rank of this process, if a launcher started it.
    pub(super) rank: Option<u32>,
    pub(super) capture: Option<RankFiles>,
    pub(super) report: Option<RankFiles>,
}

impl Destinations {
    /// Call this before the program starts. Files that are written from then on are other ranks'.
    pub(super) fn new(capture: Option<&Path>, report: Option<&Path>) -> Self {
        let rank = nvtx_record::rank();
        let files =
            |path: &Path| RankFiles { path: path.to_owned(), own: rank, start: Start::now_beside(path) };
        Self { rank, capture: capture.map(files), report: report.map(files) }
    }
}

/// The files that stand for one path of the command line, such as that of `--save`.
pub(super) struct RankFiles {
    path: PathBuf,
    /// The rank of this process.
    own: Option<u32>,
    start: Start,
}

impl RankFiles {
    /// Saves each rank's part of a capture, and returns the files written.
    pub(super) fn save(&self, capture: &mut Capture) -> Result<Vec<PathBuf>> {
        let unranked = self.place_launcher(capture);
        let rank_of = |process: &Process| process.rank.or(unranked);
        let mut ranks: BTreeSet<_> = capture.processes.iter().map(rank_of).collect();
        if ranks.is_empty() {
            ranks.insert(self.own);
        }
        let save_rank = |&rank: &Option<u32>| {
            let claim = self.claim(rank, self.task_in_name(rank, &ranks));
            let file = claim.path();
            let saved = Progress::during("Saving", &file.to_string_lossy(), |_| match ranks.len() {
                1 => capture.save(file),
                _ => capture.only_processes(|process| rank_of(process) == rank).save(file),
            });
            saved.context(format_args!("cannot write {}", file.display())).map(|()| file.to_owned())
        };
        ranks.iter().map(save_rank).collect()
    }

    /// The file of this process's own rank. It is to be written while the claim lives.
    pub(super) fn claim_own(&self) -> Claim {
        self.claim(self.own, None)
    }

    /// Returns the rank whose file is to hold the processes that have none.
    ///
    /// Under `srun cargo nvtx exec -- torchrun`, the agent and its shells have only our rank, which is also the
    /// number of some other machine's worker. If they did no work, they lose it and go with the first worker.
    fn place_launcher(&self, capture: &mut Capture) -> Option<u32> {
        let own = self.own?;
        let ranks: BTreeSet<_> = capture.processes.iter().filter_map(|process| process.rank).collect();
        let first_worker = ranks.iter().copied().find(|&rank| rank != own);
        // Where the workers are counted from 0, one of them may well have our number.
        let may_be_worker = ranks.contains(&0) && ranks.contains(&own);
        let has_our_rank = |process: &Process| process.rank.is_none_or(|rank| rank == own);
        let ours = enumerate(&capture.processes).filter(|(_, process)| has_our_rank(process));
        if first_worker.is_none() || may_be_worker || has_work(capture, &ours.map(|(id, _)| id).collect()) {
            return Some(own);
        }
        for process in capture.processes.iter_mut().filter(|process| has_our_rank(process)) {
            process.rank = None;
        }
        first_worker
    }

    /// Our own rank, if a launcher ran inside us and another task may have a worker of this rank too.
    fn task_in_name(&self, rank: Option<u32>, ranks: &BTreeSet<Option<u32>>) -> Option<u32> {
        // Task 0 keeps the plain names. Another one that has a worker 0 seems to count its workers by itself.
        let may_repeat = ranks.contains(&Some(0)) || (rank == self.own && ranks.len() > 1);
        self.own.filter(|&own| own != 0 && may_repeat)
    }

    fn claim(&self, rank: Option<u32>, task: Option<u32>) -> Claim {
        let is_device = self.path.exists() && !self.path.is_file() && !self.path.is_dir();
        let Some(rank) = rank.filter(|_| !is_device) else { return Claim::unchecked(&self.path) };
        let task = task.map(|task| format!(".task{task}")).unwrap_or_default();
        Claim::first_free(&tagged(&self.path, &format!("rank{rank}{task}")), self.start)
    }
}

/// Whether any of these processes has a range or GPU work.
fn has_work(capture: &Capture, processes: &BTreeSet<ProcessId>) -> bool {
    let mut threads = capture.threads.iter().filter(|thread| processes.contains(&thread.process));
    threads.any(|thread| !thread.ranges.is_empty() || !thread.spans.is_empty())
        || capture
            .devices
            .iter()
            .flat_map(|device| &device.work)
            .any(|work| processes.contains(&work.process))
}

/// `run.nvtx` becomes `run.TAG.nvtx`.
pub(super) fn tagged(path: &Path, tag: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{tag}"));
    name.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    path.with_file_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rank_goes_before_the_extension() {
        assert_eq!(tagged(Path::new("out/run.v2.nvtx"), "rank3"), Path::new("out/run.v2.rank3.nvtx"));
        assert_eq!(tagged(Path::new("run"), "rank0"), Path::new("run.rank0"));
    }
}
