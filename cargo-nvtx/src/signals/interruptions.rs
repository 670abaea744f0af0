//! Lets Ctrl-C end a wait, and not the process.

use std::thread;
use std::time::Duration;

use super::afterwards;
use super::inherited::Inherited;
use super::set::SignalSet;

const ENDINGS: SignalSet = SignalSet::of(&[libc::SIGINT, libc::SIGTERM, libc::SIGHUP]);

/// While it lives, the signals that ask a process to end are only noted. Later ones are handled as [`afterwards`] says.
pub(crate) struct Interruptions {
    has_come: bool,
}

impl Interruptions {
    /// No other thread may be running, since it would not block the signals.
    pub(crate) fn hold() -> Self {
        ENDINGS.without(Inherited::get().ignored).block();
        Self { has_come: false }
    }

    /// Sleeps, and says whether any has come by then.
    pub(crate) fn wait(&mut self, time: Duration) -> bool {
        thread::sleep(time);
        self.has_come |= ENDINGS.without(Inherited::get().ignored).take().count() > 0;
        self.has_come
    }
}

impl Drop for Interruptions {
    fn drop(&mut self) {
        afterwards::begin(self.has_come);
        Inherited::get().blocked.set_as_mask();
    }
}
