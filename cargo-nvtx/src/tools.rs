//! Finds NVIDIA's tools.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::exit::{Context, Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tool {
    pub(crate) executable: &'static str,
    product: &'static str,
    /// The environment variable that names it.
    variable: &'static str,
    /// Where NVIDIA's own installer puts a folder for each version.
    home: Option<&'static str>,
}

pub(crate) const NSYS: Tool = Tool {
    executable: "nsys",
    product: "Nsight Systems",
    variable: "NVTX_KIT_NSYS",
    home: Some("/opt/nvidia/nsight-systems"),
};
pub(crate) const NCU: Tool = Tool {
    executable: "ncu",
    product: "Nsight Compute",
    variable: "NVTX_KIT_NCU",
    home: Some("/opt/nvidia/nsight-compute"),
};
pub(crate) const SANITIZER: Tool = Tool {
    executable: "compute-sanitizer",
    product: "Compute Sanitizer",
    variable: "NVTX_KIT_SANITIZER",
    home: None,
};

impl Tool {
    /// Takes the user's choice; or looks on `PATH`, in the CUDA toolkit, then for the newest stand-alone install.
    pub(crate) fn find(self) -> Result<PathBuf> {
        let Self { executable, variable, .. } = self;
        if let Some(chosen) = env::var_os(variable).filter(|path| !path.is_empty()) {
            let found = std::path::absolute(&chosen).ok().filter(|path| path.is_file());
            let missing = || format!("`{executable}` is not at {}; correct {variable}", chosen.display());
            return found.ok_or_else(|| Error::Failed(missing()));
        }
        let name = Path::new(executable);
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
        let installs = toolkits.chain(["/usr/local/cuda".into()]).chain(self.versions());
        on_path(name)
            .or_else(|| find_in(installs.flat_map(|folder| [folder.join("bin"), folder]), name))
            .ok_or_else(|| Error::Failed(format!("`{executable}` was not found; {}", self.cure())))
    }

    /// Tells the importer, which goes by the same variable, where the tool is.
    ///
    /// # Safety
    /// No other thread may be running.
    pub(crate) unsafe fn publish(self) {
        if let Ok(path) = self.find() {
            // SAFETY: nothing else can be reading the environment.
            unsafe { env::set_var(self.variable, path) };
        }
    }

    fn cure(self) -> String {
        format!(
            "install {}, which comes with the CUDA toolkit, and put it on PATH or in {}",
            self.product, self.variable
        )
    }

    fn versions(self) -> Vec<PathBuf> {
        let entries = self.home.and_then(|home| fs::read_dir(home).ok()).into_iter().flatten();
        let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        folders.sort_by(|a, b| b.cmp(a));
        folders
    }
}

pub(crate) fn on_path(name: &Path) -> Option<PathBuf> {
    find_in(env::split_paths(&env::var_os("PATH")?), name)
}

fn find_in(folders: impl Iterator<Item = PathBuf>, name: &Path) -> Option<PathBuf> {
    let extensions: &[&str] = if cfg!(windows) { &["exe", "bat"] } else { &[] };
    let files = folders.map(|folder| folder.join(name));
    let mut files = files.flat_map(|file| {
        extensions
            .iter()
            .map(|extension| file.with_extension(extension))
            .chain([file.clone()])
            .collect::<Vec<_>>()
    });
    // The program may be run from another folder.
    std::path::absolute(files.find(|file| file.is_file())?).ok()
}

/// `--name=path`, for a tool that expands `%p` and the like in its file names.
pub(crate) fn path_option(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.to_string_lossy().replace('%', "%%"))
}

/// Options for the tool itself.
#[derive(Debug, clap::Args)]
pub(crate) struct ToolArgs {
    /// An option for NVIDIA's tool, as --tool-arg=--name=value. It replaces ours of that name
    #[arg(long = "tool-arg", value_name = "ARG", allow_hyphen_values = true)]
    words: Vec<OsString>,
}

impl ToolArgs {
    /// Our `--name=value` options, less those that the user gave too, then the user's.
    pub(crate) fn after(&self, ours: impl IntoIterator<Item = impl Into<String>>) -> Vec<OsString> {
        let name = |word: &str| word.split('=').next().map(str::to_owned);
        let theirs: Vec<_> = self.words.iter().map(|word| name(&word.to_string_lossy())).collect();
        let kept = ours.into_iter().map(Into::into).filter(|word: &String| !theirs.contains(&name(word)));
        kept.map(OsString::from).chain(self.words.iter().cloned()).collect()
    }
}

/// A private folder inside `parent`, for a tool's files. It is removed when dropped.
pub(crate) fn scratch(parent: &Path) -> Result<tempfile::TempDir> {
    scratch_named(parent, ".cargo-nvtx-")
}

pub(crate) fn scratch_named(parent: &Path, prefix: &str) -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = std::path::absolute(parent).and_then(|parent| builder.prefix(prefix).tempdir_in(parent));
    folder.context("cannot create a temporary folder")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_option_replaces_ours() {
        let extra = ToolArgs { words: vec!["--print-limit=5".into(), "--tool".into(), "x".into()] };
        let words = extra.after(["--print-limit=100", "--print-level=warn", "--tool=y"]);
        assert_eq!(words, ["--print-level=warn", "--print-limit=5", "--tool", "x"]);
    }
}
