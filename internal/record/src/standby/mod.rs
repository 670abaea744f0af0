//! Recording on demand, and the flight recorder.
//!
//! `cargo nvtx … --standby` makes a *board*: a file in memory, which every process under it maps. The file has no
//! name but its descriptor's, in `/proc`, so only the same user can open it. Nobody ever waits for a lock in it, so
//! any process may die at any time.
//!
//! | module | job |
//! | --- | --- |
//! | `board` | the layout of that file |
//! | `request` | how a capture is asked for, and how each process answers |
//! | `agent` | the thread of each process that does so |
//! | `capture`, `cuda` | that process's part in a capture; attaching to CUPTI for it |
//! | `names` | the names that a program gives between captures |
//! | `ring` | the last seconds of ranges |
//! | `watch`, `timers` | the range that is watched, and how a thread times it |
//! | `handle` | all of that, as `cargo nvtx` sees it |

mod agent;
mod board;
mod capture;
mod cuda;
mod handle;
mod names;
mod request;
mod ring;
mod timers;
mod watch;

pub(crate) use agent::{cuda_started, is_on, start, start_thread};
pub use handle::Standby;
pub(crate) use names::{keep_name, stream_number};
pub use request::{Asking, Member, Stage};
pub(crate) use ring::{Lease, Ring};
pub(crate) use timers::Timers;
pub use watch::{SlowCall, Trigger};

/// The environment variable that gives the injected recorder the path of the board.
pub const STANDBY_VARIABLE: &str = "NVTX_KIT_STANDBY";
