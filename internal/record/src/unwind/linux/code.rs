//! What is known of each address of code: its file, and its rule.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{env, fs};

use nvtx_journal::{FastMap, Module};

use super::rule::Rule;
use super::{loader, tables};
use crate::os;

/// It holds until a library is unloaded, since another may then take its addresses.
#[derive(Debug, Default)]
pub(super) struct Code {
    /// Each address's rule, and the base of its module if it is in one.
    addresses: FastMap<usize, (Rule, Option<usize>)>,
    /// By base.
    modules: FastMap<usize, Module>,
}

impl Code {
    pub(super) fn rule(&mut self, pc: usize) -> Rule {
        let look_up = || os::without_side_effects(|| look_up(pc, &mut self.modules));
        self.addresses.entry(pc).or_insert_with(look_up).0
    }

    /// The module of an address whose rule has been asked for, and its offset there.
    pub(super) fn place(&self, pc: usize) -> Option<(&Module, u64)> {
        let base = self.addresses.get(&pc)?.1?;
        Some((self.modules.get(&base)?, pc.wrapping_sub(base) as u64))
    }
}

fn look_up(pc: usize, modules: &mut FastMap<usize, Module>) -> (Rule, Option<usize>) {
    let mut name = Vec::with_capacity(Module::LONGEST_PATH);
    let found = loader::with_module(pc, |module| {
        name.extend(module.name().iter().take(Module::LONGEST_PATH));
        let rule = module.unwind_index().and_then(|index| tables::rule(pc, index, |at| module.bytes_at(at)));
        (rule.unwrap_or(Rule::NONE), module.base())
    });
    let Some((rule, base)) = found else { return (Rule::NONE, None) };
    modules.entry(base).or_insert_with(|| describe(OsStr::from_bytes(&name)));
    (rule, Some(base))
}

fn describe(name: &OsStr) -> Module {
    let path = if name.is_empty() { env::current_exe() } else { std::path::absolute(name) };
    let path = crate::os::original_of(name.as_ref()).or(path.ok()).unwrap_or_else(|| name.into());
    let version = fs::metadata(&path).map_or(0, |file| Module::version_of(&file));
    let mut path = path.into_os_string().into_vec();
    path.truncate(Module::LONGEST_PATH);
    Module { path, version }
}
