//! What the recorder knows of device memory that CUPTI's records do not say: whether they are complete, and
//! when a context takes its memory along.

use std::mem;
use std::sync::Mutex;

use nvtx_journal::{Event, EventKind, MAX_ARGUMENTS, MemoryArguments, MemoryOperation, Track, Value};

use super::cupti::Cupti;
use super::driver::Context;
use crate::{clock, lock};

#[derive(Debug)]
struct State {
    is_recording: bool,
    has_recorded: bool,
    /// The recording began inside `cuInit`, and no context has been made since.
    awaits_first_context: bool,
    /// They wait here for the next buffer of records, so that a call never waits for the journal's writer.
    queued: Vec<Event<'static>>,
}

impl State {
    const fn new(awaits_first_context: bool) -> Self {
        Self { is_recording: false, has_recorded: false, awaits_first_context, queued: Vec::new() }
    }

    fn add(&mut self, operation: MemoryOperation) {
        self.queued.push(of_process(operation));
    }
}

static STATE: Mutex<State> = Mutex::new(State::new(false));

pub(super) fn event(
    operation: MemoryOperation,
    track: Track,
    time: u64,
    arguments: MemoryArguments,
) -> Event<'static> {
    let arguments = <[_; MAX_ARGUMENTS]>::from(arguments).map(|number| number.map(Value::Unsigned));
    Event::new(EventKind::Memory, track, time, time, operation.name().as_bytes()).with_arguments(arguments)
}

/// An event that is about the whole process, as of now.
pub(super) fn of_process(operation: MemoryOperation) -> Event<'static> {
    event(operation, Track::Process, clock::now(), MemoryArguments::default())
}

/// Starts afresh. Unless the recording begins `with_cuda`, the program may have memory already.
pub(super) fn reset(with_cuda: bool) {
    *lock(&STATE) = State::new(with_cuda);
}

/// Notes that CUPTI's records of memory have been turned on or off.
pub(super) fn record(on: bool) {
    let mut state = lock(&STATE);
    if on && state.has_recorded {
        state.add(MemoryOperation::Resumed);
    }
    state.is_recording = on;
    state.has_recorded |= on;
}

/// Notes that CUPTI's records of memory are off for good.
pub(super) fn give_up() {
    lock(&STATE).add(MemoryOperation::Missed);
}

/// There is no device memory before the first context.
pub(super) fn context_created() {
    let mut state = lock(&STATE);
    if mem::take(&mut state.awaits_first_context) && state.is_recording {
        state.add(MemoryOperation::FromStart);
    }
}

/// # Safety
/// The context is not yet gone.
pub(super) unsafe fn context_destroying(cupti: &Cupti, context: Context) {
    // SAFETY: as the caller promises.
    let owner = unsafe { cupti.context_number(context) }.map(u64::from);
    let arguments = MemoryArguments { owner, ..MemoryArguments::default() };
    queue(event(MemoryOperation::ContextDestroyed, Track::Process, clock::now(), arguments));
}

/// Adds an event to the recording, unless that is paused.
pub(super) fn queue(event: Event<'static>) {
    let mut state = lock(&STATE);
    if state.is_recording {
        state.queued.push(event);
    }
}

/// The events that were queued since the last call.
pub(super) fn take() -> Vec<Event<'static>> {
    mem::take(&mut lock(&STATE).queued)
}
