//! Decides what is kept when only part of a run is wanted: some domains, a stretch of time, or
//! the time inside a named range, which is called the trigger.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use nvtx_journal::Header;

use crate::os;
use crate::shelter::Locked;

/// `step` is the end of `step` and of `app::step`, but not of `substep`.
pub(crate) fn path_ends_in(name: &[u8], end: &[u8]) -> bool {
    name.strip_suffix(end).is_some_and(|path| path.is_empty() || path.ends_with(b"::"))
}

#[derive(Debug)]
pub(crate) struct Gate {
    domains: Vec<String>,
    /// The name of the ranges that open the gate.
    trigger: Option<String>,
    /// When it may be open, on `CLOCK_MONOTONIC`.
    window: Option<Range<u64>>,
    open_triggers: AtomicU32,
    /// The start/end ranges among the open triggers. Its lock also orders the gate's opening and closing.
    started: Mutex<BTreeSet<u64>>,
}

impl Gate {
    pub(crate) fn new(Header { options, start, .. }: &Header) -> Option<Self> {
        let window = Some(options.window()).filter(|window| *window != (0..u64::MAX));
        (window.is_some() || options.inside.is_some() || !options.domains.is_empty()).then(|| Self {
            domains: options.domains.clone(),
            trigger: options.inside.clone(),
            window: window
                .map(|window| start.ns.saturating_add(window.start)..start.ns.saturating_add(window.end)),
            open_triggers: AtomicU32::new(0),
            started: Mutex::default(),
        })
    }

    pub(crate) fn is_open(&self) -> bool {
        (self.trigger.is_none() || self.open_triggers.load(Ordering::Relaxed) > 0)
            && self.window.as_ref().is_none_or(|window| window.contains(&os::monotonic_ns()))
    }

    /// Whether its time is up, so that it will never open again.
    pub(crate) fn is_over(&self) -> bool {
        self.window.as_ref().is_some_and(|window| window.end <= os::monotonic_ns())
    }

    /// How long until time alone opens or closes the gate.
    pub(crate) fn next_change(&self) -> Option<Duration> {
        let (window, now) = (self.window.as_ref()?, os::monotonic_ns());
        [window.start, window.end]
            .into_iter()
            .find_map(|edge| edge.checked_sub(now))
            .map(Duration::from_nanos)
    }

    pub(crate) fn keeps(&self, domain: &[u8]) -> bool {
        self.is_open()
            && (self.domains.is_empty() || self.domains.iter().any(|kept| kept.as_bytes() == domain))
    }

    /// Whether a range of this name opens the gate.
    pub(crate) fn is_trigger(&self, name: &[u8]) -> bool {
        self.trigger.as_ref().is_some_and(|trigger| path_ends_in(name, trigger.as_bytes()))
    }

    /// A trigger opened. `id` is that of a start/end range. If this opens the gate, `on_open` is called.
    pub(crate) fn enter(&self, id: Option<u64>, on_open: impl FnOnce()) {
        let mut started = Locked::new(&self.started);
        started.extend(id);
        if self.open_triggers.fetch_add(1, Ordering::Relaxed) == 0 {
            on_open();
        }
    }

    /// A push/pop trigger closed, or the start/end range `id` did, which may not be a trigger. If this
    /// closes the gate, `on_close` is called.
    pub(crate) fn leave(&self, id: Option<u64>, on_close: impl FnOnce()) {
        if self.open_triggers.load(Ordering::Relaxed) == 0 {
            return;
        }
        let mut started = Locked::new(&self.started);
        if id.is_some_and(|id| !started.remove(&id)) {
            return;
        }
        if self.open_triggers.fetch_sub(1, Ordering::Relaxed) == 1 {
            on_close();
        }
    }
}
