//! Records a thread's ranges, marks, counters and names, for the bridge and for NVTX alike.
//!
//! The recorder allocates, and an allocator may be instrumented. So all of its work happens behind a
//! [`Shield`], and an event that arrives behind one is ignored.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use nvtx_journal::ResourceKind;
use nvtx_journal::{Details, Named, Op, Record, Value};

use crate::sites::{self, Site};
use crate::writer::Writer;
use crate::{clock, gpu, os, session};

thread_local! {
    /// Never dropped, so it can be used while other thread-locals are; `release` empties it later.
    static THREAD: ManuallyDrop<Thread> = const {
        ManuallyDrop::new(Thread { shields: Cell::new(0), stream: RefCell::new(None), name: Cell::new(Vec::new()) })
    };
}

struct Thread {
    shields: Cell<u32>,
    stream: RefCell<Option<Stream>>,
    /// The name that the program gave this thread, kept for later sessions.
    name: Cell<Vec<u8>>,
}

fn release() {
    shielded(|| {
        THREAD.with(|thread| {
            drop((thread.stream.try_borrow_mut().map(|mut stream| stream.take()), thread.name.take()))
        })
    });
}

/// While one exists, this thread's events are ignored.
#[derive(Debug)]
pub(crate) struct Shield {
    outermost: bool,
}

impl Shield {
    pub(crate) fn raise() -> Self {
        THREAD.with(|thread| Self { outermost: thread.shields.replace(thread.shields.get() + 1) == 0 })
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        THREAD.with(|thread| thread.shields.set(thread.shields.get() - 1));
    }
}

pub(crate) fn shielded<T>(work: impl FnOnce() -> T) -> T {
    let _shield = Shield::raise();
    work()
}

/// A range that is open on a thread whose session has a gate.
struct Pushed {
    site: Arc<Site>,
    kept: bool,
    trigger: bool,
}

/// A thread's part in one session.
struct Stream {
    epoch: u32,
    /// The same if `plain` will do, which takes the quickest clock and no gate; otherwise no session's.
    plain_epoch: u32,
    ungated: bool,
    writer: Writer,
    /// By site id: the site's number in this stream plus one, or 0 if the stream has not defined it.
    numbers: Vec<u32>,
    defined: u32,
    /// By site id, the sites that the gate has had to look at.
    known: Vec<Option<Arc<Site>>>,
    pushed: Vec<Pushed>,
    /// Ids for start/end ranges, taken many at a time so that threads seldom meet.
    ids: Range<u64>,
}

/// The whole of an ordinary push, pop or mark. Returns the session's number, or 0 if more is needed.
#[inline(always)]
fn plain(op: Op, site: u32) -> u32 {
    // A closure would do the same, but the optimiser does not inline one this large.
    let thread = THREAD.with(|thread| &raw const **thread);
    // SAFETY: the thread-local has no destructor, so it lasts as long as the thread.
    let thread = unsafe { &*thread };
    let Ok(mut stream) = thread.stream.try_borrow_mut() else { return 0 };
    let Some(stream) = stream.as_mut() else { return 0 };
    let Some(&number @ 1..) = stream.numbers.get(site as usize) else { return 0 };
    let ready = stream.plain_epoch == session::epoch() && thread.shields.get() == 0;
    if ready && stream.writer.try_plain(op, number - 1, clock::quickest()) { stream.plain_epoch } else { 0 }
}

/// Runs `work` on this thread's stream in the current session, if there is one and this is no re-entry.
fn with_stream<T>(work: impl FnOnce(&mut Stream) -> Option<T>) -> Option<T> {
    let shield = Shield::raise();
    let epoch = Some(session::epoch()).filter(|&epoch| epoch != 0 && shield.outermost)?;
    THREAD.with(|thread| {
        let mut stream = thread.stream.try_borrow_mut().ok()?;
        if stream.as_ref().is_none_or(|stream| stream.epoch != epoch) {
            *stream = os::unnoticed(|| Stream::join(&thread.name));
        }
        work(stream.as_mut()?)
    })
}

impl Stream {
    #[cold]
    fn join(name: &Cell<Vec<u8>>) -> Option<Self> {
        let (session, tid) = (session::current()?, os::thread_id());
        os::at_thread_exit(release);
        let (epoch, ungated, mut writer) =
            (session.epoch, session.gate.is_none(), Writer::new(session, Some(tid)));
        let given = name.take();
        writer.write(&Record::Thread {
            tid,
            name: &if given.is_empty() { os::thread_name() } else { given.clone() },
        });
        name.set(given);
        let (numbers, known, pushed) = Default::default();
        let plain_epoch = if ungated && clock::is_quickest() { epoch } else { session::NO_EPOCH };
        Some(Self { epoch, plain_epoch, ungated, writer, numbers, defined: 0, known, pushed, ids: 0..0 })
    }

    /// The site's number in this stream, which defines it on first use.
    fn number(&mut self, id: u32) -> Option<u32> {
        if let Some(number) = self.numbers.get(id as usize).and_then(|number| number.checked_sub(1)) {
            return Some(number);
        }
        let site = sites::registry().get(id)?;
        let Site { ref domain, ref name, ref file, line, category, color, debug_build } = *site;
        self.writer.write(&Record::Site { domain, name, file, line, category, color, debug_build });
        self.defined += 1;
        *slot(&mut self.numbers, id) = self.defined;
        Some(self.defined - 1)
    }

    fn site(&mut self, id: u32) -> Option<Arc<Site>> {
        if let Some(Some(site)) = self.known.get(id as usize) {
            return Some(site.clone());
        }
        let site = sites::registry().get(id)?;
        Some(slot(&mut self.known, id).insert(site).clone())
    }

    fn event(&mut self, op: Op, site: u32, details: &Details<'_>) -> Option<()> {
        // A range ends before any wait for room, and begins after it.
        let ended = (op == Op::Pop).then(clock::now);
        let site = self.number(site)?;
        self.writer.make_room();
        let time = ended.unwrap_or_else(clock::now);
        if *details != Details::default() || !self.writer.try_plain(op, site, time) {
            self.writer.write(&Record::Event { op, site, time, details: *details });
        }
        Some(())
    }

    /// Whether the gate, if any, keeps an event from this site now.
    fn keeps(&mut self, site: u32) -> bool {
        self.ungated
            || self
                .site(site)
                .zip(self.writer.session.gate.as_ref())
                .is_some_and(|(site, gate)| gate.keeps(&site.domain))
    }

    /// Tells the gate of a range that is opening. `id` is that of a start/end range.
    fn admit(&mut self, site: u32, details: &Details<'_>, id: Option<u64>) -> Option<Pushed> {
        let (session, site) = (self.writer.session.clone(), self.site(site)?);
        let gate = session.gate.as_ref()?;
        let trigger = gate.is_trigger(details.message.unwrap_or(&site.name));
        if trigger {
            gate.enter(&mut self.writer, id);
        }
        Some(Pushed { kept: gate.keeps(&site.domain), site, trigger })
    }

    fn leave_gate(&mut self, id: Option<u64>) {
        if let Some(gate) = &self.writer.session.clone().gate {
            gate.leave(&mut self.writer, id);
        }
    }

    fn push(&mut self, site: u32, details: &Details<'_>) -> Option<()> {
        if !self.ungated {
            let pushed = self.admit(site, details, None)?;
            let kept = pushed.kept;
            self.pushed.push(pushed);
            if !kept {
                return Some(());
            }
        }
        self.event(Op::Push, site, details)
    }

    fn pop(&mut self, site: u32, value: Option<Value<'_>>) -> Option<()> {
        let details = Details { value, ..Details::default() };
        if self.ungated {
            return self.event(Op::Pop, site, &details);
        }
        let popped = self.site(site)?;
        let depth = self.pushed.iter().rposition(|pushed| pushed.site.domain == popped.domain)?;
        let Pushed { kept, trigger, .. } = self.pushed.remove(depth);
        if kept {
            self.event(Op::Pop, site, &details);
        }
        trigger.then(|| self.leave_gate(None))
    }

    fn next_id(&mut self) -> Option<u64> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.ids.is_empty() {
            let first = NEXT.fetch_add(256, Ordering::Relaxed);
            self.ids = first..first + 256;
        }
        self.ids.next()
    }
}

fn slot<T: Default>(list: &mut Vec<T>, index: u32) -> &mut T {
    list.resize_with(list.len().max(index as usize + 1), T::default);
    &mut list[index as usize]
}

/// The id of a site, or 0 on re-entry. `site` may allocate.
pub(crate) fn register(site: impl FnOnce() -> Site) -> u32 {
    let shield = Shield::raise();
    if !shield.outermost {
        return 0;
    }
    let site = site();
    sites::registry().intern(site)
}

/// A copy of some text of a site's. It is empty on re-entry, when this thread may be holding the registry.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(crate) fn site_text(site: u32, field: fn(&Site) -> &Vec<u8>) -> Vec<u8> {
    let shield = Shield::raise();
    let site = shield.outermost.then(|| sites::registry().get(site)).flatten();
    site.map(|site| field(&site).clone()).unwrap_or_default()
}

/// Opens a range. Returns the token for [`pop`], or 0 if nothing was opened.
#[inline(always)]
pub(crate) fn push(site: u32, details: Option<&Details<'_>>) -> u32 {
    #[inline(never)]
    fn slowly(site: u32, details: Option<&Details<'_>>) -> u32 {
        let push = |stream: &mut Stream| {
            stream.push(site, &details.copied().unwrap_or_default()).map(|()| stream.epoch)
        };
        with_stream(push).unwrap_or(0)
    }
    match if details.is_none() { plain(Op::Push, site) } else { 0 } {
        0 => slowly(site, details),
        token => token,
    }
}

/// Closes the innermost range in the site's domain, unless `token` is from another session.
#[inline(always)]
pub(crate) fn pop(site: u32, token: u32, value: Option<Value<'_>>) {
    #[inline(never)]
    fn slowly(site: u32, token: u32, value: Option<Value<'_>>) {
        with_stream(|stream| (stream.epoch == token).then(|| stream.pop(site, value)));
    }
    if token == session::epoch() && (value.is_some() || plain(Op::Pop, site) == 0) {
        slowly(site, token, value);
    }
}

pub(crate) fn mark(site: u32, details: Option<&Details<'_>>) {
    if details.is_some() || plain(Op::Mark, site) == 0 {
        with_stream(|stream| {
            stream.keeps(site).then(|| stream.event(Op::Mark, site, &details.copied().unwrap_or_default()))
        });
    }
}

/// Opens a range that any thread may [`end`]. Returns its id, or 0.
pub(crate) fn start(site: u32, details: &Details<'_>) -> u64 {
    with_stream(|stream| {
        let id = stream.next_id()?;
        if !stream.ungated {
            let Pushed { kept, trigger, .. } = stream.admit(site, details, Some(id))?;
            if !kept {
                return trigger.then_some(id);
            }
        }
        let site = stream.number(site)?;
        stream.writer.make_room();
        stream.writer.write(&Record::Start { id, site, time: clock::now(), details: *details });
        Some(id)
    })
    .unwrap_or(0)
}

pub(crate) fn end(id: u64, value: Option<Value<'_>>) {
    let time = clock::now();
    if id != 0 {
        with_stream(|stream| {
            stream.writer.write(&Record::End { id, time, value });
            (!stream.ungated).then(|| stream.leave_gate(Some(id)))
        });
    }
}

pub(crate) fn counter(site: u32, value: f64) {
    with_stream(|stream| {
        let site = stream.keeps(site).then(|| stream.number(site))??;
        stream.writer.write(&Record::Counter { site, time: clock::now(), value });
        Some(())
    });
}

/// Writes a record that has no site and no time of its own.
pub(crate) fn write(record: &Record<'_>) {
    with_stream(|stream| {
        stream.writer.write(record);
        Some(())
    });
}

/// Names the calling thread, in this session and later ones.
pub(crate) fn name_thread(name: &[u8]) {
    write(&Record::Name { what: Named::Thread, id: os::thread_id(), domain: &[], name });
    shielded(|| {
        os::at_thread_exit(release);
        THREAD.with(|thread| thread.name.set(name.to_vec()));
    });
}

/// Names a category, in this session and later ones.
pub(crate) fn name_category(domain: &[u8], id: u64, name: &[u8]) {
    let shield = Shield::raise();
    if shield.outermost {
        sites::registry().categories.insert((domain.to_vec(), id), name.to_vec());
    }
    drop(shield);
    write(&Record::Name { what: Named::Category, id, domain, name });
}

/// Names a device, a context, a stream or anything else, by its handle.
pub(crate) fn name_resource(kind: ResourceKind, handle: u64, name: &[u8]) {
    // Work knows its stream by a number.
    let number = (kind == ResourceKind::Stream).then(|| gpu::stream_number(handle)).flatten();
    write(&Record::Name {
        what: Named::Resource(kind),
        id: number.map_or(handle, u64::from),
        domain: &[],
        name,
    });
}
