//! Checks the records against each other, to learn where they cannot be trusted.
//!
//! No recorded figure changes. What comes out is warnings, and the time that is *in doubt*, on which no
//! advice may rest.

mod failures;
mod losses;
mod submissions;
mod timing;

use nvtx_trace::{Capture, Interval, List, Loss, Warning as CaptureWarning};

use crate::base::{Scope, WindowReader, Windows, sum};
use crate::events::Events;
use crate::idle::Idle;
use crate::index::Launches;
use crate::warning::Warning;

pub use self::failures::{GpuFailure, Located};
pub use self::losses::LostLaunches;
pub use self::timing::SLIGHT_SKEW_NS;

/// No advice is given if more than one part in this many of the time is in doubt, or of the launches is lost.
const TOO_MUCH_DOUBT: u64 = 4;

/// What is wrong with the records of a capture.
#[derive(Debug, Default)]
pub(crate) struct Audit {
    warnings: Vec<Warning>,
    /// When a GPU may have done something other than what was recorded.
    doubt: Windows,
}

impl Audit {
    /// `capture` has every device, so that work which narrowing left out is not taken for lost.
    pub(crate) fn new(capture: &Capture, scope: &Scope) -> Self {
        let mut doubt = List::new();
        let mut warnings = losses::find(capture, scope, &mut doubt);
        warnings.extend(timing::overlong_work(capture, scope, &mut doubt));
        doubt.finish();
        Self { warnings, doubt: Windows::of_sorted(&doubt) }
    }

    /// Also checks each piece of work against its call.
    pub(crate) fn with_launches(mut self, launches: &Launches) -> Self {
        let mut doubt = List::new();
        self.warnings.extend(timing::early_work(launches, &mut doubt));
        doubt.finish();
        Self { doubt: Windows::union(vec![self.doubt, Windows::of_sorted(&doubt)]), ..self }
    }

    /// None if no time is in doubt.
    pub(crate) fn doubt(&self) -> Option<Doubt<'_>> {
        (!self.doubt.is_empty()).then(|| Doubt(self.doubt.reader()))
    }

    /// Whether records are missing that need not have been the last ones.
    pub(crate) fn lacks_records(&self, capture: &Capture) -> bool {
        use CaptureWarning::*;
        let is_loss = |warning: &CaptureWarning| match warning {
            // Those are annotations.
            EventsLost { cause, .. } => *cause != Loss::Interrupted,
            Truncated | DamagedFromHereOn | DamagedInPart | MissingChunks { .. } | StoppedEarly { .. } => {
                true
            }
            _ => false,
        };
        let is_lost_work = |warning: &Warning| match warning {
            Warning::LostWork(lost) | Warning::CutOff { lost, .. } => lost.count > lost.at_end,
            _ => false,
        };
        capture.warnings.iter().any(is_loss) || self.warnings.iter().any(is_lost_work)
    }

    /// Whether advice can rest on these records. `steps` is the time of the steps that stand for the run.
    pub(crate) fn is_sound(&self, capture: &Capture, steps: Option<Interval>) -> bool {
        let lacks_much = |warning: &Warning| match warning {
            Warning::LostWork(lost) | Warning::CutOff { lost, .. } => lost.count > lost.all / TOO_MUCH_DOUBT,
            _ => false,
        };
        let work = capture.devices.iter().filter_map(|device| device.work.extent()).reduce(Interval::hull);
        let is_in_doubt = self.doubt().is_some_and(|mut doubt| {
            let time = work.map_or(capture.extent(), |work| steps.unwrap_or(work));
            doubt.ns_in(time) > time.ns() / TOO_MUCH_DOUBT
        });
        let left_out = sum(capture.warnings.iter().map(|warning| match warning {
            CaptureWarning::UnreadWork { count, .. } | CaptureWarning::WrongClock { count, .. } => *count,
            _ => 0,
        }));
        let kept = sum(capture.devices.iter().map(|device| device.work.len() as u64));
        !is_in_doubt
            && left_out <= sum([kept, left_out]) / TOO_MUCH_DOUBT
            && !self.warnings.iter().any(lacks_much)
    }

    /// Any failure of a GPU, what the capture says of itself, and then what the audit found. Advice is given only if it `is_sound`.
    pub(crate) fn warnings(&self, events: &Events, is_sound: bool) -> Vec<Warning> {
        let is_said_better = |warning: &CaptureWarning| match warning {
            CaptureWarning::AbnormalExit { pid } | CaptureWarning::StillRunning { pid } => self
                .warnings
                .iter()
                .any(|own| matches!(own, Warning::CutOff { pid: same, .. } if same == pid)),
            _ => false,
        };
        let own = events.capture.warnings.iter().filter(|warning| !is_said_better(warning));
        let failures = failures::find(events).into_iter().map(|failure| Warning::GpuFailed(failure.into()));
        let mut warnings: Vec<_> =
            failures.chain(own.cloned().map(Warning::Capture)).chain(self.warnings.clone()).collect();
        if let ns @ 1.. = self.idle_ns_in_doubt(&events.idle) {
            warnings.push(Warning::IdleInDoubt { ns });
        }
        warnings.extend((!is_sound).then_some(Warning::AdviceWithdrawn));
        warnings
    }

    fn idle_ns_in_doubt(&self, idle: &Idle) -> u64 {
        let Some(mut doubt) = self.doubt() else { return 0 };
        let in_gaps = idle.devices().flat_map(|device| idle.with_parts(device));
        // Narrowing may have kept only some parts of a gap.
        sum(in_gaps.map(|(gap, parts)| doubt.ns_in(gap.time).min(sum(parts.iter().map(|part| part.ns)))))
    }
}

/// Reads the time that is in doubt. It is quickest when each question is about a time near the last.
pub(crate) struct Doubt<'a>(WindowReader<'a>);

impl Doubt<'_> {
    fn ns_in(&mut self, time: Interval) -> u64 {
        sum(self.0.clip(time).map(Interval::ns))
    }

    /// Whether most of `time` is in doubt.
    pub(crate) fn covers(&mut self, time: Interval) -> bool {
        self.ns_in(time) > time.ns() / 2
    }
}
