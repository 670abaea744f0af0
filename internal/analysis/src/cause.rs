//! The cause that goes with the name of a CUDA call or of an overhead record.

use nvtx_trace::{Str, Strings};

use crate::Cause;

/// The first row with a word in the call's name wins.
const CALLS: [(Cause, &[&str]); 5] = [
    (Cause::ModuleLoad, &["Module", "Library", "Link", "Jit", "FuncLoad", "nvrtc"]),
    (
        Cause::Memory,
        &[
            "Malloc",
            "Alloc",
            "Free",
            "HostRegister",
            "HostUnregister",
            "MemCreate",
            "MemRelease",
            "MemMap",
            "MemUnmap",
            "MemSetAccess",
            "MemAddressReserve",
            "MemPoolCreate",
            "MemPoolDestroy",
            "MemPoolTrim",
            "ArrayCreate",
            "Array3DCreate",
            "ArrayDestroy",
        ],
    ),
    (Cause::Sync, &["Synchronize", "Query"]),
    (Cause::CopyCall, &["Memcpy", "Memset", "MemPrefetch"]),
    (Cause::LaunchCall, &["Launch"]),
];

const OVERHEAD: [(Cause, &[&str]); 1] = [(Cause::ModuleLoad, &["Loading", "Compiler", "JIT"])];

/// Reads each name once.
pub(crate) struct Classifier<'a> {
    strings: &'a Strings,
    rows: &'static [(Cause, &'static [&'static str])],
    otherwise: Cause,
    known: Vec<Option<Cause>>,
}

impl<'a> Classifier<'a> {
    pub(crate) fn for_calls(strings: &'a Strings) -> Self {
        Self { strings, rows: &CALLS, otherwise: Cause::OtherCall, known: vec![None; strings.iter().len()] }
    }

    pub(crate) fn for_overhead(strings: &'a Strings) -> Self {
        Self { rows: &OVERHEAD, otherwise: Cause::Profiler, ..Self::for_calls(strings) }
    }

    pub(crate) fn cause(&mut self, name: Str) -> Cause {
        *self.known[name.index()].get_or_insert_with(|| {
            let fits = |words: &[&str]| words.iter().any(|word| self.strings[name].contains(word));
            self.rows.iter().find(|(_, words)| fits(words)).map_or(self.otherwise, |&(cause, _)| cause)
        })
    }
}
