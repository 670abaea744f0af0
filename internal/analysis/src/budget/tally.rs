//! Counts what each call of the range did, and finds the lines of those that did too much.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nvtx_trace::{Capture, FastMap, List};

use super::acts::{Act, acts};
use super::calls::RangeCalls;
use super::owners::Owners;
use super::{Budget, Doubt, Excess, Limited, Line};
use crate::index::{Index, RangeCursor};

pub(super) struct Tally<'a> {
    capture: &'a Capture,
    index: &'a Index,
    range: &'a RangeCalls,
    budget: &'a Budget,
    acts: List<Act>,
}

/// One limit, and whether what is in doubt counts against it.
#[derive(Clone, Copy)]
struct Question {
    limited: Limited,
    limit: u64,
    with_doubts: bool,
}

impl<'a> Tally<'a> {
    pub(super) fn new(
        capture: &'a Capture,
        index: &'a Index,
        range: &'a RangeCalls,
        budget: &'a Budget,
    ) -> Self {
        Self { capture, index, range, budget, acts: acts(capture, &index.launches) }
    }

    /// Whether any CUDA call was the checking thread's, or may have been the range's.
    pub(super) fn has_used_cuda(&self) -> bool {
        let mut owners = Owners::new(self.range, self.budget.threads);
        self.acts.iter().any(|act| Some(act.thread) == self.range.home || !owners.of(&act).0.is_empty())
    }

    /// The limits that were surely broken or, `with_doubts`, that may have been.
    pub(super) fn excesses(&self, with_doubts: bool) -> Vec<Excess> {
        let limits = self.budget.limits.iter();
        limits
            .filter_map(|(&limited, &limit)| self.excess(Question { limited, limit, with_doubts }))
            .collect()
    }

    fn excess(&self, question: Question) -> Option<Excess> {
        let (Question { limited, limit, .. }, calls) = (question, &self.range.calls);
        let mut counts = vec![0; calls.len()];
        self.each_charge(question, |_, owners, _| owners.iter().for_each(|&call| counts[call] += 1));
        let (worst, most) = counts.iter().copied().enumerate().min_by_key(|&(_, count)| Reverse(count))?;
        if most <= limit {
            return None;
        }
        let judged = calls.iter().zip(counts).filter(|(call, _)| call.is_ours && !call.is_warm_up);
        let is_over: Vec<_> = judged.map(|(_, count)| count > limit).collect();
        let calls_over = is_over.iter().filter(|&&is_over| is_over).count();
        Some(Excess {
            limited,
            limit,
            most,
            calls_over,
            calls: is_over.len(),
            is_only_at_first: calls_over < is_over.len() && !is_over[calls_over..].contains(&true),
            lines: self.lines(question, (limit > 0).then_some(worst)),
        })
    }

    /// Visits each act that counts against the limit, with the calls that it counts for.
    fn each_charge(&self, question: Question, mut visit: impl FnMut(&Act, &[usize], Option<Doubt>)) {
        let Question { limited, limit, with_doubts } = question;
        let (mut sweep, mut charged) = (Owners::new(self.range, self.budget.threads), Vec::new());
        for act in &self.acts {
            let (owners, doubt) = sweep.of(&act);
            if !act.does.has(limited) && !act.may_do.has(limited) {
                continue;
            }
            charged.clear();
            charged.extend(owners.iter().filter(|&&call| !self.range.calls[call].is_warm_up));
            // Where none is allowed, it breaks the budget whichever of them it belongs to.
            let has_one_owner = owners.len() == 1 || (limit == 0 && charged.len() == owners.len());
            let doubt = doubt
                .or((!has_one_owner).then_some(Doubt::SeveralCalls))
                .or((!act.does.has(limited)).then_some(Doubt::NoCopyRecord));
            if doubt.is_none() {
                charged.truncate(1);
            }
            if !charged.is_empty() && (with_doubts || doubt.is_none()) {
                visit(&act, &charged, doubt);
            }
        }
    }

    /// The lines of `only` one call, or of all.
    fn lines(&self, question: Question, only: Option<usize>) -> Vec<(Line, u64)> {
        let (&Self { capture, index, .. }, mut counts) = (self, BTreeMap::new());
        let (mut paths, mut sites) = (index.paths.clone(), index.call_sites.finder());
        let mut cursors = FastMap::default();
        self.each_charge(question, |act, owners, doubt| {
            if only.is_some_and(|call| !owners.contains(&call)) {
                return;
            }
            let thread = &capture.threads[act.thread];
            let cursor = cursors.entry(act.thread).or_insert_with(|| RangeCursor::new(thread));
            let position = cursor.position_at(act.time, &mut paths);
            let line = Line {
                api: capture.strings[act.name].to_owned(),
                caller: sites.at(act.thread, act.time).map(|site| index.call_sites.frame(site).clone()),
                range: paths.describe(position.path),
                thread: (Some(act.thread) != self.range.home)
                    .then(|| (thread.tid, capture.strings.owned(thread.name))),
                doubt,
            };
            *counts.entry(line).or_insert(0) += 1;
        });
        let mut lines = Vec::from_iter(counts);
        lines.sort_by_key(|(line, count)| (line.doubt.is_none(), Reverse(*count)));
        lines
    }
}
