//! Regenerates the NVTX bindings, or checks that the committed ones are current.

use std::fs;
use std::process::Command;

use nvtx_kit_tests::{root, tools};

use crate::Outcome;

/// NVIDIA's header package, as `.ci/install` unpacks it.
pub(crate) const HEADERS: &str = "nvidia-nvtx-13.5.76/nvidia/cu13/include";

pub(crate) fn run(args: &[String]) -> Outcome {
    let check = match args {
        [] => false,
        [flag] if flag == "--check" => true,
        _ => return Err("usage: cargo xtask bindgen [--check]".into()),
    };
    let headers = tools::folder().join(HEADERS);
    if !headers.is_dir() {
        return Err(format!("{} is missing; .ci/install fetches it", headers.display()).into());
    }
    let generated = root().join("target/bindings");
    fs::create_dir_all(&generated)?;

    // The generator needs libclang, so it is in the workspace `xtask/peers` and not in this package.
    let mut generate = Command::new(env!("CARGO"));
    generate.args(["run", "--quiet", "--locked", "--package", "generate-bindings", "--"]);
    if !generate.arg(headers).arg(&generated).current_dir(root().join("xtask/peers")).status()?.success() {
        return Err("the generator failed; it needs libclang, which .ci/install installs".into());
    }

    for name in ["types.rs", "functions.rs"] {
        let (generated, committed) = (generated.join(name), root().join("nvtx-sys/src/generated").join(name));
        if !Command::new("rustfmt").args(["--edition", "2024"]).arg(&generated).status()?.success() {
            return Err(format!("rustfmt could not format {}", generated.display()).into());
        }
        if !check {
            fs::copy(generated, committed)?;
        } else if fs::read(generated)? != fs::read(&committed)? {
            return Err(format!("{} is out of date; run `cargo xtask bindgen`", committed.display()).into());
        }
    }
    Ok(())
}
