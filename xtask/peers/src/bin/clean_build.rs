//! Prints, as JSON, how long a hello-world takes to build from clean on our crate and on NVIDIA's.
//! They take turns, three times unless a number is given, and the fastest of each counts.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

const OURS: &str = r#"
#[nvtx::annotate]
fn main() {
    let _range = nvtx::range!("hello");
    nvtx::mark!("world");
}"#;

const NVIDIA: &str = r#"
fn main() {
    let _range = nvtx::LocalRange::new(c"hello");
    nvtx::mark(c"world");
}"#;

fn main() -> Result<(), Box<dyn Error>> {
    let rounds = env::args().nth(1).map_or(Ok(3), |rounds| rounds.parse())?;
    let ours = format!("nvtx-kit = {{ path = {:?} }}", concat!(env!("CARGO_MANIFEST_DIR"), "/../../nvtx"));
    let projects = [project("ours", &ours, OURS)?, project("nvidia", "nvtx = \"=2.0.0\"", NVIDIA)?];
    let mut best = [f64::INFINITY; 2];
    for _ in 0..rounds {
        for (project, best) in projects.iter().zip(&mut best) {
            cargo(project, "clean")?;
            let start = Instant::now();
            cargo(project, "build")?;
            *best = best.min(start.elapsed().as_secs_f64());
        }
    }
    let [ours, nvidia] = best;
    println!("{{\"ours_s\": {ours:.2}, \"nvidia_s\": {nvidia:.2}, \"times_faster\": {:.2}}}", nvidia / ours);
    Ok(())
}

fn project(name: &str, dependency: &str, main: &str) -> Result<PathBuf, Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/hello").join(name);
    fs::create_dir_all(folder.join("src"))?;
    let manifest = format!(
        "[workspace]\n[package]\nname = \"hello\"\nedition = \"2024\"\n[dependencies]\n{dependency}\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("src/main.rs"), main)?;
    cargo(&folder, "fetch")?;
    Ok(folder)
}

fn cargo(project: &Path, command: &str) -> Result<(), Box<dyn Error>> {
    let mut cargo = Command::new(env!("CARGO"));
    // Its own target folder and no compiler cache, or the build would not be clean.
    cargo
        .args([command, "--quiet"])
        .current_dir(project)
        .env("CARGO_TARGET_DIR", "target")
        .env("RUSTC_WRAPPER", "");
    // Only a path dependency is built incrementally, and users get ours from a registry too.
    cargo.env("CARGO_INCREMENTAL", "0");
    if cargo.status()?.success() {
        Ok(())
    } else {
        Err(format!("`cargo {command}` failed in {}", project.display()).into())
    }
}
