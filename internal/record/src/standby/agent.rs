//! The thread that waits, in each process under a standby, for a capture to be asked for.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{process, thread};

use super::board::{Board, Word};
use super::capture::Capture;
use super::request::{Request, Stage};
use super::ring::Ring;
use super::{cuda, watch};
use crate::rank::rank;
use crate::reentry::ReentryGuard;
use crate::session::{self, Session};
use crate::store::Store;
use crate::{fork, os};

pub(super) const THREAD_NAME: &str = "nvtx-standby";
/// How often it looks at the board.
const POLL: Duration = Duration::from_millis(50);
const POLLS_PER_SECOND: u64 = 20;

struct Shared {
    board: Board,
    /// The flight recorder's.
    ring: Option<(&'static Ring, Arc<Store>)>,
}

/// It is set under the session's lock, so never across a fork.
static SHARED: OnceLock<Option<Shared>> = OnceLock::new();
/// The id of the last process that started its thread.
static STARTED_IN: AtomicU32 = AtomicU32::new(0);

fn shared() -> Option<&'static Shared> {
    SHARED.get()?.as_ref()
}

/// Whether this process is under a standby.
pub(crate) fn is_on() -> bool {
    shared().is_some()
}

/// Joins the standby whose board is at `path`, once in each process, and says whether that worked. Call it in a shelter.
pub(crate) fn start(path: PathBuf) -> bool {
    let open = || {
        let (board, file) = Board::open(&path).ok()?;
        let ring = board.is_set(Word::IsWatching).then(|| {
            let ring = Ring::map(&file).ok()?;
            Some((ring, Arc::new(Store::in_ring(&file, ring)?)))
        });
        Some(Shared { board, ring: ring.flatten() })
    };
    fork::install_handlers();
    let no_fork = session::lock_current();
    SHARED.get_or_init(open);
    drop(no_fork);
    start_thread();
    is_on()
}

/// Starts this process's thread, unless it has one. A forked child does so at its first event, since most only call
/// `exec`. Call it in a shelter.
pub(crate) fn start_thread() {
    let Some(shared) = shared().filter(|_| STARTED_IN.swap(process::id(), Relaxed) != process::id()) else {
        return;
    };
    // The environment is read here, since the program may change it while another thread reads.
    let mut agent = Agent { shared, rank: rank(), flight: None, last_request: None };
    if let Some((ring, store)) = shared.ring.as_ref().filter(|_| shared.board.is_set(Word::IsWatching)) {
        // What ran in this process before an `exec` has left its slots behind.
        ring.sweep(|pid| pid != process::id());
        watch::begin(&shared.board);
        agent.flight = Some(session::prepare(store.clone(), agent.rank));
    }
    session::replace(agent.flight.clone());
    // A process that is born in a window may not live for long, so it records from this very event.
    let mut capture = agent.next_capture();
    capture.iter_mut().for_each(Capture::open_if_due);
    let thread = thread::Builder::new().name(THREAD_NAME.to_owned());
    if os::without_signals(|| thread.spawn(move || agent.serve(capture))).is_ok() {
        shared.board.set(Word::HasAgents, true);
    } else {
        session::replace(None);
    }
}

/// Notes that the program is initialising CUDA.
pub(crate) fn cuda_started() {
    cuda::started();
    shared().inspect(|shared| shared.board.set(Word::UsesCuda, true));
}

struct Agent {
    shared: &'static Shared,
    rank: Option<u32>,
    /// The session that records into the ring.
    flight: Option<Arc<Session>>,
    last_request: Option<u16>,
}

impl Agent {
    fn next_capture(&mut self) -> Option<Capture> {
        let request = Request::next(&self.shared.board, self.last_request)?;
        self.last_request = Some(request.number);
        Capture::join(request, self.rank)
    }

    fn serve(mut self, mut first: Option<Capture>) {
        let (_guard, Shared { board, ring }) = (ReentryGuard::enter(), self.shared);
        for polls in 1_u64.. {
            if let Some(capture) = first.take().or_else(|| self.next_capture()) {
                let mut answer = capture.make(self.flight.clone());
                // The ring lacks what was captured instead.
                ring.as_ref().inspect(|(ring, _)| ring.forget_until(os::monotonic_ns()));
                watch::resume();
                answer.reach(Stage::Done);
            }
            if let Some(session) = self.flight.take_if(|_| !board.is_set(Word::IsWatching)) {
                session.end();
            }
            // A program whose main thread has called `pthread_exit` ends with its last thread.
            if polls % POLLS_PER_SECOND == 0 && os::is_last_thread() {
                return;
            }
            thread::sleep(POLL);
        }
    }
}
