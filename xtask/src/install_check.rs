//! `cargo xtask install-check`: installs `cargo-nvtx` in each way that a user might, outside the
//! checkout, and has each copy profile a new project.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use nvtx_kit_tests::root;
use nvtx_report::Report;

use crate::Outcome;
use crate::bundle::run;

const PROGRAM: &str = "#[nvtx::annotate]\nfn step() {}\n\nfn main() {\n    (0..3).for_each(|_| step());\n}\n";

/// How `cargo install` and a manifest name one source of the crates.
struct Source {
    install: Vec<String>,
    dependency: String,
    /// The contents of `.cargo/config.toml`.
    config: String,
}

/// Makes a source from a copy of the checkout, in a folder of its own.
type MakeSource = fn(&Path, &Path) -> Outcome<Source>;

const SOURCES: [(&str, MakeSource); 3] = [("path", path), ("git", git), ("package", package)];

pub(crate) fn check(names: &[String]) -> Outcome {
    if let Some(unknown) = names.iter().find(|name| SOURCES.iter().all(|source| source.0 != *name)) {
        return Err(format!("there is no `{unknown}`; there are path, git and package").into());
    }
    let outside = tempfile::tempdir()?;
    let checkout = copy_checkout(&outside.path().join("checkout"))?;
    for (name, make_source) in
        SOURCES.iter().filter(|source| names.is_empty() || names.iter().any(|name| name == source.0))
    {
        let project = outside.path().join(name);
        fs::create_dir_all(project.join(".cargo"))?;
        fs::create_dir_all(project.join("src"))?;
        let source = make_source(&checkout, &project)?;
        fs::write(project.join("config.toml"), &source.config)?;
        fs::write(project.join(".cargo/config.toml"), &source.config)?;

        // Unoptimised, and in one target folder, only to save time.
        let mut install = cargo(&project, &["install", "--debug", "--root=.", "--config=config.toml"]);
        run(install.args(&source.install).arg("--target-dir").arg(outside.path().join("target")))?;

        let manifest =
            "[package]\nname = 'hello'\nedition = '2024'\n\n[workspace]\n\n[dependencies]\nnvtx-kit = ";
        fs::write(project.join("Cargo.toml"), format!("{manifest}{}\n", source.dependency))?;
        fs::write(project.join("src/main.rs"), PROGRAM)?;
        let search = env::var_os("PATH").unwrap_or_default();
        let search = env::join_paths([project.join("bin")].into_iter().chain(env::split_paths(&search)))?;
        let cache = project.join("cache");
        run(cargo(&project, &["nvtx", "run", "--save=run.nvtx"])
            .env("PATH", search)
            .env("NVTX_KIT_CACHE", cache))?;

        let report = Report::load(project.join("run.nvtx"))?;
        if report.range("hello::step").is_none_or(|range| range.count != 3) {
            return Err(format!("installed by {name}, it did not see three steps:\n{report}").into());
        }
        println!("ok      installed by {name}, it profiles a new project");
    }
    Ok(())
}

fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(arguments).current_dir(folder).env_remove("CARGO_TARGET_DIR");
    cargo
}

/// Copies every file that git does not ignore, committed or not.
fn copy_checkout(to: &Path) -> Outcome<PathBuf> {
    let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let files = run(Command::new("git").args(listing).current_dir(root()))?;
    for file in files.split('\0').filter(|file| root().join(file).is_file()) {
        fs::create_dir_all(to.join(file).parent().ok_or("a file has no folder")?)?;
        fs::copy(root().join(file), to.join(file))?;
    }
    Ok(to.to_owned())
}

fn path(checkout: &Path, _: &Path) -> Outcome<Source> {
    Ok(Source {
        install: vec!["--locked".into(), format!("--path={}", checkout.join("cargo-nvtx").display())],
        dependency: format!("{{ path = '{}' }}", checkout.join("nvtx").display()),
        config: String::new(),
    })
}

fn git(checkout: &Path, _: &Path) -> Outcome<Source> {
    let commit = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "--no-gpg-sign",
        "-m",
        "Test",
    ];
    for arguments in [&["init"][..], &["add", "--all"], &commit] {
        run(Command::new("git").args(arguments).current_dir(checkout))?;
    }
    let url = format!("file://{}", checkout.display());
    Ok(Source {
        install: vec!["--locked".into(), format!("--git={url}"), "cargo-nvtx".into()],
        dependency: format!("{{ git = '{url}' }}"),
        config: String::new(),
    })
}

/// The `.crate` files, unpacked, stand in for the registry's copies.
fn package(checkout: &Path, project: &Path) -> Outcome<Source> {
    let metadata = run(&mut cargo(checkout, &["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let published =
        metadata["packages"].as_array().into_iter().flatten().filter(|found| found["publish"].is_null());
    let published: Vec<_> =
        published.filter_map(|found| found["name"].as_str().zip(found["version"].as_str())).collect();

    let mut package = cargo(checkout, &["package", "--no-verify", "--allow-dirty"]);
    run(package.args(published.iter().map(|(name, _)| format!("--package={name}"))))?;
    let crates = project.with_file_name("crates");
    fs::create_dir(&crates)?;
    let mut source =
        Source { install: Vec::new(), dependency: "'*'".into(), config: "[patch.crates-io]\n".into() };
    for (name, version) in published {
        let archive = checkout.join(format!("target/package/{name}-{version}.crate"));
        run(Command::new("tar").arg("-xzf").arg(archive).current_dir(&crates))?;
        let folder = crates.join(format!("{name}-{version}"));
        match name {
            "cargo-nvtx" => source.install.push(format!("--path={}", folder.display())),
            _ => source.config += &format!("{name}.path = '{}'\n", folder.display()),
        }
    }
    Ok(source)
}
