//! What a CUDA call does, from its name.

use nvtx_trace::{FastMap, Str, Strings};

use super::cause::{Cause, Classifier};

/// What a CUDA call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CallKind {
    Launch,
    GraphLaunch,
    /// Queues a host function on a stream.
    Callback,
    /// Copies or sets memory, and may return before that is done.
    AsyncCopy,
    /// The same, from the family that returns only when the host's side of it is done.
    BlockingCopy,
    EventRecord,
    StreamWait,
    DeviceSync,
    StreamSync,
    EventSync,
    /// Asks whether work is done.
    Query,
    /// Frees memory, which first waits for the device.
    Free,
    /// Gives memory back to a pool.
    PoolFree,
    /// Any other call that allocates, frees or registers memory.
    Memory,
    Loading,
    Other,
}

impl CallKind {
    fn new(name: &str, cause: Cause) -> Self {
        let has = |word| name.contains(word);
        match cause {
            _ if has("HostFunc") || has("AddCallback") => Self::Callback,
            Cause::LaunchCall if has("Graph") => Self::GraphLaunch,
            Cause::LaunchCall => Self::Launch,
            Cause::CopyCall if ["Async", "Memset", "Enqueue", "Append"].into_iter().any(has) => {
                Self::AsyncCopy
            }
            Cause::CopyCall => Self::BlockingCopy,
            Cause::Sync if has("Query") => Self::Query,
            Cause::Sync if has("Stream") || has("Queue") => Self::StreamSync,
            Cause::Sync if has("Event") => Self::EventSync,
            Cause::Sync => Self::DeviceSync,
            Cause::Memory if has("Free") && has("Async") => Self::PoolFree,
            Cause::Memory if has("Free") || has("ArrayDestroy") => Self::Free,
            Cause::Memory => Self::Memory,
            Cause::ModuleLoad => Self::Loading,
            _ if has("EventRecord") => Self::EventRecord,
            _ if has("StreamWaitEvent") => Self::StreamWait,
            _ => Self::Other,
        }
    }

    /// Whether waiting for the GPU is all that it is for.
    pub(crate) fn is_sync(self) -> bool {
        matches!(self, Self::DeviceSync | Self::StreamSync | Self::EventSync | Self::Query)
    }

    /// Whether it is such a call, and returns only when the GPU is done. A query returns at once.
    pub(crate) fn is_blocking_sync(self) -> bool {
        self.is_sync() && self != Self::Query
    }

    pub(crate) fn is_copy(self) -> bool {
        matches!(self, Self::AsyncCopy | Self::BlockingCopy)
    }

    pub(crate) fn is_memory(self) -> bool {
        matches!(self, Self::Free | Self::PoolFree | Self::Memory)
    }
}

/// Tells the [`CallKind`] of a name, reading each name once.
pub(crate) struct CallKinds<'a> {
    strings: &'a Strings,
    causes: Classifier<'a>,
    known: FastMap<Str, CallKind>,
}

impl<'a> CallKinds<'a> {
    pub(crate) fn new(strings: &'a Strings) -> Self {
        Self { strings, causes: Classifier::for_calls(strings), known: FastMap::default() }
    }

    pub(crate) fn of(&mut self, name: Str) -> CallKind {
        *self.known.entry(name).or_insert_with(|| CallKind::new(&self.strings[name], self.causes.cause(name)))
    }
}
