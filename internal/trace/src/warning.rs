//! What a capture says was lost, cut short or guessed. The renderer makes the sentences.

use nvtx_journal::Stop;
use nvtx_journal::ledger::Loss;
use nvtx_journal::wire::{Put, Take};

/// One figure of a [`Warning`], as a saved capture stores it.
trait Figure: Sized {
    fn write(&self, out: &mut Vec<u8>);
    fn read(input: &mut Take<'_>) -> Option<Self>;
}

impl Figure for u64 {
    fn write(&self, out: &mut Vec<u8>) {
        out.uint(*self);
    }

    fn read(input: &mut Take<'_>) -> Option<Self> {
        input.uint()
    }
}

impl Figure for u32 {
    fn write(&self, out: &mut Vec<u8>) {
        out.uint(*self);
    }

    fn read(input: &mut Take<'_>) -> Option<Self> {
        input.u32()
    }
}

impl Figure for String {
    fn write(&self, out: &mut Vec<u8>) {
        out.bytes(self.as_bytes());
    }

    fn read(input: &mut Take<'_>) -> Option<Self> {
        input.string()
    }
}

impl Figure for Stop {
    fn write(&self, out: &mut Vec<u8>) {
        out.uint(self.code());
    }

    fn read(input: &mut Take<'_>) -> Option<Self> {
        Self::from_code(input.uint()?)
    }
}

impl Figure for Loss {
    fn write(&self, out: &mut Vec<u8>) {
        out.uint(self.code());
    }

    fn read(input: &mut Take<'_>) -> Option<Self> {
        Self::from_code(input.u32()?)
    }
}

macro_rules! warnings {
    ($($(#[$doc:meta])* $code:literal => $variant:ident $({ $($field:ident: $type:ty),* })?,)*) => {
        /// Something that is wrong with a capture.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[expect(missing_docs, reason = "each variant's text explains its fields")]
        pub enum Warning {
            $($(#[$doc])* $variant $({ $($field: $type),* })?,)*
        }

        impl Warning {
            /// Writes its number, then its figures.
            pub(crate) fn write(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        out.uint($code as u64);
                        $($($field.write(out);)*)?
                    })*
                }
            }

            /// `None` if it is one that a later release added.
            pub(crate) fn read(input: &mut Take<'_>) -> Option<Self> {
                match input.uint()? {
                    $($code => Some(Self::$variant $({ $($field: Figure::read(input)?),* })?),)*
                    _ => None,
                }
            }
        }
    };
}

// The numbers are stored in files, so none is ever changed or reused.
warnings! {
    /// A `sentence` from whatever produced the events: the recorder, the sampler or an importer. These
    /// quote the system and other tools, and the analysis never acts on one.
    0 => Note { sentence: String },
    /// The file ends early, and the capture has what was whole in it.
    1 => Truncated,
    /// A saved file is damaged, and the capture has what came before the damage.
    2 => DamagedFromHereOn,
    /// Some chunks of a journal are damaged, and their events are missing.
    3 => DamagedInPart,
    /// `count` records were skipped, because they are of kinds that a later release added.
    4 => UnknownRecords { count: u64 },
    /// `count` ranges were still open when the recording ended.
    5 => OpenRanges { count: u64 },
    /// Recording ended before the program did, and at least `lost` events are missing. `max_bytes` was
    /// the limit on the journal's size.
    6 => StoppedEarly { cause: Stop, max_bytes: u64, lost: u64 },
    /// A process died with GPU records that it had not yet written.
    7 => AbnormalExit { pid: u32 },
    /// A process popped a range that it had not pushed, `count` times.
    8 => StrayPops { pid: u32, count: u64 },
    /// Nothing was recorded, because the range `name`, which recording was limited to, never opened.
    9 => RangeNeverOpened { name: String },
    /// Nothing was recorded, because the program ended before the delay did, or was silent after it.
    10 => EndedBeforeDelay,
    /// `count` chunks of a journal are missing, with their events. Ranges that were open then are cut short.
    11 => MissingChunks { count: u64 },
    /// The journal was read while a process still ran, and had GPU records that it had not yet written.
    12 => StillRunning { pid: u32 },
    /// `count` events could not be recorded, by the process `pid` and by at least `others` more.
    13 => EventsLost { cause: Loss, count: u64, pid: u32, others: u64 },
    /// `count` events of a GPU were left out, because they are in a `format` that is not understood.
    20 => UnreadWork { format: String, count: u64 },
    /// `count` pieces of work were left out, because their times are up to `most_ns` from the rest of the run.
    21 => WrongClock { count: u64, most_ns: u64 },
}

impl From<String> for Warning {
    fn from(sentence: String) -> Self {
        Self::Note { sentence }
    }
}

impl From<&str> for Warning {
    fn from(sentence: &str) -> Self {
        sentence.to_owned().into()
    }
}
