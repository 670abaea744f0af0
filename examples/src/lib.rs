//! What the lessons share: a GPU that may be missing, and a way to show a report.

mod gpu;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, hint};

pub use gpu::{Gpu, Spin, threads};
use nvtx_profile::report::{Layout, Report};

/// What a lesson's functions return.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Prints a report under a heading, with every section if the command line has `--full`. With `--save FOLDER` on the command line, also keeps it there as
/// `NAME.nvtx`, which is how `cargo xtask gpu` checks the lessons.
pub fn show(name: &str, heading: &str, report: &Report) -> Result {
    let layout = Layout::new().full(env::args().any(|argument| argument == "--full"));
    print!("━━ {heading}\n\n{}", report.to_text(&layout));
    if let Some(folder) = env::args().skip_while(|argument| argument != "--save").nth(1) {
        report.save(Path::new(&folder).join(format!("{name}.nvtx")))?;
    }
    Ok(())
}

/// Whether the command line has `--fixed`.
pub fn fixed() -> bool {
    env::args().any(|argument| argument == "--fixed")
}

/// Keeps the CPU busy, in place of real host work.
pub fn compute(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        hint::spin_loop();
    }
}

/// A run of the `gap` example on an NVIDIA H200, for machines with no GPU.
pub fn recorded_gap() -> Result<Report> {
    Ok(Report::new(nvtx_trace::Capture::read(include_bytes!("../data/gap.nvtx").as_slice())?))
}
