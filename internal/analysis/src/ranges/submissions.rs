//! How much GPU work was submitted during any stretch of a thread's time, or of its process's.

use nvtx_trace::list::{Lookup, Row, RowReader, RowWriter};
use nvtx_trace::{Capture, List, ProcessId, Range, ThreadId};

use crate::base::add;
use crate::index::Launches;

#[derive(Clone, Copy, Debug)]
pub(super) struct Submission {
    /// When the call began.
    pub time: u64,
    /// The duration of its work. Once the list is finished, that of all the work up to and with it.
    pub ns: u64,
}

/// The running totals of submitted work.
pub(super) struct Submissions {
    threads: Vec<List<Submission>>,
    /// Empty for a process in which only one thread is active, since nothing happens meanwhile there.
    processes: Vec<List<Submission>>,
    thread_totals: Vec<u64>,
}

impl Submissions {
    pub(super) fn new(capture: &Capture, launches: &Launches) -> Self {
        let mut threads = vec![List::new(); capture.threads.len()];
        let mut thread_totals = vec![0; threads.len()];
        for launch in launches.all() {
            let Some(call) = launch.call else { continue };
            threads[call.thread].push(Submission { time: call.time.start, ns: launch.work.interval().ns() });
            add(&mut thread_totals[call.thread], launch.work.interval().ns());
        }
        let mut active_threads = vec![0; capture.processes.len()];
        for (thread, submitted) in capture.threads.iter().zip(&threads) {
            active_threads[thread.process] +=
                usize::from(submitted.len() + thread.ranges.len() + thread.spans.len() > 0);
        }
        let mut processes = vec![List::new(); capture.processes.len()];
        for (thread, submitted) in capture.threads.iter().zip(&mut threads) {
            if active_threads[thread.process] > 1 {
                processes[thread.process].append(submitted.clone());
            }
            if thread.ranges.is_empty() && thread.spans.is_empty() {
                *submitted = List::new();
            }
        }
        threads.iter_mut().chain(&mut processes).for_each(accumulate);
        Self { threads, processes, thread_totals }
    }

    pub(super) fn thread_totals(&self) -> Vec<u64> {
        self.thread_totals.clone()
    }

    pub(super) fn reader(&self) -> GpuTime<'_> {
        GpuTime { submissions: self, thread: None, process: None }
    }
}

/// Finishes a list, and turns its durations into running totals.
pub(super) fn accumulate(list: &mut List<Submission>) {
    let mut total = 0;
    list.finish();
    list.rewrite(|submission| {
        add(&mut total, submission.ns);
        Submission { ns: total, ..submission }
    });
}

/// Reads [`Submissions`] for one thread after another.
pub(super) struct GpuTime<'a> {
    submissions: &'a Submissions,
    /// Each is none if its list is empty.
    thread: Option<Lookup<'a, Submission>>,
    process: Option<(ProcessId, Lookup<'a, Submission>)>,
}

impl GpuTime<'_> {
    pub(super) fn start_thread(&mut self, thread: ThreadId, process: ProcessId) {
        let (own, shared) = (&self.submissions.threads[thread], &self.submissions.processes[process]);
        self.thread = (!own.is_empty()).then(|| own.lookup());
        // The threads of a process share a lookup, and so the blocks that it has unpacked.
        if self.process.as_ref().is_none_or(|(last, _)| *last != process) {
            self.process = (!shared.is_empty()).then(|| (process, shared.lookup()));
        }
    }

    /// The duration of the work submitted during a range: by its thread, and by the process's others.
    #[inline]
    pub(super) fn during(&mut self, range: &Range) -> (u64, u64) {
        let own = self.thread.as_mut().map_or(0, |lookup| during(lookup, range));
        (own, self.process.as_mut().map_or(0, |(_, lookup)| during(lookup, range).saturating_sub(own)))
    }
}

/// The duration of the work submitted during a range, from such a list.
pub(super) fn during(lookup: &mut Lookup<'_, Submission>, range: &Range) -> u64 {
    let [at_start, at_end] = [range.start, range.end].map(|instant| {
        let place = lookup.find(|time| time < instant);
        lookup.before(place).map_or(0, |last| last.ns)
    });
    at_end - at_start
}

impl Row for Submission {
    type Key = u64;

    #[inline]
    fn key(&self) -> u64 {
        self.time
    }

    #[inline]
    fn write(&self, out: &mut RowWriter) {
        out.instant(self.time);
        out.serial::<0>(self.ns);
    }

    #[inline]
    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        Some(Self { time: input.instant()?, ns: input.serial::<0>()? })
    }
}
