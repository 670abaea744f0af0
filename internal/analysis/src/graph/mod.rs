//! Stage 6: rebuilds what waits for what, and replays it without the profiler's costs or with a change.
//!
//! `stretch` chooses a part of the run, `load` reads it, and `build` makes its graph, the `model`.
//! `unprofiled` and `fixes` change the graph's times, and `replay` works out what a step then takes.
//! `estimate` turns that into figures for the whole run. `docs/internals/replay.md` has the method.

mod build;
mod capacity;
mod costs;
mod critical;
mod estimate;
mod faults;
mod fixes;
mod load;
mod model;
mod public;
mod replay;
mod replayer;
mod stretch;
mod subject;
mod unprofiled;
mod waste;
mod what_if;

pub(crate) use self::estimate::Estimate;
pub(crate) use self::fixes::{Fix, Whose, Within};
pub use self::public::{Change, PathKind, PathPart, Prediction, WhatIfError};
pub(crate) use self::subject::Subject;
pub(crate) use self::waste::{Waste, WasteKind};
pub(crate) use self::what_if::what_if;
