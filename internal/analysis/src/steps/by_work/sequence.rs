//! What the host asked of one GPU, in order, as a string of symbols.

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Capture, Direction, FastMap, Id, Interval, List, ThreadId, Work, WorkKind, enumerate, ids};

use crate::base::add;
use crate::index::{Launch, WorkName};

ids! {
    /// Stands for a kernel's name, a kind of copy, a graph or a wait.
    pub(super) struct Symbol;
}

/// Every wait has this symbol.
const WAIT: Symbol = Symbol(0);

/// What part a symbol plays in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A kernel or a graph.
    Kernel,
    Upload,
    Download,
    /// Any other copy, or a memset.
    OtherCopy,
    /// One or more synchronising calls in a row.
    Wait,
}

impl Role {
    fn of(kind: WorkKind) -> Self {
        match kind {
            WorkKind::Kernel => Self::Kernel,
            WorkKind::Copy { direction: Direction::HostToDevice, .. } => Self::Upload,
            WorkKind::Copy { direction: Direction::DeviceToHost, .. } => Self::Download,
            _ => Self::OtherCopy,
        }
    }

    /// Whether the host gets results by it.
    pub(super) fn returns_to_host(self) -> bool {
        matches!(self, Self::Download | Self::Wait)
    }
}

/// One call that submitted work or waited for it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Item {
    /// Its place in the sequence; 0 until it has one.
    pub index: usize,
    /// The times of the call or, if that is missing, the start of the work.
    pub call: Interval,
    pub thread: ThreadId,
    pub symbol: Symbol,
    /// The duration of its work. Once it has its place, that of all the work before it.
    gpu_ns: u64,
}

/// The items of one GPU, in the order of their calls.
pub(super) struct Sequence {
    items: List<Item>,
    /// By symbol.
    roles: Vec<Role>,
    /// The duration of all their work.
    pub gpu_ns: u64,
    /// The thread whose work is longest, if several submit any.
    pub busiest_thread: Option<ThreadId>,
}

impl Sequence {
    /// Of all threads, or `only` of one. It is cut off where an index would not fit in 32 bits.
    pub(super) fn new(
        capture: &Capture,
        launches: &List<Launch>,
        time: Interval,
        only: Option<ThreadId>,
    ) -> Self {
        let (mut symbols, mut calls) = (Symbols::new(capture), List::new());
        let mut thread_gpu_ns = vec![None; capture.threads.len()];
        let is_kept = |launch: &Launch| {
            !launch.work.is_migration()
                && only.is_none_or(|only| launch.call.is_some_and(|call| call.thread == only))
        };
        let pieces = launches.iter().filter(is_kept).map(|Launch { work, call }| {
            let gpu_ns = work.interval().ns();
            if let Some(call) = call {
                add(thread_gpu_ns[call.thread].get_or_insert(0), gpu_ns);
            }
            let (call, thread) = call
                .map_or((Interval::new(work.start, work.start), ThreadId::default()), |call| {
                    (call.time, call.thread)
                });
            Item { index: 0, call, thread, symbol: symbols.of(&work), gpu_ns }
        });
        calls.extend(pieces);
        let submitters: Vec<(ThreadId, u64)> =
            enumerate(thread_gpu_ns).filter_map(|(thread, ns)| Some((thread, ns?))).collect();
        add_waits(capture, time, submitters.iter().map(|&(thread, _)| thread), &mut calls);
        calls.finish();

        let busiest = submitters.iter().max_by_key(|&&(_, ns)| ns).filter(|_| submitters.len() > 1);
        let (items, gpu_ns) = place(&calls, &symbols.roles);
        Self { items, roles: symbols.roles, gpu_ns, busiest_thread: busiest.map(|&(thread, _)| thread) }
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Item> {
        self.items.iter()
    }

    /// How many symbols there are.
    pub(super) fn symbols(&self) -> usize {
        self.roles.len()
    }

    #[inline]
    pub(super) fn role(&self, symbol: Symbol) -> Role {
        self.roles[symbol]
    }

    pub(super) fn has_kernels(&self) -> bool {
        self.roles.contains(&Role::Kernel)
    }

    pub(super) fn reader(&self) -> Reader<'_> {
        Reader { sequence: self, lookup: self.items.lookup() }
    }
}

/// Reads any stretch of a [`Sequence`]. It is quickest when each is near the last.
pub(super) struct Reader<'a> {
    pub sequence: &'a Sequence,
    lookup: Lookup<'a, Item>,
}

impl Reader<'_> {
    /// The items at these indices, as far as there are any.
    pub(super) fn items(&mut self, indices: std::ops::Range<usize>) -> impl Iterator<Item = Item> {
        let mut place = self.lookup.find(|(_, index)| index < indices.start);
        std::iter::from_fn(move || self.lookup.next(&mut place)).take(indices.len())
    }

    pub(super) fn item(&mut self, index: usize) -> Option<Item> {
        self.items(index..index + 1).next()
    }

    /// The duration of the work of the items at these indices.
    pub(super) fn gpu_ns(&mut self, indices: std::ops::Range<usize>) -> u64 {
        let all = self.sequence.gpu_ns;
        let [before, through] =
            [indices.start, indices.end].map(|index| self.item(index).map_or(all, |item| item.gpu_ns));
        through - before
    }
}

/// Numbers the names of work as they are met.
struct Symbols {
    roles: Vec<Role>,
    /// By name. Most work is kernels, which this saves hashing.
    kernels: Vec<Symbol>,
    others: FastMap<WorkName, Symbol>,
}

impl Symbols {
    fn new(capture: &Capture) -> Self {
        Self {
            roles: vec![Role::Wait],
            kernels: vec![WAIT; capture.strings.count()],
            others: FastMap::default(),
        }
    }

    #[inline]
    fn of(&mut self, work: &Work) -> Symbol {
        let symbol = match work.kind {
            WorkKind::Kernel => &mut self.kernels[work.name],
            _ => self.others.entry(work.into()).or_insert(WAIT),
        };
        if *symbol == WAIT {
            *symbol = Symbol::new(self.roles.len());
            self.roles.push(Role::of(work.kind));
        }
        *symbol
    }
}

fn add_waits(
    capture: &Capture,
    time: Interval,
    threads: impl Iterator<Item = ThreadId>,
    calls: &mut List<Item>,
) {
    let mut is_wait = vec![None; capture.strings.count()];
    for thread in threads {
        for call in &capture.threads[thread].calls.within(time, |call| call) {
            // A query is left out, since how often a program polls is a matter of chance.
            if *is_wait[call.name].get_or_insert_with(|| capture.strings[call.name].contains("Synchronize")) {
                calls.push(Item { call: call.interval(), thread, symbol: WAIT, ..Item::default() });
            }
        }
    }
}

/// Numbers the items, and makes one of waits in a row and of all that one call submitted. Also returns
/// the duration of all the work.
fn place(calls: &List<Item>, roles: &[Role]) -> (List<Item>, u64) {
    let (mut calls, mut items, mut gpu_ns) = (calls.iter(), List::new(), 0);
    for index in 0..u32::MAX as usize {
        let Some(first) = calls.next() else { break };
        let mut item = Item { index, gpu_ns, ..first };
        add(&mut gpu_ns, first.gpu_ns);
        let belongs = |next: &Item| match (first.symbol, next.symbol) {
            (WAIT, other) | (other, WAIT) => other == WAIT,
            _ => (first.call, first.thread) == (next.call, next.thread),
        };
        while let Some(next) = calls.next_if(belongs) {
            add(&mut gpu_ns, next.gpu_ns);
            item.call = item.call.hull(next.call);
            // A graph goes by one of its kernels, whatever order its branches ran in.
            item.symbol = std::cmp::max_by_key(item.symbol, next.symbol, |&symbol| {
                (roles[symbol.index()] == Role::Kernel, symbol)
            });
        }
        items.push(item);
    }
    items.finish();
    (items, gpu_ns)
}

impl Row for Item {
    type Key = (u64, usize);

    #[inline]
    fn key(&self) -> Self::Key {
        (self.call.start, self.index)
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        out.serial::<0>(self.index as u64);
        out.interval(self.call);
        out.uint(self.thread.0);
        out.uint(self.symbol.0);
        out.serial::<1>(self.gpu_ns);
    }

    #[inline]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (index, call) = (input.serial::<0>()? as usize, input.interval()?);
        let (thread, symbol) = (ThreadId(input.u32()?), Symbol(input.u32()?));
        Some(Self { index, call, thread, symbol, gpu_ns: input.serial::<1>()? })
    }
}
