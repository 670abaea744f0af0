//! Takes a thread's ranges, marks, counters and names, from the bridge and from NVTX alike, to its stream.
//!
//! A push, a pop or a mark with no details tries the [`fast_path`] first. Everything else goes through
//! [`with_stream`].

use nvtx_journal::{Details, Named, Op, Record, ResourceKind, Value};

use crate::callsites::{self, CallsiteId};
use crate::stream::Stream;
use crate::this_thread::{self, with_stream};
use crate::unwind::Registers;
use crate::{clock, gpu, local, os, reentry, session, standby};

/// The whole of an ordinary push, pop or mark. Returns the session's number, or 0 if more is needed.
#[inline(always)]
fn fast_path(op: Op, site: CallsiteId) -> u32 {
    let local = local::get();
    let Some(mut loan) = local.slot.borrow() else { return 0 };
    let Some(stream) = loan.stream() else { return 0 };
    let Some(number) = stream.writer.fast_site_number(site) else { return 0 };
    let is_ready = stream.fast_path_epoch == session::epoch() && local.guards.get() == 0;
    if is_ready && stream.writer.try_plain(op, number, clock::fastest()) { stream.fast_path_epoch } else { 0 }
}

/// Opens a range. Returns the token for [`pop`], or 0 if nothing was opened.
#[inline(always)]
pub(crate) fn push(site: CallsiteId, details: Option<&Details<'_>>) -> u32 {
    #[inline(never)]
    fn slow_path(site: CallsiteId, details: Option<&Details<'_>>) -> u32 {
        let details = details.copied().unwrap_or_default();
        with_stream(|stream| stream.push(site, &details).map_or(0, |()| stream.epoch)).unwrap_or(0)
    }
    // A program that stands by spends weeks here.
    if session::epoch() == 0 {
        return 0;
    }
    let token = if details.is_none() { fast_path(Op::Push, site) } else { 0 };
    if token == 0 { slow_path(site, details) } else { token }
}

/// Closes the innermost range in the call site's domain, unless `token` is from another session.
#[inline(always)]
pub(crate) fn pop(site: CallsiteId, token: u32, value: Option<Value<'_>>) {
    #[inline(never)]
    fn slow_path(site: CallsiteId, token: u32, value: Option<Value<'_>>) {
        with_stream(|stream| {
            if stream.epoch == token {
                stream.pop(site, value);
            }
        });
    }
    if token != 0 && token == session::epoch() && (value.is_some() || fast_path(Op::Pop, site) == 0) {
        slow_path(site, token, value);
    }
}

pub(crate) fn mark(site: CallsiteId, details: Option<&Details<'_>>) {
    if details.is_some() || fast_path(Op::Mark, site) == 0 {
        with_stream(|stream| stream.mark(site, &details.copied().unwrap_or_default()));
    }
}

/// Opens a range that any thread may [`end`]. Returns its id, or 0.
pub(crate) fn start(site: CallsiteId, details: &Details<'_>) -> u64 {
    with_stream(|stream| stream.start(site, details)).flatten().unwrap_or(0)
}

pub(crate) fn end(id: u64, value: Option<Value<'_>>) {
    let time = clock::now();
    if id != 0 {
        with_stream(|stream| stream.end(id, time, value));
    }
}

pub(crate) fn counter(site: CallsiteId, value: f64) {
    with_stream(|stream| stream.counter(site, value));
}

/// Notes where the CUDA call with this id was made. `callback` is a frame inside that call.
pub(crate) fn call_site(correlation: u32, callback: Registers) {
    unless_ours(|stream| reentry::guarded(|| stream.call_site(correlation, callback)));
}

/// Writes a record that has no call site.
pub(crate) fn write(record: &Record<'_>) {
    unless_ours(|stream| stream.writer.write(record));
}

/// CUPTI also reports the CUDA calls that the recorder itself makes. Leaving those out is no loss.
fn unless_ours(work: impl FnOnce(&mut Stream)) {
    if !reentry::is_inside() {
        with_stream(work);
    }
}

/// Names the calling thread, in this session and later ones.
pub(crate) fn name_thread(name: &[u8]) {
    let tid = os::thread_id();
    with_stream(|stream| {
        stream.writer.set_thread(tid, name);
        stream.writer.write(&Record::Name { what: Named::Thread, id: tid, domain: &[], name });
    });
    this_thread::set_name(name);
}

/// Names a category, in this session and later ones.
pub(crate) fn name_category(domain: &[u8], id: u64, name: &[u8]) {
    callsites::with_registry(|registry| registry.categories.insert((domain.to_vec(), id), name.to_vec()));
    write(&Record::Name { what: Named::Category, id, domain, name });
}

/// Names a device, a context, a stream or anything else, by its handle.
pub(crate) fn name_resource(kind: ResourceKind, handle: u64, name: &[u8]) {
    // GPU work knows its stream by CUPTI's number for it, not by its handle.
    let number = (kind == ResourceKind::Stream)
        .then(|| gpu::stream_number(handle).or_else(|| standby::stream_number(handle)));
    name_by_id(Named::Resource(kind), number.flatten().map_or(handle, u64::from), name);
}

/// Names a thread or a resource.
pub(crate) fn name_by_id(what: Named, id: u64, name: &[u8]) {
    standby::keep_name(what, id, name);
    write(&Record::Name { what, id, domain: &[], name });
}
