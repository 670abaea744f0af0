//! The blocks that one process has on one GPU, as of the last event that was entered.

use nvtx_trace::{FastMap, MemoryArguments, MemoryOperation};

use super::Change;
use super::origins::OriginId;

/// With more live blocks than this, the ledger gives up rather than grow.
const MOST_BLOCKS: usize = 1 << 22;

/// How much of a process's use of device memory a recording has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum MemoryCoverage {
    /// How much is live is known at every instant.
    #[default]
    Whole,
    /// It began after the program could have allocated, so only changes are known.
    LateStart,
    /// It was paused, or lost records, so not even the changes add up.
    Gaps,
}

impl MemoryCoverage {
    /// Its name in JSON: `whole`, `late_start` or `gaps`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::LateStart => "late_start",
            Self::Gaps => "gaps",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    Context(u64),
    Pool(u64),
    Nothing,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    bytes: i64,
    holder: Holder,
    is_managed: bool,
    origin: Option<OriginId>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Pool {
    size: i64,
    live: i64,
}

/// What the blocks of one origin come to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Held {
    pub bytes: i64,
    pub peak_bytes: i64,
    /// What the program never freed, and went only with its context.
    pub abandoned_bytes: i64,
}

/// Sizes are signed, because a recording that starts late can see more freed than allocated.
#[derive(Debug)]
pub(super) struct Ledger {
    pub coverage: MemoryCoverage,
    /// The live bytes. Unless the coverage is whole, an unknown constant is missing from it.
    pub level: i64,
    pub managed: i64,
    /// What pools hold that is not live.
    pub spare: i64,
    /// The live bytes that have an origin.
    pub owned: i64,
    /// By origin.
    pub held: Vec<Held>,
    /// The origins whose bytes have changed since this was last emptied.
    pub changed: Vec<OriginId>,
    /// A context took an unknown amount along. Most programs end there.
    has_lost_count: bool,
    blocks: FastMap<u64, Block>,
    pools: FastMap<u64, Pool>,
}

/// A size from a file. No real one is near this limit, which keeps the sum of all live blocks from overflowing.
pub(super) fn size(bytes: Option<u64>) -> i64 {
    bytes.unwrap_or(0).min(i64::MAX as u64 / (2 * MOST_BLOCKS as u64)) as i64
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self {
            coverage: MemoryCoverage::LateStart,
            level: 0,
            managed: 0,
            spare: 0,
            owned: 0,
            held: Vec::new(),
            changed: Vec::new(),
            has_lost_count: false,
            blocks: FastMap::default(),
            pools: FastMap::default(),
        }
    }

    /// `origin` is that of an allocation, if it counts.
    pub(super) fn enter(&mut self, Change { operation, arguments, .. }: Change, origin: Option<OriginId>) {
        use MemoryOperation::*;
        let MemoryArguments { bytes, address, owner, reserved, live, .. } = arguments;
        let (bytes, address) = (size(bytes), address.unwrap_or(0));
        let holder = match (owner, reserved) {
            (Some(pool), Some(_)) => Holder::Pool(pool),
            (Some(context), None) => Holder::Context(context),
            (None, _) => Holder::Nothing,
        };
        match operation {
            Allocate | AllocateManaged | AlreadyAllocated => {
                self.allocate(
                    address,
                    Block { bytes, holder, is_managed: operation == AllocateManaged, origin },
                );
            }
            Free => self.free(address, bytes, live.is_some()),
            ContextDestroyed => self.destroy(holder),
            FromStart => self.coverage = MemoryCoverage::Whole,
            Resumed | Missed => self.coverage = MemoryCoverage::Gaps,
            PoolResized => {}
        }
        if let Some(live) = live {
            (self.level, self.spare) = (size(Some(live)), (size(reserved) - size(Some(live))).max(0));
        } else if let Holder::Pool(pool) = holder
            // The host's pools are resized too.
            && (operation != PoolResized || self.pools.contains_key(&pool))
        {
            self.change_pool(pool, |pool| pool.size = size(reserved));
        }
    }

    fn allocate(&mut self, address: u64, block: Block) {
        if self.has_lost_count || self.blocks.len() >= MOST_BLOCKS {
            self.coverage = MemoryCoverage::Gaps;
            return;
        }
        // Two live blocks never share an address. A graph that is launched again frees its own in this way.
        if let Some(old) = self.blocks.insert(address, block) {
            self.count(old, -old.bytes);
        }
        self.count(block, block.bytes);
    }

    fn free(&mut self, address: u64, bytes: i64, is_level_given: bool) {
        if let Some(block) = self.blocks.remove(&address) {
            return self.count(block, -block.bytes);
        }
        self.level = self.level.saturating_sub(bytes);
        if !is_level_given {
            self.coverage = self.coverage.max(MemoryCoverage::LateStart);
        }
    }

    /// The blocks stay, with no size, because some are still reported as freed while their context goes.
    fn destroy(&mut self, context: Holder) {
        if context == Holder::Nothing {
            self.coverage = MemoryCoverage::Gaps;
            return;
        }
        self.has_lost_count |= self.coverage != MemoryCoverage::Whole;
        let own = self.blocks.values_mut().filter(|block| block.holder == context);
        let gone: Vec<_> = own.map(|block| std::mem::replace(block, Block { bytes: 0, ..*block })).collect();
        for block in gone {
            self.count(block, -block.bytes);
            if let Some(origin) = block.origin {
                let abandoned = &mut self.held[origin].abandoned_bytes;
                *abandoned = abandoned.saturating_add(block.bytes);
            }
        }
    }

    fn count(&mut self, block: Block, change: i64) {
        self.level = self.level.saturating_add(change);
        self.managed += if block.is_managed { change } else { 0 };
        if let Holder::Pool(pool) = block.holder {
            self.change_pool(pool, |pool| pool.live += change);
        }
        if let Some(origin) = block.origin {
            self.held.resize(self.held.len().max(origin.0 as usize + 1), Held::default());
            let held = &mut self.held[origin];
            held.bytes += change;
            held.peak_bytes = held.peak_bytes.max(held.bytes);
            self.owned += change;
            self.changed.push(origin);
        }
    }

    fn change_pool(&mut self, id: u64, change: impl FnOnce(&mut Pool)) {
        // The pool of graphs' allocations gives its size as 0.
        let spare = |pool: &Pool| (pool.size - pool.live).max(0);
        let pool = self.pools.entry(id).or_default();
        let before = spare(pool);
        change(pool);
        self.spare = self.spare.saturating_add(spare(pool) - before);
        if (pool.size, pool.live) == (0, 0) {
            self.pools.remove(&id);
        }
    }
}
