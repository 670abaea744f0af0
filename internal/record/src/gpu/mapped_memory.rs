//! Follows the memory of `cuMemCreate`, which lasts until its handle has been released and its last mapping is gone,
//! in either order. CUPTI's own records are of mappings that were given access, and are left out.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use nvtx_journal::{Event, MemoryArguments, MemoryOperation, Track};

use super::calls::{self, CallData};
use super::cupti::{Cupti, Subscriber};
use super::memory;
use crate::{clock, lock, os};

const CU_MEM_LOCATION_TYPE_DEVICE: u32 = 1;

/// One of the driver's calls that [`on_call`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Call {
    Create,
    Retain,
    Release,
    Map,
    Unmap,
}

impl Call {
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"cuMemCreate" => Self::Create,
            b"cuMemRetainAllocationHandle" => Self::Retain,
            b"cuMemRelease" => Self::Release,
            b"cuMemMap" => Self::Map,
            b"cuMemUnmap" => Self::Unmap,
            _ => return None,
        })
    }
}

/// Whether the records of memory that a call brings are about what this module follows.
pub(super) fn covers(name: &[u8]) -> bool {
    name == b"cuMemSetAccess" || Call::of(name).is_some()
}

/// The start of a `CUmemAllocationProp`.
#[repr(C)]
struct Properties {
    _kind: u32,
    _handle_kinds: u32,
    location_kind: u32,
    location: u32,
}

/// What a handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Block {
    handle: u64,
    bytes: u64,
    /// None for the host's memory.
    device: Option<u32>,
}

#[derive(Debug)]
struct Blocks {
    /// By handle, each with the number of references and mappings that keep it.
    held: BTreeMap<u64, (Block, u64)>,
    /// The handle that is mapped at each address, whether or not it is known.
    mapped: BTreeMap<u64, u64>,
    /// Blocks may have been created before the recording. If not, an unknown handle is another process's memory.
    is_late: bool,
}

/// A call may have freed a block that is not known.
#[derive(Debug, PartialEq, Eq)]
struct Unknown;

impl Blocks {
    const fn new(is_late: bool) -> Self {
        Self { held: BTreeMap::new(), mapped: BTreeMap::new(), is_late }
    }

    fn retain(&mut self, handle: u64) {
        self.held.entry(handle).and_modify(|(_, holders)| *holders += 1);
    }

    fn map(&mut self, address: u64, handle: u64) {
        self.mapped.insert(address, handle);
        self.retain(handle);
    }

    /// Returns the block, if that was the last thing to keep it.
    fn release(&mut self, handle: u64) -> Result<Option<Block>, Unknown> {
        let (_, holders) = self.held.get_mut(&handle).ok_or(Unknown)?;
        *holders -= 1;
        Ok(if *holders == 0 { self.held.remove(&handle).map(|(block, _)| block) } else { None })
    }

    /// Releases each mapping in a range of addresses.
    fn unmap(&mut self, address: u64, bytes: u64) -> Vec<Result<Option<Block>, Unknown>> {
        let range = address..address.saturating_add(bytes);
        let gone: Vec<_> = self.mapped.range(range).map(|(&address, &handle)| (address, handle)).collect();
        let (mut outcomes, mut known_bytes) = (Vec::new(), 0_u64);
        for (address, handle) in gone {
            self.mapped.remove(&address);
            known_bytes += self.held.get(&handle).map_or(0, |(block, _)| block.bytes);
            outcomes.push(self.release(handle));
        }
        outcomes.extend((known_bytes < bytes).then_some(Err(Unknown)));
        outcomes
    }
}

static BLOCKS: Mutex<Blocks> = Mutex::new(Blocks::new(true));

/// Starts afresh, and asks for the callbacks that [`on_call`] takes.
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber, with_cuda: bool) {
    *lock(&BLOCKS) = Blocks::new(!with_cuda);
    for (domain, id) in calls::find_in_driver(cupti, |name| Call::of(name).is_some()) {
        cupti.enable_callback(subscriber, domain, id);
    }
}

/// # Safety
/// `data` is that of a callback of this call.
pub(super) unsafe fn on_call(call: Call, data: *const c_void) {
    // SAFETY: as the caller promises.
    let data = unsafe { data.cast::<CallData>().read() };
    // What is given up counts at the call's entry, because another thread may be given it before the exit.
    let is_due = match call {
        Call::Release | Call::Unmap => !data.is_exit(),
        // SAFETY: this is the call's exit.
        _ => data.is_exit() && unsafe { data.has_succeeded() },
    };
    if !is_due {
        return;
    }
    let mut blocks = lock(&BLOCKS);
    // SAFETY: each of these calls has the parameters that are read of it, and each of those is 64 bits wide.
    let number = |index| unsafe { data.parameters.cast::<u64>().add(index).read() };
    // SAFETY: it is read only of the calls whose first parameter is where they have just put a handle.
    let new_handle = || unsafe { data.parameters.cast::<*const u64>().read().read() };
    let outcomes = match call {
        Call::Create => {
            // SAFETY: the third parameter points to the properties, which the call has just read.
            let properties = unsafe { &*data.parameters.cast::<*const Properties>().add(2).read() };
            let device =
                (properties.location_kind == CU_MEM_LOCATION_TYPE_DEVICE).then_some(properties.location);
            let block = Block { handle: new_handle(), bytes: number(1), device };
            blocks.held.insert(block.handle, (block, 1));
            return write(MemoryOperation::Allocate, block, &data);
        }
        Call::Retain => return blocks.retain(new_handle()),
        Call::Map => return blocks.map(number(0), number(3)),
        Call::Release => vec![blocks.release(number(0))],
        Call::Unmap => blocks.unmap(number(0), number(1)),
    };
    if blocks.is_late && outcomes.contains(&Err(Unknown)) {
        memory::queue(memory::of_process(MemoryOperation::Missed));
    }
    outcomes.into_iter().flatten().flatten().for_each(|block| write(MemoryOperation::Free, block, &data));
}

fn write(operation: MemoryOperation, Block { handle, bytes, device }: Block, call: &CallData) {
    let Some(device) = device else { return };
    let thread = (operation == MemoryOperation::Allocate).then(os::thread_id);
    let arguments =
        MemoryArguments { bytes: Some(bytes), address: Some(handle), thread, ..Default::default() };
    let event = memory::event(operation, Track::Device(device), clock::now(), arguments);
    memory::queue(Event { correlation: call.correlation, ..event });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_lasts_until_its_handle_and_every_mapping_are_gone() {
        let [first, second] = [1, 2].map(|handle| Block { handle, bytes: 100, device: Some(0) });
        let mut blocks = Blocks::new(true);
        blocks.held.extend([(1, (first, 1)), (2, (second, 1))]);
        [(1000, 1), (1100, 2), (5000, 1)]
            .into_iter()
            .for_each(|(address, handle)| blocks.map(address, handle));
        assert_eq!(blocks.release(1), Ok(None));
        assert_eq!(blocks.unmap(1000, 200), [Ok(None), Ok(None)]);
        assert_eq!(blocks.release(2), Ok(Some(second)));
        // The second half of this range was mapped before the recording.
        assert_eq!(blocks.unmap(5000, 200), [Ok(Some(first)), Err(Unknown)]);
        assert_eq!(blocks.release(1), Err(Unknown));
    }
}
