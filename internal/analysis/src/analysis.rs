//! The finished analysis of one input or of several, and the ways into it.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use nvtx_trace::{Capture, DeviceId, Id};

use crate::events::Events;
use crate::graph::{Change, Prediction, WhatIfError};
use crate::idle::{Gap, KEPT_GAPS};
use crate::idle_stacks::{IdleStack, idle_stacks};
use crate::index::{Naming, is_short_for, without_suffixes};
use crate::memory;
use crate::narrow::{Filter, FilterError};
use crate::per_step::OrdinarySteps;
use crate::pipeline::Run;
use crate::ranks::{self, RankProfile, ranks_in};
use crate::summary::{EachName, Summary};
use crate::tables::{Device, RangeStats, Tables};

/// What ran, and why each GPU waited.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// For several inputs, its capture is empty.
    pub(crate) run: Run,
    /// The capture before any narrowing; none for several inputs.
    pub(crate) whole: Option<Arc<Capture>>,
    pub(crate) each_name: OnceLock<EachName>,
    /// The table of ranges with PyTorch's suffixes left on.
    verbatim_ranges: OnceLock<Vec<RangeStats>>,
    idle_stacks: OnceLock<Vec<IdleStack>>,
    /// One for each rank, if the capture holds several.
    pub(crate) rank_profiles: Vec<RankProfile>,
    is_narrowed: bool,
}

impl Analysis {
    /// Analyses all of a capture.
    pub fn new(capture: Capture) -> Self {
        let whole = prepared(capture);
        Self::of(Run::whole(whole.clone()), whole, &Filter::new())
    }

    /// Analyses what a filter keeps of a capture, without analysing the rest.
    pub fn filtered(capture: Capture, filter: &Filter) -> Result<Self, FilterError> {
        if *filter == Filter::new() {
            return Ok(Self::new(capture));
        }
        let whole = prepared(capture);
        Ok(Self::of(Run::narrowed(&whole, filter, None)?, whole, filter))
    }

    /// Analyses what a filter keeps of the whole capture. None for several inputs, which keep no events.
    pub fn narrow(&self, filter: &Filter) -> Option<Result<Self, FilterError>> {
        let whole = self.whole.as_ref()?;
        let run = Run::narrowed(whole, filter, Some(&self.run).filter(|_| !self.is_narrowed));
        Some(run.map(|run| Self::of(run, whole.clone(), filter)))
    }

    fn of(mut run: Run, whole: Arc<Capture>, filter: &Filter) -> Self {
        let ranks = ranks_in(&run.events.capture);
        let rank_profiles =
            if ranks.len() > 1 { RankProfile::of_each(&whole, filter, ranks) } else { Vec::new() };
        ranks::compare(rank_profiles.clone(), &mut run.summary);
        Self {
            run,
            whole: Some(whole),
            each_name: OnceLock::new(),
            verbatim_ranges: OnceLock::new(),
            idle_stacks: OnceLock::new(),
            rank_profiles,
            is_narrowed: *filter != Filter::new(),
        }
    }

    pub(crate) fn without_events(summary: Summary, each_name: EachName, idle_stacks: Vec<IdleStack>) -> Self {
        let run = Run { summary, ..Run::whole(Arc::default()) };
        Self {
            run,
            whole: None,
            each_name: each_name.into(),
            verbatim_ranges: OnceLock::new(),
            idle_stacks: idle_stacks.into(),
            rank_profiles: Vec::new(),
            is_narrowed: false,
        }
    }

    /// The figures that people read.
    pub fn summary(&self) -> &Summary {
        &self.run.summary
    }

    /// The events that the figures are about. There are none for several inputs.
    pub fn events(&self) -> &Events {
        &self.run.events
    }

    /// The capture before any narrowing; none for several inputs.
    pub fn whole_capture(&self) -> Option<&Capture> {
        self.whole.as_deref()
    }

    /// Replays the run with these changes, and without the profiler's costs.
    pub fn what_if(&self, changes: &[Change]) -> Result<Prediction, WhatIfError> {
        if self.whole.is_none() { Err(WhatIfError::SeveralInputs) } else { self.run.what_if(changes) }
    }

    /// The tables with a row for each name. If names were folded, the first call analyses the events again.
    pub fn tables_by_name(&self) -> &Tables {
        if self.summary().folded_names.is_empty() {
            return &self.summary().tables;
        }
        self.each_name().tables.as_ref().unwrap_or(&self.summary().tables)
    }

    /// The devices, with causes for each name and each numbered step. The first call may read the gaps again.
    pub fn devices_by_name(&self) -> &[Device] {
        self.each_name().devices.as_ref().unwrap_or(&self.summary().devices)
    }

    /// For each device, the tables of its own kernels and copies. Each call may read the work again.
    pub fn work_by_device(&self) -> Cow<'_, [Tables]> {
        if self.whole.is_some() {
            Tables::by_device(self.events()).into()
        } else {
            (&self.summary().work_by_device).into()
        }
    }

    /// What an ordinary step consists of, if there are steps and the events are at hand. Each call reads them again.
    pub fn ordinary_steps(&self) -> Option<OrdinarySteps> {
        self.whole.as_ref()?;
        OrdinarySteps::new(self.events(), self.summary().steps.as_ref()?)
    }

    /// All the idle time, by where the submitting thread was. Rows may repeat, and are in no order.
    pub fn idle_stacks(&self) -> &[IdleStack] {
        self.idle_stacks.get_or_init(|| idle_stacks(self.events()))
    }

    pub(crate) fn each_name(&self) -> &EachName {
        self.each_name.get_or_init(|| self.run.each_name())
    }

    /// The sum of the ranges that have this name, as their own, in a table or folded. If there are
    /// none, the sum of those whose path ends in it.
    pub fn range(&self, name: &str) -> Option<RangeStats> {
        let sum = |rows: &[RangeStats], fits: &dyn Fn(&str) -> bool| {
            RangeStats::sum(rows.iter().filter(|row| fits(&row.site.name)).cloned())
        };
        let is_exact = |own: &str| own == name;
        if without_suffixes(name) != name {
            sum(
                self.verbatim_ranges.get_or_init(|| self.run.tables_again(Naming::Verbatim).1.ranges),
                &is_exact,
            )
        } else if self.summary().folded_names.iter().any(|folded| folded == name) {
            sum(&self.summary().tables.ranges, &is_exact)
        } else {
            sum(&self.tables_by_name().ranges, &is_exact)
                .or_else(|| sum(&self.tables_by_name().ranges, &|own| is_short_for(name, own)))
        }
    }

    /// Every gap, device by device, in time order. Of several inputs, only the longest are known.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.summary().longest_gaps.iter().enumerate().flat_map(move |(index, longest)| {
            // These know what ran meanwhile, so they stand in for the same gaps of the events.
            let mut longest: Vec<_> = longest.iter().collect();
            longest.sort_by_key(|gap| gap.start_ns);
            let mut longest = longest.into_iter().peekable();
            let device = self.device_with_events(index);
            let mut all = device.into_iter().flat_map(|device| self.events().idle.with_parts(device));
            std::iter::from_fn(move || match all.next() {
                Some(gap) if longest.peek().is_none_or(|kept| kept.start_ns != gap.0.time.start) => {
                    Some(self.events().gap(device?, &gap))
                }
                _ => longest.next().cloned(),
            })
        })
    }

    /// Up to `count` gaps of the device at this index, longest first.
    pub fn longest_gaps(&self, device_index: usize, count: usize) -> impl Iterator<Item = Gap> {
        let kept = self.summary().longest_gaps.get(device_index).into_iter().flatten().take(count).cloned();
        let rest = self.device_with_events(device_index).filter(|_| count > KEPT_GAPS).into_iter().flat_map(
            move |device| {
                let longest = self.events().idle.longest(device, count).skip(KEPT_GAPS);
                longest.map(move |gap| self.events().gap(device, &gap))
            },
        );
        kept.chain(rest)
    }

    fn device_with_events(&self, index: usize) -> Option<DeviceId> {
        (index < self.events().capture.devices.len()).then(|| DeviceId::new(index))
    }
}

fn prepared(mut capture: Capture) -> Arc<Capture> {
    capture.finish();
    memory::name_counters(&mut capture);
    Arc::new(capture)
}
