//! Finds what the calling crate calls `nvtx`. Attributes and derives have no `$crate`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

pub(crate) fn path() -> TokenStream {
    thread_local!(static NAMES: RefCell<HashMap<PathBuf, Option<String>>> = RefCell::default());
    let folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let name = NAMES
        .with_borrow_mut(|names| names.entry(folder).or_insert_with_key(|folder| renamed(folder)).clone());
    let name = name.and_then(|name| syn::parse_str(&name.replace('-', "_")).ok());
    let name: Ident = name.unwrap_or_else(|| Ident::new("nvtx", Span::call_site()));
    quote!(::#name)
}

/// The dependency's key, if the package or its workspace renames it.
fn renamed(folder: &Path) -> Option<String> {
    let read = |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).ok();
    let own = read(folder)?;
    let manifests = folder.ancestors().filter_map(read);
    let mut keys = manifests.flat_map(|manifest| aliases(&manifest));
    keys.find(|key| entries(&own).any(|(entry, _)| entry.contains(key)))
}

/// The keys of the dependencies that have `package = "nvtx-kit"`.
fn aliases(manifest: &str) -> Vec<String> {
    let alias = |(mut key, value): (Vec<String>, String)| {
        let is_ours = match key.last()?.as_str() {
            "package" => key.pop().is_some() && value == "nvtx-kit",
            _ => value.split(['{', ',', '}']).any(|pair| pair == "package=nvtx-kit"),
        };
        key.pop().filter(|_| is_ours)
    };
    entries(manifest).filter_map(alias).collect()
}

/// Each `key = value` line in a table of dependencies, without spaces or quotes. The key is the
/// whole dotted path below that table.
fn entries(manifest: &str) -> impl Iterator<Item = (Vec<String>, String)> {
    let mut table = String::new();
    manifest.lines().filter_map(move |line| {
        let line = line.split('#').next()?.replace([' ', '\t', '"', '\''], "");
        if let Some(header) = line.strip_prefix('[') {
            table = header.trim_end_matches(']').to_owned();
            return None;
        }
        let (key, value) = line.split_once('=')?;
        let path = format!("{table}.{key}");
        Some((path.split_once("dependencies.")?.1.split('.').map(str::to_owned).collect(), value.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use super::aliases;

    #[test]
    fn every_way_of_renaming_is_read() {
        for manifest in [
            "[dependencies]\nnv = { version = \"0.1\", package = \"nvtx-kit\" }",
            "[dependencies.nv]\npackage = 'nvtx-kit' # ours",
            "[workspace.dependencies]\nnv.package = \"nvtx-kit\"",
            "[target.'cfg(unix)'.dev-dependencies]\n\"nv\" = {package=\"nvtx-kit\"}",
        ] {
            assert_eq!(aliases(manifest), ["nv"], "{manifest}");
        }
    }

    #[test]
    fn other_packages_and_comments_are_not() {
        let manifest = "[package]\nname = \"nvtx-kit\"\n[dependencies]\nnvtx-kit = \"0.1\"\n\
                        sys = { package = \"nvtx-kit-sys\" }\n# nv = { package = \"nvtx-kit\" }";
        assert!(aliases(manifest).is_empty());
    }
}
