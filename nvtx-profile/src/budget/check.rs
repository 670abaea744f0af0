//! Records a test, and has the analysis judge it.

use std::marker::PhantomData;

use nvtx::__private::{OuterTool, outer_tool};
use nvtx_analysis::budget::{Budget, Verdict};
use nvtx_record::Options;
use nvtx_render::text::budget as words;
use nvtx_trace::Capture;

use super::{BudgetError, turn};
use crate::active::Active;

/// A check that is under way. It stays on its thread, whose ranges are the test's.
pub(super) struct Check<'a> {
    budget: &'a Budget,
    active: Active,
    thread: PhantomData<*const ()>,
}

impl<'a> Check<'a> {
    pub(super) fn start(budget: &'a Budget) -> Result<Self, BudgetError> {
        let options = Options { call_sites: cfg!(feature = "call-sites"), ..Options::default() };
        let active = turn::wait(&options, turn::PATIENCE).map_err(|why| unchecked(budget, &why))?;
        let check = Self { budget, active, thread: PhantomData };
        // Whoever runs a test under a profiler wants to see it run.
        if matches!(outer_tool(), OuterTool::None) {
            check.need_gpu()?;
        }
        Ok(check)
    }

    fn need_gpu(&self) -> Result<(), BudgetError> {
        match self.active.without_gpu() {
            Some(why) => Err(BudgetError::NoGpu { message: words::unchecked(&self.budget.range, why) }),
            None => Ok(()),
        }
    }

    pub(super) fn finish(self) -> Result<(), BudgetError> {
        self.need_gpu()?;
        let (budget, mut recording) = (self.budget, self.active.detach());
        if let Some(loss) = recording.stop_and_check() {
            return Err(unchecked(budget, &loss));
        }
        let capture = Capture::read(recording.finish().as_slice())
            .map_err(|error| unchecked(budget, &format!("The recording was lost: {error}.")))?;
        match judge(budget, capture) {
            Verdict::Kept => Ok(()),
            Verdict::Exceeded(excesses) => {
                Err(BudgetError::Exceeded { message: words::exceeded(&budget.range, &excesses) })
            }
            Verdict::Unknown(why) => {
                Err(BudgetError::Unchecked { message: words::unknown(&budget.range, &why) })
            }
        }
    }
}

fn judge(budget: &Budget, mut capture: Capture) -> Verdict {
    capture.finish();
    let verdict = budget.judge(&capture, nvtx_record::thread_id());
    // Naming frames reads the program's debug information, so a check that passes does without. The names give
    // the lines, and show which threads run other tests.
    #[cfg(feature = "call-sites")]
    if verdict != Verdict::Kept {
        nvtx_stacks::name_frames(&mut capture);
        return budget.judge(&capture, nvtx_record::thread_id());
    }
    verdict
}

fn unchecked(budget: &Budget, reason: &str) -> BudgetError {
    BudgetError::Unchecked { message: words::unchecked(&budget.range, reason) }
}
