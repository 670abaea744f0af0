//! Joins each piece of work to the call that submitted it, by process and correlation id.

use nvtx_trace::{Call, Capture, Work};

use super::search::{gallop, search_near};
use crate::render::units::counted;

/// Where a call is: `capture.threads[thread].calls[call]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallId {
    pub thread: u32,
    pub call: u32,
}

impl CallId {
    const NONE: Self = Self { thread: u32::MAX, call: 0 };

    pub(crate) fn get(self, capture: &Capture) -> &Call {
        &capture.threads[self.thread as usize].calls[self.call as usize]
    }
}

/// The submitting call of all the work of a capture.
#[derive(Clone, Debug, Default)]
pub(crate) struct Links(Vec<Vec<CallId>>);

struct Candidate {
    correlation: u32,
    start: u64,
    id: CallId,
}

impl Links {
    pub(crate) fn new(capture: &Capture) -> Self {
        let candidates = candidates(capture);
        let mut hints = vec![0; candidates.len()];
        let mut link = |work: &Work| {
            let calls = candidates.get(work.process as usize)?;
            submitter(sharing(calls, work.correlation, &mut hints[work.process as usize]), work)
        };
        let devices = capture.devices.iter();
        let devices =
            devices.map(|device| device.work.iter().map(|work| link(work).unwrap_or(CallId::NONE)).collect());
        Self(devices.collect())
    }

    /// The call that submitted `capture.devices[device].work[work]`.
    #[inline]
    pub(crate) fn get(&self, device: usize, work: usize) -> Option<CallId> {
        Some(self.0[device][work]).filter(|&id| id != CallId::NONE)
    }

    /// The work of one device, each piece with its submitting call.
    pub(crate) fn of_device<'a>(
        &'a self,
        capture: &'a Capture,
        device: usize,
    ) -> impl Iterator<Item = (&'a Work, Option<CallId>)> {
        capture.devices[device].work.iter().enumerate().map(move |(at, work)| (work, self.get(device, at)))
    }

    /// The same for every device.
    pub(crate) fn all<'a>(
        &'a self,
        capture: &'a Capture,
    ) -> impl Iterator<Item = (&'a Work, Option<CallId>)> {
        (0..capture.devices.len()).flat_map(|device| self.of_device(capture, device))
    }

    /// What could not be joined, or was joined against the clock.
    pub(crate) fn warnings(&self, capture: &Capture) -> Vec<String> {
        let (mut orphans, mut early) = (0, 0);
        for (work, id) in self.all(capture) {
            orphans += u64::from(id.is_none());
            early += u64::from(id.is_some_and(|id| work.start < id.get(capture).start));
        }
        let mut warnings = Vec::new();
        if orphans > 0 && capture.threads.iter().all(|thread| thread.calls.is_empty()) {
            warnings.push(
                "The capture has no CUDA API calls, so no gap can be explained and no range has GPU time. \
                 Record with API calls for both."
                    .to_owned(),
            );
        } else if orphans > 0 {
            warnings.push(format!(
                "The submitting call is missing for {} of GPU work, which no range is credited with. \
                 The cause of a gap before such work is unknown.",
                counted(orphans, "piece")
            ));
        }
        if early > 0 {
            warnings.push(format!(
                "{} of GPU work began before the submitting call did: the GPU's clock and the host's \
                 disagree a little, and so may the causes of short gaps.",
                counted(early, "piece")
            ));
        }
        warnings
    }
}

/// When work was submitted or, failing that, when it began.
pub(crate) fn submitted(capture: &Capture, work: &Work, id: Option<CallId>) -> u64 {
    id.map_or(work.start, |id| id.get(capture).start)
}

/// For each process, the calls that may have submitted work, by correlation id and then by time.
fn candidates(capture: &Capture) -> Vec<Vec<Candidate>> {
    let mut processes: Vec<Vec<Candidate>> = Vec::new();
    for (index, thread) in capture.threads.iter().enumerate() {
        processes.resize_with(processes.len().max(thread.process as usize + 1), Vec::new);
        let calls = thread.calls.iter().enumerate().filter(|(_, call)| call.correlation != 0);
        processes[thread.process as usize].extend(calls.map(|(at, call)| Candidate {
            correlation: call.correlation,
            start: call.start,
            id: CallId { thread: index as u32, call: at as u32 },
        }));
    }
    for calls in &mut processes {
        calls.sort_by_key(|call| (call.correlation, call.start));
        // A driver call inside a runtime call may share its id; the outer one submits.
        calls.dedup_by(|inner, outer| {
            inner.correlation == outer.correlation
                && inner.id.thread == outer.id.thread
                && inner.id.get(capture).end <= outer.id.get(capture).end
        });
    }
    processes
}

/// The calls with this id. Work mostly runs in the order of its ids, so the search starts at `hint`.
fn sharing<'a>(calls: &'a [Candidate], correlation: u32, hint: &mut usize) -> &'a [Candidate] {
    *hint = search_near(calls, *hint, |call| call.correlation < correlation);
    let rest = &calls[*hint..];
    &rest[..gallop(rest, |call| call.correlation == correlation)]
}

/// Among calls that share an id because it wrapped, the last one before the work. A call just after
/// the work wins over one long before it, since the two clocks can disagree a little.
fn submitter(calls: &[Candidate], work: &Work) -> Option<CallId> {
    let (before, after) = calls.split_at(calls.partition_point(|call| call.start <= work.start));
    match (before.last(), after.first()) {
        (Some(last), Some(next)) if next.start - work.start < (work.start - last.start) / 1000 => {
            Some(next.id)
        }
        (last, next) => last.or(next).map(|call| call.id),
    }
}
