//! What kernels, copies and memsets are called.

use std::sync::Arc;

use nvtx_trace::{Capture, Direction, FastMap, Str, Strings, Work, WorkKind, enumerate};

use super::demangle::{demangle, without_return_type};
use super::fold::{Naming, Origin, fold};

/// What a piece of work is called, as ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WorkName {
    /// A copy or a memset is called after this.
    pub kind: WorkKind,
    /// A kernel's name, which may be mangled.
    pub name: Str,
}

impl WorkName {
    /// See [`Work::is_migration`].
    pub fn is_migration(self) -> bool {
        Work { kind: self.kind, name: self.name, ..Work::default() }.is_migration()
    }
}

impl From<&Work> for WorkName {
    fn from(work: &Work) -> Self {
        Self { kind: work.kind, name: work.name }
    }
}

/// The readable name of all the work of a capture.
#[derive(Clone, Debug, Default)]
pub struct WorkNames {
    strings: Arc<Strings>,
    /// The names that were mangled.
    demangled: FastMap<Str, String>,
    /// For each name that was folded, its index in `folded_names`.
    folds: FastMap<Str, usize>,
    folded_names: Vec<String>,
    /// The names of collectives, in order.
    collectives: Vec<Str>,
}

impl WorkNames {
    /// `is_used` says, for each string, whether any work has it as its name.
    pub(super) fn new(capture: &Capture, is_used: Vec<bool>, naming: Naming) -> Self {
        let used: Vec<Str> =
            enumerate(is_used).filter(|&(_, is_used)| is_used).map(|(name, _)| name).collect();
        let demangled = used.iter().map(|&name| (name, demangle(&capture.strings[name])));
        let demangled = demangled.filter(|(name, readable)| *readable != capture.strings[*name]).collect();
        let mut names = Self { strings: capture.strings.clone(), demangled, ..Self::default() };

        let inputs = used.iter().map(|&name| (Origin { place: (), is_one_line: false }, names.kernel(name)));
        let folds = fold(inputs, naming);
        names.folds =
            used.iter().enumerate().filter_map(|(index, &name)| Some((name, folds.of(index)?))).collect();
        names.folded_names = folds.names;
        names.collectives = used.into_iter().filter(|&name| names_a_collective(names.kernel(name))).collect();
        names
    }

    /// A kernel's own demangled name, or what kind of copy it is.
    pub fn get(&self, work: WorkName) -> &str {
        match work.kind {
            WorkKind::Kernel => self.kernel(work.name),
            other => kind_name(other),
        }
    }

    /// Whether the kernel of this name exchanges data with other GPUs, as those of NCCL and RCCL do.
    #[inline]
    pub fn is_collective(&self, kernel: Str) -> bool {
        self.collectives.binary_search(&kernel).is_ok()
    }

    /// The name of a kernel's row in the table of kernels.
    pub(crate) fn row_name(&self, kernel: Str) -> &str {
        self.folds.get(&kernel).map_or_else(|| self.kernel(kernel), |&fold| &self.folded_names[fold])
    }

    /// The same for any work: a copy's is the name of its kind.
    pub fn row_of(&self, work: WorkName) -> &str {
        if work.kind == WorkKind::Kernel { self.row_name(work.name) } else { kind_name(work.kind) }
    }

    /// The names that stand for many.
    pub(crate) fn folded(&self) -> &[String] {
        &self.folded_names
    }

    fn kernel(&self, name: Str) -> &str {
        self.demangled.get(&name).map_or(&self.strings[name], String::as_str)
    }
}

/// Whether a demangled name is that of a collective. See [`WorkNames::is_collective`].
pub fn names_a_collective(kernel: &str) -> bool {
    const LIBRARIES: [&str; 2] = ["nccl", "rccl"];
    // Finding the return type reads the whole name, so most names are ruled out first.
    LIBRARIES
        .iter()
        .any(|library| kernel.contains(library) && without_return_type(kernel).starts_with(library))
}

/// The name of a kind of work in JSON and CSV.
pub fn kind_name(kind: WorkKind) -> &'static str {
    match kind {
        WorkKind::Kernel => "kernel",
        WorkKind::Memset => "memset",
        WorkKind::Copy { direction, .. } => match direction {
            Direction::Unknown => "unknown",
            Direction::HostToDevice => "host_to_device",
            Direction::DeviceToHost => "device_to_host",
            Direction::DeviceToDevice => "device_to_device",
            Direction::HostToHost => "host_to_host",
            Direction::PeerToPeer => "peer_to_peer",
        },
    }
}
