//! A recording that a program makes of itself, in memory.

use std::env;
use std::sync::Arc;

use nvtx_journal::{Options, Record};
use nvtx_sys::bridge::Table;

use crate::session::{self, Session};
use crate::store::Store;
use crate::{JOURNAL_VARIABLE, STANDBY_VARIABLE, TABLE, events, gpu, os, reentry};

/// Records the events that reach [`TABLE`], and the process's GPU work, until it is
/// finished or dropped.
#[derive(Debug)]
pub struct Recording {
    session: Arc<Session>,
    gpu: Gpu,
    warning: Option<String>,
    /// Why some of the GPU's work is missing, once that is known.
    loss: Option<String>,
}

#[derive(Debug, PartialEq)]
enum Gpu {
    Recorded,
    /// Another profiler has it, and has been told that its part begins.
    Bracketed,
    Absent,
}

impl Recording {
    /// Starts, unless another recording is under way in this process.
    pub fn start(options: &Options) -> Option<Self> {
        os::keep_code_loaded();
        let options = Options { max_bytes: options.max_bytes.min(2 << 30), ..options.clone() };
        let session = session::begin(|| Store::in_memory(&options).ok())?;
        let (gpu, warning) = reentry::guarded(|| Self::start_gpu(&session));
        // So that this thread's first range does not pay for joining the session.
        events::write(&Session::progress(false));
        if let Some(warning) = &warning {
            events::write(&Record::Warning(warning));
        }
        Some(Self { session, gpu, warning, loss: None })
    }

    /// Has `attach` hand [`TABLE`] to whatever is to record into it, and repeat the names that it knows.
    pub fn attach(&self, attach: impl FnOnce(&'static Table)) {
        gpu::with_stale_handles(|| attach(&TABLE));
    }

    /// Whether [`start`](Self::start) would refuse.
    pub fn is_under_way() -> bool {
        session::epoch() != 0
    }

    fn start_gpu(session: &Arc<Session>) -> (Gpu, Option<String>) {
        // CUPTI has one client. A profiler that launched us may not have claimed it yet, so ask the environment.
        let set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        let other = if set(JOURNAL_VARIABLE) {
            let warning = "`cargo nvtx` is recording this program, so the GPU work is in its report and not in this one.";
            return (Gpu::Absent, Some(warning.to_owned()));
        } else if set(STANDBY_VARIABLE) {
            let warning = "This program runs under `cargo nvtx --standby`, so only `cargo nvtx capture` records its GPU work.";
            return (Gpu::Absent, Some(warning.to_owned()));
        } else if set("NSYS_PROFILING_SESSION_ID") {
            "Nsight Systems"
        } else if set("CUDA_INJECTION64_PATH") || set("NV_COMPUTE_PROFILER_PERFWORKS_DIR") {
            "Another tool (Nsight Compute or Compute Sanitizer, for example)"
        } else {
            match gpu::start(session, gpu::Mode::InProcess) {
                Ok(()) => return (Gpu::Recorded, None),
                Err(gpu::Refusal::Taken) => "Another CUPTI client (PyTorch's profiler, for example)",
                Err(refusal) => return (Gpu::Absent, Some(refusal.to_string())),
            }
        };
        let stepped_aside =
            format!("{other} is attached, so this report has ranges only and leaves the GPU to it.");
        match gpu::set_profiler(true) {
            Ok(()) => (
                Gpu::Bracketed,
                Some(format!("{stepped_aside} cuProfilerStart and cuProfilerStop bracket the work.")),
            ),
            Err(why) => {
                (Gpu::Absent, Some(format!("{stepped_aside} cuProfilerStart was not called: {why}.")))
            }
        }
    }

    /// Why GPU work is not being recorded, as a sentence, if it is not.
    pub fn without_gpu(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Waits for the GPU work that is in flight, and stops. Returns why some of that work is missing, as a
    /// sentence, if it is.
    pub fn stop_and_check(&mut self) -> Option<String> {
        self.stop();
        self.loss.clone()
    }

    /// Waits for the GPU work that is in flight, and returns everything recorded, as the bytes of a journal.
    pub fn finish(mut self) -> Vec<u8> {
        self.stop();
        reentry::guarded(|| self.session.store.drain())
    }

    fn stop(&mut self) {
        if session::epoch() == self.session.epoch {
            events::write(&Session::progress(false));
        }
        reentry::guarded(|| {
            match std::mem::replace(&mut self.gpu, Gpu::Absent) {
                Gpu::Recorded => self.loss = gpu::stop(),
                Gpu::Bracketed => {
                    // The report is of ranges only, so it lacks nothing if either call fails.
                    let _ = gpu::synchronize();
                    let _ = gpu::set_profiler(false);
                }
                Gpu::Absent => {}
            }
            self.session.end();
        });
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.stop();
        reentry::guarded(|| self.session.store.drain());
    }
}
