//! One thread's samples, which can be thinned without changing where the time went.

use nvtx_trace::Sample;

/// Samples whose times are on `CLOCK_MONOTONIC`, and whose stacks are the unwinder's paths.
#[derive(Default)]
pub(super) struct Series {
    pub(super) samples: Vec<Sample>,
    /// Running and blocked time that no kept sample stands for yet.
    owed: [u64; 2],
}

impl Series {
    /// Adds a sample and says whether it was kept. Of those shorter than `grain`, one is kept each
    /// time they add up to it, and stands for them all. Its chance is in proportion to its length.
    pub(super) fn push(&mut self, mut sample: Sample, grain: u64) -> bool {
        if sample.ns < grain {
            let owed = &mut self.owed[usize::from(sample.blocked)];
            *owed += sample.ns;
            if *owed < grain {
                return false;
            }
            *owed -= grain;
            sample.ns = grain;
        }
        self.samples.push(sample);
        true
    }

    /// Passes the samples so far through a coarser grain.
    pub(super) fn thin(&mut self, grain: u64) {
        for sample in std::mem::take(&mut self.samples) {
            self.push(sample, grain);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_each_stacks_share_of_the_time() {
        let mut seed = 7_u64;
        let mut random = |below: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % below
        };
        let (mut series, mut truth, mut grain) = (Series::default(), [0; 4], 0);
        for time in 0..200_000 {
            let stack = random(4) as u32;
            let ns = if stack < 2 { 1000 } else { 1 + random(200 << (3 * (stack - 2))) };
            truth[stack as usize] += ns;
            series.push(Sample { time, ns, stack, blocked: stack >= 2 }, grain);
            if series.samples.len() > 20_000 {
                grain = (grain * 2).max(1000);
                series.thin(grain);
            }
        }
        let mut kept = [0; 4];
        series.samples.iter().for_each(|sample| kept[sample.stack as usize] += sample.ns);
        assert!(series.samples.len() <= 20_000 && series.samples.is_sorted_by_key(|sample| sample.time));
        assert_eq!(kept.iter().sum::<u64>() + series.owed.iter().sum::<u64>(), truth.iter().sum());
        for (kept, truth) in kept.into_iter().zip(truth) {
            assert!(kept.abs_diff(truth) < truth / 8, "{kept} against {truth}");
        }
    }
}
