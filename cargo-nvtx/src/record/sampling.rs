//! The options that turn sampling on.

use nvtx_stacks::{DEFAULT_RATE, RATES};

#[derive(Debug, clap::Args)]
pub(super) struct Sampling {
    /// Sample host stacks, to name the functions that keep the GPU waiting
    #[arg(long)]
    sample: bool,
    /// Samples a second; implies --sample [default: 1009]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(i64::from(*RATES.start())..=i64::from(*RATES.end())))]
    sample_rate: Option<u32>,
}

impl Sampling {
    pub(super) fn rate(&self) -> Option<u32> {
        self.sample_rate.or(self.sample.then_some(DEFAULT_RATE))
    }
}
