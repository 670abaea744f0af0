//! Whatever was lost, cut short or guessed, as sentences.

use std::io;

use nvtx_analysis::Warning;
use nvtx_analysis::compare::Obstacle;
use nvtx_analysis::graph::Change;
use nvtx_trace::{Loss, Stop, Warning as CaptureWarning};

use super::units::{counted, time};
use super::{doubts, failure};

/// A sentence for each. Those of ranks come last, in the order of their words, so that alike ones are together.
pub(crate) fn sentences(warnings: &[Warning]) -> Vec<String> {
    let mut warnings: Vec<_> = warnings.iter().collect();
    warnings.sort_by_cached_key(|warning| match warning {
        Warning::OfRanks { warning, .. } => Some(sentence(warning)),
        _ => None,
    });
    warnings.into_iter().map(sentence).collect()
}

fn sentence(warning: &Warning) -> String {
    match *warning {
        Warning::Capture(ref warning) => of_capture(warning),
        Warning::NoWarmUpToSkip => "No repeating step was found, so no warm-up was skipped.".to_owned(),
        Warning::NoApiCalls => {
            "The capture has no CUDA API calls, so no gap can be explained and no range has \
                                GPU time. Record with API calls for both."
                .to_owned()
        }
        Warning::WorkWithoutCall { count } => format!(
            "The submitting call is missing for {} of GPU work, which no range is credited with. \
             The cause of a gap before such work is unknown.",
            counted(count, "piece")
        ),
        Warning::ConditionalWork { count } => format!(
            "The GPU ran {} whose launches are not traced, as those of a graph's conditional nodes are not. \
             The gaps before them are the GPU's own, and nothing to fix.",
            counted(count, "kernel")
        ),
        Warning::WorkBeforeCall { count, most_ns } => doubts::early_work(count, most_ns),
        Warning::OverlongWork { count, ns, from_ns } => doubts::overlong_work(count, ns, from_ns),
        Warning::CutStacks { count } => format!(
            "For {}, the stack could not be followed as far as the program's own code. It passes through \
             generated code or code with no unwind tables, or is damaged.",
            counted(count, "CUDA call")
        ),
        Warning::WorkWithoutLine { ns, all_ns } => format!(
            "Of {} of GPU work, {} has no line in the program's own source. The program may lack line tables \
             (`debug = \"line-tables-only\"`, or `-g`), be interpreted, or leave its CUDA calls to a framework's \
             own thread.",
            time(all_ns),
            time(ns)
        ),
        Warning::CutShort { count } => {
            format!("The end of the recording cut short {}.", counted(count, "range"))
        }
        Warning::Windows { count } => format!(
            "Only {} of the run were recorded. The time between them is not counted as idle, but work \
             submitted then may have run in what looks like a gap.",
            counted(count, "window")
        ),
        Warning::OfRanks { first, others: 0, ref warning } => format!("Rank {first}: {}", sentence(warning)),
        Warning::OfRanks { first, others, ref warning } => {
            format!("Rank {first} and {}: {}", counted(others, "other"), sentence(warning))
        }
        Warning::InputsLeftOut { count, ref first } => {
            format!("The filter left out {}, such as {first}.", counted(count, "input"))
        }
        Warning::SharedGpuAnalysedApart { count } => format!(
            "{} share a GPU but were analysed apart: each counts the others' work as idle time.",
            counted(count, "input")
        ),
        Warning::ChangeHadNoEffect { ref change } => no_effect(change),
        Warning::InferredDependencies { count } => format!(
            "For {}, the capture does not say what was waited for, so the replay infers that from their times.",
            counted(count, "wait")
        ),
        Warning::UnevenChange { before_ns, after_ns } => format!(
            "That is the median step, and the change is not the same in every step. The mean step would go from \
             {} to {}.",
            time(before_ns),
            time(after_ns)
        ),
        Warning::MostlyOverhead => {
            "The profiler took most of this run. It then also slows a program in ways that it does not record, \
             so the time with no profiler may be far shorter than estimated, and so may the savings."
                .into()
        }
        Warning::NoWaitWasRecorded => {
            "No CUDA call in the replay waits for the GPU. If the program waits in another way, such as for a \
             host callback or by polling memory, a shorter kernel would save more than this shows."
                .into()
        }
        Warning::ReplayedInPart { replayed_ns, whole_ns } => format!(
            "The run has no steps and is too long to replay whole, so savings are scaled up from {} of its {}.",
            time(replayed_ns),
            time(whole_ns)
        ),
        Warning::GpuFailed(ref failed) => failure::gpu_failed(failed),
        Warning::LostWork(lost) => doubts::lost_work(lost),
        Warning::CutOff { pid, is_running, lost, recorded_until_ns, unrecorded_ns } => {
            doubts::cut_off(pid, is_running, lost, recorded_until_ns, unrecorded_ns)
        }
        Warning::IdleInDoubt { ns } => doubts::idle_in_doubt(ns),
        Warning::AdviceWithdrawn => doubts::ADVICE_WITHDRAWN.to_owned(),
        Warning::PageMigrations { count } => format!(
            "The copies include {} of managed memory. No call submits those, so no range is credited with them.",
            counted(count, "page migration")
        ),
    }
}

fn no_effect(change: &Change) -> String {
    match change {
        Change::Scale { name, .. } => format!(
            "Scaling `{name}` changes nothing: it has no time of its own in what was replayed. Of a range, only \
             its own host code is scaled, and not its calls, its GPU work or the ranges inside it."
        ),
        Change::Graph { range } => {
            format!("A graph of `{range}` changes nothing: it has no launch to capture in what was replayed.")
        }
        Change::Pin => {
            "Pinning changes nothing: no copy in what was replayed uses pageable memory.".to_owned()
        }
        Change::NoSync { range } => {
            format!(
                "Not waiting in `{range}` changes nothing: it has no wait for the GPU in what was replayed."
            )
        }
    }
}

fn of_capture(warning: &CaptureWarning) -> String {
    use CaptureWarning::*;
    match warning {
        Note { sentence } => sentence.clone(),
        Truncated => "The capture file is truncated; this is what was whole in it.".to_owned(),
        DamagedFromHereOn => "The capture file is damaged; this is what came before the damage.".to_owned(),
        DamagedInPart => "Part of the capture file is damaged, and its events are missing.".to_owned(),
        UnknownRecords { count } => format!(
            "The capture has {} that only a later release can read; update nvtx-kit to see everything.",
            counted(*count, "record")
        ),
        OpenRanges { count } => {
            let ranges = if *count == 1 { "range was" } else { "ranges were" };
            format!("{count} {ranges} still open when the recording ended, and cut short there.")
        }
        StoppedEarly { cause, max_bytes, lost } => {
            let why = match *cause {
                Stop::Full => format!("reached its size limit of {max_bytes} bytes"),
                Stop::FileSizeLimit => "reached the file size limit (ulimit -f)".to_owned(),
                Stop::Os(errno) => format!("could not grow: {}", io::Error::from_raw_os_error(errno)),
            };
            format!(
                "Recording stopped early, because the capture {why}. At least {lost} later events are missing."
            )
        }
        &EventsLost { cause, count, pid, others } => events_lost(cause, count, pid, others),
        AbnormalExit { pid } => format!(
            "Process {pid} did not exit normally, so its latest CUDA calls and GPU work may be missing."
        ),
        UnreadWork { format, count } => format!(
            "GPU work in {format} cannot be read, so {} left out. The GPU's figures lack that work.",
            if *count == 1 { "1 event is".to_owned() } else { format!("{} are", counted(*count, "event")) }
        ),
        WrongClock { count, most_ns } => format!(
            "Left out: {} of GPU work, timed by a wrong clock, up to {} from the rest of the run.",
            counted(*count, "piece"),
            time(*most_ns)
        ),
        StrayPops { pid, count } => {
            format!("Process {pid} popped a range that it had not pushed ({count}×).")
        }
        RangeNeverOpened { name } => {
            format!("Nothing was recorded, because no range named `{name}` opened in time.")
        }
        EndedBeforeDelay => {
            "Nothing was recorded, because the program used neither CUDA nor NVTX after the delay.".to_owned()
        }
        MissingChunks { count } => format!(
            "{} of the recording {} events; ranges that were open then are cut short.",
            counted(*count, "chunk"),
            if *count == 1 { "is missing, with its" } else { "are missing, with their" }
        ),
        StillRunning { pid } => format!(
            "Process {pid} is still running, so its latest CUDA calls and GPU work may not be in the capture yet."
        ),
    }
}

fn events_lost(cause: Loss, count: u64, pid: u32, others: u64) -> String {
    let who = match (pid, others) {
        (0, _) => "Some processes".to_owned(),
        (_, 0) => format!("Process {pid}"),
        _ => format!("Process {pid} and {}", counted(others, "other")),
    };
    let lost = format!("{who} lost {}", counted(count, "event"));
    let why = match cause {
        Loss::Interrupted => {
            return format!("{lost}, because a signal handler or an allocator interrupted the recorder.");
        }
        Loss::FileSizeLimit => "at the file size limit (ulimit -f)".to_owned(),
        Loss::DiskReserve => "to leave room on the disk; --save chooses another".to_owned(),
        Loss::Truncated => "when something truncated the capture".to_owned(),
        Loss::Os(errno) => {
            format!("while the capture could not grow: {}", io::Error::from_raw_os_error(errno.into()))
        }
    };
    format!("{lost}, because recording stopped {why}. Ranges that were open then are cut short.")
}

/// The warnings of two runs, and then what makes them hard to compare.
pub(crate) fn of_diff(before: &[String], after: &[String], obstacles: &[Obstacle]) -> Vec<String> {
    let before = before.iter().map(|warning| format!("Before: {warning}"));
    let after = after.iter().map(|warning| format!("After: {warning}"));
    let obstacles = obstacles.iter().map(|obstacle| match obstacle {
        Obstacle::DifferentSteps => "The runs do not repeat the same step, so their totals are compared.",
        Obstacle::OnlyOneHasGpuWork => "Only one of the runs has GPU work.",
    });
    before.chain(after).chain(obstacles.map(str::to_owned)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_of_ranks_come_last_in_the_order_of_their_words() {
        let of_ranks = |first, others, warning| Warning::OfRanks {
            first,
            others,
            warning: Box::new(Warning::Capture(warning)),
        };
        let warnings = [
            of_ranks(0, 0, CaptureWarning::Truncated),
            of_ranks(3, 2, CaptureWarning::OpenRanges { count: 1 }),
            Warning::InputsLeftOut { count: 1, first: "b.nvtx".to_owned() },
        ];
        let expected = [
            "The filter left out 1 input, such as b.nvtx.",
            "Rank 3 and 2 others: 1 range was still open when the recording ended, and cut short there.",
            "Rank 0: The capture file is truncated; this is what was whole in it.",
        ];
        assert_eq!(sentences(&warnings), expected);
    }
}
