//! The categories and payloads that ranges and marks carry.

use std::sync::Arc;

use nvtx_trace::{Capture, FastMap, LabelId, Payload, Str, Strings};

use crate::index::{SiteId, Sites};

/// The values attached to the events of one site.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Payloads {
    /// How many events carried one.
    pub count: u64,
    /// The least number, if any payload was a number. Of NCCL's payloads, that is the message's size in bytes.
    pub min: Option<f64>,
    /// The greatest number.
    pub max: Option<f64>,
    /// The sum of the numbers.
    pub sum: Option<f64>,
    /// The last payload, exactly: a number, or the JSON object of a structured one.
    pub last: String,
}

impl Payloads {
    /// Adds another's figures; `last` stays.
    fn add(&mut self, other: &Self) {
        let join = |a: Option<f64>, b, both: fn(f64, f64) -> f64| a.into_iter().chain(b).reduce(both);
        self.count += other.count;
        self.min = join(self.min, other.min, f64::min);
        self.max = join(self.max, other.max, f64::max);
        self.sum = join(self.sum, other.sum, |a, b| a + b);
    }

    /// The same for rows that may have none.
    pub(crate) fn merge(sum: &mut Option<Self>, other: Option<Self>) {
        match (sum.as_mut(), other) {
            (Some(sum), Some(other)) => sum.add(&other),
            (Some(_), None) => {}
            (None, other) => *sum = other,
        }
    }
}

/// What the events of each site carried.
pub(crate) struct Attachments {
    strings: Arc<Strings>,
    /// For each label, whether an event had it. Categories are in the labels.
    is_used: Vec<bool>,
    /// For each site, the figures, and the time and value of the last payload.
    payloads: FastMap<SiteId, (Payloads, u64, Payload)>,
}

impl Attachments {
    pub(crate) fn new(capture: &Capture) -> Self {
        Self {
            strings: capture.strings.clone(),
            is_used: vec![false; capture.labels.count()],
            payloads: FastMap::default(),
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, site: SiteId, label: LabelId, time: u64, payload: Option<Payload>) {
        self.is_used[label] = true;
        if let Some(payload) = payload {
            self.add_payload(site, time, payload);
        }
    }

    fn add_payload(&mut self, site: SiteId, time: u64, payload: Payload) {
        let (all, latest, last) = self.payloads.entry(site).or_insert((Payloads::default(), time, payload));
        if time >= *latest {
            (*latest, *last) = (time, payload);
        }
        let number = match payload.number(&self.strings).unwrap_or(payload) {
            Payload::Fields(json) => message_size(&self.strings[json]),
            number => number.to_f64().filter(|value| !value.is_nan()),
        };
        all.add(&Payloads { count: 1, min: number, max: number, sum: number, last: String::new() });
    }

    pub(crate) fn payloads(&self, capture: &Capture, site: SiteId) -> Option<Payloads> {
        let (all, _, last) = self.payloads.get(&site)?;
        Some(Payloads { last: last.to_text(&capture.strings), ..*all })
    }

    /// The sorted categories of each site that has any.
    pub(crate) fn categories(&self, capture: &Capture, sites: &Sites) -> FastMap<SiteId, Vec<String>> {
        let used =
            capture.labels.iter().filter(|&(id, label)| self.is_used[id] && label.category != Str::EMPTY);
        let mut pairs: Vec<_> =
            used.map(|(id, label)| (sites.of(id), &capture.strings[label.category])).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let names = |pairs: &[(SiteId, &str)]| pairs.iter().map(|&(_, name)| name.to_owned()).collect();
        pairs.chunk_by(|a, b| a.0 == b.0).map(|pairs| (pairs[0].0, names(pairs))).collect()
    }
}

/// The size of the message, if this is one of NCCL's payloads.
fn message_size(json: &str) -> Option<f64> {
    let (_, rest) = json.split_once("\"Message size [bytes]\"")?;
    let mut value = rest.trim_start().strip_prefix(':')?.trim_start().split(|c: char| !c.is_ascii_digit());
    value.next()?.parse().ok()
}
