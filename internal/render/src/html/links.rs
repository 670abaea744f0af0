//! Joins the page's rows, steps and findings to the timeline's events, in both directions.
//!
//! Each link has a number. An element has it as `data-show`, the timeline's data lists the event for each
//! number, and a kind of event refers to groups of the rows that have its figures.

use nvtx_analysis::instances::{Holder, Instance, Instances};
use nvtx_analysis::tables::columns::About;
use nvtx_trace::{FastMap, Interval};

use super::markup::{Html, html};
use crate::document::Document;

/// How much of the timeline a link keeps from being merged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Keep {
    /// Its event and a third as much on each side, on every track.
    Surroundings,
    /// Its event, if there is room. The links with the lowest numbers here come first.
    Event(usize),
}

pub(super) struct Links<'a> {
    pub instances: Instances<'a>,
    /// The event of each link.
    targets: Vec<(Instance, Keep)>,
    /// The links of the rows that are about the same name, and the place of each such group.
    pub groups: Vec<Vec<usize>>,
    group_of: FastMap<About, usize>,
}

impl<'a> Links<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        let (targets, groups, group_of) = Default::default();
        Self { instances: Instances::new(document.analysis()), targets, groups, group_of }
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
            let group = *self.group_of.entry(about.by_name()).or_insert(self.groups.len());
            self.groups.resize(self.group_of.len(), Vec::new());
            self.groups[group].push(self.targets.len());
        }
        self.to(instance, Keep::Event(place))
    }

    /// The group of the rows that are about something, if the page has any.
    pub(super) fn group(&self, about: About) -> Option<usize> {
        self.group_of.get(&about.by_name()).copied()
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = Instance> {
        self.targets.iter().map(|&(instance, _)| instance)
    }

    /// What may not be merged, for no more than `most` links.
    pub(super) fn exempt(&self, most: usize) -> Exempt {
        let mut targets: Vec<_> = self.targets.iter().collect();
        targets.sort_by_key(|&&(_, keep)| keep);
        let (mut everywhere, mut by_holder) = (Vec::new(), FastMap::<_, Vec<_>>::default());
        for &(instance, keep) in targets.into_iter().take(most) {
            if keep == Keep::Surroundings {
                let (Interval { start, end }, margin) = (instance.time, instance.time.ns() / 3);
                everywhere.push(Interval::new(start.saturating_sub(margin), end.saturating_add(margin)));
            }
            for (holder, time) in with_what_encloses_it(instance) {
                by_holder.entry(holder).or_default().push(Interval::new(time, time.saturating_add(1)));
            }
        }
        let everywhere = Interval::union(everywhere);
        for times in by_holder.values_mut() {
            *times = Interval::union([&times[..], &everywhere].concat());
        }
        Exempt { everywhere, by_holder }
    }
}

/// The times at which each track keeps its events apart.
pub(super) struct Exempt {
    everywhere: Vec<Interval>,
    by_holder: FastMap<Holder, Vec<Interval>>,
}

impl Exempt {
    /// They are ordered and disjoint.
    pub(super) fn of(&self, holder: Option<Holder>) -> &[Interval] {
        holder.and_then(|holder| self.by_holder.get(&holder)).unwrap_or(&self.everywhere)
    }
}

/// Where an event is, and where the events are that the page lists beside it.
fn with_what_encloses_it(Instance { holder, time, submitted }: Instance) -> Vec<(Holder, u64)> {
    let mut places = vec![(holder, time.start)];
    let on_thread = match holder {
        Holder::Calls(thread) | Holder::Events(thread, _) | Holder::Sleeps(thread) => {
            Some((thread, time.start))
        }
        _ => submitted,
    };
    if let Some((thread, time)) = on_thread {
        places.extend([Holder::Calls, Holder::Ranges, Holder::Spans].map(|holder| (holder(thread), time)));
    }
    if let Holder::Parts(device) = holder {
        places.push((Holder::Gaps(device), time.start));
    }
    places
}
