//! Checks device memory on programs whose every allocation is known.

use std::fs;

use nvtx_report::{Finding, FindingKind, MemoryCoverage, Report};

use super::ensure;
use crate::Outcome;
use crate::bundle::Bundle;

const MIB: u64 = 1 << 20;

fn growth(report: &Report) -> Option<&Finding> {
    report.findings().iter().find(|found| found.kind == FindingKind::MemoryGrowth)
}

/// The coverage, and the MiB at the peak and at the end.
fn level(report: &Report) -> Option<(MemoryCoverage, Option<(u64, u64)>)> {
    let [row] = report.memory() else { return None };
    Some((row.coverage, row.peak_bytes.zip(row.live_bytes).map(|(peak, live)| (peak / MIB, live / MIB))))
}

pub(super) fn memory(bundle: &Bundle) -> Outcome<String> {
    use MemoryCoverage::*;
    let program = bundle.cuda_program("memory")?;
    let record = |mode: &str, options: &[&str]| -> Outcome<Report> {
        let name = format!("memory-{mode}{}", options.concat());
        let options = [options, &["--no-calibration"]].concat();
        Ok(bundle.record(&name, &options, &[program.as_ref(), mode.as_ref()])?.1)
    };

    let kinds = record("kinds", &[])?;
    ensure!(level(&kinds) == Some((Whole, Some((31, 0)))), "{kinds:#}");
    let rows =
        kinds.allocations().iter().map(|row| (row.range.as_ref().map(|range| &*range.name), row.count));
    ensure!(rows.eq([(Some("allocate"), 5)]), "{kinds:#}");
    ensure!(kinds.memory()[0].peak_reserved_bytes > Some(31 * MIB), "{kinds:#}");

    let rare = record("rare", &[])?;
    ensure!(
        level(&rare).is_some_and(|(coverage, mib)| coverage == Whole && mib.unzip().1 == Some(23)),
        "{rare:#}"
    );

    // That it ends at all is most of this check.
    let mixed = record("mixed", &[])?;
    let gave_up = mixed.warnings().iter().any(|warning| warning.contains("cuMemFreeAsync"));
    ensure!(level(&mixed) == Some(if gave_up { (Gaps, None) } else { (Whole, Some((7, 0))) }), "{mixed:#}");

    let leak = record("leak", &["--call-sites"])?;
    let found = growth(&leak).ok_or(format!("the leak was not found\n{leak:#}"))?;
    let source = fs::read_to_string(bundle.path("tests/programs/memory.cu"))?;
    let line = found.call_site.as_ref().and_then(|frame| source.lines().nth(frame.line? as usize - 1));
    ensure!(line.is_some_and(|line| line.ends_with("// leaks")), "{leak:#}");
    ensure!(leak.to_string().contains("grows by 4.00 MiB in keep"), "{leak}");
    ensure!(level(&leak) == Some((Whole, Some((204, 192)))), "{leak:#}");

    let late_leak = record("leak", &["--inside", "loop"])?;
    ensure!(level(&late_leak) == Some((LateStart, None)) && growth(&late_leak).is_some(), "{late_leak:#}");
    let others: [(_, &[_], _); 4] = [
        ("fixed", &[], Whole),
        ("cache", &[], Whole),
        ("queue", &["--inside", "loop"], LateStart),
        ("leak", &["--inside", "step"], Gaps),
    ];
    for (mode, options, coverage) in others {
        let report = record(mode, options)?;
        ensure!(
            level(&report).unzip().0 == Some(coverage) && growth(&report).is_none(),
            "{mode}\n{report:#}"
        );
    }
    Ok(found.evidence.clone())
}
