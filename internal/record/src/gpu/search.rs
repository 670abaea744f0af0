//! Where CUPTI may be: toolkits put it in `extras`, and pip inside a wheel, neither on the loader's path.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::os::Library;

/// Each `libcupti.so.N` of these major releases once, likeliest first, and without loading any. One that the program
/// has loaded, or would load, comes first, since it knows the calls of the program's own CUDA runtime.
pub(super) fn files(majors: &[u32]) -> Vec<PathBuf> {
    let names: Vec<_> = majors.iter().map(|major| format!("libcupti.so.{major}")).collect();
    let loaded = |name| Library::open(Path::new(name), true).ok()?.path(c"cuptiSubscribe");
    let mut files: Vec<_> = names.iter().filter_map(loaded).collect();
    let (on_path, cache) = (Library::folders(), fs::read("/etc/ld.so.cache").unwrap_or_default());
    for name in &names {
        files.extend(on_path.iter().map(|folder| folder.join(name)));
        // The cache holds each library's path as a string.
        let cached = cache.split(|&byte| byte == 0).filter(|path| path.ends_with(name.as_bytes()));
        files.extend(
            cached
                .filter_map(|path| str::from_utf8(path).ok())
                .map(PathBuf::from)
                .filter(|path| path.is_absolute()),
        );
    }
    let folders = folders();
    files.extend(names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))));
    let mut seen = BTreeSet::new();
    files.retain(|file| file.canonicalize().is_ok_and(|real| seen.insert(real)));
    files
}

/// The folders of toolkits and wheels, likeliest first.
fn folders() -> Vec<PathBuf> {
    let variables = |names: &'static [&str]| names.iter().filter_map(env::var_os).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    // What holds a folder of programs may be a toolkit, a conda environment or a virtual environment.
    let mut prefixes: Vec<_> =
        variables(&["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"]).collect();
    prefixes.extend(env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned())));
    prefixes.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    prefixes.extend(children(Path::new("/usr/local"), "cuda-"));
    prefixes.extend(variables(&["HOME"]).map(|home| home.join(".local")));
    // A relative one would load whatever the working folder holds.
    prefixes.retain(|prefix| prefix.is_absolute());
    let mut folders: Vec<_> = prefixes.iter().flat_map(|prefix| in_toolkit(prefix)).collect();
    folders.extend(prefixes.iter().flat_map(|prefix| in_wheels(prefix)));
    folders
}

fn in_toolkit(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let targets = children(&prefix.join("targets"), "").into_iter().map(|target| target.join("lib"));
    ["extras/CUPTI/lib64", "lib64", "lib"].map(|folder| prefix.join(folder)).into_iter().chain(targets)
}

fn in_wheels(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    const WHEELS: [&str; 3] =
        ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib", "triton/backends/nvidia/lib/cupti"];
    let pythons = children(&prefix.join("lib"), "python3").into_iter();
    let packages =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    packages.flat_map(|packages| WHEELS.map(|wheel| packages.join(wheel)))
}

/// The entries of `folder` whose names start so, last in order first.
fn children(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort_unstable_by(|a, b| b.cmp(a));
    paths
}
