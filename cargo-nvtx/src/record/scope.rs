//! The options that choose what a recording keeps.

use std::time::Duration;

use nvtx_record::Options;
use nvtx_trace::Capture;

use crate::values;

#[derive(Debug, Default, PartialEq, clap::Args)]
pub(super) struct Scope {
    /// Keep only the ranges and marks of this domain; may be repeated
    #[arg(long, value_name = "NAME")]
    domain: Vec<String>,
    /// Record only while a range of this name is open
    #[arg(long, value_name = "RANGE")]
    inside: Option<String>,
    /// Start recording after this long, such as 2s or 500ms
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    delay: Option<Duration>,
    /// Stop recording after this long, and report. The program runs on
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    duration: Option<Duration>,
    #[command(flatten)]
    pub(super) detail: Detail,
    /// Stop recording at this size, such as 500M or 8G
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub(super) max_size: Option<u64>,
}

// The options that decide what recording costs. A doc comment here would replace the command's own help.
#[derive(Debug, Default, PartialEq, clap::Args)]
pub(super) struct Detail {
    /// Leave out CUDA API calls: launches cost less, but gaps get no cause
    #[arg(long)]
    no_api_calls: bool,
    /// Also record the calls that only read state, such as cudaGetDevice
    #[arg(long, conflicts_with = "no_api_calls")]
    all_calls: bool,
    /// Find the source line of every launch, copy, wait and allocation
    #[arg(long, conflicts_with = "no_api_calls")]
    call_sites: bool,
    /// Time each node of a CUDA graph, or each launch whole, which slows it far less
    #[arg(long, value_name = "HOW", value_enum, default_value_t = Graphs::Nodes)]
    graphs: Graphs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
enum Graphs {
    #[default]
    Nodes,
    Whole,
}

impl Detail {
    /// The same options, for another process's command line.
    pub(super) fn flags(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            (self.no_api_calls, "--no-api-calls"),
            (self.all_calls, "--all-calls"),
            (self.call_sites, "--call-sites"),
            (self.graphs == Graphs::Whole, "--graphs=whole"),
        ];
        flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag))
    }

    pub(super) fn options(&self) -> Options {
        Options {
            api_calls: !self.no_api_calls,
            all_calls: self.all_calls,
            call_sites: self.call_sites,
            whole_graphs: self.graphs == Graphs::Whole,
            ..Options::default()
        }
    }
}

impl Scope {
    pub(super) fn options(&self) -> Options {
        Options {
            domains: self.domain.clone(),
            inside: self.inside.clone(),
            delay: self.delay.unwrap_or_default(),
            duration: self.duration,
            max_bytes: self.max_size.unwrap_or(Options::default().max_bytes),
            ..self.detail.options()
        }
    }

    pub(super) fn chooses_ranges(&self) -> bool {
        self.inside.is_some() || !self.domain.is_empty()
    }

    /// Warns of each `--domain` that kept nothing, since a misspelt one looks like a quiet program.
    pub(super) fn warn_of_unused_domains(&self, capture: &mut Capture) {
        for domain in &self.domain {
            if capture.labels.as_slice().iter().all(|label| &capture.strings[label.domain] != domain) {
                let hint = if domain.contains('-') { " A crate's domain has `_` for each `-`." } else { "" };
                capture.warn(format!("Nothing was recorded in the domain `{domain}`.{hint}"));
            }
        }
    }
}
