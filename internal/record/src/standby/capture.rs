//! One process's part in one capture.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nvtx_journal::Record;

use super::request::{Answer, Phase, Request, Stage};
use super::{cuda, names, watch};
use crate::session::{self, Session};
use crate::store::Store;
use crate::writer::Writer;
use crate::{clock, gpu};

const POLL: Duration = Duration::from_millis(5);
/// How long it stays attached for an asker that never opens the window, as one that has been suspended.
const LONGEST_PREPARATION: Duration = Duration::from_secs(60);

pub(super) struct Capture {
    request: Request<'static>,
    answer: Answer<'static>,
    session: Arc<Session>,
    writer: Writer,
    has_tried_gpu: bool,
    is_open: bool,
}

impl Capture {
    /// Answers a request, if this process is wanted and can take part.
    pub(super) fn join(request: Request<'static>, rank: Option<u32>) -> Option<Self> {
        let mut answer = request.answer()?;
        let Some(store) = Store::open(request.journal.clone()) else {
            answer.reach(Stage::Refused);
            return None;
        };
        watch::ignore_calls();
        let session = session::prepare(Arc::new(store), rank);
        Some(Self {
            request,
            answer,
            writer: session.new_writer(),
            session,
            has_tried_gpu: false,
            is_open: false,
        })
    }

    /// Has the program's threads record into it, if the asker has opened the window.
    pub(super) fn open_if_due(&mut self) {
        self.is_open = self.request.phase() == Phase::Recording;
        if self.is_open {
            gpu::release();
            self.writer.write(&Record::Window { open: true, time: clock::now() });
            session::replace(Some(self.session.clone()));
            watch::note_repeats();
            self.answer.reach(Stage::Recording);
            names::write_all(&mut self.writer);
        }
    }

    /// Returns when all is in the journal. `next` is the session that takes over when the window closes.
    pub(super) fn make(mut self, next: Option<Arc<Session>>) -> Answer<'static> {
        if !self.is_open {
            self.attach_gpu();
            self.answer.reach(Stage::Ready);
            wait_while(LONGEST_PREPARATION, || self.request.phase() == Phase::Preparing);
            self.open_if_due();
        }
        if self.is_open {
            wait_while(self.session.store.header.options.duration.unwrap_or_default(), || {
                let goes_on = self.request.phase() == Phase::Recording;
                if goes_on && self.attach_gpu() {
                    gpu::release();
                }
                goes_on
            });
            watch::ignore_calls();
            session::replace(next);
            self.writer.write(&Record::Window { open: false, time: clock::now() });
        }
        if self.has_tried_gpu {
            cuda::detach();
        }
        self.writer.write(&Session::progress(false));
        self.session.store.close();
        self.answer
    }

    /// Tries once, as soon as the program uses CUDA, and says whether that was now.
    fn attach_gpu(&mut self) -> bool {
        if self.has_tried_gpu || !cuda::is_in_use() {
            return false;
        }
        self.has_tried_gpu = true;
        if let Err(refusal) = cuda::attach(&self.session) {
            self.writer.write(&Record::Warning(&refusal.to_string()));
        }
        true
    }
}

fn wait_while(longest: Duration, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while holds()
        && let Some(left) = longest.checked_sub(start.elapsed())
    {
        thread::sleep(left.min(POLL));
    }
}
