//! `cargo xtask truths`: times the programs of `tests/programs/truths` with no profiler, and records them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use nvtx_kit_tests::root;

use crate::Outcome;
use crate::bundle::{need, need_gpu};

const USAGE: &str = "the arguments are one of
  --pack FOLDER [burn_mlp] [candle_conv]   build the programs, and those frameworks' too
  --from FOLDER RESULTS [OPTION...]        measure them; `--help` after FOLDER lists the options
  --adopt RESULTS                          make those results the tests' fixtures";

pub(crate) fn run(arguments: &[String]) -> Outcome {
    match arguments {
        [option, folder, frameworks @ ..] if option == "--pack" => {
            pack(&std::path::absolute(folder)?, frameworks)
        }
        [option, folder, options @ ..] if option == "--from" => {
            need_gpu()?;
            succeed(Command::new(need("python3")?).arg(Path::new(folder).join("measure.py")).args(options))
        }
        [option, results] if option == "--adopt" => {
            let mut adopt = Command::new(need("python3")?);
            succeed(adopt.arg(sources().join("adopt.py")).arg(results).arg(root().join("tests/data/truths")))
        }
        _ => Err(USAGE.into()),
    }
}

fn sources() -> PathBuf {
    root().join("tests/programs/truths")
}

fn pack(folder: &Path, frameworks: &[String]) -> Outcome {
    let mut nvcc = Command::new(need("nvcc")?);
    fs::create_dir_all(folder)?;
    nvcc.args(["-O2", "-std=c++17", "-arch=sm_90", "loops.cu", "-o"]).arg(folder.join("loops"));
    succeed(nvcc.current_dir(sources()))?;
    for script in ["cases.json", "measure.py", "models.py"] {
        fs::copy(sources().join(script), folder.join(script))?;
    }
    let own = |program: &str, profile| build(&sources(), program, profile, &["--features", program]);
    fs::copy(own("debug_build", "dev")?, folder.join("debug_build-flawed"))?;
    fs::copy(own("debug_build", "optimized")?, folder.join("debug_build-fixed"))?;
    for program in frameworks {
        fs::copy(own(program, "release")?, folder.join(program))?;
    }
    fs::copy(
        build(root(), "cargo-nvtx", "release", &["--package", "cargo-nvtx"])?,
        folder.join("cargo-nvtx"),
    )?;
    println!("Copy {} to the GPU machine, and run `python3 measure.py RESULTS` in it.", folder.display());
    Ok(())
}

/// Builds a program of a workspace, and returns its path.
fn build(workspace: &Path, program: &str, profile: &str, options: &[&str]) -> Outcome<PathBuf> {
    let target = root().join("target");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--bin", program, "--profile", profile]).args(options);
    succeed(cargo.arg("--target-dir").arg(&target).current_dir(workspace))?;
    Ok(target.join(if profile == "dev" { "debug" } else { profile }).join(program))
}

/// Runs a program whose progress the contributor should see.
fn succeed(command: &mut Command) -> Outcome {
    let status = command.status().map_err(|error| format!("{command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?}: {status}").into()) }
}
