//! The names and the arguments of a [`Memory`](crate::EventKind::Memory) event.

use crate::event::MAX_ARGUMENTS;

/// What happened to device memory. The first five are on a device's track, and the rest on the process's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOperation {
    /// A block was allocated.
    Allocate,
    /// A block of managed memory was allocated. The driver may keep its pages on the host.
    AllocateManaged,
    /// A block was allocated before the recording began, and is still there.
    AlreadyAllocated,
    /// A block was freed.
    Free,
    /// A pool gave memory back.
    PoolResized,
    /// A context was destroyed, and took its blocks along.
    ContextDestroyed,
    /// The recording has every block, because none was allocated before it or it lists those that were.
    FromStart,
    /// Recording goes on after a pause, in which anything may have happened.
    Resumed,
    /// At some earlier time, memory was allocated or freed and that was not recorded.
    Missed,
}

impl MemoryOperation {
    /// Each one, with the name that its events have. These are stored in files, so none is ever changed.
    pub const NAMES: [(Self, &str); 9] = [
        (Self::Allocate, "Allocate"),
        (Self::AllocateManaged, "Allocate Managed"),
        (Self::AlreadyAllocated, "Already Allocated"),
        (Self::Free, "Free"),
        (Self::PoolResized, "Pool Resized"),
        (Self::ContextDestroyed, "Context Destroyed"),
        (Self::FromStart, "From Start"),
        (Self::Resumed, "Resumed"),
        (Self::Missed, "Missed"),
    ];

    /// The name of its events.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// The arguments of an event, of which each operation has only some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryArguments {
    /// The size of the block.
    pub bytes: Option<u64>,
    /// What tells it from the other live blocks: its address, or a handle.
    pub address: Option<u64>,
    /// Its pool, if there is `reserved`. Otherwise the context that it lasts no longer than.
    pub owner: Option<u64>,
    /// What that pool has taken from the GPU, whether or not it is handed out.
    pub reserved: Option<u64>,
    /// The size of all the process's blocks on the GPU afterwards, where the source knows it.
    pub live: Option<u64>,
    /// The operating system's id of the thread that allocated it.
    pub thread: Option<u64>,
}

impl From<MemoryArguments> for [Option<u64>; MAX_ARGUMENTS] {
    fn from(MemoryArguments { bytes, address, owner, reserved, live, thread }: MemoryArguments) -> Self {
        [bytes, address, owner, reserved, live, thread]
    }
}

impl From<[Option<u64>; MAX_ARGUMENTS]> for MemoryArguments {
    fn from([bytes, address, owner, reserved, live, thread]: [Option<u64>; MAX_ARGUMENTS]) -> Self {
        Self { bytes, address, owner, reserved, live, thread }
    }
}
