//! Turns the timings of several rounds, and what was recorded of them, into costs.

use std::collections::BTreeMap;

use nvtx_record::Workbench;
use nvtx_trace::list::Row;
use nvtx_trace::{Capture, Cost, Work, WorkKind};

use super::loops::{CHAIN, Inside, Timing, median};

/// Each loop's figures so far, by its name.
#[derive(Debug, Default)]
pub(super) struct Rounds(BTreeMap<&'static str, Figures>);

#[derive(Debug, Default)]
struct Figures {
    bare: Vec<f64>,
    recorded: Vec<f64>,
    inside: Vec<f64>,
}

impl Rounds {
    pub(super) fn add_bare(&mut self, timings: &[Timing]) {
        timings.iter().for_each(|timing| self.0.entry(timing.name).or_default().bare.push(timing.ns));
    }

    pub(super) fn add_recorded(&mut self, timings: &[Timing], capture: &Capture) {
        for timing in timings {
            let figures = self.0.entry(timing.name).or_default();
            figures.recorded.push(timing.ns);
            figures.inside.push(inside_ns(timing, capture));
        }
    }

    /// A line for each loop, with the figures of every round.
    pub(super) fn describe(&self) -> String {
        let line = |(name, Figures { bare, recorded, inside }): (&&str, &Figures)| {
            format!("{name:18} bare {bare:.0?}, recorded {recorded:.0?}, inside {inside:.0?}\n")
        };
        self.0.iter().map(line).collect()
    }

    /// The median of each figure.
    pub(super) fn costs(self) -> BTreeMap<&'static str, Cost> {
        let cost = |(name, Figures { bare, recorded, inside })| {
            let [bare_ns, recorded_ns, inside_ns] = [bare, recorded, inside].map(|ns| median(ns).max(0.0));
            (name, Cost { bare_ns, recorded_ns, inside_ns })
        };
        let mut costs: BTreeMap<_, _> = self.0.into_iter().map(cost).collect();
        if let (Some(single), Some(chain)) =
            (costs.get("graph_launch").copied(), costs.get_mut("graph_launch_node"))
        {
            let each = |chain: f64, single: f64| (chain - single).max(0.0) / f64::from(CHAIN - 1);
            *chain = Cost {
                bare_ns: each(chain.bare_ns, single.bare_ns),
                recorded_ns: each(chain.recorded_ns, single.recorded_ns),
                inside_ns: each(chain.inside_ns, single.inside_ns),
            };
        }
        costs
    }
}

/// The median length of the records that a loop made of its operation, or 0 if it made none.
fn inside_ns(timing: &Timing, capture: &Capture) -> f64 {
    let since_start = |ns: u64| ns.saturating_sub(capture.start_monotonic_ns);
    let time = since_start(timing.time.start)..since_start(timing.time.end);
    let work =
        capture.devices.iter().flat_map(|device| &device.work).filter(|work| time.contains(&work.start));
    let name = |work: &Work| &capture.strings[work.name];
    let is_whole_graph = |work: &Work| name(work).starts_with("CUDA graph ");
    let is_kernel = |work: &Work| name(work) == Workbench::KERNEL;
    let ns = |work: Work| work.interval().ns() as f64;
    match timing.inside {
        Inside::Nothing => 0.0,
        Inside::Calls(names) => {
            let calls = capture.threads.iter().flat_map(|thread| &thread.calls);
            let own = calls
                .filter(|call| time.contains(&call.start) && names.contains(&&capture.strings[call.name]));
            median(own.map(|call| call.interval().ns() as f64))
        }
        Inside::Kernels => median(work.filter(is_kernel).map(ns)),
        Inside::Copies => median(work.filter(|work| matches!(work.kind, WorkKind::Copy { .. })).map(ns)),
        Inside::Nodes => {
            let (whole, nodes): (Vec<_>, Vec<_>) = work.partition(is_whole_graph);
            // Half of the launches are of the graph of one node.
            let longest = whole.into_iter().map(ns).reduce(f64::max);
            longest.map_or_else(
                || median(nodes.into_iter().filter(is_kernel).map(ns)),
                |ns| ns / f64::from(CHAIN),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use nvtx_trace::{Call, Device, Interval, Thread};

    use super::*;

    fn timing(name: &'static str, ns: f64, inside: Inside) -> Timing {
        Timing { name, ns, time: Interval::new(1000, 2000), inside }
    }

    /// It starts at 1000 on the monotonic clock, and has one launch of a graph of three kernels of 20 ns.
    fn capture() -> Capture {
        let mut capture = Capture { start_monotonic_ns: 1000, ..Capture::default() };
        let [launch, other, kernel] =
            ["cuGraphLaunch", "cuStreamSynchronize", "spin"].map(|name| capture.intern(name));
        let calls = [(launch, 10, 50), (other, 50, 400), (launch, 1500, 1900)];
        let calls = calls.map(|(name, start, end)| Call { start, end, name, correlation: 1 });
        let work =
            [100, 130, 160].map(|start| Work { start, end: start + 20, name: kernel, ..Work::default() });
        capture.threads.push(Thread { calls: calls.into_iter().collect(), ..Thread::default() });
        capture.devices.push(Device { work: work.into_iter().collect(), ..Device::default() });
        capture
    }

    #[test]
    fn a_loop_has_only_its_own_records() {
        let inside = |inside| inside_ns(&timing("loop", 0.0, inside), &capture());
        let all = [Inside::Calls(&["cuGraphLaunch"]), Inside::Nodes, Inside::Copies];
        assert_eq!(all.map(inside), [40.0, 20.0, 0.0]);
    }

    #[test]
    fn a_wild_round_is_ignored_and_a_node_costs_what_it_adds_to_a_launch() {
        let mut rounds = Rounds::default();
        let round = |single, chain| {
            [("graph_launch", single), ("graph_launch_node", chain)]
                .map(|(name, ns)| timing(name, ns, Inside::Nothing))
        };
        for (single, chain) in [(2000.0, 1900.0), (90_000.0, 90_000.0), (2000.0, 1900.0)] {
            rounds.add_bare(&round(single, chain));
        }
        rounds.add_recorded(&round(5000.0, 204_000.0), &capture());
        let costs = rounds.costs();
        assert_eq!(costs["graph_launch"], Cost { bare_ns: 2000.0, recorded_ns: 5000.0, inside_ns: 0.0 });
        assert_eq!(costs["graph_launch_node"], Cost { bare_ns: 0.0, recorded_ns: 1000.0, inside_ns: 0.0 });
    }
}
