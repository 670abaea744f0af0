//! Finds which payloads are ids, and which other ranges carry them.
//!
//! Two payloads may be equal by chance, as a batch's size and a request's id are. So one match proves
//! nothing. A site carries another's ids only if most of its calls begin during a call with the same value.

use nvtx_trace::list::Row;
use nvtx_trace::{Capture, FastMap, FastSet, Interval, Payload, ProcessId, Range, enumerate};
use serde_json::Value;

use super::families::Families;
use crate::index::SiteId;
use crate::ranges::RangeCall;

/// A whole number below this is so common that one match of it says nothing.
const COMMON_NUMBERS: u64 = 256;

/// A value in a payload that could be an id: an integer or a string.
struct Entry {
    /// A bare number goes by `payload`, which is what it becomes if its range ends with fields.
    field: String,
    value: String,
}

fn entries(capture: &Capture, payload: Option<Payload>) -> Vec<Entry> {
    match payload {
        None | Some(Payload::Float(_)) => Vec::new(),
        Some(Payload::Fields(json)) => {
            let Ok(Value::Object(fields)) = serde_json::from_str(&capture.strings[json]) else {
                return Vec::new();
            };
            let entry = |(field, value)| match value {
                Value::String(value) if !value.is_empty() => Some(Entry { field, value }),
                Value::Number(number) if !number.is_f64() => Some(Entry { field, value: number.to_string() }),
                _ => None,
            };
            fields.into_iter().filter_map(entry).collect()
        }
        Some(number) => vec![Entry { field: "payload".to_owned(), value: number.to_text(&capture.strings) }],
    }
}

/// A way in which the calls of another family may carry an id.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Link {
    id_field: String,
    family: SiteId,
    field: String,
}

/// The ids of one family's calls.
pub(super) struct Ids<'a> {
    capture: &'a Capture,
    families: &'a Families<'a>,
    family: SiteId,
    /// The fields whose values hardly ever repeat.
    fields: Vec<String>,
    /// Whether each link that has been met holds.
    links: FastMap<Link, bool>,
}

/// The ids of one call.
pub(super) struct CallIds(Vec<Entry>);

impl CallIds {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> Ids<'a> {
    pub(super) fn new(capture: &'a Capture, families: &'a Families<'a>, family: SiteId) -> Self {
        let examples = families.examples(family);
        let mut values: FastMap<String, FastSet<(ProcessId, String)>> = FastMap::default();
        for call in examples.sample() {
            for Entry { field, value } in entries(capture, call.range.payload) {
                values.entry(field).or_default().insert((process_of(capture, &call), value));
            }
        }
        let sampled = examples.sample().count();
        let fields = values.into_iter().filter(|(_, values)| values.len() * 10 >= sampled * 9);
        Self {
            capture,
            families,
            family,
            fields: fields.map(|(field, _)| field).collect(),
            links: FastMap::default(),
        }
    }

    pub(super) fn exist(&self) -> bool {
        !self.fields.is_empty()
    }

    pub(super) fn of(&self, call: &Range) -> CallIds {
        let mut entries = entries(self.capture, call.payload);
        entries.retain(|entry| self.fields.contains(&entry.field));
        CallIds(entries)
    }

    /// Takes out of `ids` those that `other`, a call of the same family at the same time, has too.
    pub(super) fn drop_shared(&self, ids: &mut CallIds, other: &Range) {
        let others = self.of(other).0;
        ids.0.retain(|id| !others.iter().any(|other| (&other.field, &other.value) == (&id.field, &id.value)));
    }

    /// Whether a range of another family carries one of these ids, and not by chance.
    pub(super) fn carries(&mut self, range: &Range, ids: &CallIds) -> bool {
        let family = self.families.of(range.label);
        entries(self.capture, range.payload).iter().any(|entry| {
            ids.0.iter().filter(|id| id.value == entry.value).any(|id| {
                let link = Link { id_field: id.field.clone(), family, field: entry.field.clone() };
                let holds = self.links.get(&link).copied().unwrap_or_else(|| self.holds(&link));
                self.links.insert(link, holds);
                holds
            })
        })
    }

    /// Tries a link on the sample of the family that would carry the ids.
    fn holds(&self, link: &Link) -> bool {
        let value_of = |range: &Range, field: &str| {
            entries(self.capture, range.payload).into_iter().find(|it| it.field == field).map(|it| it.value)
        };
        let examples = self.families.examples(link.family);
        let probes = examples.sample().filter_map(|call| {
            Some((call.range.start, process_of(self.capture, &call), value_of(&call.range, &link.field)?))
        });
        let mut probes: Vec<_> = probes.collect();
        probes.sort_unstable();
        let instants: Vec<_> = probes.iter().map(|probe| probe.0).collect();
        let mut is_matched = vec![false; probes.len()];
        self.for_calls_open_at(&instants, |call| {
            let (process, id) = (process_of(self.capture, call), value_of(&call.range, &link.id_field));
            for (probe, is_matched) in probes.iter().zip(&mut is_matched) {
                *is_matched |= call.range.interval().contains(probe.0)
                    && (probe.1, Some(&probe.2)) == (process, id.as_ref());
            }
        });
        let matched: Vec<_> =
            probes.iter().zip(is_matched).filter(|(_, is)| *is).map(|(it, _)| &it.2).collect();
        let is_telling = |value: &&String| {
            *value != matched[0]
                || value.parse::<i64>().ok().is_none_or(|it| it.unsigned_abs() >= COMMON_NUMBERS)
        };
        matched.len() * 2 > probes.len() && matched.iter().any(is_telling)
    }

    /// Visits the family's calls that are open at any of these instants, which are in order.
    fn for_calls_open_at(&self, instants: &[u64], mut visit: impl FnMut(&RangeCall)) {
        let is_open = |range: &Range| {
            let next = instants.get(instants.partition_point(|&instant| instant < range.start));
            next.is_some_and(|&instant| instant < range.end)
        };
        let sums = self.families.sums;
        if sums.sites[self.family].lifetime_ns.is_some() {
            let own = sums.futures.iter().filter(|future| self.families.of_site(future.site) == self.family);
            own.filter(|future| is_open(&future.call.range)).for_each(|future| visit(&future.call));
        }
        let examples = self.families.examples(self.family);
        for is_span in [false, true] {
            if !examples.sample().any(|call| call.range.task == 0 && call.place.is_span == is_span) {
                continue;
            }
            for (id, thread) in enumerate(&self.capture.threads) {
                let list = if is_span { &thread.spans } else { &thread.ranges };
                for &instant in instants {
                    let open = list.within(Interval::new(instant, instant.saturating_add(1)), |range| range);
                    let own =
                        open.iter().filter(|it| it.task == 0 && self.families.of(it.label) == self.family);
                    own.for_each(|range| visit(&RangeCall::new(id, is_span, range)));
                }
            }
        }
    }
}

fn process_of(capture: &Capture, call: &RangeCall) -> ProcessId {
    capture.threads[call.place.thread].process
}
