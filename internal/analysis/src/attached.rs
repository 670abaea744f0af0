//! The categories and payloads that ranges and marks carry.

use nvtx_trace::{Capture, FastMap, Payload};

use super::paths::Paths;
use crate::Payloads;

pub(super) struct Attached {
    /// For each label, whether an event had it.
    used: Vec<bool>,
    /// For each site, the figures, and the time and value of the last payload.
    payloads: FastMap<u32, (Payloads, u64, Payload)>,
}

impl Attached {
    pub(super) fn new(capture: &Capture) -> Self {
        Self { used: vec![false; capture.labels.as_slice().len()], payloads: FastMap::default() }
    }

    #[inline]
    pub(super) fn add(&mut self, site: u32, label: u32, time: u64, payload: Option<Payload>) {
        self.used[label as usize] = true;
        if let Some(payload) = payload {
            self.add_payload(site, time, payload);
        }
    }

    fn add_payload(&mut self, site: u32, time: u64, payload: Payload) {
        let (all, latest, last) = self.payloads.entry(site).or_insert((Payloads::default(), time, payload));
        if time >= *latest {
            (*latest, *last) = (time, payload);
        }
        let number = match payload {
            Payload::Unsigned(value) => Some(value as f64),
            Payload::Signed(value) => Some(value as f64),
            Payload::Float(value) => Some(value).filter(|value| !value.is_nan()),
            Payload::Fields(_) => None,
        };
        all.include(&Payloads { count: 1, min: number, max: number, sum: number, last: String::new() });
    }

    pub(super) fn payloads(&self, capture: &Capture, site: u32) -> Option<Payloads> {
        let (all, _, last) = self.payloads.get(&site)?;
        Some(Payloads { last: payload_text(capture, *last), ..*all })
    }

    /// The sorted categories of each site that has any.
    pub(super) fn categories(&self, capture: &Capture, paths: &Paths) -> FastMap<u32, Vec<String>> {
        let mut sites: FastMap<u32, Vec<String>> = FastMap::default();
        for label in (0..self.used.len() as u32).filter(|&label| self.used[label as usize]) {
            if let Some(category) = super::owned(capture, capture.labels[label].category) {
                sites.entry(paths.site_of(label)).or_default().push(category);
            }
        }
        for categories in sites.values_mut() {
            categories.sort_unstable();
            categories.dedup();
        }
        sites
    }
}

impl Payloads {
    /// Adds another's figures; `last` stays.
    pub(crate) fn include(&mut self, other: &Self) {
        let join = |a: Option<f64>, b, both: fn(f64, f64) -> f64| a.into_iter().chain(b).reduce(both);
        self.count += other.count;
        self.min = join(self.min, other.min, f64::min);
        self.max = join(self.max, other.max, f64::max);
        self.sum = join(self.sum, other.sum, |a, b| a + b);
    }
}

pub(crate) fn payload_text(capture: &Capture, payload: Payload) -> String {
    match payload {
        Payload::Unsigned(value) => value.to_string(),
        Payload::Signed(value) => value.to_string(),
        Payload::Float(value) => format!("{value:?}"),
        Payload::Fields(json) => capture.strings[json].to_owned(),
    }
}
