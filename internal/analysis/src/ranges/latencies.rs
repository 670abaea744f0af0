//! How long the callers of a range waited. That is a call's duration, but for two things: a future's
//! latency is its lifetime and not the sum of its polls, and a call that was cut has none.

use crate::base::Durations;

/// What turns the durations of a site's calls into their latencies. Most sites need none of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Latencies(Option<Box<Corrections>>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Corrections {
    /// The durations of the calls that were cut.
    cut: Durations,
    /// The summed polls of each whole future, and its lifetime.
    polled: Durations,
    lives: Durations,
    has_lifetimes: bool,
}

impl Latencies {
    pub(super) fn add_cut(&mut self, duration_ns: u64) {
        self.0.get_or_insert_default().cut.add(duration_ns);
    }

    pub(super) fn add_future(&mut self, polled_ns: u64, life_ns: u64) {
        let corrections = self.0.get_or_insert_default();
        corrections.polled.add(polled_ns);
        corrections.lives.add(life_ns);
    }

    pub(super) fn note_lifetime(&mut self) {
        self.0.get_or_insert_default().has_lifetimes = true;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let Some(other) = &other.0 else { return };
        let sum = self.0.get_or_insert_default();
        sum.cut.merge(&other.cut);
        sum.polled.merge(&other.polled);
        sum.lives.merge(&other.lives);
        sum.has_lifetimes |= other.has_lifetimes;
    }

    /// Whether any call is a future or a start/end range.
    pub(crate) fn has_lifetimes(&self) -> bool {
        self.0.as_ref().is_some_and(|corrections| corrections.has_lifetimes)
    }

    /// How many calls were cut.
    pub(crate) fn cut_count(&self) -> u64 {
        self.0.as_ref().map_or(0, |corrections| corrections.cut.count())
    }

    /// Those of the site's `durations` that are of whole calls.
    pub(crate) fn whole(&self, durations: &Durations) -> Durations {
        self.0.iter().fold(durations.clone(), |all, corrections| all.without(&corrections.cut))
    }

    /// The latencies of the whole calls, given the site's `durations`.
    pub(crate) fn of(&self, durations: &Durations) -> Durations {
        let mut latencies = self.whole(durations);
        if let Some(corrections) = &self.0 {
            latencies = latencies.without(&corrections.polled);
            latencies.merge(&corrections.lives);
        }
        latencies
    }
}
