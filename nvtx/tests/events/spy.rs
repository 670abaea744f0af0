//! A table that writes down what it is sent, and an allocator that counts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nvtx::alloc::Traced;
use nvtx_sys::bridge::{self, Details, Site, Table, Text};

/// A site with an event's details laid over it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Call {
    pub(crate) verb: &'static str,
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) place: String,
    pub(crate) category: u32,
    pub(crate) color: u32,
    pub(crate) value: String,
    pub(crate) task: u64,
    pub(crate) detailed: bool,
}

static SITES: Mutex<Vec<Call>> = Mutex::new(Vec::new());
static CALLS: Mutex<Vec<Call>> = Mutex::new(Vec::new());

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// Holds the process's one attachment. Every test takes it, even to run with nothing attached.
pub(crate) struct Spy(#[allow(dead_code)] MutexGuard<'static, ()>);

impl Spy {
    pub(crate) fn detached() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let spy = Self(TURN.lock().unwrap_or_else(PoisonError::into_inner));
        spy.everything();
        spy
    }

    pub(crate) fn attached() -> Self {
        let spy = Self::detached();
        spy.attach();
        spy
    }

    pub(crate) fn attach(&self) {
        nvtx::__private::attach(&TABLE);
    }

    pub(crate) fn detach(&self) {
        nvtx::__private::detach();
    }

    /// Takes the calls so far.
    pub(crate) fn everything(&self) -> Vec<Call> {
        std::mem::take(&mut CALLS.lock().unwrap())
    }

    /// The same, without those that name things.
    pub(crate) fn events(&self) -> Vec<Call> {
        self.everything().into_iter().filter(|call| call.verb != "name").collect()
    }

    /// The events as `+push -pop !mark [start ]end #counter`, each path without its modules.
    pub(crate) fn story(&self) -> String {
        let word = |call: &Call| format!("{}{}", call.verb, call.name.rsplit("::").next().unwrap());
        self.events().iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// The names of the ranges that were pushed.
    pub(crate) fn pushed(&self) -> Vec<String> {
        self.events().into_iter().filter(|call| call.verb == "+").map(|call| call.name).collect()
    }
}

impl Drop for Spy {
    fn drop(&mut self) {
        self.detach();
        nvtx::alloc::set_enabled(false);
        nvtx::gc::set_enabled(false);
    }
}

static TABLE: Table = Table {
    size: size_of::<Table>() as u32,
    version: bridge::VERSION,
    site,
    push,
    pop,
    mark,
    start,
    end,
    counter,
    name,
    is_paused: None,
};

/// As the recorder does, ignores a call that it caused itself.
fn enter(work: impl FnOnce() -> usize) -> u32 {
    if INSIDE.replace(true) {
        return 0;
    }
    let result = work();
    INSIDE.set(false);
    result as u32
}

fn text(text: Text) -> Option<String> {
    // SAFETY: the bridge keeps it alive for the call.
    unsafe { text.bytes() }.map(|bytes| String::from_utf8(bytes.to_vec()).unwrap())
}

fn log(verb: &'static str, site: u32, details: *const Details) -> u32 {
    // SAFETY: the bridge keeps them alive for the call.
    let details = unsafe { Details::read(details) };
    enter(|| {
        let mut call =
            Call { verb, detailed: details.is_some(), ..SITES.lock().unwrap()[site as usize - 1].clone() };
        if let Some(details) = details {
            call.name = text(details.message).unwrap_or(call.name);
            call.category = if details.category == 0 { call.category } else { details.category };
            call.color = if details.color == 0 { call.color } else { details.color };
            call.task = details.task;
            call.value = match details.payload_kind {
                bridge::PAYLOAD_UNSIGNED => details.payload.to_string(),
                bridge::PAYLOAD_SIGNED => format!("{:+}", details.payload as i64),
                bridge::PAYLOAD_FLOAT => format!("{:?}", f64::from_bits(details.payload)),
                _ => text(details.fields).unwrap_or_default(),
            };
        }
        CALLS.lock().unwrap().push(call);
        site as usize
    })
}

extern "C" fn site(site: *const Site) -> u32 {
    // SAFETY: the bridge keeps it alive for the call.
    let site = unsafe { Site::read(site) };
    enter(|| {
        let [name, domain, file] = [site.name, site.domain, site.file].map(|it| text(it).unwrap_or_default());
        let place = format!("{}:{}", file.rsplit(['/', '\\']).next().unwrap(), site.line);
        let mut sites = SITES.lock().unwrap();
        sites.push(Call {
            name,
            domain,
            place,
            category: site.category,
            color: site.color,
            ..Call::default()
        });
        sites.len()
    })
}

extern "C" fn push(site: u32, details: *const Details) -> u32 {
    log("+", site, details)
}

extern "C" fn pop(site: u32, token: u32, details: *const Details) {
    // Two threads that meet a site at once may both register it, and it keeps either id.
    enter(|| {
        let sites = SITES.lock().unwrap();
        assert_eq!(sites[site as usize - 1], sites[token as usize - 1]);
        0
    });
    log("-", site, details);
}

extern "C" fn mark(site: u32, details: *const Details) {
    log("!", site, details);
}

extern "C" fn start(site: u32, details: *const Details) -> u64 {
    log("[", site, details).into()
}

extern "C" fn end(range: u64, details: *const Details) {
    log("]", range as u32, details);
}

extern "C" fn counter(site: u32, payload_kind: u32, payload: u64) {
    log("#", site, &Details { payload_kind, payload, ..Details::NONE });
}

extern "C" fn name(kind: u32, domain: Text, id: u64, name: Text) {
    enter(|| {
        let (name, domain) = (text(name).unwrap(), text(domain).unwrap_or_default());
        CALLS.lock().unwrap().push(Call {
            verb: "name",
            name,
            domain,
            value: format!("{kind} {id}"),
            ..Call::default()
        });
        0
    });
}

/// How often `work` allocates on this thread, not counting the spy.
pub(crate) fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

pub(crate) struct Counting;

// SAFETY: it forwards to `System`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + usize::from(!INSIDE.get()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// With no floor, so that the hook meets its own allocations and the spy's.
#[global_allocator]
static ALLOCATOR: Traced<Counting> = Traced::new(Counting).with_floor(0);
