//! The options that choose the part of a run to report on.

use std::time::Duration;

use nvtx_report::Filter;

use crate::values;

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Narrowing")]
pub(crate) struct Narrow {
    /// Only what happened inside this range. Its leading path and generic arguments are optional
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
    /// Only from this time on, such as 2s or 500ms from the capture's start
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    since: Option<Duration>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    until: Option<Duration>,
    /// Only the GPU with this CUDA ordinal
    #[arg(long, value_name = "ID")]
    device: Option<u32>,
    /// Only this process
    #[arg(long, value_name = "PID")]
    process: Option<u32>,
    /// Leave out what came before the first steady step
    #[arg(long)]
    skip_warm_up: bool,
}

impl Narrow {
    pub(crate) fn filter(&self) -> Filter {
        let filter = Filter::new().skip_warm_up(self.skip_warm_up);
        let filter = self.range.iter().fold(filter, Filter::range);
        let filter = self.since.into_iter().fold(filter, Filter::since);
        let filter = self.until.into_iter().fold(filter, Filter::until);
        let filter = self.device.into_iter().fold(filter, Filter::device);
        self.process.into_iter().fold(filter, Filter::process)
    }

    pub(crate) fn keeps_all(&self) -> bool {
        self.filter() == Filter::new()
    }
}
