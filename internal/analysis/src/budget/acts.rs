//! Tells which of the things that a budget limits each CUDA call does.

use std::iter;

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Call, Capture, Direction, List, Str, ThreadId, Work, WorkKind, enumerate};

use super::Limited;
use crate::base::calls::{CallKind, CallKinds};
use crate::index::Launches;

/// A CUDA call of the program's, with those inside it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Act {
    pub time: u64,
    pub thread: ThreadId,
    pub name: Str,
    pub does: Kinds,
    /// What a copy with no record from the GPU may have done.
    pub may_do: Kinds,
}

/// A set of [`Limited`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Kinds(u32);

impl Kinds {
    pub(super) fn has(self, kind: Limited) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    fn add_if(&mut self, kind: Limited, holds: bool) {
        self.0 |= u32::from(holds) << kind as u32;
    }
}

/// Those of every thread, in time order.
pub(super) fn acts(capture: &Capture, launches: &Launches) -> List<Act> {
    let (copies, mut kinds, mut acts) = (copies(launches), CallKinds::new(&capture.strings), List::new());
    let mut copies = copies.lookup();
    for (id, thread) in enumerate::<ThreadId, _>(&capture.threads) {
        let mut calls = thread.calls.iter();
        while let Some(outer) = calls.next() {
            let (does, may_do) = Default::default();
            let mut act = Act { time: outer.start, thread: id, name: outer.name, does, may_do };
            let (mut copied, mut copy_call) = (Copied::default(), None);
            let inside =
                iter::from_fn(|| calls.next_if(|call| call.start < outer.end && call.end <= outer.end));
            for call in iter::once(outer).chain(inside) {
                let (kind, name) = (kinds.of(call.name), &capture.strings[call.name]);
                act.add_call(kind, name);
                copied.add(&mut copies, id, &call);
                if kind.is_copy() && name.contains("Memcpy") {
                    copy_call.get_or_insert((kind, name));
                }
            }
            act.does.add_if(Limited::PageableCopies, copied.is_pageable);
            if let Some((kind, name)) = copy_call {
                act.add_copy_call(kind, name, copied);
            }
            acts.push(act);
        }
    }
    acts.finish();
    acts
}

impl Act {
    fn add_call(&mut self, kind: CallKind, name: &str) {
        const ALLOCATING: [&str; 6] =
            ["Alloc", "Malloc", "MemCreate", "ArrayCreate", "Array3DCreate", "HostRegister"];
        // Calls such as `cuMemGetAllocationGranularity` only ask about an allocation.
        let allocates = ALLOCATING.iter().any(|word| name.contains(word)) && !name.contains("Allocation");
        let frees_memory = kind == CallKind::Free && !name.contains("AddressFree");
        let is_the_drivers_own = name.ends_with("(internal)");
        self.does.add_if(Limited::Syncs, kind.is_blocking_sync() || frees_memory);
        self.does.add_if(Limited::Allocations, kind == CallKind::Memory && allocates);
        let launches = matches!(kind, CallKind::Launch | CallKind::GraphLaunch);
        self.does.add_if(Limited::Launches, launches && !is_the_drivers_own);
    }

    /// A blocking copy waits unless it stays on the GPUs, and an asynchronous one if it ends in pageable memory.
    fn add_copy_call(&mut self, kind: CallKind, name: &str, copied: Copied) {
        if name.contains("DtoD") || name.contains("Peer") {
            return;
        }
        let is_blocking = kind == CallKind::BlockingCopy;
        if copied.has_record {
            self.does.add_if(Limited::Syncs, (is_blocking && copied.uses_host) || copied.ends_in_pageable);
        } else {
            self.may_do.add_if(Limited::PageableCopies, true);
            self.may_do.add_if(Limited::Syncs, is_blocking || !name.contains("HtoD"));
        }
    }
}

pub(super) fn is_pageable(work: &Work) -> bool {
    matches!(work.kind, WorkKind::Copy { pageable: true, .. })
}

/// What the GPU's records say of the copies of one act.
#[derive(Clone, Copy, Default)]
struct Copied {
    has_record: bool,
    uses_host: bool,
    is_pageable: bool,
    ends_in_pageable: bool,
}

impl Copied {
    fn add(&mut self, copies: &mut Lookup<'_, SubmittedCopy>, thread: ThreadId, call: &Call) {
        let mut place = copies.find(|key| key < (thread, call.start));
        while let Some(copy) = copies.next(&mut place).filter(|copy| copy.key() == (thread, call.start)) {
            let WorkKind::Copy { direction, pageable } = copy.kind else { continue };
            let ends_on_host = matches!(direction, Direction::DeviceToHost | Direction::HostToHost);
            self.has_record = true;
            self.uses_host |= ends_on_host || direction == Direction::HostToDevice;
            self.is_pageable |= pageable;
            self.ends_in_pageable |= pageable && ends_on_host;
        }
    }
}

/// A copy, to be found by the start of the call that submitted it.
#[derive(Clone, Copy, Debug)]
struct SubmittedCopy {
    thread: ThreadId,
    submitted: u64,
    kind: WorkKind,
}

fn copies(launches: &Launches) -> List<SubmittedCopy> {
    let copies = launches.all().filter(|launch| matches!(launch.work.kind, WorkKind::Copy { .. }));
    let submitted = copies.filter_map(|launch| {
        let call = launch.call?;
        Some(SubmittedCopy { thread: call.thread, submitted: call.time.start, kind: launch.work.kind })
    });
    submitted.collect()
}

impl Row for SubmittedCopy {
    type Key = (ThreadId, u64);

    fn key(&self) -> Self::Key {
        (self.thread, self.submitted)
    }

    fn write(&self, out: &mut RowWriter) {
        out.uint(self.thread.0);
        out.instant(self.submitted);
        out.uint(self.kind.code());
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (thread, submitted) = (ThreadId(input.u32()?), input.instant()?);
        Some(Self { thread, submitted, kind: WorkKind::from_code(input.u32()?)? })
    }
}

impl Row for Act {
    type Key = u64;

    fn key(&self) -> u64 {
        self.time
    }

    fn write(&self, out: &mut RowWriter) {
        out.instant(self.time);
        for number in [self.thread.0, self.name.0, self.does.0, self.may_do.0] {
            out.uint(number);
        }
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (time, thread, name) = (input.instant()?, ThreadId(input.u32()?), Str(input.u32()?));
        Some(Self { time, thread, name, does: Kinds(input.u32()?), may_do: Kinds(input.u32()?) })
    }
}
