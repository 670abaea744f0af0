//! The command lines whose output is kept in `tests/data/promises/reports`.

use nvtx_kit_tests::tools;
use nvtx_report::Table;

use crate::support::{EXECUTABLE, cargo_nvtx, stdout};

/// One command line, and the file that holds its output.
pub(crate) struct Case {
    /// Its extension gives the format.
    pub(crate) file: String,
    pub(crate) arguments: String,
    status: i32,
}

impl Case {
    /// What the checkout prints.
    pub(crate) fn run(&self) -> String {
        let mut command = cargo_nvtx(EXECUTABLE, &self.arguments);
        command.envs(tools::find("ncu").map(|ncu| ("NVTX_KIT_NCU", ncu)));
        stdout(&mut command, self.status)
    }
}

/// A group of cases, whose JSON has one schema.
#[derive(Default)]
pub(crate) struct Cases(pub(crate) Vec<Case>);

impl Cases {
    fn add_failing(&mut self, name: &str, extensions: &[&str], arguments: &str, status: i32) {
        for &extension in extensions {
            let format = if extension == "txt" { "text" } else { extension };
            let arguments = format!("{arguments} --format {format}");
            self.0.push(Case { file: format!("{name}.{extension}"), arguments, status });
        }
    }

    fn add(&mut self, name: &str, extensions: &[&str], arguments: &str) {
        self.add_failing(name, extensions, arguments, 0);
    }

    /// The text in full, and the JSON with only two gaps, since they are most of its size.
    fn add_report(&mut self, name: &str, arguments: &str) {
        self.add(name, &["txt"], &format!("report {arguments} --full"));
        self.add(name, &["json"], &format!("report {arguments} --gaps 2"));
    }
}

pub(crate) const GAP: &str = "examples/data/gap.nvtx";
const FINDINGS: &str = "tests/data/findings";
const NSYS: &str = "tests/data/nsys";
const CAUSES: &str = "tests/data/nsys/causes.sqlite";
const TWO_PROCESSES: &str = "tests/data/nsys/two-processes.sqlite.gz";
const TRAINING: &str = "tests/data/pytorch/training.json.gz";
const LEAK: &str = "tests/data/memory/leak.nvtx";
const INPUTS: &str = "tests/data/promises/inputs";
/// Random events with awkward names and times, in every kind of row that format 1 has.
pub(crate) const EVERY_ROW: &str = "tests/data/promises/inputs/saved-v1.nvtx";
/// One rank of a made-up job, with source lines, samples, futures, a warm-up and an outlier.
pub(crate) const RANK_2: &str = "tests/data/promises/inputs/rank2.nvtx";
/// Ranks 0 to 2 of that job in one capture.
const JOB: &str = "tests/data/promises/inputs/job.nvtx";
const TWO_GPUS: &str = "tests/data/promises/inputs/two_gpu_step.json";

const FINDING_KINDS: &str = "allocation debug_build gc_pause host_allocator host_work missing_calls \
    module_loading pageable_copies profiler_overhead slow_calls small_copies synchronization tiny_kernels \
    unseen_wait";

/// Reports on a timeline.
pub(crate) fn reports() -> Cases {
    let mut cases = Cases::default();
    whole_inputs(&mut cases);
    narrowed(&mut cases);
    several_inputs(&mut cases);
    tables(&mut cases);
    listings(&mut cases);
    cases
}

fn whole_inputs(cases: &mut Cases) {
    cases.add("gap", &["txt", "json"], &format!("report {GAP}"));
    for (name, input) in [("causes", CAUSES), ("training", TRAINING), ("two-gpus", TWO_GPUS)] {
        cases.add(&format!("{name}-short"), &["txt"], &format!("report {input}"));
    }
    cases.add("gap-everything", &["txt"], &format!("report {GAP} --rows all --gaps all"));
    cases.add("causes-brief", &["txt"], &format!("report {CAUSES} --rows 2 --gaps 0"));
    cases.add_report("training", TRAINING);
    for kind in FINDING_KINDS.split_whitespace() {
        cases.add_report(&format!("{kind}-flawed"), &format!("{FINDINGS}/{kind}-flawed.nvtx"));
        cases.add(&format!("{kind}-fixed"), &["txt"], &format!("report {FINDINGS}/{kind}-fixed.nvtx"));
    }
    let exports = "causes.sqlite copy-launch-copy.sqlite every-event-2023.1.sqlite.gz \
        every-event-2024.1.sqlite.gz every-event-2025.3.sqlite.gz every-event-2026.1.sqlite.gz \
        two-processes.sqlite.gz whole-graph.sqlite.gz";
    let inputs = "saved-v1.nvtx journal-v1.nvtx killed-journal-v1.nvtx.gz rank2.nvtx job.nvtx async_be.json \
        command_buffer_full.json copy_bound.json dataloader.json emit_nvtx.sqlite exposed_nccl.json \
        false_step.json hip_module_launch.json lost_kernels.json two_gpu_step.json unified_memory.sqlite \
        unseen_loop.json wrong_clock.json xla_gpu.json xpu_runtime.json";
    for (folder, files) in [(NSYS, exports), (INPUTS, inputs)] {
        for file in files.split_whitespace() {
            let (name, _extension) = file.trim_end_matches(".gz").rsplit_once('.').unwrap();
            cases.add_report(name, &format!("{folder}/{file}"));
        }
    }
}

fn narrowed(cases: &mut Cases) {
    for (name, input, options) in NARROWED {
        cases.add_report(name, &format!("{input} {options}"));
    }
}

const NARROWED: &[(&str, &str, &str)] = &[
    ("gap-range", GAP, "--range lookup"),
    ("gap-window", GAP, "--since 22ms --until 25ms"),
    ("gap-range-window", GAP, "--range step --since 24ms"),
    ("causes-until", CAUSES, "--until 391ms"),
    ("causes-range", CAUSES, "--range prepare"),
    ("training-range", TRAINING, "--range aten::mm"),
    ("two_gpu_step-device", TWO_GPUS, "--device 1"),
    ("two-processes-process", TWO_PROCESSES, "--process 3341"),
    ("two-processes-range", TWO_PROCESSES, "--range left"),
    ("rank2-steady", RANK_2, "--skip-warm-up"),
    ("rank2-range", RANK_2, "--range load"),
    ("rank2-async-range", RANK_2, "--range request"),
    ("leak-steady", LEAK, "--skip-warm-up"),
    ("job-steady", JOB, "--skip-warm-up"),
    ("job-device-window", JOB, "--device 1 --since 20ms --until 40ms"),
];

fn several_inputs(cases: &mut Cases) {
    cases.add_report("ranks-slow-host", &ranks([0, 1, 2]));
    cases.add_report("ranks-slow-kernel", &ranks([0, 1, 3]));
    cases.add_report("ranks-range", &format!("{} --range load", ranks([0, 1, 2])));
    cases.add_report("several-captures", &format!("{FINDINGS}/host_work-flawed.nvtx {GAP}"));
    cases.add_report("several-kinds", &format!("{EVERY_ROW} {TWO_GPUS} {NSYS}/whole-graph.sqlite.gz"));
}

/// Captures of the made-up job. Rank 2 loads its batches slowly, and rank 3 has a slow kernel.
fn ranks(ranks: [u32; 3]) -> String {
    ranks.map(|rank| format!("{INPUTS}/rank{rank}.nvtx")).join(" ")
}

fn tables(cases: &mut Cases) {
    for &table in Table::ALL {
        let input = match table {
            Table::Ranks => &ranks([0, 1, 2]),
            Table::Memory | Table::Allocations => LEAK,
            Table::Api | Table::Counters | Table::Marks | Table::Ranges | Table::Warnings => EVERY_ROW,
            _ => RANK_2,
        };
        let table = table.as_str();
        cases.add(&format!("table-{table}"), &["csv"], &format!("report {input} --table {table}"));
    }
    cases.add("two_gpu_step-gaps", &["csv"], &format!("report {TWO_GPUS} --table gaps --gaps all"));
    cases.add("two-processes-gaps", &["csv"], &format!("report {TWO_PROCESSES} --table gaps --gaps all"));
    cases.add("training-kernels", &["csv"], &format!("report {TRAINING} --table kernels"));
}

fn listings(cases: &mut Cases) {
    for (name, arguments) in [
        ("gap", GAP),
        ("saved-v1", EVERY_ROW),
        ("killed-journal-v1", &format!("{INPUTS}/killed-journal-v1.nvtx.gz --range step")),
        ("two_gpu_step", TWO_GPUS),
        ("whole-graph", &format!("{NSYS}/whole-graph.sqlite.gz")),
        ("every-event-2026.1", &format!("{NSYS}/every-event-2026.1.sqlite.gz")),
        ("causes-range", &format!("{CAUSES} --range prepare")),
        ("training-window", &format!("{TRAINING} --since 5ms --until 7ms")),
    ] {
        cases.add(&format!("{name}-events"), &["txt"], &format!("report {arguments} --events"));
    }
}

/// Comparisons of two runs.
pub(crate) fn diffs() -> Cases {
    let mut cases = Cases::default();
    let pair =
        |kind, before, after| format!("diff {FINDINGS}/{kind}-{before}.nvtx {FINDINGS}/{kind}-{after}.nvtx");
    for kind in FINDING_KINDS.split_whitespace() {
        cases.add(kind, &["txt"], &pair(kind, "flawed", "fixed"));
    }
    let every_format = &["txt", "json", "csv"];
    let worse = pair("host_work", "fixed", "flawed");
    cases.add_failing("regression", every_format, &format!("{worse} --fail-above 5%"), 3);
    cases.add("steady", every_format, &format!("{worse} --skip-warm-up"));
    cases.add("same", &["txt", "json"], &format!("diff {GAP} {GAP} --fail-above 1%"));
    cases.add("unrelated", every_format, &format!("diff {GAP} {EVERY_ROW}"));
    cases.add("imports", &["txt"], &format!("diff {TWO_GPUS} {TRAINING}"));
    cases.add("ranks", every_format, &format!("diff {INPUTS}/rank0.nvtx {RANK_2}"));
    cases
}

/// Predictions of the time after a change.
pub(crate) fn predictions() -> Cases {
    let mut cases = Cases::default();
    let flawed = |kind| format!("{FINDINGS}/{kind}-flawed.nvtx");
    cases.add("scale", &["txt", "json", "csv"], &format!("what-if {GAP} --scale lookup=0"));
    for (name, arguments) in [
        ("unchanged", GAP.to_owned()),
        ("together", format!("{GAP} --scale lookup=0.5 --scale trig=2 --pin --no-sync upload")),
        ("no-effect", format!("{GAP} --no-sync lookup")),
        ("pin", format!("{} --pin", flawed("pageable_copies"))),
        ("no-steps", format!("{CAUSES} --scale prepare=0")),
        ("narrowed", format!("{RANK_2} --skip-warm-up --scale load=0.5")),
    ] {
        cases.add(name, &["txt", "json"], &format!("what-if {arguments}"));
    }
    cases
}

/// Reports of Nsight Compute, which it takes `ncu` to read.
pub(crate) fn kernel_profiles() -> Option<Cases> {
    tools::program("ncu")?;
    let mut cases = Cases::default();
    cases.add("gather", &["txt", "json", "csv"], "report tests/data/ncu/gather.ncu-rep");
    cases.add("bare", &["txt", "json"], "report tests/data/ncu/bare.ncu-rep");
    cases.add("not-inlined", &["txt"], "report tests/data/ncu/not-inlined.ncu-rep");
    Some(cases)
}

/// Logs of Compute Sanitizer.
pub(crate) fn sanitizer_logs() -> Cases {
    let mut cases = Cases::default();
    let faulty = "bounds-bare bounds-then-api leak race race-analysis race-bare rust-bounds sync uninit";
    for (names, status) in [(faulty, 1), ("bounds-fixed race-fixed", 0)] {
        for name in names.split_whitespace() {
            let arguments = format!("report tests/data/sanitizer/{name}.log");
            cases.add_failing(name, &["txt", "json"], &arguments, status);
        }
    }
    cases.add_failing("race-with-source", &["txt", "json"], &format!("report {INPUTS}/race.log"), 1);
    cases
}
