//! What Nsight Compute measured. The fields are the keys of the JSON form, and so a public interface.

use std::cmp::Reverse;

use serde::Serialize;

use crate::cures;

pub(super) const REPLAY_NOTE: &str = "These times come from replaying each kernel alone, by default with \
    flushed caches and fixed clocks. They are not comparable with a timeline's.";

#[derive(Debug, Serialize)]
pub(crate) struct Profile {
    schema_version: u32,
    /// Longest in total first.
    pub(super) kernels: Vec<Kernel>,
    pub(super) warnings: Vec<String>,
}

/// One kernel. The metrics are those of its launch of median duration; samples are summed over all.
#[derive(Debug, Default, Serialize)]
pub(super) struct Kernel {
    pub(super) name: String,
    pub(super) device: String,
    pub(super) launches: usize,
    pub(super) grid: Vec<u32>,
    pub(super) block: Vec<u32>,
    pub(super) duration_ns: Option<u64>,
    pub(super) total_ns: Option<u64>,
    pub(super) compute_percent: Option<f64>,
    pub(super) memory_percent: Option<f64>,
    pub(super) occupancy_percent: Option<f64>,
    pub(super) theoretical_occupancy_percent: Option<f64>,
    pub(super) registers: Option<u32>,
    pub(super) samples: u64,
    /// Hottest first.
    pub(super) lines: Vec<Line>,
    /// In place of `lines`, for a kernel without line information.
    pub(super) instructions: Vec<Line>,
}

/// A line of source, or an instruction, at which warps were sampled.
#[derive(Debug, Serialize)]
pub(super) struct Line {
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
    pub(super) text: Option<String>,
    pub(super) samples: u64,
    /// Of the kernel's samples.
    pub(super) percent: f64,
    pub(super) stall: Option<Stall>,
    /// The share of its global memory traffic that coalesced access would avoid.
    pub(super) uncoalesced_percent: Option<f64>,
    /// Passes over shared memory that bank conflicts added.
    pub(super) bank_conflicts: u64,
}

/// The commonest state of the warps at a line.
#[derive(Debug, Serialize)]
pub(super) struct Stall {
    /// Nsight Compute's name for it.
    pub(super) reason: String,
    pub(super) meaning: &'static str,
}

impl Stall {
    pub(super) fn new(column: &str) -> Self {
        let (reason, meaning) = match column {
            "long_sb" => ("long_scoreboard", "waiting for global or local memory"),
            "short_sb" => ("short_scoreboard", "waiting for shared memory or a special function"),
            "lg" => ("lg_throttle", "too many global or local accesses queued"),
            "mio" => ("mio_throttle", "too many shared accesses or special functions queued"),
            "tex" => ("tex_throttle", "too many texture or f64 operations queued"),
            "math" => ("math_pipe_throttle", "waiting for a busy arithmetic unit"),
            "imc" => ("imc_miss", "waiting for constants or arguments"),
            "no_inst" => ("no_instruction", "waiting for instructions to be fetched"),
            "dispatch" => ("dispatch_stall", "waiting to be dispatched"),
            "sleep" | "sleeping" => ("sleeping", "asleep"),
            "barrier" => (column, "waiting for other warps at a barrier"),
            "membar" => (column, "waiting on a memory fence"),
            "branch_resolving" => (column, "waiting for a branch's target"),
            "drain" => (column, "waiting for stores before exiting"),
            "gmma" => (column, "waiting for a matrix multiplication"),
            "wait" => (column, "waiting for the instruction before"),
            "not_selected" => (column, "ready, while another warp ran"),
            "selected" => (column, "running"),
            _ => (column, "stalled"),
        };
        Self { reason: reason.to_owned(), meaning }
    }
}

impl Profile {
    pub(super) fn new(mut kernels: Vec<Kernel>) -> Self {
        kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
        let mut warnings = Vec::new();
        let mut warn = |lacks: fn(&Kernel) -> bool, what: &str, cure: &str| {
            let names: Vec<_> =
                kernels.iter().filter(|kernel| lacks(kernel)).map(Kernel::short_name).collect();
            if !names.is_empty() {
                warnings.push(format!("There is no {what} for {}. {cure}", names.join(", ")));
            }
        };
        warn(|kernel| !kernel.instructions.is_empty(), "line information", cures::LINE_INFO);
        warn(
            |kernel| kernel.samples == 0,
            "sample of the code",
            "A kernel must run for some microseconds, and the report needs the section SourceCounters, \
             which `cargo nvtx ncu` and `--set full` collect.",
        );
        warn(
            |kernel| kernel.lines.first().is_some_and(|line| line.text.is_none()),
            "source text",
            cures::SOURCE,
        );
        Self { schema_version: 1, kernels, warnings }
    }
}

impl Kernel {
    /// The name without its return type and parameters.
    pub(super) fn short_name(&self) -> &str {
        let name = self.name.strip_prefix("void ").unwrap_or(&self.name);
        let mut depth = 0;
        for (at, character) in name.char_indices().rev().take_while(|_| name.ends_with(')')) {
            depth += i32::from(character == ')') - i32::from(character == '(');
            if depth == 0 {
                return &name[..at];
            }
        }
        name
    }

    /// The lines or, failing those, the instructions.
    pub(super) fn hottest(&self) -> &[Line] {
        if self.lines.is_empty() { &self.instructions } else { &self.lines }
    }

    /// How it was launched, in words.
    pub(super) fn shape(&self) -> String {
        // A replayed range has neither grid nor block.
        let size = |name: &str, size: &[u32]| match size {
            [x, y, z] => format!(", {name} {x}×{y}×{z}"),
            _ => String::new(),
        };
        let launches = match self.launches {
            1 => "1 launch".to_owned(),
            count => format!("median of {count} launches"),
        };
        let registers = self.registers.map(|count| format!(", {count} registers")).unwrap_or_default();
        format!(
            "{}, {launches}{}{}{registers}",
            self.device,
            size("grid", &self.grid),
            size("block", &self.block)
        )
    }

    /// The headline figures, each with its name.
    pub(super) fn figures(&self) -> [(&'static str, String); 4] {
        let missing = || "not collected".to_owned();
        let of_peak =
            |percent: Option<f64>| percent.map_or_else(missing, |percent| format!("{percent:.1}% of peak"));
        let occupancy = match (self.occupancy_percent, self.theoretical_occupancy_percent) {
            (Some(achieved), Some(possible)) => format!("{achieved:.1}% of a possible {possible:.0}%"),
            (Some(achieved), None) => format!("{achieved:.1}%"),
            (None, _) => missing(),
        };
        let duration = self.duration_ns.map_or_else(missing, |ns| match ns as f64 {
            ns @ ..1e6 => format!("{:.1} µs", ns / 1e3),
            ns => format!("{:.2} ms", ns / 1e6),
        });
        [
            ("duration", duration),
            ("compute throughput", of_peak(self.compute_percent)),
            ("memory throughput", of_peak(self.memory_percent)),
            ("occupancy", occupancy),
        ]
    }
}

impl Line {
    /// `file:line`, or nothing for an instruction.
    pub(super) fn place(&self) -> String {
        let place = self.file.as_deref().zip(self.line);
        place.map(|(file, line)| format!("{}:{line}", crate::source::short(file))).unwrap_or_default()
    }

    /// Why it is slow, in words.
    pub(super) fn explanation(&self) -> String {
        let stall = self.stall.as_ref().map(|stall| format!("{} ({})", stall.meaning, stall.reason));
        let wasted = self.uncoalesced_percent.filter(|&percent| percent >= 10.0);
        let wasted = wasted.map(|percent| format!("uncoalesced: {percent:.0}% of its traffic is wasted"));
        let conflicts = (self.bank_conflicts > 0).then(|| format!("{} bank conflicts", self.bank_conflicts));
        [stall, wasted, conflicts].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}
