//! One file for each rank, whether the launcher runs `cargo nvtx` or runs inside it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvtx_trace::Capture;

use crate::exit::{Context, Result};
use crate::progress::Progress;

/// Saves a capture, and returns the files written. `own` is this process's rank.
pub(super) fn save(capture: &Capture, path: &Path, own: Option<u32>) -> Result<Vec<PathBuf>> {
    let mut ranks: BTreeSet<_> = capture.processes.iter().map(|process| process.rank.or(own)).collect();
    if ranks.is_empty() {
        ranks.insert(own);
    }
    let save_rank = |&rank: &Option<u32>| {
        let file = rank.map_or_else(|| path.to_owned(), |rank| name(path, rank));
        let saved = Progress::during("Saving", &file.to_string_lossy(), |_| match ranks.len() {
            1 => capture.save(&file),
            _ => capture.only_processes(|process| process.rank.or(own) == rank).save(&file),
        });
        saved.context(format_args!("cannot write {}", file.display())).map(|()| file)
    };
    ranks.iter().map(save_rank).collect()
}

/// `run.nvtx` becomes `run.rank3.nvtx`. A device such as `/dev/null` stays as it is.
pub(super) fn name(path: &Path, rank: u32) -> PathBuf {
    if path.exists() && !path.is_file() && !path.is_dir() {
        return path.to_owned();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".rank{rank}"));
    name.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    path.with_file_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rank_goes_before_the_extension() {
        assert_eq!(name(Path::new("out/run.v2.nvtx"), 3), Path::new("out/run.v2.rank3.nvtx"));
        assert_eq!(name(Path::new("run"), 0), Path::new("run.rank0"));
    }
}
