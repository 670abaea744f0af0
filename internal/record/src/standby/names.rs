//! The names of threads and of CUDA's objects, which a program gives once and every capture needs.

use nvtx_journal::{Named, Record};

use crate::writer::Writer;
use crate::{callsites, gpu};

/// Nothing says when a named object is destroyed, so past this many the oldest name goes.
const MOST: usize = 1024;

/// Keeps a name for later captures, if there may be any.
pub(crate) fn keep_name(what: Named, id: u64, name: &[u8]) {
    if super::is_on() {
        callsites::with_registry(|registry| {
            let names = &mut registry.kept_names;
            let replaced = names.iter().position(|kept| (kept.0, kept.1) == (what, id));
            replaced.or((names.len() >= MOST).then_some(0)).map(|index| names.remove(index));
            names.push((what, id, name.to_vec()));
        });
    }
}

/// The number that GPU records will give a stream. It has to be asked for now, while the stream is sure to exist.
pub(crate) fn stream_number(handle: u64) -> Option<u32> {
    super::is_on().then(|| gpu::stream_number_from_driver(handle))?
}

pub(super) fn write_all(writer: &mut Writer) {
    let names = callsites::registry().kept_names.clone();
    for (what, id, name) in names {
        writer.write(&Record::Name { what, id, domain: &[], name: &name });
    }
}
