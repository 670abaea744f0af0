//! The straggler as users get it, which reads as a sentence.

use std::fmt;

use nvtx_analysis::index::function_name;
use nvtx_analysis::{Cause, Site, tables};

use super::causes;
use super::names::in_range_at;
use super::units::{counted, time};

/// The rank that holds the others up, and what it spends more time on than they do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Straggler {
    /// Which [`Rank::rank`](tables::Rank::rank).
    pub rank: u32,
    /// Its machine.
    pub host: Option<String>,
    /// How much longer it takes than the median rank.
    pub behind_ns: u64,
    /// The cause, if the time is idle time or host code.
    pub cause: Option<Cause>,
    /// The range of that cause.
    pub range: Option<Site>,
    /// The kernel or kind of copy, if the time is GPU work.
    pub work: Option<String>,
    /// How much longer that takes than on the median rank.
    pub ns: u64,
    /// Some rank's records are missing or wrong.
    is_in_doubt: bool,
}

impl Straggler {
    pub(crate) fn new(
        tables::Straggler { rank, host, behind_ns, cause, range, work, ns, .. }: tables::Straggler,
        is_in_doubt: bool,
    ) -> Self {
        Self { rank, host, behind_ns, cause, range, work, ns, is_in_doubt }
    }
}

impl fmt::Display for Straggler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = self.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        write!(
            f,
            "Rank {}{host} is the straggler, {} behind the median rank: ",
            self.rank,
            time(self.behind_ns)
        )?;
        let what = match self.cause {
            Some(cause) => causes::phrase(cause),
            None => function_name(self.work.as_deref().unwrap_or("")),
        };
        let place = self.range.as_ref().map(in_range_at).unwrap_or_default();
        let doubt =
            if self.is_in_doubt { " That may be false, since records are missing or wrong." } else { "" };
        write!(f, "{what}{place} takes {} longer.{doubt}", time(self.ns))
    }
}

/// Which of so many ranks holds the others up, or that none does.
pub(crate) fn verdict_on_ranks(ranks: usize, straggler: Option<&Straggler>) -> String {
    match straggler {
        Some(straggler) => straggler.to_string(),
        None => format!("None of the {} holds the others up.", counted(ranks as u64, "rank")),
    }
}
