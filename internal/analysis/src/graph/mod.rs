//! Rebuilds what waits for what, and replays it without the profiler's costs or with a change.

mod public;

pub use self::public::{Change, PathKind, PathPart, Prediction, WhatIfError};
