//! `cargo xtask targets`: builds a user's crate for GPUs, for other systems, without `std`, and with
//! the off switch. `--full` takes minutes more: it checks other systems with `std` too, and
//! assembles the aarch64 loader.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use nvtx_kit_tests::{root, tools};

use crate::Outcome;
use crate::bundle::Skipped;

const REFUSAL: &str = "error: NVTX runs on the CPU";

const AMD_GPU: &str = "--target=amdgcn-amd-amdhsa";
const ARM_LINUX: &str = "--target=aarch64-unknown-linux-gnu";
const OTHER_SYSTEMS: &str =
    "--target=x86_64-pc-windows-msvc --target=aarch64-apple-darwin --target=wasm32-unknown-unknown";

pub(crate) fn run(args: &[String]) -> Outcome {
    let full = match args {
        [] => false,
        [flag] if flag == "--full" => true,
        _ => return Err("usage: cargo xtask targets [--full]".into()),
    };
    let probe = Probe::new()?;
    probe.without_std_and_off()?;
    // rustc has no SPIR-V target, so this one only has its `cfg`.
    let spirv = "--cfg=target_arch=\"spirv\" -Aexplicit_builtin_cfgs_in_flags";
    probe.gpu(&format!("check --target={}-unknown-linux-gnu", std::env::consts::ARCH), spirv)?;
    probe.gpu("build -Fnv/std -Zbuild-std=core --target=nvptx64-nvidia-cuda", "")?;
    lesson()?;

    // Nearly all the time goes on each target's `core`. One command builds them side by side.
    let others = format!("{OTHER_SYSTEMS} {ARM_LINUX}");
    probe.succeeds(&format!("check --lib -Zbuild-std=core,alloc {AMD_GPU} {others}"), "")?;
    probe.gpu(&format!("check -Fnv/std -Zbuild-std=core,alloc {AMD_GPU}"), "")?;
    probe.succeeds(&format!("check --lib -Fannotated -Zbuild-std=core,alloc {others}"), "")?;
    if full {
        probe.succeeds(&format!("build --lib -Fannotated -Zbuild-std=core,alloc {ARM_LINUX}"), "")?;
        probe.succeeds(
            &format!("check --lib -Fannotated,nv/tracing -Zbuild-std=std,panic_abort {others}"),
            "",
        )?;
    }
    Ok(())
}

/// The course's lesson on `mark!` in a kernel: it is refused at its line, and the fixed crate builds.
pub(crate) fn lesson() -> Outcome {
    let probe = Probe::new()?;
    let build = "build --manifest-path=../../../examples/mark_in_kernel/Cargo.toml -Zbuild-std=core \
                 --target=nvptx64-nvidia-cuda";
    let errors = String::from_utf8(probe.cargo(build, "")?.stderr)?;
    expect(errors.contains(&format!("lib.rs:9:5: {REFUSAL}")), "the lesson's mark is refused", &errors)?;
    probe.succeeds(&format!("{build} -Ffixed"), "")
}

/// A copy of `tests/programs/portable`, as deep in the tree as the original, on the workspace's lock file.
struct Probe {
    folder: PathBuf,
    library: PathBuf,
}

impl Probe {
    fn new() -> Outcome<Self> {
        let library = tools::folder().join("rust-src-1.95.0/lib/rustlib/src/rust/library");
        if !library.is_dir() {
            return Err(Skipped(format!("{} is missing; .ci/install fetches it", library.display())).into());
        }
        let (original, folder) =
            (root().join("tests/programs/portable"), root().join("target/targets/portable"));
        fs::create_dir_all(folder.join("target"))?;
        for name in ["Cargo.toml", "lib.rs", "bare.rs"] {
            fs::copy(original.join(name), folder.join(name))?;
        }
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
        Ok(Self { folder, library })
    }

    fn cargo(&self, arguments: &str, flags: &str) -> Outcome<Output> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(arguments.split(' '))
            .args(["--quiet", "--message-format=short"])
            .current_dir(&self.folder);
        // The first lets a stable cargo build `core`; the second stands in for rustup's `rust-src`.
        cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.library);
        cargo.env("CARGO_TARGET_AMDGCN_AMD_AMDHSA_RUSTFLAGS", "-Ctarget-cpu=gfx900").env_remove("RUSTFLAGS");
        cargo.envs((!flags.is_empty()).then_some(("RUSTFLAGS", flags)));
        Ok(cargo.env("CARGO_TARGET_DIR", "target").env("CARGO_PROFILE_DEV_DEBUG", "0").output()?)
    }

    fn succeeds(&self, arguments: &str, flags: &str) -> Outcome {
        let output = self.cargo(arguments, flags)?;
        let errors = String::from_utf8_lossy(&output.stderr);
        // Cargo's own warnings start the line; the compiler's follow a place in our source.
        expect(
            output.status.success() && !errors.contains(": warning"),
            &format!("cargo {arguments}"),
            &errors,
        )
    }

    /// Depending on `nvtx` builds; each use is refused at its own line.
    fn gpu(&self, arguments: &str, flags: &str) -> Outcome {
        self.succeeds(&format!("{arguments} --lib"), flags)?;
        let errors = String::from_utf8(self.cargo(&format!("{arguments} --lib -Fannotated"), flags)?.stderr)?;
        let line = |error: &str| error.strip_prefix("lib.rs:")?.split(':').next()?.parse::<usize>().ok();
        let mut refused: Vec<_> =
            errors.lines().filter(|error| error.contains(REFUSAL)).filter_map(line).collect();
        refused.sort_unstable();
        let source = fs::read_to_string(self.folder.join("lib.rs"))?;
        let marked =
            source.lines().zip(1..).filter(|(text, _)| text.ends_with("// refused")).map(|(_, line)| line);
        expect(marked.eq(refused), "each annotation is refused there, at its line", &errors)
    }

    fn without_std_and_off(&self) -> Outcome {
        let (program, tool) = (self.folder.join("target/release/bare"), self.folder.join("target/tool.so"));
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-DACCEPT=1", "-I"]).arg(tools::folder().join(crate::bindgen::HEADERS));
        crate::bundle::run(cc.arg(root().join("tests/programs/printing_tool.c")).arg("-o").arg(&tool))?;
        let under_tool = || -> Outcome<String> {
            Ok(String::from_utf8(
                Command::new(&program).env("NVTX_INJECTION64_PATH", &tool).output()?.stdout,
            )?)
        };

        self.succeeds("build --release -Fannotated", "")?;
        let printed = under_tool()?;
        let pushes = ["portable::probe_function", "probe range", "portable::probe_future"];
        let seen = printed.lines().filter_map(|line| line.strip_prefix("push 7 "));
        expect(seen.eq(pushes), "a program without std reaches a tool", &printed)?;

        self.succeeds("build --release -Fannotated,nv/off", "")?;
        let (printed, binary) = (under_tool()?, String::from_utf8_lossy(&fs::read(&program)?).into_owned());
        let left: Vec<_> =
            ["probe ", "NVTX", "dlopen"].into_iter().filter(|word| binary.contains(word)).collect();
        expect(
            printed.is_empty() && left.is_empty(),
            "`off` leaves nothing in the binary",
            &format!("{left:?} {printed}"),
        )?;

        let errors = String::from_utf8(self.cargo("check --lib -Fmistyped,nv/off", "")?.stderr)?;
        expect(errors.contains("error[E0277]"), "`off` still checks types", &errors)
    }
}

fn expect(holds: bool, claim: &str, evidence: &str) -> Outcome {
    if !holds {
        return Err(format!("not so: {claim}\n{evidence}").into());
    }
    println!("ok: {claim}");
    Ok(())
}
