//! `cargo xtask gpu`: every check that needs a real GPU.

mod call_sites;
mod cluster;
mod endings;
mod inspect;
mod lessons;
mod memory;
mod programs;
mod recorder;
mod server;
mod waits;

use std::time::Instant;

use crate::Outcome;
use crate::bundle::{Bundle, Skipped, need_gpu, run};

/// Fails the check, with a message, unless something holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!("`{}` does not hold: {}", stringify!($holds), format_args!($($message)+)).into());
        }
    };
}
use ensure;

/// Returns a line on what it saw.
type Check = fn(&Bundle) -> Outcome<String>;

const CHECKS: &[(&str, Check)] = &[
    ("gap", lessons::gap),
    ("gap-nsys", lessons::gap_under_nsys),
    ("gap-sampled", lessons::gap_sampled),
    ("pageable", lessons::pageable),
    ("tiny-kernels", lessons::tiny_kernels),
    ("gc-stall", lessons::gc_stall),
    ("async-tasks", lessons::async_tasks),
    ("critical-path", lessons::critical_path),
    ("starved-server", waits::starved_server),
    ("starved-server-plain", waits::starved_server_as_plain_user),
    ("uncoalesced", lessons::uncoalesced),
    ("race", lessons::race),
    ("mark-in-kernel", |_| crate::targets::lesson().map(|()| "it does not compile".to_owned())),
    ("criterion", lessons::criterion),
    ("timers", |bundle| trial(bundle, &["timers"])),
    ("in-flight", |bundle| trial(bundle, &["in-flight"])),
    ("threads-and-panic", |bundle| trial(bundle, &["threads-and-panic"])),
    ("queue-full", |bundle| need_overhead_records(bundle).and_then(|()| trial(bundle, &["queue-full"]))),
    ("vanishing-contexts", |bundle| trial(bundle, &["vanishing-contexts"])),
    ("racing", recorder::racing),
    ("racing-crowd", recorder::racing_on_a_shared_gpu),
    ("open-capture", |bundle| trial(bundle, &["open-capture"])),
    ("finalised-later", |bundle| trial(bundle, &["finalised-later"])),
    ("graph-outlives-nodes", |bundle| trial(bundle, &["graph-outlives-nodes"])),
    ("graph-outlives-whole", |bundle| trial(bundle, &["graph-outlives-whole"])),
    ("failed", |bundle| trial(bundle, &["failed"])),
    ("repeated", |bundle| trial(bundle, &["repeated", "1000"])),
    ("budgets", |bundle| trial(bundle, &["budgets", "1000"])),
    ("budget-cases", |bundle| trial(bundle, &["budget-cases"])),
    ("budget-neighbour", |bundle| trial(bundle, &["budget-neighbour", "100"])),
    ("handle", |bundle| trial(bundle, &["handle"])),
    ("tasks", |bundle| trial(bundle, &["tasks"])),
    ("managed", |bundle| trial(bundle, &["managed"])),
    ("names", |bundle| trial(bundle, &["names"])),
    ("sampled", |bundle| trial(bundle, &["sampled"])),
    ("causes", programs::causes),
    ("syncs", programs::syncs),
    ("dependencies", recorder::dependencies),
    ("overlap", recorder::overlap),
    ("state-calls", recorder::state_calls),
    ("whole-graphs", recorder::whole_graphs),
    ("graph-modes", |bundle| trial(bundle, &["graph-modes"])),
    ("calibration", recorder::calibration),
    ("calibration-managed", recorder::calibration_of_managed_memory),
    ("calibration-busy", recorder::calibration_on_a_busy_gpu),
    ("call-sites", call_sites::cuda_cpp),
    ("call-sites-odd-stacks", call_sites::odd_stacks),
    ("call-sites-candle", |bundle| call_sites::framework(bundle, "candle_conv")),
    ("call-sites-burn", |bundle| call_sites::framework(bundle, "burn_mlp")),
    ("memory", memory::memory),
    ("memory-in-process", |bundle| trial(bundle, &["memory"])),
    ("inside", programs::inside),
    ("two-processes", programs::two_processes),
    ("ranks", cluster::ranks),
    ("profile-under-exec", programs::profile_under_exec),
    ("standby", server::captured_100_times),
    ("standby-threads", server::captured_with_several_gpu_threads),
    ("standby-graph", server::captured_with_a_graph),
    ("flight-recorder", server::flight_recorder),
    ("duration", server::duration),
    ("kills", endings::kills),
    ("failures", endings::failures),
    ("exits", endings::exits),
    ("other-client", endings::other_client),
    ("pytorch-assert", endings::pytorch_assert),
    ("pytorch", programs::pytorch),
    ("pytorch-profiler", programs::pytorch_profiler),
    ("python-frames", programs::python_frames),
    ("ncu-line", inspect::slow_line),
    ("ncu-names", inspect::range_names),
    ("sanitizer", inspect::faults),
    ("soak", programs::soak),
];

fn trial(bundle: &Bundle, arguments: &[&str]) -> Outcome<String> {
    run(&mut bundle.command("trials", arguments))
}

/// The file and the API version of the CUPTI that the recorder chooses.
fn cupti(bundle: &Bundle) -> Outcome<(String, u32)> {
    let doctor = String::from_utf8(bundle.command("cargo-nvtx", &["doctor"]).output()?.stdout)?;
    let words: Vec<_> = doctor.split_whitespace().map(|word| word.trim_end_matches(',')).collect();
    let found = words.windows(3).find(|words| words[1] == "API").ok_or(doctor.clone())?;
    Ok((found[0].to_owned(), found[2].parse()?))
}

/// Skips the caller before CUPTI 12.3, which reports neither lazy loading nor a full queue.
fn need_overhead_records(bundle: &Bundle) -> Outcome {
    if cupti(bundle)?.1 < 21 { Err(Skipped("it needs CUPTI 12.3".to_owned()).into()) } else { Ok(()) }
}

pub(crate) fn run_checks(arguments: &[String]) -> Outcome {
    let Some(bundle) = Bundle::from_arguments(arguments)? else { return Ok(()) };
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for (name, check) in bundle.chosen(CHECKS)? {
        let start = Instant::now();
        let (count, verdict, detail) = match need_gpu().and_then(|()| check(&bundle)) {
            Ok(seen) => (&mut passed, "ok", seen),
            Err(why) if why.is::<Skipped>() => (&mut skipped, "skipped", why.to_string()),
            Err(why) => (&mut failed, "FAILED", why.to_string()),
        };
        *count += 1;
        println!("{verdict:8}{name} ({:.0} s): {}", start.elapsed().as_secs_f64(), detail.trim());
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    if failed > 0 { Err("some GPU checks failed".into()) } else { Ok(()) }
}

/// The idle time that a report gives one cause in the range whose name is, or ends in, `range`.
fn idle(report: &nvtx_report::Report, cause: Option<nvtx_report::Cause>, range: &str) -> u64 {
    let named =
        |name: &str| name.strip_suffix(range).is_some_and(|path| path.is_empty() || path.ends_with("::"));
    let causes = report.devices().iter().flat_map(|device| &device.causes);
    let causes = causes.filter(|row| cause.is_none_or(|cause| row.cause == cause));
    causes.filter(|row| row.range.as_ref().is_some_and(|site| named(&site.name))).map(|row| row.ns).sum()
}
