//! One analysis of several inputs, such as the ranks of a cluster job. Only their figures are kept.

mod devices;
mod footprint;

use nvtx_trace::Capture;

use self::devices::GpuFigures;
use self::footprint::Footprint;
use crate::analysis::Analysis;
use crate::idle_stacks::idle_stacks;
use crate::narrow::{Filter, FilterError};
use crate::ranks::{self, RankProfile, ranks_in};
use crate::summary::{EachName, Summary};
use crate::tables::Tables;
use crate::tails;
use crate::warning::Warning;

/// What is kept of one input once its events are dropped.
#[derive(Debug)]
pub struct Input {
    index: usize,
    rank: u32,
    profiles: Vec<RankProfile>,
    footprint: Footprint,
    figures: Figures,
}

/// The figures of an analysis, parted by whether they depend on when its GPUs were idle.
#[derive(Debug)]
struct Figures {
    /// Without its devices, gaps, findings and idle figures.
    summary: Summary,
    /// The same tables with a row for each name, if any were folded.
    tables_by_name: Option<Tables>,
    gpu: GpuFigures,
}

impl Figures {
    fn new(mut analysis: Analysis) -> Self {
        let EachName { tables: mut tables_by_name, devices: devices_by_name } =
            analysis.each_name.take().unwrap_or_else(|| analysis.run.each_name());
        let mut summary = analysis.run.summary;
        let gpu = GpuFigures {
            tables: summary.tables.take_idle_figures(),
            tables_by_name: tables_by_name.as_mut().map(Tables::take_idle_figures),
            devices: std::mem::take(&mut summary.devices),
            devices_by_name,
            longest_gaps: std::mem::take(&mut summary.longest_gaps),
            work_by_device: Tables::by_device(&analysis.run.events),
            findings: std::mem::take(&mut summary.findings),
            idle_stacks: idle_stacks(&analysis.run.events),
        };
        Self { summary, tables_by_name, gpu }
    }
}

impl Input {
    /// `index` is the input's place among all, which is also its rank if it has none.
    pub fn new(index: usize, mut analysis: Analysis) -> Self {
        let mut profiles = std::mem::take(&mut analysis.rank_profiles);
        if profiles.is_empty() {
            let rank = ranks_in(&analysis.events().capture).first().copied().unwrap_or(index as u32);
            profiles.push(RankProfile::new(&analysis.run, rank));
        }
        let (rank, footprint) = (profiles[0].rank.rank, Footprint::new(&analysis));
        Self { index, rank, profiles, footprint, figures: Figures::new(analysis) }
    }
}

/// The sum of the inputs so far.
#[derive(Debug, Default)]
pub struct Combination {
    summary: Summary,
    /// None until an input has folded names.
    tables_by_name: Option<Tables>,
    profiles: Vec<RankProfile>,
    footprints: Vec<(usize, Footprint)>,
    /// Those of each input, or of several that share a GPU, with the first one's index and its only rank.
    gpus: Vec<(usize, Option<u32>, GpuFigures)>,
    /// Each distinct warning of an input, with the ranks that have it.
    rank_warnings: Vec<(Warning, Vec<u32>)>,
}

impl Combination {
    /// Adds an input.
    pub fn add(&mut self, Input { index, rank, profiles, footprint, figures }: Input) {
        let Figures { summary, tables_by_name, gpu } = figures;
        self.summary.extent.end = self.summary.extent.end.max(summary.extent.ns());
        self.add_tables(summary.tables, tables_by_name);
        self.summary.folded_names.extend(summary.folded_names);
        tails::merge(&mut self.summary.tails, summary.tails, rank);
        for warning in summary.warnings {
            match self.rank_warnings.iter_mut().find(|(known, _)| *known == warning) {
                Some((_, ranks)) => ranks.push(rank),
                None => self.rank_warnings.push((warning, vec![rank])),
            }
        }
        self.profiles.extend(profiles);
        self.footprints.push((index, footprint));
        self.gpus.push((index, Some(rank), gpu));
    }

    fn add_tables(&mut self, tables: Tables, by_name: Option<Tables>) {
        if by_name.is_some() || self.tables_by_name.is_some() {
            let sum = self.tables_by_name.get_or_insert_with(|| self.summary.tables.clone());
            sum.merge(by_name.unwrap_or_else(|| tables.clone()));
        }
        self.summary.tables.merge(tables);
    }

    /// Adds a warning about the inputs as a whole.
    pub fn warn(&mut self, warning: Warning) {
        self.summary.warnings.push(warning);
    }

    /// The indices of each group of inputs that used a GPU at the same time. Apart, each counts the
    /// others' work as idle time, so [`analyse_together`](Self::analyse_together) should follow.
    pub fn sharing_a_gpu(&self) -> Vec<Vec<usize>> {
        footprint::groups(&self.footprints)
    }

    /// Takes all that depends on when the GPU was idle, for these inputs, from one analysis of their captures.
    pub fn analyse_together(
        &mut self,
        inputs: &[usize],
        captures: Vec<Capture>,
        filter: &Filter,
    ) -> Result<(), FilterError> {
        let mut merged = Capture::merge(captures);
        // The ranks have been compared already.
        merged.processes.iter_mut().for_each(|process| process.rank = None);
        let joint = Figures::new(Analysis::filtered(merged, filter)?);
        self.summary.folded_names.extend(joint.summary.folded_names);
        self.gpus.retain(|(index, ..)| !inputs.contains(index));
        self.gpus.extend(inputs.first().map(|&first| (first, None, joint.gpu)));
        Ok(())
    }

    /// The analysis of all the inputs.
    pub fn finish(mut self) -> Analysis {
        let mut gpus = std::mem::take(&mut self.gpus);
        gpus.sort_by_key(|&(index, ..)| index);
        let has_gpu = gpus.iter().any(|(_, _, gpu)| !gpu.devices.is_empty());
        let mut idle_stacks = Vec::new();
        for (_, _, gpu) in &mut gpus {
            // The samples of an input with no GPU are not idle time.
            if !has_gpu || !gpu.devices.is_empty() {
                idle_stacks.append(&mut gpu.idle_stacks);
            }
            self.add_tables(std::mem::take(&mut gpu.tables), gpu.tables_by_name.take());
        }
        let Self { mut summary, mut tables_by_name, profiles, rank_warnings, .. } = self;
        let devices_by_name = devices::list(gpus.into_iter().map(|(_, rank, gpu)| (rank, gpu)), &mut summary);
        for tables in tables_by_name.iter_mut().chain([&mut summary.tables]) {
            tables.finish(!summary.devices.is_empty());
        }
        tails::finish_merging(&mut summary.tails, &summary.tables.ranges);
        summary.folded_names.sort_unstable();
        summary.folded_names.dedup();
        summary.warnings.extend(rank_warnings.into_iter().map(|(warning, ranks)| Warning::OfRanks {
            first: ranks[0],
            others: ranks.len() as u64 - 1,
            warning: Box::new(warning),
        }));
        ranks::compare(profiles, &mut summary);
        let each_name = EachName { tables: tables_by_name, devices: Some(devices_by_name) };
        Analysis::without_events(summary, each_name, idle_stacks)
    }
}
