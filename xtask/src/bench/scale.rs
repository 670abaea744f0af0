//! The time and memory of reports on very long runs. None of it needs a GPU.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use super::Target::AtMost;
use super::{Row, interleaved, printed, report, time_and_memory};
use crate::Outcome;
use crate::bundle::{Bundle, run};

pub(super) fn ranges(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let (trials, capture) = (bundle.path("trials"), bundle.scratch("scale.nvtx"));
    let measure = |count| -> Outcome<_> {
        let start = std::time::Instant::now();
        let [program_kib] = printed(bundle.exec(&capture, &[]).arg(&trials).args(["ranges", count]))?;
        let (whole, [report_time, report_mib]) = (start.elapsed(), report(bundle, &capture, &[])?);
        fs::remove_file(&capture)?;
        Ok([whole.as_secs_f64(), report_time, program_kib / 1024.0, report_mib])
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
        Row::new("memory of the text report, 100M ranges", "MiB", large[3], ("limit", 1024.0), AtMost(1.0)),
    ])
}

/// The same for GPU work, from a generated capture in which every launch is three events and ends a gap.
pub(super) fn launches(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let capture = bundle.scratch("launches.nvtx");
    let measure = |count, rounds| {
        run(bundle.command("trials", &["launches", count]).arg(&capture))?;
        interleaved(rounds, || report(bundle, &capture, &[]))
    };
    let (small, large) = (measure("3333333", 3)?, measure("33333333", 1)?);
    let narrowed = report(bundle, &capture, &["--until", "20ms"])?;
    fs::remove_file(&capture)?;
    Ok(vec![
        Row::new("report of 100M events of launches", "s", large[0], ("10M", small[0]), AtMost(12.0)),
        Row::new("its peak memory", "MiB", large[1], ("limit", 1024.0), AtMost(1.0)),
        Row::new("the same with `--until 20ms`", "s", narrowed[0], ("the whole", large[0]), AtMost(1.0)),
        Row::new("its peak memory", "MiB", narrowed[1], ("the whole", large[1]), AtMost(1.0)),
    ])
}

/// A program that formats a million names, from the command to its answer.
pub(super) fn names(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let capture = bundle.scratch("names.nvtx");
    let mut command = bundle.exec(&capture, &[]);
    command.arg(bundle.path("trials")).args(["formatted-names", "1000000"]);
    let ([_, recording], [_, saved]) = (time_and_memory(&mut command)?, report(bundle, &capture, &[])?);
    Ok(vec![
        Row::new(
            "memory to record, save and report 1M formatted names",
            "MiB",
            recording,
            ("limit", 150.0),
            AtMost(1.0),
        ),
        Row::new("memory of the text report of that capture", "MiB", saved, ("limit", 150.0), AtMost(1.0)),
    ])
}

/// One thread that feeds eight GPUs in turn, so that each gap has some forty parts.
pub(super) fn gpus(bundle: &Bundle) -> Outcome<Vec<Row>> {
    let [small, large] = [("few.json", 100_000), ("many.json", 1_000_000)].map(|(name, launches)| {
        let path = bundle.scratch(name);
        write_trace_of_eight_gpus(&path, launches).map(|()| path)
    });
    let (small, large) = (small?, large?);
    let [small_time, time, memory] = interleaved(3, || {
        let ([small_time, _], [time, memory]) = (report(bundle, &small, &[])?, report(bundle, &large, &[])?);
        Ok([small_time, time, memory])
    })?;
    Ok(vec![
        Row::new(
            "report of a PyTorch trace of 1M launches on 8 GPUs",
            "s",
            time,
            ("100,000", small_time),
            AtMost(13.0),
        ),
        Row::new("its peak memory", "MiB", memory, ("limit", 500.0), AtMost(1.0)),
    ])
}

/// Twenty operators a step, each of which launches one kernel.
fn write_trace_of_eight_gpus(path: &Path, launches: u64) -> Outcome {
    let mut out = BufWriter::new(File::create(path)?);
    write!(
        out,
        r#"{{"schemaVersion":1,"traceEvents":[{{"ph":"M","name":"process_name","pid":1,"args":{{"name":"python"}}}}"#
    )?;
    for launch in 0..launches {
        let (gpu, operator, correlation) = (launch % 8, launch % 20, launch + 1);
        let mut event = |category: &str,
                         name: &str,
                         (pid, tid): (u64, u64),
                         (offset, micros): (u64, u64),
                         arguments: &str| {
            let start = 1_700_000_000_000_000 + launch * 40 + offset;
            write!(out, r#",{{"ph":"X","cat":"{category}","name":"{name}","pid":{pid},"tid":{tid},"#)?;
            writeln!(out, r#""ts":{start},"dur":{micros},"args":{{{arguments}}}}}"#)
        };
        if operator == 0 {
            event("user_annotation", &format!("ProfilerStep#{}", launch / 20), (1, 1), (0, 799), "")?;
        }
        event("cpu_op", &format!("aten::op{operator}"), (1, 1), (1, 30), "")?;
        event(
            "cuda_runtime",
            "cudaLaunchKernel",
            (1, 1),
            (5, 10),
            &format!(r#""correlation":{correlation}"#),
        )?;
        let arguments = format!(r#""device":{gpu},"stream":7,"correlation":{correlation}"#);
        event("kernel", &format!("kernel{operator}"), (gpu, 7), (18, 9), &arguments)?;
    }
    write!(out, "]}}")?;
    Ok(out.flush()?)
}
