//! A program that puts an id in a name, as in `request 7`, makes a site of every call. Until there are
//! enough of those to fold, they are brought together here.

use std::borrow::Cow;

use nvtx_trace::{FastMap, Id, LabelId, enumerate};

use crate::base::{Durations, Site};
use crate::index::{SiteId, Sites, without_numbers};
use crate::ranges::{Examples, RangeSums};

/// The sites, in families. Each is known by its first site, and most have no other.
pub(super) struct Families<'a> {
    pub sites: &'a Sites,
    pub sums: &'a RangeSums,
    first_of: Vec<SiteId>,
    /// The sites of each family that has several.
    members: FastMap<SiteId, Vec<SiteId>>,
}

impl<'a> Families<'a> {
    pub(super) fn new(sites: &'a Sites, sums: &'a RangeSums) -> Self {
        let (mut firsts, mut members) = (FastMap::default(), FastMap::<_, Vec<_>>::default());
        let first_of = enumerate(&sums.sites).map(|(site, own): (SiteId, _)| {
            let (label, name) = (sites.label(site), sites.name(site));
            if own.durations.count() != 1 || !name.contains(|c: char| c.is_ascii_digit()) {
                return site;
            }
            let first =
                *firsts.entry((label.domain, label.file, label.line, without_numbers(name))).or_insert(site);
            if first != site {
                members.entry(first).or_insert_with(|| vec![first]).push(site);
            }
            first
        });
        Self { sites, sums, first_of: first_of.collect(), members }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = SiteId> {
        (0..self.first_of.len()).map(SiteId::new).filter(|&site| self.first_of[site] == site)
    }

    pub(super) fn of_site(&self, site: SiteId) -> SiteId {
        self.first_of[site]
    }

    pub(super) fn of(&self, label: LabelId) -> SiteId {
        self.of_site(self.sites.of(label))
    }

    pub(super) fn describe(&self, family: SiteId) -> Site {
        let mut site = self.sites.describe(family);
        if self.members.contains_key(&family) {
            site.name = without_numbers(&site.name);
        }
        site
    }

    pub(super) fn count(&self, family: SiteId) -> u64 {
        self.members
            .get(&family)
            .map_or_else(|| self.sums.sites[family].durations.count(), |all| all.len() as u64)
    }

    pub(super) fn latencies(&self, family: SiteId) -> Durations {
        let of = |site: SiteId| self.sums.sites[site].latencies.of(&self.sums.sites[site].durations);
        let mut all = of(family);
        self.members.get(&family).into_iter().flatten().skip(1).for_each(|&site| all.merge(&of(site)));
        all
    }

    pub(super) fn examples(&self, family: SiteId) -> Cow<'a, Examples> {
        let Some(members) = self.members.get(&family) else {
            return Cow::Borrowed(&self.sums.examples[family]);
        };
        let mut all = Examples::default();
        members.iter().flat_map(|&site| self.sums.examples[site].slowest()).for_each(|call| all.offer(&call));
        Cow::Owned(all)
    }
}
