//! Adds up the tables of many reports.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::Interner;

use crate::analysis::{Durations, add, depth_first, rank_findings, rank_samples, sum_stacks};
use crate::render::units::counted;
use crate::report::Tables;
use crate::rows::*;

/// The devices and findings of one input, or of several that share a GPU.
struct Devices {
    input: usize,
    /// The rank, if it is one input.
    rank: Option<u32>,
    devices: Vec<Device>,
    findings: Vec<Finding>,
}

#[derive(Default)]
pub(super) struct Sum {
    /// The tables that are only appended to.
    tables: Tables,
    ranges: BTreeMap<Site, RangeStats>,
    marks: BTreeMap<Site, MarkStats>,
    kernels: BTreeMap<String, Durations>,
    copies: BTreeMap<&'static str, CopyStats>,
    api_calls: BTreeMap<String, ApiStats>,
    /// The parent and the site of each of `tables.tree`.
    paths: Interner<(Option<usize>, Site)>,
    devices: Vec<Devices>,
    /// The ranks that gave each warning.
    warnings: BTreeMap<String, Vec<u32>>,
}

/// `add_fields!(sum, row: a, b)` adds those fields of `row` to `sum`'s.
macro_rules! add_fields {
    ($sum:ident, $row:ident: $($field:ident),*) => { $(add(&mut $sum.$field, $row.$field);)* };
}

impl RangeStats {
    /// Adds another row's calls. What follows from their durations is stale until `summarise`.
    pub(crate) fn absorb(&mut self, row: Self) {
        add_fields!(self, row: self_ns, gpu_ns, meanwhile_gpu_ns, idle_ns, polls, cut_short);
        self.lifetime_ns = self.lifetime_ns.into_iter().chain(row.lifetime_ns).reduce(u64::saturating_add);
        self.durations.merge(&row.durations);
        attach((&mut self.categories, &mut self.payloads), row.categories, row.payloads);
    }
}

impl Sum {
    pub(super) fn add(&mut self, input: usize, rank: u32, tables: Tables) {
        self.tables.span.1 = self.tables.span.1.max(tables.span.1 - tables.span.0);
        for row in tables.ranges {
            self.ranges.entry(row.site.clone()).or_default().absorb(row);
        }
        for row in tables.marks {
            let sum = self.marks.entry(row.site).or_default();
            add_fields!(sum, row: count);
            attach((&mut sum.categories, &mut sum.payloads), row.categories, row.payloads);
        }
        for row in tables.kernels {
            self.kernels.entry(row.name).or_default().merge(&row.durations);
        }
        for row in tables.copies {
            let sum = self.copies.entry(row.kind).or_default();
            add_fields!(sum, row: count, bytes, total_ns, pageable);
        }
        for row in tables.api_calls {
            let sum = self.api_calls.entry(row.name).or_default();
            add_fields!(sum, row: count, total_ns);
            sum.max_ns = sum.max_ns.max(row.max_ns);
        }
        let mut ancestors = Vec::new();
        for row in tables.tree {
            ancestors.truncate(row.depth);
            let index = self.paths.intern((ancestors.last().copied(), row.site.clone())) as usize;
            ancestors.push(index);
            match self.tables.tree.get_mut(index) {
                Some(sum) => {
                    add_fields!(sum, row: count, total_ns, self_ns, gpu_ns, idle_ns);
                }
                None => self.tables.tree.push(row),
            }
        }
        self.tables.counters.extend(tables.counters);
        self.tables.threads.extend(tables.threads);
        self.tables.resources.extend(tables.resources);
        self.tables.host_stacks = sum_stacks(self.tables.host_stacks.drain(..).chain(tables.host_stacks));
        self.devices.push(Devices {
            input,
            rank: Some(rank),
            devices: tables.devices,
            findings: tables.findings,
        });
        tables.warnings.into_iter().for_each(|warning| self.warnings.entry(warning).or_default().push(rank));
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.tables.warnings.push(warning);
    }

    /// Takes the devices and findings of these inputs from their joint analysis.
    pub(super) fn replace_devices(&mut self, inputs: &[usize], joint: Tables) {
        self.devices.retain(|own| !inputs.contains(&own.input));
        self.devices.push(Devices {
            input: inputs[0],
            rank: None,
            devices: joint.devices,
            findings: joint.findings,
        });
    }

    pub(super) fn finish(self) -> Tables {
        let mut tables = self.tables;
        for (site, mut row) in self.ranges {
            row.summarise();
            tables.ranges.push(RangeStats { site, ..row });
        }
        tables.marks.extend(self.marks.into_iter().map(|(site, row)| MarkStats { site, ..row }));
        tables.kernels.extend(self.kernels.into_iter().map(|(name, runs)| KernelStats::new(name, runs)));
        tables.copies.extend(self.copies.into_iter().map(|(kind, row)| CopyStats { kind, ..row }));
        tables.api_calls.extend(self.api_calls.into_iter().map(|(name, row)| ApiStats { name, ..row }));
        tables.ranges.sort_by_key(|row| Reverse(row.total_ns));
        tables.marks.sort_by_key(|row| Reverse(row.count));
        tables.kernels.sort_by_key(|row| Reverse(row.total_ns));
        tables.copies.sort_by_key(|row| Reverse(row.total_ns));
        tables.api_calls.sort_by_key(|row| Reverse(row.total_ns));
        tables.threads.sort_by_key(|row| Reverse(row.gpu_ns));
        tables.tree = depth_first(tables.tree, self.paths.as_slice().iter().map(|path| path.0));

        for (warning, ranks) in self.warnings {
            let others =
                (ranks.len() > 1).then(|| format!(" and {}", counted(ranks.len() as u64 - 1, "other")));
            tables.warnings.push(format!("Rank {}{}: {warning}", ranks[0], others.unwrap_or_default()));
        }
        add_devices(&mut tables, self.devices);
        rank_samples(&mut tables);
        // Where inputs were joined, their own share of the idle time is no longer what was summed.
        let mut idle: BTreeMap<&Site, u64> = BTreeMap::new();
        for cause in tables.devices.iter().flat_map(|device| &device.causes) {
            cause.range.iter().for_each(|site| add(idle.entry(site).or_default(), cause.ns));
        }
        tables.ranges.iter_mut().for_each(|row| row.idle_ns = idle.get(&row.site).copied().unwrap_or(0));
        tables
    }
}

fn attach(
    sum: (&mut Vec<String>, &mut Option<Payloads>),
    categories: Vec<String>,
    payloads: Option<Payloads>,
) {
    sum.0.extend(categories);
    sum.0.sort_unstable();
    sum.0.dedup();
    match (sum.1.as_mut(), payloads) {
        (Some(all), Some(payloads)) => all.include(&payloads),
        (Some(_), None) => {}
        (None, payloads) => *sum.1 = payloads,
    }
}

/// Lists every device, and makes one finding of those that are alike, in the words of the largest.
fn add_devices(tables: &mut Tables, mut inputs: Vec<Devices>) {
    inputs.sort_by_key(|own| own.input);
    let mut alike: BTreeMap<_, Vec<(Option<u32>, Finding)>> = BTreeMap::new();
    for own in inputs {
        let first = tables.devices.len();
        for mut device in own.devices {
            device.longest.iter_mut().for_each(|gap| gap.device_index += first);
            tables.devices.push(Device { rank: device.rank.or(own.rank), ..device });
        }
        for found in own.findings {
            let list = alike.entry((found.kind, found.range.clone(), found.recurring)).or_default();
            list.push((own.rank, Finding { device_index: found.device_index + first, ..found }));
        }
    }
    for mut list in alike.into_values() {
        list.sort_by_key(|(_, found)| Reverse(found.saving_ns));
        let (rank, mut sum) = list[0].clone();
        for (_, row) in &list[1..] {
            add_fields!(sum, row: ns, count, saving_ns);
        }
        let on = rank.map_or_else(|| "a shared GPU".to_owned(), |rank| format!("rank {rank}"));
        sum.evidence = match list.len() {
            1 => format!("On {on}. {}", sum.evidence),
            count => format!("{count} inputs have it, and {on} most. {}", sum.evidence),
        };
        tables.findings.push(sum);
    }
    rank_findings(&mut tables.findings);
}
