//! The thread that waits, in each process under a standby, for a capture to be asked for, and then makes it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{process, thread};

use nvtx_journal::Record;

use super::board::{Board, Word};
use super::request::{Answer, Phase, Request, Stage};
use super::ring::Ring;
use super::{names, watch};
use crate::reentry::{self, ReentryGuard};
use crate::session::{self, Session};
use crate::store::Store;
use crate::writer::Writer;
use crate::{clock, fork, gpu, lock, os};

pub(super) const THREAD_NAME: &str = "nvtx-standby";
/// How often it looks at the board, between captures and during one.
const IDLE_POLL: Duration = Duration::from_millis(50);
const BUSY_POLL: Duration = Duration::from_millis(5);
/// How long it stays attached for an asker that never opens the window, as one that has been suspended.
const LONGEST_PREPARATION: Duration = Duration::from_secs(60);
/// How long the end of the process waits for it to finish attaching or detaching.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

struct Shared {
    board: Board,
    /// The flight recorder's.
    ring: Option<(&'static Ring, Arc<Store>)>,
}

/// It is set under the session's lock, so never across a fork.
static SHARED: OnceLock<Option<Shared>> = OnceLock::new();
/// The id of the last process that started its thread, and of the one that initialised CUDA.
static STARTED_IN: AtomicU32 = AtomicU32::new(0);
static CUDA_STARTED_IN: AtomicU32 = AtomicU32::new(0);
/// Whether the process is ending. It is held while CUPTI is attached or detached, which must not overlap that.
static IS_EXITING: Mutex<bool> = Mutex::new(false);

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
    start_in_forked_child();
    is_on()
}

/// Starts this process's thread, unless it has one. A forked child does so at its first event, since most only call
/// `exec`. Call it in a shelter.
pub(crate) fn start_in_forked_child() {
    let Some(shared) = shared().filter(|_| STARTED_IN.swap(process::id(), Relaxed) != process::id()) else {
        return;
    };
    let flight = shared.ring.as_ref().filter(|_| shared.board.is_set(Word::IsWatching)).map(|(_, store)| {
        watch::begin(&shared.board);
        session::prepare(store.clone())
    });
    session::replace(flight.clone());
    let thread = thread::Builder::new().name(THREAD_NAME.to_owned());
    if os::without_signals(|| thread.spawn(move || serve(shared, flight))).is_ok() {
        shared.board.set(Word::HasAgents, true);
    }
}

/// Notes that the program is initialising CUDA. CUPTI is loaded only into a process that has.
pub(crate) fn cuda_started() {
    CUDA_STARTED_IN.store(process::id(), Relaxed);
    shared().inspect(|shared| shared.board.set(Word::UsesCuda, true));
    os::at_exit(exiting);
}

fn has_cuda() -> bool {
    CUDA_STARTED_IN.load(Relaxed) == process::id()
}

extern "C" fn exiting() {
    let start = Instant::now();
    while has_cuda() && start.elapsed() < EXIT_PATIENCE {
        if let Ok(mut is_exiting) = IS_EXITING.try_lock() {
            *is_exiting = true;
            return reentry::guarded(gpu::stop_at_exit);
        }
        thread::sleep(BUSY_POLL);
    }
}

/// `flight` is the session that records into the ring.
fn serve(Shared { board, ring }: &Shared, mut flight: Option<Arc<Session>>) {
    let (_guard, mut seen) = (ReentryGuard::enter(), None);
    loop {
        if let Some(session) = flight.take_if(|_| !board.is_set(Word::IsWatching)) {
            session.end();
        }
        let request = Request::next(board, seen).inspect(|request| seen = Some(request.number));
        if let Some((request, mut answer)) =
            request.and_then(|request| request.answer().map(|answer| (request, answer)))
        {
            let Some(store) = Store::open(request.journal.clone()) else {
                answer.reach(Stage::Refused);
                continue;
            };
            watch::ignore_calls();
            Capture::new(session::prepare(Arc::new(store))).make(&request, &mut answer, flight.clone());
            // The ring lacks what was captured instead.
            ring.as_ref().inspect(|(ring, _)| ring.forget_until(os::monotonic_ns()));
            watch::resume();
            answer.reach(Stage::Done);
        }
        thread::sleep(IDLE_POLL);
    }
}

/// This process's part in one capture.
struct Capture {
    session: Arc<Session>,
    writer: Writer,
    has_tried_gpu: bool,
}

impl Capture {
    fn new(session: Arc<Session>) -> Self {
        Self { writer: session.new_writer(), session, has_tried_gpu: false }
    }

    /// `next` is the session that takes over when the window closes.
    fn make(mut self, request: &Request<'_>, answer: &mut Answer<'_>, next: Option<Arc<Session>>) {
        self.attach_gpu();
        answer.reach(Stage::Ready);
        wait_while(LONGEST_PREPARATION, || request.phase() == Phase::Preparing);
        if request.phase() == Phase::Recording {
            gpu::release();
            self.writer.write(&Record::Window { open: true, time: clock::now() });
            session::replace(Some(self.session.clone()));
            watch::note_repeats();
            answer.reach(Stage::Recording);
            names::write_all(&mut self.writer);
            wait_while(self.session.store.header.options.duration.unwrap_or_default(), || {
                if self.attach_gpu() {
                    gpu::release();
                }
                request.phase() == Phase::Recording
            });
            watch::ignore_calls();
            session::replace(next);
            self.writer.write(&Record::Window { open: false, time: clock::now() });
        }
        if self.has_tried_gpu {
            let _not_exiting = lock(&IS_EXITING);
            gpu::stop();
        }
        self.writer.write(&Session::progress(false));
        self.session.store.close();
    }

    /// Tries once, as soon as the program uses CUDA, and says whether that was now.
    fn attach_gpu(&mut self) -> bool {
        if self.has_tried_gpu || !has_cuda() {
            return false;
        }
        self.has_tried_gpu = true;
        let is_exiting = lock(&IS_EXITING);
        match (!*is_exiting).then(|| gpu::start(&self.session, gpu::Mode::OnDemand)) {
            // Again, so that it runs before the handlers that CUPTI has just added.
            Some(Ok(())) => os::at_exit(exiting),
            Some(Err(refusal)) => self.writer.write(&Record::Warning(&refusal.to_string())),
            None => {}
        }
        true
    }
}

fn wait_while(longest: Duration, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while holds()
        && let Some(left) = longest.checked_sub(start.elapsed())
    {
        thread::sleep(left.min(BUSY_POLL));
    }
}
