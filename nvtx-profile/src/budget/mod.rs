//! Limits on the CUDA calls that a range makes, for tests.

mod check;
mod error;
mod turn;

use std::future::IntoFuture;

use nvtx_analysis::budget::{self, Limited, Threads};

use self::check::Check;
pub use self::error::BudgetError;

/// What each call of a range may ask of CUDA. Counts do not jitter as times do, so a test can hold them.
///
/// ```no_run
/// # struct Model;
/// # impl Model { fn load() -> Self { Self } fn decode(&self) {} }
/// use nvtx_profile::Budget;
///
/// let budget = Budget::new("decode").no_syncs().no_allocations().no_pageable_copies().max_launches(12);
/// budget.warm_up(1).assert(|| {
///     let model = Model::load();
///     (0..10).for_each(|_| model.decode());
/// });
/// ```
///
/// Only the range is judged, so the closure may also set up and wait for results. Checks on several threads take
/// turns, so tests that do all their GPU work inside the closure never disturb each other.
///
/// A budget passes only if the range ran and is known to have kept it.
#[derive(Clone, Debug)]
#[must_use = "a budget does nothing until `assert` or `check` is called"]
pub struct Budget(budget::Budget);

impl Budget {
    /// A budget with no limits yet, for the range of this name. Unless a range has just this name, `step` also
    /// finds `app::step<f32>`.
    pub fn new(range: impl Into<String>) -> Self {
        Self(budget::Budget { range: range.into(), ..Default::default() })
    }

    /// Forbids waiting for the GPU: synchronising a device, a stream or an event, a blocking copy to or from the
    /// host, any copy into pageable memory, and a free that is not asynchronous. Polling is allowed.
    pub fn no_syncs(self) -> Self {
        self.limit(Limited::Syncs, 0)
    }

    /// Forbids allocating device, managed or pinned memory through CUDA, from a pool too. The heap is not limited.
    pub fn no_allocations(self) -> Self {
        self.limit(Limited::Allocations, 0)
    }

    /// Forbids copying to or from host memory that is not pinned, such as a `Vec`.
    pub fn no_pageable_copies(self) -> Self {
        self.limit(Limited::PageableCopies, 0)
    }

    /// Allows each call of the range this many launches. That of a whole graph is one.
    pub fn max_launches(self, launches: u64) -> Self {
        self.limit(Limited::Launches, launches)
    }

    /// Leaves out the range's first `calls` calls, in which a library may allocate and tune. The default is 0.
    pub fn warm_up(self, calls: u32) -> Self {
        Self(budget::Budget { warm_up: calls as usize, ..self.0 })
    }

    /// Says whether the process's other threads work for the range. By default that is [`Threads::Unknown`].
    pub fn threads(self, threads: Threads) -> Self {
        Self(budget::Budget { threads, ..self.0 })
    }

    fn limit(mut self, limited: Limited, most: u64) -> Self {
        self.0.limits.insert(limited, most);
        self
    }

    /// Runs `work`, and returns its value.
    ///
    /// # Panics
    /// With the offending lines, if the range broke the budget. Also if that could not be checked, as with no GPU.
    #[track_caller]
    pub fn assert<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.check(work) {
            Ok(value) => value,
            Err(error) => panic!("{error}"),
        }
    }

    /// Does what [`assert`](Self::assert) does, with an error in place of the panic.
    ///
    /// ```
    /// use nvtx_profile::{Budget, BudgetError};
    ///
    /// match Budget::new("decode").no_syncs().check(|| ()) {
    ///     Err(BudgetError::NoGpu { message, .. }) => eprintln!("skipped: {message}"),
    ///     other => assert!(other.unwrap_err().to_string().contains("It never ran")),
    /// }
    /// ```
    ///
    /// # Errors
    /// Unless the range is known to have kept the budget. If nothing can be recorded, `work` does not run, unless
    /// another profiler is there to see it.
    pub fn check<T>(&self, work: impl FnOnce() -> T) -> Result<T, BudgetError> {
        let check = Check::start(&self.0)?;
        let value = work();
        check.finish().map(|()| value)
    }

    /// Does what [`check`](Self::check) does, in an async test. It blocks its thread as it begins and ends, and is
    /// not `Send`, since the ranges on its thread are the ones that are taken to be the test's.
    ///
    /// ```compile_fail
    /// fn spawn(_: impl Future + Send) {}
    /// spawn(nvtx_profile::Budget::new("serve").no_syncs().check_async(async {}));
    /// ```
    ///
    /// # Errors
    /// As for [`check`](Self::check).
    pub async fn check_async<T>(&self, work: impl IntoFuture<Output = T>) -> Result<T, BudgetError> {
        let check = Check::start(&self.0)?;
        let value = work.await;
        check.finish().map(|()| value)
    }
}
