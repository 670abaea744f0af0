//! Reads the compact layout, checking every id, so that a damaged file cannot upset the analysis.

use std::io::{self, Read};

use super::*;
use crate::file::LATEST;
use crate::wire::{Take, fill};
use crate::*;

pub(crate) fn read(mut input: impl Read) -> io::Result<Capture> {
    const TRUNCATED: &str = "The capture file is truncated; this is what was whole in it.";
    const DAMAGED: &str = "The capture file is damaged; this is what came before the damage.";
    let (mut capture, mut buffer) = (Capture::default(), Vec::new());
    let warning = loop {
        if !fill(&mut input, &mut buffer, BLOCK_HEADER)? {
            break TRUNCATED;
        }
        let [kind, owner, len] = [0, 1, 2].map(|index| u32::from_le_bytes(buffer.as_chunks().0[index]));
        if kind == END {
            // A run of zeros reads as the end too, but more follows it.
            if len == 0 && !fill(&mut input, &mut buffer, 1)? {
                return Ok(capture);
            }
            break DAMAGED;
        }
        let whole = fill(&mut input, &mut buffer, len as usize)?;
        let (strings, labels) = (capture.strings.iter().len(), capture.labels.as_slice().len());
        let mut rows = Rows { input: Take(&buffer), time: 0, correlation: 0, strings, labels };
        let sound = rows.add_to(&mut capture, kind, owner as usize).is_some();
        if !whole {
            break TRUNCATED;
        } else if !sound {
            break DAMAGED;
        }
    };
    capture.warn(warning);
    Ok(capture)
}

/// One block's rows, and the sizes of the tables that they may refer to.
struct Rows<'a> {
    input: Take<'a>,
    time: u64,
    correlation: u64,
    strings: usize,
    labels: usize,
}

impl Rows<'_> {
    fn add_to(&mut self, capture: &mut Capture, kind: u32, owner: usize) -> Option<()> {
        while !self.input.is_empty() {
            match kind {
                RANGES => capture.threads.get_mut(owner)?.ranges.push(self.range()?),
                ..RANGES => self.definition(capture, kind)?,
                _ => self.event(capture, kind, owner)?,
            }
        }
        Some(())
    }

    fn definition(&mut self, capture: &mut Capture, kind: u32) -> Option<()> {
        let processes = capture.processes.len();
        match kind {
            ORIGIN => {
                (capture.start_unix_ns, capture.start_monotonic_ns) = (self.input.uint()?, self.input.uint()?)
            }
            WARNINGS => capture.warnings.push(self.input.string()?),
            WINDOWS => {
                let earliest = capture.windows.last().map_or(0, |window| window.1);
                capture.windows.push(self.interval().filter(|window| window.0 >= earliest)?);
            }
            // A repeated string, label or stack would shift the ids of all later ones.
            STRINGS => {
                let next = capture.strings.iter().len();
                let text = str::from_utf8(self.input.bytes()?).ok()?;
                (capture.strings.intern(text).index() == next).then_some(())?;
            }
            LABELS => {
                let next = capture.labels.as_slice().len();
                let label = Label {
                    domain: self.str()?,
                    name: self.str()?,
                    file: self.str()?,
                    line: self.input.u32()?,
                    category: self.str()?,
                    color: self.input.u32()?,
                };
                (capture.labels.intern(label) as usize == next).then_some(())?;
            }
            STACKS => {
                let next = capture.stacks.as_slice().len();
                let frames = (0..self.input.uint()?)
                    .map(|_| {
                        Some(Frame { function: self.str()?, file: self.str()?, line: self.input.u32()? })
                    })
                    .collect::<Option<_>>()?;
                (capture.stacks.intern(frames) as usize == next).then_some(())?;
            }
            PROCESSES => capture.processes.push(Process {
                pid: self.input.u32()?,
                name: self.str()?,
                host: self.str()?,
                rank: self.input.uint()?.checked_sub(1).map(|rank| rank as u32),
                debug_build: self.flag()?,
            }),
            THREADS => capture.threads.push(Thread {
                process: self.input.index(processes)?,
                tid: self.input.uint()?,
                name: self.str()?,
                ..Thread::default()
            }),
            DEVICES => capture.devices.push(Device {
                id: self.input.u32()?,
                uuid: self.str()?,
                host: self.str()?,
                name: self.str()?,
                work: Vec::new(),
            }),
            COUNTERS => capture.counters.push(Counter {
                process: self.input.index(processes)?,
                label: self.input.index(self.labels)?,
                values: Vec::new(),
            }),
            RESOURCES => capture.resources.push(Resource {
                process: self.input.index(processes)?,
                kind: ResourceKind::from_code(self.input.u32()?)?,
                id: self.input.uint()?,
                name: self.str()?,
            }),
            _ => return None,
        }
        Some(())
    }

    fn event(&mut self, capture: &mut Capture, kind: u32, owner: usize) -> Option<()> {
        let thread = capture.threads.get_mut(owner);
        match kind {
            SPANS => thread?.spans.push(self.range()?),
            MARKS => thread?.marks.push(Mark {
                time: self.instant()?,
                label: self.input.index(self.labels)?,
                payload: self.payload()?,
            }),
            CALLS => thread?.calls.push(self.call()?),
            OVERHEAD => thread?.overhead.push(self.call()?),
            SAMPLES => {
                let (time, end) = self.interval()?;
                let stack = self.input.index(capture.stacks.as_slice().len())?;
                thread?.samples.push(Sample { time, ns: end - time, stack, blocked: self.flag()? });
            }
            WORK => {
                let (start, end) = self.interval()?;
                capture.devices.get_mut(owner)?.work.push(Work {
                    start,
                    end,
                    kind: WorkKind::from_code(self.input.u32()?)?,
                    name: self.str()?,
                    bytes: self.input.uint()?,
                    process: self.input.index(capture.processes.len())?,
                    stream: self.input.u32()?,
                    correlation: self.correlation()?,
                });
            }
            VALUES => {
                let value = (self.instant()?, f64::from_bits(self.input.uint()?.reverse_bits()));
                capture.counters.get_mut(owner)?.values.push(value);
            }
            _ => return None,
        }
        Some(())
    }

    fn str(&mut self) -> Option<Str> {
        self.input.index(self.strings).map(Str)
    }

    fn flag(&mut self) -> Option<bool> {
        Some(self.input.index(2)? == 1)
    }

    #[inline]
    fn instant(&mut self) -> Option<u64> {
        self.input.delta(&mut self.time).filter(|&time| time <= LATEST)
    }

    #[inline]
    fn interval(&mut self) -> Option<(u64, u64)> {
        let start = self.instant()?;
        Some((start, start.checked_add(self.input.uint()?).filter(|&end| end <= LATEST)?))
    }

    fn correlation(&mut self) -> Option<u32> {
        self.input.delta(&mut self.correlation)?.try_into().ok()
    }

    fn payload(&mut self) -> Option<Option<Payload>> {
        Some(match self.input.uint()? {
            0 => None,
            1 => Some(Payload::Unsigned(self.input.uint()?)),
            2 => Some(Payload::Signed(self.input.uint()? as i64)),
            3 => Some(Payload::Float(f64::from_bits(self.input.uint()?))),
            4 => Some(Payload::Fields(self.str()?)),
            _ => return None,
        })
    }

    fn call(&mut self) -> Option<Call> {
        let (start, end) = self.interval()?;
        Some(Call { start, end, name: self.str()?, correlation: self.correlation()? })
    }

    #[inline]
    fn range(&mut self) -> Option<Range> {
        let (start, end) = self.interval()?;
        let head = self.input.uint().filter(|&head| head >> 1 < self.labels as u64)?;
        let mut range = Range { start, end, label: (head >> 1) as u32, ..Range::default() };
        if head & 1 == 1 {
            (range.payload, range.task, range.cut_short) =
                (self.payload()?, self.input.uint()?, self.flag()?);
        }
        Some(range)
    }
}
