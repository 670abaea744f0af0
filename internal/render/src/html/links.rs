//! Joins the page's rows, steps and findings to the timeline's events, in both directions.
//!
//! Each link has a number. An element has it as `data-show`, the timeline's data lists the event for each
//! number, and a kind of event lists the numbers of the rows that have its figures.

use nvtx_analysis::instances::{Instance, Instances};
use nvtx_analysis::tables::columns::About;
use nvtx_trace::{FastMap, Interval};

use super::markup::{Html, html};
use crate::document::Document;

/// How much of the timeline a link keeps from being merged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Keep {
    /// Its event, and a third as much on each side.
    Surroundings,
    /// Its event, if there is room. The links with the lowest numbers here come first.
    Event(usize),
}

pub(super) struct Links<'a> {
    pub instances: Instances<'a>,
    /// The event of each link.
    targets: Vec<(Instance, Keep)>,
    rows: FastMap<About, Vec<usize>>,
}

impl<'a> Links<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        Self { instances: Instances::new(document.analysis()), targets: Vec::new(), rows: FastMap::default() }
    }

    /// The attribute that makes a click show an event. Nothing, if there is no event.
    pub(super) fn to(&mut self, instance: Option<Instance>, keep: Keep) -> Html {
        let Some(instance) = instance else { return Html::default() };
        self.targets.push((instance, keep));
        html!("data-show={}", self.targets.len() - 1)
    }

    /// The same for the longest event of the row at this place in its table.
    pub(super) fn row(&mut self, about: Option<About>, place: usize) -> Html {
        let instance = about.as_ref().and_then(|about| self.instances.longest(about));
        if let Some(about) = about.filter(|_| instance.is_some()) {
            self.rows.entry(about.in_any_range()).or_default().push(self.targets.len());
        }
        self.to(instance, Keep::Event(place))
    }

    /// The links of the rows that are about something.
    pub(super) fn rows_about(&self, about: About) -> &[usize] {
        self.rows.get(&about.in_any_range()).map_or(&[], Vec::as_slice)
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = Instance> {
        self.targets.iter().map(|&(instance, _)| instance)
    }

    /// The times at which nothing may be merged, for no more than `most` links.
    pub(super) fn exempt(&self, most: usize) -> Vec<Interval> {
        let mut targets: Vec<_> = self.targets.iter().collect();
        targets.sort_by_key(|&&(_, keep)| keep);
        let instant = |time| Interval::new(time, time.saturating_add(1));
        let times = targets.into_iter().take(most).flat_map(|&(Instance { time, submitted, .. }, keep)| {
            let margin = time.ns() / 3;
            let own = match keep {
                Keep::Surroundings => {
                    Interval::new(time.start.saturating_sub(margin), time.end.saturating_add(margin))
                }
                Keep::Event(_) => instant(time.start),
            };
            [own].into_iter().chain(submitted.map(instant))
        });
        Interval::union(times.collect())
    }
}
