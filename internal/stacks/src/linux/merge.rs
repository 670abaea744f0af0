//! Puts the samples into a capture, with names for their frames and a warning for each loss.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, mem};

use nvtx_trace::{Capture, FastMap, Frame, Process, Sample, Thread};

use super::image::Place;
use super::symbols::{self, Lack};
use super::track::Tracker;
use super::unwind::Path;
use super::{THREAD_NAME, perf, procfs};

pub(super) fn add(mut tracker: Tracker, start: u64, capture: &mut Capture) {
    if capture.start_monotonic_ns == 0 {
        capture.start_monotonic_ns = start;
        let unix = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as u64);
        capture.start_unix_ns = unix.saturating_sub(perf::now() - start);
    }
    // The allocator hook may have recorded what our thread allocated.
    capture.threads.retain(|thread| thread.tid != u64::from(tracker.own_tid));

    let (mut threads, preempted_ns) = select(&mut tracker, start, capture);
    let mut weights = BTreeMap::<u32, u64>::new();
    for sample in threads.iter().flat_map(|(_, samples)| samples) {
        *weights.entry(sample.stack).or_default() += sample.ns;
    }
    warn_of_losses(&tracker, &threads, preempted_ns, capture);
    let stacks = symbolise(&tracker, &weights, capture);
    for (index, samples) in &mut threads {
        let all = &mut capture.threads[*index].samples;
        all.extend(samples.iter().map(|sample| Sample { stack: stacks[&sample.stack], ..*sample }));
        all.sort_by_key(|sample| sample.time);
    }
}

/// The samples worth keeping, on the capture's clock and by its thread indices; and how long
/// those threads waited for a CPU.
fn select(tracker: &mut Tracker, start: u64, capture: &mut Capture) -> (Vec<(usize, Vec<Sample>)>, u64) {
    let ids = |thread: &Thread| Some((capture.processes.get(thread.process as usize)?.pid, thread.tid));
    let known: FastMap<_, _> =
        capture.threads.iter().enumerate().filter_map(|(i, t)| Some((ids(t)?, i))).collect();
    let callers_only = capture.devices.iter().any(|device| !device.work.is_empty())
        && capture.threads.iter().any(|thread| !thread.calls.is_empty());
    let host = procfs::host_name();
    // Before `start`, the sampler was still setting itself up.
    let first = start.saturating_sub(capture.start_monotonic_ns);
    let recorded = if capture.windows.is_empty() { &[(0, u64::MAX)] } else { &capture.windows[..] };
    let windows: Vec<_> = recorded
        .iter()
        .filter(|window| window.1 > first)
        .map(|window| (window.0.max(first), window.1))
        .collect();

    let (mut selected, mut preempted_ns) = (Vec::new(), 0);
    for (&(pid, tid), thread) in &mut tracker.threads {
        let index = known.get(&(pid, tid.into())).copied();
        let bystander = callers_only && index.is_none_or(|index| capture.threads[index].calls.is_empty());
        if bystander || thread.name == THREAD_NAME {
            continue;
        }
        let samples = clip(mem::take(&mut thread.series.samples), capture.start_monotonic_ns, &windows);
        if samples.is_empty() {
            continue;
        }
        let index = index.unwrap_or_else(|| {
            let process =
                capture.processes.iter().rposition(|process| process.pid == pid).unwrap_or_else(|| {
                    let program = tracker.processes.get(&pid).and_then(|process| process.program);
                    let name =
                        program.map_or_else(|| thread.name.clone(), |image| tracker.images[image].name());
                    let (name, host) = (capture.strings.intern(&name), capture.strings.intern(&host));
                    capture.processes.push(Process { pid, name, host, ..Process::default() });
                    capture.processes.len() - 1
                });
            capture.threads.push(Thread { process: process as u32, tid: tid.into(), ..Thread::default() });
            capture.threads.len() - 1
        });
        if capture.strings.non_empty(capture.threads[index].name).is_none() {
            capture.threads[index].name = capture.strings.intern(&thread.name);
        }
        preempted_ns += thread.preempted_ns;
        selected.push((index, samples));
    }
    (selected, preempted_ns)
}

/// Counts times from `origin`, and keeps what lies inside the windows. A sleep is cut to fit.
fn clip(samples: Vec<Sample>, origin: u64, windows: &[(u64, u64)]) -> Vec<Sample> {
    let mut kept = Vec::with_capacity(samples.len());
    for sample in samples {
        let end = (sample.time + if sample.blocked { sample.ns } else { 1 }).saturating_sub(origin);
        let start = sample.time.saturating_sub(origin);
        let first = windows.partition_point(|window| window.1 <= start);
        for window in windows[first..].iter().take_while(|window| window.0 < end) {
            let time = start.max(window.0);
            let ns = if sample.blocked { end.min(window.1) - time } else { sample.ns };
            kept.push(Sample { time, ns, ..sample });
        }
    }
    kept
}

/// Maps each path to a stack of the capture. `weights` is the time spent in each.
fn symbolise(tracker: &Tracker, weights: &BTreeMap<u32, u64>, capture: &mut Capture) -> FastMap<u32, u32> {
    let mut wanted = BTreeMap::<u32, (BTreeSet<u64>, u64)>::new();
    for (&path, &ns) in weights {
        let mut places: Vec<Place> = tracker.unwinder.places(Path(path)).0.into_iter().flatten().collect();
        places.sort_unstable();
        for same_image in places.chunk_by(|a, b| a.image == b.image) {
            let (addresses, total) = wanted.entry(same_image[0].image).or_default();
            addresses.extend(same_image.iter().map(|place| place.address));
            *total += ns;
        }
    }

    let project = env::current_dir().ok().filter(|folder| folder.join("Cargo.toml").exists());
    let total: u64 = weights.values().sum();
    let mut named = FastMap::<Place, Vec<Frame>>::default();
    for (image, (addresses, ns)) in wanted {
        let addresses = Vec::from_iter(addresses);
        let (frames, lack) =
            symbols::resolve(&tracker.images[image], &addresses, project.as_deref(), &mut capture.strings);
        named.extend(addresses.into_iter().map(|address| Place { image, address }).zip(frames));
        // System libraries are stripped as a rule, and the user can do nothing about it.
        let program = || tracker.processes.values().any(|process| process.program == Some(image));
        if let Some(lack) = lack.filter(|&lack| ns >= total / 20 && (lack == Lack::File || program())) {
            capture.warn(lack_warning(&tracker.images[image].name(), lack));
        }
    }

    let stack = |&path: &u32| {
        let mut note =
            |text: &str| Frame { function: capture.strings.intern(&format!("[{text}]")), ..Frame::default() };
        let (places, beyond) = tracker.unwinder.places(Path(path));
        let mut frames = Vec::new();
        for place in places {
            match place.map(|place| &named[&place]).filter(|found| !found.is_empty()) {
                Some(found) => frames.extend(found),
                None => {
                    // A run of nameless frames is one frame, so that paths through it add up.
                    let frame = note(
                        &place.map_or("unknown code".into(), |place| tracker.images[place.image].name()),
                    );
                    frames.extend(Some(frame).filter(|frame| frames.last() != Some(frame)));
                }
            }
        }
        match beyond {
            Path::CUT => frames.push(note("outer frames not seen")),
            Path::UNSEEN => frames.push(note("asleep, stack not seen")),
            _ => {}
        }
        symbols::place_closures(&mut frames, &mut capture.strings);
        (path, capture.stacks.intern(frames))
    };
    weights.keys().map(stack).collect()
}

fn lack_warning(name: &str, lack: Lack) -> String {
    match lack {
        Lack::File => {
            format!("{name} could not be read, or changed during the run, so its functions have no names.")
        }
        Lack::Symbols => format!(
            "{name} is stripped, so samples cannot name all its functions. If it is yours, build it with \
             `debug = \"line-tables-only\"` and without `strip`."
        ),
        Lack::Lines => format!(
            "{name} has no line tables, so its samples have no lines or inlined functions. If it is yours, \
             build it with `debug = \"line-tables-only\"`."
        ),
    }
}

fn warn_of_losses(
    tracker: &Tracker,
    threads: &[(usize, Vec<Sample>)],
    preempted_ns: u64,
    capture: &mut Capture,
) {
    let samples = || threads.iter().flat_map(|(_, samples)| samples);
    let sum = |keep: fn(&&Sample) -> bool| samples().filter(keep).map(|sample| sample.ns).sum::<u64>();
    let (all, unseen) = (sum(|_| true), sum(|sample| Path(sample.stack) == Path::UNSEEN));
    let losses = &tracker.losses;

    if all == 0 {
        capture.warn("No host stack was sampled: the run was too short for the sampling rate.");
    }
    if let Some(limit) = &losses.limit {
        capture.warn(format!("Host stacks are incomplete: {limit}."));
    } else if unseen > all / 20 {
        capture.warn(format!(
            "{}% of the sampled time is sleep at an unknown place: threads slept too often to copy every stack.",
            unseen / all.div_ceil(100)
        ));
    }
    if losses.overflowed || losses.records > 0 {
        let count = if losses.records > 0 { format!("at least {} ", losses.records) } else { String::new() };
        capture.warn(format!(
            "The sampler fell behind and lost {count}records, so some samples are missing and some sleeps may \
             be too long. A lower rate would help."
        ));
    }
    if losses.throttled {
        capture.warn(
            "The kernel skipped some samples; lower the rate, or raise kernel.perf_event_max_sample_rate.",
        );
    }
    if losses.threads > 0 {
        capture
            .warn(format!("{} threads were not sampled; raise `ulimit -n` and `ulimit -l`.", losses.threads));
    }
    if losses.grain > 0 {
        capture.warn(format!(
            "To bound memory, samples were thinned to one for each {} µs.",
            losses.grain / 1000
        ));
    }
    if capture.windows.is_empty() && preempted_ns > (all / 3).max(10_000_000) {
        capture.warn(format!(
            "The sampled threads waited {} ms for a free CPU, which no sample accounts for.",
            preempted_ns / 1_000_000
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_cut_to_the_capture_and_its_windows() {
        let tick = |time| Sample { time, ns: 7, stack: 0, blocked: false };
        let sleep = |time, ns| Sample { time, ns, stack: 1, blocked: true };
        let samples = vec![sleep(10, 20), tick(99), sleep(90, 15), tick(110), tick(120), sleep(115, 100)];
        assert_eq!(
            clip(samples.clone(), 100, &[(0, u64::MAX)]),
            [sleep(0, 5), tick(10), tick(20), sleep(15, 100)]
        );
        assert_eq!(clip(samples, 100, &[(10, 20), (50, 60)]), [tick(10), sleep(15, 5), sleep(50, 10)]);
    }
}
