//! Turns what a journal's streams said into a capture, and says what is missing from it.

use std::mem;
use std::sync::Arc;

use nvtx_journal::{EventKind, Extent};

use super::assemble::Assembly;
use super::chunks::FileSummary;
use super::clock::Clock;
use super::labels::Renumbering;
use super::spans::End;
use super::{ledger, running, windows};
use crate::FastMap;
use crate::ids::{ProcessId, Str, enumerate};
use crate::model::{Call, Capture, Event, Name, Owner, Payload, Range, Recorder, Resource, Thread, Work};
use crate::warning::Warning;

pub(super) fn finish(mut assembly: Assembly, file: &FileSummary) -> Capture {
    let mut clock = Clock::new(&file.header, mem::take(&mut assembly.readings));
    ledger::read(&mut assembly, &file.ledger);
    let options = &file.header.options;
    if options.extent != Extent::Run {
        windows::expect_cuts(options, &mut assembly.states);
    }
    warn_of_file(&mut assembly, file);
    cut_open_ranges(&mut assembly, file);
    warn_of_recording(&mut assembly, file, &mut clock);
    merge_devices(&mut assembly);

    let (labels, renumbering) = mem::take(&mut assembly.labels).resolve(&mut assembly.strings);
    convert_events(&mut assembly, &renumbering, &mut clock);

    let Assembly { mut capture, strings, resources, mut states, .. } = assembly;
    (capture.strings, capture.labels) = (Arc::new(strings), Arc::new(labels));
    (capture.start_unix_ns, capture.start_monotonic_ns) = (file.header.start_unix_ns, file.header.start.ns);
    capture.recorder = Recorder::NvtxKit;
    for ((process, kind, id), name) in resources {
        capture.resources.push(Resource { process, kind, id, name });
    }
    if options.extent == Extent::Ring {
        windows::drop_outside(&mut capture, options.window().end);
    }
    if let Some(windows) = windows::find(options, &mut states, &capture.devices, &mut clock) {
        if windows.is_empty() && options.extent == Extent::Run {
            match options.inside.clone() {
                Some(name) => capture.warn(Warning::RangeNeverOpened { name }),
                None if options.delay.is_zero() => {}
                None => capture.warn(Warning::EndedBeforeDelay),
            }
        }
        capture.windows = windows;
    }
    capture.threads.retain(is_the_programs);
    capture
}

/// The recorder's and CUPTI's own threads have nothing but overhead.
fn is_the_programs(thread: &Thread) -> bool {
    let has_events =
        thread.events.lists().any(|(kind, list)| kind != EventKind::Overhead && !list.is_empty());
    has_events || !thread.ranges.is_empty() || !thread.spans.is_empty() || !thread.calls.is_empty()
}

fn warn_of_file(Assembly { capture, losses, states, .. }: &mut Assembly, file: &FileSummary) {
    if file.is_damaged || losses.is_damaged {
        capture.warn(Warning::DamagedInPart);
    }
    if file.is_truncated {
        capture.warn(Warning::Truncated);
    }
    // An outage leaves out a chunk's number, and has a warning of its own.
    let missing = states.iter().filter(|state| !state.had_outage).map(|state| state.missing_chunks);
    if let count @ 1.. = missing.fold(0, u64::saturating_add) {
        capture.warn(Warning::MissingChunks { count });
    }
    if losses.unknown_records > 0 {
        capture.warn(Warning::UnknownRecords { count: losses.unknown_records });
    }
}

/// Ends each open range at the last time at which it is known to have been open.
fn cut_open_ranges(assembly: &mut Assembly, file: &FileSummary) {
    // Past the moment at which the file grew, a pop or an end may be in a chunk that was left out.
    let horizon = file.grew_at.unwrap_or(u64::MAX);
    let mut count = 0;
    for stream in &mut assembly.ended_streams {
        let state = &assembly.states[assembly.capture.threads[stream.thread].process];
        // A stream that ends in an outage may have lost the pop.
        let alive = if state.had_outage || file.stop.is_some() { 0 } else { state.last_seen.min(horizon) };
        count += stream.nesting.cut_open_ranges(alive.max(stream.time));
    }
    for ((process, _), mut span) in mem::take(&mut assembly.spans).into_open() {
        let state = &assembly.states[process];
        let time = match state.missing {
            // Its end may be among the missing records, of which there is a warning already.
            Some(missing) if missing.end >= span.range.start => missing.start,
            _ => {
                count += 1;
                state.last_seen.min(horizon)
            }
        };
        span.range.cut_short = true;
        let span = span.ended(End { time, payload: None }, &mut assembly.strings);
        assembly.add_span(span);
    }
    if count > 0 && file.header.options.extent == Extent::Run {
        assembly.capture.warn(Warning::OpenRanges { count });
    }
}

fn warn_of_recording(assembly: &mut Assembly, file: &FileSummary, clock: &mut Clock) {
    let Assembly { capture, states, strings, .. } = assembly;
    if let Some((cause, lost)) = file.stop {
        capture.warn(Warning::StoppedEarly { cause, max_bytes: file.header.options.max_bytes, lost });
    }
    for (id, state) in enumerate::<ProcessId, _>(states) {
        let (process, (progress_time, gpu_pending)) = (capture.processes[id], state.progress);
        let pid = process.pid;
        if gpu_pending && file.stop.is_none() && !state.had_outage {
            let progress_unix_ns = file.header.start_unix_ns.saturating_add(clock.ns(progress_time));
            if running::is_running(pid, &strings[process.name], progress_unix_ns) {
                capture.warn(Warning::StillRunning { pid });
            } else {
                capture.warn(Warning::AbnormalExit { pid });
            }
        }
        // A forked child rightly pops what its parent pushed.
        if state.stray_pops > 0 && !state.is_forked {
            capture.warn(Warning::StrayPops { pid, count: state.stray_pops });
        }
    }
}

/// Makes one device of each physical GPU, whatever its ordinal in each process.
fn merge_devices(Assembly { capture, devices, .. }: &mut Assembly) {
    let mut indices = FastMap::default();
    for ((process, _), mut device) in mem::take(devices) {
        if device.work.is_empty() {
            continue;
        }
        device.host = capture.processes[process].host;
        let identity = (device.uuid, if device.uuid == Str::EMPTY { device.ordinal } else { 0 });
        let index = *indices.entry(identity).or_insert(capture.devices.len());
        match capture.devices.get_mut(index) {
            Some(same) => same.work.append(device.work),
            None => capture.devices.push(device),
        }
    }
}

/// Replaces every tick with nanoseconds and every label with its final id, and gives threads their ranges.
fn convert_events(
    Assembly { capture, ended_streams, reentries, .. }: &mut Assembly,
    labels: &Renumbering,
    clock: &mut Clock,
) {
    for stream in ended_streams.drain(..) {
        let Thread { process, ranges, .. } = &mut capture.threads[stream.thread];
        stream.nesting.move_into(ranges, |range| {
            convert_range(range, labels, clock);
            range.task = reentries.resolve(*process, range.task);
        });
        ranges.finish();
    }
    for thread in &mut capture.threads {
        thread.spans.rewrite(|mut span| {
            convert_range(&mut span, labels, clock);
            span
        });
        thread.calls.rewrite(|call| Call { start: clock.ns(call.start), end: clock.ns(call.end), ..call });
    }
    for device in &mut capture.devices {
        device.work.rewrite(|work| Work { start: clock.ns(work.start), end: clock.ns(work.end), ..work });
    }
    for track in &mut capture.tracks {
        if !track.events.of(EventKind::HostCallback).is_empty() {
            track.events.of_mut(EventKind::HostCallback).rewrite(|callback| convert_run(callback, clock));
        }
    }
    for list in capture.event_lists_mut() {
        list.rewrite(|event| {
            let name = match event.name {
                Name::Label(label) => Name::Label(labels.get(label)),
                other => other,
            };
            Event { start: clock.ns(event.start), end: clock.ns(event.end), name, ..event }
        });
    }
    for track in &mut capture.tracks {
        if let Owner::Counter(label) = &mut track.owner {
            *label = labels.get(*label);
        }
    }
}

/// Converts when a host callback ran, which counts from its call's start. That start is still in ticks.
fn convert_run(mut callback: Event, clock: &mut Clock) -> Event {
    let start = callback.start;
    for argument in &mut callback.arguments[1..3] {
        if let Some(Payload::Unsigned(elapsed)) = argument {
            *elapsed = clock.ns(start.saturating_add(*elapsed)).saturating_sub(clock.ns(start));
        }
    }
    callback
}

#[inline(always)]
fn convert_range(range: &mut Range, labels: &Renumbering, clock: &mut Clock) {
    (range.start, range.end) = (clock.ns(range.start), clock.ns(range.end));
    range.label = labels.get(range.label);
}
