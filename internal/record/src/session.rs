//! This process's part in a recording, of which at most one is current.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, mem, process};

use nvtx_journal::{Encoder, Named, Record};

use crate::gate::Gate;
use crate::rank::rank;
use crate::shelter::Locked;
use crate::store::Store;
use crate::writer::Writer;
use crate::{callsites, clock, fork, os, standby};

/// The current session's number, its *epoch*, or 0. Threads compare it with the one that they last wrote to.
static EPOCH: AtomicU32 = AtomicU32::new(0);
/// A number that no session has, and that [`epoch`] never gives.
pub(crate) const NO_EPOCH: u32 = u32::MAX;
static CURRENT: Mutex<Current> = Mutex::new(Current { session: None, last_epoch: 0 });

#[derive(Debug)]
pub(crate) struct Current {
    session: Option<Arc<Session>>,
    last_epoch: u32,
}

impl Current {
    fn new_epoch(&mut self) -> u32 {
        self.last_epoch = self.last_epoch % (NO_EPOCH - 1) + 1;
        self.last_epoch
    }

    /// Makes every thread join `session`, or stop recording, at its next event. Returns the one that was current.
    fn replace(&mut self, session: Option<Arc<Session>>) -> Option<Arc<Session>> {
        EPOCH.store(session.as_ref().map_or(0, |session| session.epoch), Ordering::Release);
        mem::replace(&mut self.session, session)
    }

    /// A forked child must not write into its parent's chunks. Under `cargo nvtx` it gets an epoch that no session
    /// has, and so starts afresh at its first event. Most children only call `exec`.
    pub(crate) fn leave_to_parent(&mut self) {
        let has_file = self.session.as_ref().is_some_and(|session| session.store.is_shared());
        if standby::is_on() || !has_file {
            mem::forget(self.replace(None));
        }
        if standby::is_on() || has_file {
            EPOCH.store(self.new_epoch(), Ordering::Release);
        }
    }

    fn prepare(&mut self, store: Arc<Store>, parent: u32, rank: Option<u32>) -> Arc<Session> {
        let (program, host) = (env::current_exe().unwrap_or_default(), os::host_name());
        let name = program.file_name().unwrap_or_default().as_encoded_bytes();
        let about = Record::Process { pid: process::id(), parent, rank, name, host: host.as_bytes() };
        let mut description = Vec::new();
        Encoder::default().encode(&mut description, &about);
        let (process, gate) = (store.new_id(), Gate::new(&store.header));
        let session = Arc::new(Session { epoch: self.new_epoch(), process, description, store, gate });

        // The process is in the journal from now on, even if it never has an event.
        let mut writer = session.new_writer();
        writer.write(&Session::progress(false));
        for (&(ref domain, id), name) in &callsites::registry().categories {
            writer.write(&Record::Name { what: Named::Category, id, domain, name });
        }
        session
    }

    fn begin(&mut self, store: Arc<Store>, parent: u32) -> Arc<Session> {
        let session = self.prepare(store, parent, rank());
        self.replace(Some(session.clone()));
        session
    }
}

#[derive(Debug)]
pub(crate) struct Session {
    pub(crate) epoch: u32,
    /// This process's number in the journal.
    process: u32,
    /// Its encoded [`Record::Process`].
    description: Vec<u8>,
    pub(crate) store: Arc<Store>,
    /// Present if only part of the run is wanted.
    pub(crate) gate: Option<Gate>,
}

#[inline(always)]
pub(crate) fn epoch() -> u32 {
    EPOCH.load(Ordering::Relaxed)
}

pub(crate) fn lock_current() -> Locked<'static, Current> {
    Locked::new(&CURRENT)
}

/// Starts recording into the store that `open` gives, unless a session is current.
pub(crate) fn begin(open: impl FnOnce() -> Option<Store>) -> Option<Arc<Session>> {
    fork::install_handlers();
    let mut current = lock_current();
    if current.session.is_some() {
        return None;
    }
    Some(current.begin(Arc::new(open()?), 0))
}

/// A session that threads do not yet write to.
pub(crate) fn prepare(store: Arc<Store>, rank: Option<u32>) -> Arc<Session> {
    lock_current().prepare(store, 0, rank)
}

/// Has threads write to this session from now on, or to none.
pub(crate) fn replace(session: Option<Arc<Session>>) {
    lock_current().replace(session);
}

/// The current session. Call it in a shelter if this may be a forked child's first event.
pub(crate) fn current() -> Option<Arc<Session>> {
    standby::start_thread();
    let mut current = lock_current();
    let session = current.session.clone()?;
    if session.epoch == epoch() {
        return Some(session);
    }
    // This is the first event of a forked child, and `session` is its parent's.
    Some(current.begin(session.store.clone(), session.process))
}

impl Session {
    /// A writer for a new stream of this process.
    pub(crate) fn new_writer(&self) -> Writer {
        Writer::new(self.store.clone(), self.process, &self.description)
    }

    /// Stops threads from recording more.
    pub(crate) fn end(self: &Arc<Self>) {
        let mut current = lock_current();
        if current.session.as_ref().is_some_and(|session| Arc::ptr_eq(session, self)) {
            current.replace(None);
        }
    }

    /// Notes that the process is alive, and whether it has GPU records still to write.
    pub(crate) fn progress(gpu_pending: bool) -> Record<'static> {
        Record::Progress { clock: clock::reading(), gpu_pending }
    }
}
