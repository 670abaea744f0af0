//! What a range costs under our recorder, in time, on disk and at scale. None of it needs a GPU.

use std::{fs, thread};

use super::Target::{AtMost, TimesLess};
use super::{Row, interleaved, nsys_profile, printed, time_and_memory};
use crate::Outcome;
use crate::bundle::{Bundle, Skipped, numbers, run};

pub(super) fn range(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let (trials, threads) = (bundle.path("trials"), thread::available_parallelism()?.get().min(16));
    let ours = |threads: usize| {
        printed::<2>(
            bundle
                .exec(&bundle.scratch("range.nvtx"), &[])
                .arg(&trials)
                .args(["range-cost", &threads.to_string()]),
        )
    };
    let [one, clocks, many, clocks_on_many] = interleaved(5, || {
        let ([one, clocks], [many, clocks_on_many]) = (ours(1)?, ours(threads)?);
        Ok([one, clocks, many, clocks_on_many])
    })?;
    let [nsys] = printed(nsys_profile(bundle, "nvtx", "range")?.arg(&trials).args(["range-cost", "1"]))?;
    let (what, on_many) =
        ("range under our recorder, saved to disk", format!("the same on {threads} threads"));
    Ok(vec![
        Row::new(what, "ns", one, ("two clock reads", clocks), AtMost(2.0)),
        Row::new(what, "ns", one, ("Nsight Systems", nsys), TimesLess(10.0)),
        Row::new(&on_many, "ns", many, ("one thread", one), AtMost(1.2)),
        Row::new(on_many, "ns", many, ("two clock reads on as many", clocks_on_many), AtMost(2.0)),
    ])
}

pub(super) fn size(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let (trials, million) = (bundle.path("trials"), ["ranges", "1000000"]);
    run(bundle.exec(&bundle.scratch("size.nvtx"), &[]).arg(&trials).args(million))?;
    run(nsys_profile(bundle, "nvtx", "size")?.arg(&trials).args(million))?;
    let each = |name| fs::metadata(bundle.scratch(name)).map(|file| file.len() as f64 / 1e6);
    let theirs = each("size.nsys-rep").map_err(|_| Skipped("this nsys writes no .nsys-rep".to_owned()))?;
    Ok(vec![Row::new(
        "size of a range in a finished capture",
        "bytes",
        each("size.nvtx")?,
        (".nsys-rep", theirs),
        AtMost(1.0),
    )])
}

pub(super) fn scale(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let (trials, capture) = (bundle.path("trials"), bundle.scratch("scale.nvtx"));
    let measure = |count| -> Outcome<_> {
        let start = std::time::Instant::now();
        let [program_kib] = printed(bundle.exec(&capture, &[]).arg(&trials).args(["ranges", count]))?;
        let (whole, [report, report_mib]) =
            (start.elapsed(), time_and_memory(bundle.command("cargo-nvtx", &["report"]).arg(&capture))?);
        fs::remove_file(&capture)?;
        Ok([whole.as_secs_f64(), report, program_kib / 1024.0, report_mib])
    };
    let (small, large) = (interleaved(3, || measure("10000000"))?, measure("100000000")?);
    Ok(vec![
        Row::new("record, save and report 100M ranges", "s", large[0], ("10M", small[0]), AtMost(12.0)),
        Row::new("report of 100M saved ranges", "s", large[1], ("10M", small[1]), AtMost(12.0)),
        Row::new(
            "memory of the recorded program, 100M ranges",
            "MiB",
            large[2],
            ("limit", 64.0),
            AtMost(1.0),
        ),
        Row::new("memory of the text report, 100M ranges", "MiB", large[3], ("limit", 2048.0), AtMost(1.0)),
    ])
}

/// The same for GPU work, from a generated capture in which every launch is three events and ends a gap.
pub(super) fn scale_of_launches(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let free = fs::read_to_string("/proc/meminfo")?;
    let free_kib =
        free.lines().find(|line| line.starts_with("MemAvailable")).map(numbers).unwrap_or_default();
    if free_kib.first().is_none_or(|&kib| kib < f64::from(24 << 20)) {
        return Err(Skipped("it needs 24 GiB of free memory".to_owned()).into());
    }
    let capture = bundle.scratch("launches.nvtx");
    let measure = |count, rounds| {
        run(bundle.command("trials", &["launches", count]).arg(&capture))?;
        interleaved(rounds, || time_and_memory(bundle.command("cargo-nvtx", &["report"]).arg(&capture)))
    };
    let (small, large) = (measure("3333333", 3)?, measure("33333333", 1)?);
    let memory = |events, mib| {
        Row::new(
            format!("memory of the text report, {events} events of launches"),
            "MiB",
            mib,
            ("limit", 2048.0),
            AtMost(1.0),
        )
    };
    Ok(vec![
        Row::new("report of 100M events of launches", "s", large[0], ("10M", small[0]), AtMost(12.0)),
        memory("10M", small[1]),
        memory("100M", large[1]),
    ])
}
