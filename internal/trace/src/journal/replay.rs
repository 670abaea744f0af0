//! Reads a journal's chunks, and decodes each stream's records.

use std::io::Read;

use super::assemble::{Assembly, Site};
use super::record::*;
use super::{ChunkHeader, ClockReading, Header, PAGE, Stop};
use crate::file::{JOURNAL, PREAMBLE, preamble};
use crate::wire::{Take, fill, word};
use crate::*;

/// Reads a journal from just after its preamble.
pub(crate) fn read(mut input: impl Read) -> Result<Capture, ReadError> {
    let (mut chunk, mut page) = (Vec::new(), Vec::new());
    if !fill(&mut input, &mut chunk, PAGE - PREAMBLE)? {
        return Err(ReadError::Truncated);
    }
    let first = [preamble(JOURNAL).as_slice(), &chunk].concat();
    let header = Header::decode(&first).ok_or(ReadError::Damaged)?;
    let stop = Stop::from_code(word(&first, Header::STOP));

    let (mut run, mut streams) = (Assembly::default(), FastMap::<u32, Stream>::default());
    let (mut length, mut damaged) = (PAGE as u64, false);
    loop {
        fill(&mut input, &mut page, PAGE)?;
        length += page.len() as u64;
        if page.len() < ChunkHeader::BYTES {
            break;
        }
        let Some((head, used)) = ChunkHeader::decode(&page) else {
            // Zeros are room that a process took, and did not live or manage to fill.
            damaged |= word(&page, 0) != 0;
            continue;
        };
        chunk.clone_from(&page);
        length += input.by_ref().take(u64::from(head.size) - PAGE as u64).read_to_end(&mut chunk)? as u64;
        let records = &chunk[ChunkHeader::BYTES..];
        let stream = streams.entry(head.stream).or_insert_with(|| Stream::new(run.process(head.process)));
        run.clock_reading(stream.process, head.clock);
        // Each record leans on those before it, so a stream is of no use past its first bad one.
        if !stream.broken && stream.replay(&mut run, Take(&records[..used.min(records.len())])).is_none() {
            stream.broken = true;
            damaged |= used <= records.len();
        }
    }

    if damaged {
        run.capture.warn("Part of the capture file is damaged, and its events are missing.");
    }
    if stop.is_none() && length < word(&first, Header::NEXT) {
        run.capture.warn("The capture file is truncated; this is what was whole in it.");
    }
    for stream in streams.into_values() {
        let open = stream.open.iter().map(|open| open.index);
        run.end_stream(stream.process, stream.time, stream.thread.map(|thread| (thread, open)));
    }
    Ok(run.finish(&header, stop.map(|stop| (stop, word(&first, Header::LOST)))))
}

/// A range that has been pushed and not yet popped.
struct Open {
    domain: Str,
    index: usize,
}

/// What an event says beyond its site.
#[derive(Default)]
struct Extra {
    message: Option<Str>,
    category: u32,
    color: u32,
    task: u64,
    payload: Option<Payload>,
}

/// The decoder's side of an [`Encoder`].
#[derive(Default)]
struct Stream {
    process: u32,
    thread: Option<usize>,
    broken: bool,
    time: u64,
    gpu_time: u64,
    correlation: u64,
    texts: Vec<Str>,
    /// Each site, and its id in [`Assembly::sites`].
    sites: Vec<(Site, u32)>,
    open: Vec<Open>,
}

impl Stream {
    fn new(process: u32) -> Self {
        Self { process, ..Self::default() }
    }

    fn replay(&mut self, run: &mut Assembly, mut input: Take<'_>) -> Option<()> {
        let input = &mut input;
        while !input.is_empty() {
            let head = input.uint()?;
            if head & 7 == OTHER {
                self.other(run, input, head >> 3)?;
                continue;
            }
            let time = self.time(input)?;
            let &(Site { domain, .. }, mut label) = self.sites.get(usize::try_from(head >> 3).ok()?)?;
            let (mut payload, mut task) = (None, 0);
            if head & DETAILED != 0 {
                let extra = self.extra(run, input)?;
                (label, payload, task) = (self.label(run, head >> 3, &extra)?, extra.payload, extra.task);
            }
            let thread = &mut run.capture.threads[self.thread?];
            if head & 3 == Op::Push as u64 {
                self.open.push(Open { domain, index: thread.ranges.len() });
                thread.ranges.push(Range { start: time, end: time, label, payload, task, cut_short: false });
            } else if head & 3 == Op::Mark as u64 {
                thread.marks.push(Mark { time, label, payload });
            } else if let Some(depth) = self.open.iter().rposition(|open| open.domain == domain) {
                let index = self.open.remove(depth).index;
                let range = thread.ranges.get(index);
                thread.ranges.set(index, Range { end: time, payload: payload.or(range.payload), ..range });
            } else {
                run.stray_pop(self.process);
            }
        }
        Some(())
    }

    fn other(&mut self, run: &mut Assembly, input: &mut Take<'_>, kind: u64) -> Option<()> {
        let process = self.process;
        match kind {
            PROCESS => {
                let (pid, parent, rank) = (input.u32()?, input.u32()?, input.uint()?.checked_sub(1));
                let (name, host) = (literal(run, input)?, literal(run, input)?);
                let rank = rank.map(|rank| rank as u32);
                run.describe_process(process, parent, Process { pid, name, host, rank, debug_build: false });
            }
            THREAD if self.thread.is_none() => {
                let (thread, name) = (run.thread(process, input.uint()?), literal(run, input)?);
                self.thread = Some(thread);
                if run.capture.threads[thread].name == Str::EMPTY {
                    run.capture.threads[thread].name = name;
                }
            }
            SITE => {
                let (line, category, color, debug_build) =
                    (input.u32()?, input.u32()?, input.u32()?, input.uint()?);
                let (domain, name, file) = (literal(run, input)?, literal(run, input)?, literal(run, input)?);
                let site = Site { process, domain, name, file, line, category, color };
                self.sites.push((site, run.sites.intern(site)));
                run.capture.processes[process as usize].debug_build |= debug_build != 0;
            }
            START => {
                let (id, site, start, extra) =
                    (input.uint()?, input.uint()?, self.time(input)?, self.extra(run, input)?);
                let (label, Extra { payload, task, .. }) = (self.label(run, site, &extra)?, extra);
                run.start(
                    (process, id),
                    self.thread?,
                    Range { start, end: start, label, payload, task, cut_short: false },
                );
            }
            END => {
                let (id, time, extra) = (input.uint()?, self.time(input)?, self.extra(run, input)?);
                run.end((process, id), time, extra.payload);
            }
            COUNTER => {
                let (label, time) = (self.sites.get(input.u32()? as usize)?.1, self.time(input)?);
                run.count(process, label, (time, f64::from_bits(input.uint()?.reverse_bits())));
            }
            NAME => {
                let what = match input.u32()? {
                    0 => Named::Thread,
                    1 => Named::Category,
                    code => Named::Resource(ResourceKind::from_code(code - 2)?),
                };
                let (id, domain, name) = (input.uint()?, literal(run, input)?, literal(run, input)?);
                run.name(process, what, id, domain, name);
            }
            CALL | OVERHEAD => {
                let (thread, call) = (run.thread(process, input.uint()?), self.activity(run, input)?);
                let thread = &mut run.capture.threads[thread];
                if kind == CALL { &mut thread.calls } else { &mut thread.overhead }.push(call);
            }
            WORK => {
                let (device, kind) = (input.u32()?, WorkKind::from_code(input.u32()?)?);
                let (stream, bytes) = (input.u32()?, input.uint()?);
                let Call { start, end, name, correlation } = self.activity(run, input)?;
                let work = Work { start, end, kind, name, bytes, process, stream, correlation };
                run.device(process, device).work.push(work);
            }
            DEVICE => {
                let (ordinal, uuid) = (input.u32()?, u128::from_be_bytes(input.bytes()?.try_into().ok()?));
                let name = literal(run, input)?;
                run.describe_device(process, ordinal, uuid, name);
            }
            WARNING => run.capture.warn(input.string()?),
            WINDOW => run.window(process, input.uint()? != 0, input.uint()?),
            PROGRESS => {
                let clock = ClockReading { ticks: input.uint()?, ns: input.uint()? };
                run.progress(process, clock, input.uint()? != 0);
            }
            _ => return None,
        }
        Some(())
    }

    #[inline]
    fn time(&mut self, input: &mut Take<'_>) -> Option<u64> {
        self.time = self.time.checked_add(input.uint()?)?;
        Some(self.time)
    }

    fn activity(&mut self, run: &mut Assembly, input: &mut Take<'_>) -> Option<Call> {
        let start = input.delta(&mut self.gpu_time)?;
        let (end, correlation) =
            (start.checked_add(input.uint()?)?, input.delta(&mut self.correlation)? as u32);
        Some(Call { start, end, correlation, name: self.text(run, input)? })
    }

    fn extra(&mut self, run: &mut Assembly, input: &mut Take<'_>) -> Option<Extra> {
        let flags = input.uint()?;
        let message = if flags & 1 != 0 { Some(self.text(run, input)?) } else { None };
        let mut number = |bit: u64| if flags & bit != 0 { input.uint() } else { Some(0) };
        let (category, color, task) = (number(2)? as u32, number(4)? as u32, number(8)?);
        let payload = match flags >> 4 {
            0 => None,
            1 => Some(Payload::Unsigned(input.uint()?)),
            2 => Some(Payload::Signed(input.uint()? as i64)),
            3 => Some(Payload::Float(f64::from_bits(input.uint()?))),
            4 => Some(Payload::Fields(literal(run, input)?)),
            _ => return None,
        };
        Some(Extra { message, category, color, task, payload })
    }

    fn label(&self, run: &mut Assembly, site: u64, extra: &Extra) -> Option<u32> {
        let &(site, id) = self.sites.get(usize::try_from(site).ok()?)?;
        let or = |own, site| if own == 0 { site } else { own };
        let (category, color) = (or(extra.category, site.category), or(extra.color, site.color));
        let own = Site { name: extra.message.unwrap_or(site.name), category, color, ..site };
        Some(if own == site { id } else { run.sites.intern(own) })
    }

    fn text(&mut self, run: &mut Assembly, input: &mut Take<'_>) -> Option<Str> {
        self.texts.resize(TEXT_SLOTS, Str::EMPTY);
        let head = input.u32()?;
        let slot = self.texts.get_mut(head as usize >> 1)?;
        if head & 1 == 1 {
            *slot = literal(run, input)?;
        }
        Some(*slot)
    }
}

fn literal(run: &mut Assembly, input: &mut Take<'_>) -> Option<Str> {
    Some(run.capture.strings.intern(&String::from_utf8_lossy(input.bytes()?)))
}
