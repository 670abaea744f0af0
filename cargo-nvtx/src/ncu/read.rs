//! Reads a `.ncu-rep`, through the CSV that `ncu --import` prints. That needs no GPU.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use super::profile::{Kernel, Line, Profile, Stall};
use crate::exit::{Context, Result, fail};

const SEPARATOR: &str = r#"",""#;

/// Whether a file that starts with these bytes is Nsight Compute's report.
pub(crate) fn is_report(start: &[u8]) -> bool {
    start.starts_with(b"NVR\0")
}

/// Reads `report`. Source that it does not embed is looked for from `folder`.
pub(super) fn read(ncu: &Path, report: &Path, folder: &Path) -> Result<Profile> {
    let page = |options| import(ncu, report, options);
    let (metrics, by_line, by_instruction) = thread::scope(|scope| {
        let by_line = scope.spawn(|| page(&["--page=source", "--print-source=cuda,sass"]));
        let by_instruction = scope.spawn(|| page(&["--page=source", "--print-source=sass"]));
        (page(&["--page=raw"]), by_line.join(), by_instruction.join())
    });
    let mut kernels = kernels(&metrics?);
    if kernels.is_empty() {
        fail!("{} holds no kernel", report.display());
    }
    // A report made without source counters has no source page, and still has its metrics.
    let spots =
        |page: thread::Result<Result<String>>| spots(&page.ok().and_then(Result::ok).unwrap_or_default());
    let (mut by_line, mut by_instruction) = (spots(by_line), spots(by_instruction));
    for kernel in &mut kernels {
        let instructions = by_instruction.remove(&kernel.name).unwrap_or_default();
        kernel.samples = instructions.values().map(|spot| spot.samples).sum();
        kernel.lines = hottest(by_line.remove(&kernel.name).unwrap_or_default(), kernel.samples);
        if kernel.lines.is_empty() {
            kernel.instructions = hottest(instructions, kernel.samples);
        }
        find_missing_text(&mut kernel.lines, folder);
        kernel.name = nvtx_report::demangle(&kernel.name);
    }
    Ok(Profile::new(kernels))
}

fn import(ncu: &Path, report: &Path, options: &[&str]) -> Result<String> {
    let mut command = Command::new(ncu);
    // The pages demangle a name in different ways.
    command.args(["--config-file=off", "--csv", "--print-units=base", "--print-kernel-base=mangled"]);
    command.args(options).arg("--import");
    // Other locales group digits.
    command
        .arg(std::path::absolute(report).context(report.display())?)
        .env("LC_ALL", "C")
        .stdin(Stdio::null());
    let output = command.output().context("cannot run `ncu`")?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() {
        let said = text + &String::from_utf8_lossy(&output.stderr);
        let cause = said.lines().rev().find(|line| !line.is_empty()).unwrap_or("it gave no reason");
        let cause = cause.trim_start_matches("==ERROR== ");
        fail!(
            "`ncu` cannot read {}, which may be truncated or from a newer version: {cause}",
            report.display()
        );
    }
    Ok(text)
}

/// The cells of each row. A CSV parser would not do, since ncu leaves the quotes in source code as they are.
/// Only cells near the left hold such text, so the others are counted from the right.
fn rows(page: &str) -> impl Iterator<Item = Vec<&str>> {
    let inside =
        page.lines().filter_map(|line| line.strip_prefix('"')?.trim_end_matches(',').strip_suffix('"'));
    inside.map(|line| line.split(SEPARATOR).collect())
}

fn cells<'a>(header: &[&'a str], row: &[&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    header.iter().rev().zip(row.iter().rev()).map(|(title, cell)| (*title, *cell))
}

fn number(cell: &str) -> Option<f64> {
    cell.replace(',', "").parse().ok().filter(|value: &f64| value.is_finite())
}

/// The raw page has a header, a row of units, and a row for each launch.
fn kernels(page: &str) -> Vec<Kernel> {
    let mut rows = rows(page);
    let header = rows.next().unwrap_or_default();
    let cell = |row: &Vec<_>, name| {
        cells(&header, row).find(|(title, _)| *title == name).map_or("", |(_, cell)| cell).to_owned()
    };
    let duration = |row: &Vec<_>| number(&cell(row, "gpu__time_duration.sum")).map(|ns| ns as u64);

    let mut launches: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for row in rows.filter(|row| row[0].parse::<u64>().is_ok()) {
        launches.entry(cell(&row, "Kernel Name")).or_default().push(row);
    }
    let kernel = |(name, mut launches): (String, Vec<_>)| {
        launches.sort_by_cached_key(duration);
        let median = &launches[launches.len() / 2];
        let metric = |name| number(&cell(median, name));
        let size =
            |name| cell(median, name).split(['(', ',', ')']).filter_map(|n| n.trim().parse().ok()).collect();
        Kernel {
            name,
            device: cell(median, "device__attribute_display_name"),
            launches: launches.len(),
            grid: size("Grid Size"),
            block: size("Block Size"),
            duration_ns: duration(median),
            total_ns: launches.iter().map(duration).sum(),
            compute_percent: metric("sm__throughput.avg.pct_of_peak_sustained_elapsed"),
            memory_percent: metric("gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"),
            occupancy_percent: metric("sm__warps_active.avg.pct_of_peak_sustained_active"),
            theoretical_occupancy_percent: metric("sm__maximum_warps_per_active_cycle_pct"),
            registers: metric("launch__registers_per_thread").map(|count| count as u32),
            ..Kernel::default()
        }
    };
    launches.into_iter().map(kernel).collect()
}

/// A line or an instruction, with its counters summed over a kernel's launches.
#[derive(Debug, Default)]
struct Spot {
    text: String,
    samples: u64,
    stalls: BTreeMap<String, u64>,
    sectors: u64,
    excess_sectors: u64,
    excess_wavefronts: u64,
}

/// By file and line. An instruction has no file, and its place in the kernel for a line.
type Spots = BTreeMap<(Option<String>, u32), Spot>;

/// A source page is a series of tables, each after rows that name its kernel and, if it has one, its file.
///
/// Only the rows of instructions are counted. A line's own row has their total, but ncu lists the
/// instructions of a function that is not inlined twice, and adds up both.
fn spots(page: &str) -> HashMap<String, Spots> {
    let mut kernels: HashMap<String, Spots> = HashMap::new();
    let (mut kernel, mut file, mut header) = ("", None, Vec::new());
    let (mut place, mut counted) = (0, HashSet::new());
    for row in rows(page) {
        let second = row.get(1).copied().unwrap_or("");
        // A line of source begins a spot, and so does an instruction that is under no line.
        let (begins, address) = match row[0] {
            "File Path" | "File Name" => {
                file = Some(second.to_owned());
                continue;
            }
            "Function Name" | "Kernel Name" => {
                kernel = second;
                continue;
            }
            "Line No" | "Address" => {
                (header, place) = (row, 0);
                continue;
            }
            "" => (None, row.get(2).copied()),
            address if address.starts_with("0x") => (Some(place + 1), Some(address)),
            line => (line.parse().ok(), None),
        };
        place = begins.unwrap_or(place);
        let spot = kernels.entry(kernel.to_owned()).or_default().entry((file.clone(), place)).or_default();
        if begins.is_some() {
            counted.clear();
            spot.text =
                row.get(1..=1 + row.len().saturating_sub(header.len())).unwrap_or(&[]).join(SEPARATOR);
        }
        if address.is_some_and(|address| counted.insert(address)) {
            cells(&header, &row)
                .for_each(|(title, cell)| spot.add(title, number(cell).unwrap_or(0.0) as u64));
        }
    }
    kernels
}

impl Spot {
    fn add(&mut self, title: &str, count: u64) {
        let counter = match title {
            "Warp Stall Sampling (All Samples)" => &mut self.samples,
            "L2 Theoretical Sectors Global" => &mut self.sectors,
            "L2 Theoretical Sectors Global Excessive" => &mut self.excess_sectors,
            "L1 Wavefronts Shared Excessive" => &mut self.excess_wavefronts,
            _ => match title.strip_prefix("stall_").filter(|reason| count > 0 && !reason.contains('(')) {
                Some(reason) => self.stalls.entry(reason.to_owned()).or_default(),
                None => return,
            },
        };
        *counter = counter.saturating_add(count);
    }
}

fn hottest(spots: Spots, total: u64) -> Vec<Line> {
    let percent = |part: u64, whole: u64| (part as f64 / whole.max(part).max(1) as f64 * 1e4).round() / 100.0;
    let line = |((file, line), spot): ((Option<String>, u32), Spot)| Line {
        line: file.is_some().then_some(line),
        file,
        text: Some(spot.text.trim().to_owned())
            .filter(|text| !text.is_empty() && text != "<Unable to open source file>"),
        samples: spot.samples,
        percent: percent(spot.samples, total),
        stall: spot.stalls.iter().max_by_key(|(_, count)| **count).map(|(reason, _)| Stall::new(reason)),
        uncoalesced_percent: (spot.sectors > 0).then(|| percent(spot.excess_sectors, spot.sectors)),
        bank_conflicts: spot.excess_wavefronts,
    };
    let mut lines: Vec<Line> = spots.into_iter().filter(|(_, spot)| spot.samples > 0).map(line).collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.samples));
    lines
}

fn find_missing_text(lines: &mut [Line], folder: &Path) {
    for line in lines.iter_mut().filter(|line| line.text.is_none()) {
        if let (Some(file), Some(number)) = (&line.file, line.line) {
            line.text = crate::source::line(&folder.join(file), number).map(|text| text.trim().to_owned());
        }
    }
}
