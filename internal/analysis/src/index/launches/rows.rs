//! A piece of work with its call, and how that is packed.

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Interval, LabelId, Str, ThreadId, Work};

use crate::index::paths::{PathId, Position};

/// A kernel, copy or memset, and the call that submitted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The work.
    pub work: Work,
    /// None if the call is not in the capture.
    pub call: Option<Submitter>,
}

/// A call that submits work, with what the analysis needs to know of its surroundings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Submitter {
    /// Its thread.
    pub thread: ThreadId,
    /// Its index among that thread's calls, before any narrowing. It tells calls apart.
    pub index: u64,
    /// When it was entered and when it returned.
    pub time: Interval,
    /// The function.
    pub name: Str,
    /// The ranges that it was made in.
    pub position: Position,
    /// One of the two calls before it loaded a module, or looked a function up in one.
    pub(crate) follows_module_load: bool,
}

impl Launch {
    /// When the work was submitted or, failing that, when it began.
    #[inline]
    pub fn submitted(&self) -> u64 {
        self.call.map_or(self.work.start, |call| call.time.start)
    }
}

impl Submitter {
    #[inline(always)]
    pub(super) fn write(&self, out: &mut RowWriter) {
        out.interval(self.time);
        out.uint(self.thread.0);
        out.serial::<1>(self.index);
        out.uint(u64::from(self.name.0) << 1 | u64::from(self.follows_module_load));
        out.uint(u64::from(self.position.path.0) << 1 | u64::from(self.position.own_label.is_some()));
        if let Some(label) = self.position.own_label {
            out.uint(label.0);
        }
    }

    #[inline(always)]
    pub(super) fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (time, thread, index) = (input.interval()?, ThreadId(input.u32()?), input.serial::<1>()?);
        let (name, path) = (input.uint()?, input.uint()?);
        let own_label = if path & 1 == 1 { Some(LabelId(input.u32()?)) } else { None };
        let position = Position { path: PathId((path >> 1) as u32), own_label };
        Some(Self {
            thread,
            index,
            time,
            name: Str((name >> 1) as u32),
            position,
            follows_module_load: name & 1 == 1,
        })
    }
}

impl Row for Launch {
    type Key = Interval;

    #[inline]
    fn key(&self) -> Interval {
        self.work.key()
    }

    #[inline]
    fn interval(&self) -> Interval {
        self.work.interval()
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        self.work.write(out);
        out.uint(self.call.is_some());
        if let Some(call) = &self.call {
            call.write(out);
        }
    }

    #[inline(always)]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let work = Work::read(input)?;
        Some(Self { work, call: if input.flag()? { Some(Submitter::read(input)?) } else { None } })
    }
}
