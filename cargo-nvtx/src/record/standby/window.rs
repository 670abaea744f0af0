//! Has the processes of a standby record one window, and reads it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use nvtx_record::{Asking, Extent, Member, Options, Stage, Standby};
use nvtx_stacks::Sampler;
use nvtx_trace::Capture;

use crate::exit::{Result, fail};
use crate::progress::Progress;
use crate::record::journal::Journal;
use crate::record::sampling::Sampling;
use crate::record::scope::Detail;
use crate::record::stacks;
use crate::signals::Interruptions;
use crate::values;

const POLL: Duration = Duration::from_millis(5);
/// Every process that is running looks for a request more than once in this time.
const NOTICE: Duration = Duration::from_millis(120);
/// How long to wait for any process to answer. It may still be ending a capture whose asker was killed.
const LONGEST_SILENCE: Duration = Duration::from_secs(4);
/// How long to wait for a process to attach, or to write its last records.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Recording")]
pub(super) struct Window {
    /// How long to record, such as 5s. Ctrl-C ends it sooner
    #[arg(long, value_name = "TIME", value_parser = values::positive_time)]
    duration: Duration,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    detail: Detail,
    /// Stop recording at this size, such as 500M or 8G
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    max_size: Option<u64>,
}

impl Window {
    /// Records `target` and its descendants, or every process. The journal is made beside `save`.
    pub(super) fn record(
        &self,
        standby: &Standby,
        target: Option<u32>,
        save: Option<&Path>,
    ) -> Result<(Capture, Journal)> {
        // It comes first, so that it is dropped last, and no signal leaves the journal behind.
        let mut interruptions = Interruptions::hold();
        let options = Options {
            extent: Extent::Window,
            duration: Some(self.duration),
            max_bytes: self.max_size.unwrap_or(Options::default().max_bytes),
            ..self.detail.options()
        };
        let mut journal = Journal::create(save, &options)?;
        let Some(asking) = standby.ask(journal.file(), target) else {
            fail!("another capture of this program is under way; try again when it has ended");
        };
        let members = prepare(&asking, &mut interruptions)?;

        let pids: Vec<_> = members.iter().map(|member| member.pid).collect();
        let sampler = self.sampling.rate().map(|rate| Sampler::running(&pids, rate));
        asking.open_window();
        // Each process ends its own window, which opens a moment after this one.
        wait_for(&asking, Stage::Recording, PATIENCE, || interruptions.wait(POLL));
        Progress::during("Recording", "a window", |progress| {
            let start = Instant::now();
            wait_for(&asking, Stage::Done, self.duration, || {
                progress.set(start.elapsed().as_millis() as u64, self.duration.as_millis() as u64);
                interruptions.wait(POLL)
            });
        });
        asking.close_window();
        let samples = sampler.map(|sampler| sampler.map(Sampler::stop));
        wait_for(&asking, Stage::Done, PATIENCE, || {
            interruptions.wait(POLL);
            false
        });
        let (members, is_full) = (asking.members(), asking.is_full());
        drop(asking);

        journal.recording_ended(Default::default());
        let mut capture = journal.read_while_running().map_err(|error| journal.keep(error))?;
        troubles(&members).for_each(|warning| capture.warn(warning));
        if is_full {
            capture.warn(format!(
                "A capture has room for {} processes, so any later ones are missing.",
                members.len()
            ));
        }
        stacks::name(&mut capture, samples);
        Ok((capture, journal))
    }
}

/// Waits until the processes are ready, and returns those that are.
fn prepare(asking: &Asking<'_>, interruptions: &mut Interruptions) -> Result<Vec<Member>> {
    let start = Instant::now();
    while start.elapsed() < if asking.members().is_empty() { LONGEST_SILENCE } else { NOTICE } {
        if interruptions.wait(POLL) {
            break;
        }
    }
    wait_for(asking, Stage::Ready, PATIENCE, || interruptions.wait(POLL));
    let (ready, others): (Vec<_>, Vec<_>) =
        asking.members().into_iter().partition(|member| member.stage == Stage::Ready);
    match others.first() {
        _ if interruptions.wait(Duration::ZERO) => fail!("interrupted before anything was recorded"),
        _ if !ready.is_empty() => Ok(ready),
        Some(Member { pid, stage: Stage::Refused }) => fail!("process {pid} {CANNOT_OPEN}"),
        Some(Member { pid, .. }) => fail!("process {pid} ended or hung while it attached to CUPTI"),
        None => fail!(
            "no process answered; the program may be stopped, or the process may have made no NVTX or CUDA call"
        ),
    }
}

/// Waits until every member has reached a stage or ended, for `longest`, or until `pause` returns true.
fn wait_for(asking: &Asking<'_>, stage: Stage, longest: Duration, mut pause: impl FnMut() -> bool) {
    let (start, is_behind) = (Instant::now(), |member: &Member| member.stage < stage && member.is_alive());
    while asking.members().iter().any(is_behind) && start.elapsed() < longest && !pause() {}
}

const CANNOT_OPEN: &str = "could not open the recording, perhaps after a change of user or of root folder";

/// One sentence for each kind of trouble that members had.
fn troubles(members: &[Member]) -> impl Iterator<Item = String> {
    let mut by_trouble = BTreeMap::<_, Vec<_>>::new();
    for member in members {
        let trouble = match member.stage {
            Stage::Done => continue,
            Stage::Refused => CANNOT_OPEN,
            _ if member.is_alive() => "did not finish in time, so some events may be missing",
            _ => "ended, or began to run another program, before the window did",
        };
        by_trouble.entry(trouble).or_default().push(member.pid);
    }
    by_trouble.into_iter().map(|(trouble, pids)| match pids.len() {
        1 => format!("Process {} {trouble}.", pids[0]),
        count => format!("{count} processes, such as {}, {trouble}.", pids[0]),
    })
}
