//! Pushes and pops from a journal, against an oracle that keeps every range and searches for each pop's.

use nvtx_journal::{Details, Op, Record, SiteNumber};
use nvtx_trace::{Interval, Warning};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::journal_builder::{Stream, callsite, journal};
use crate::{read, seeded};

/// Something that a thread does `times` times, each taking `ns`.
#[derive(Clone, Debug)]
struct Step {
    ops: &'static [Op],
    domain: u32,
    times: usize,
    ns: u64,
}

prop_compose! {
    fn step()(
        ops in select(vec![&[Op::Push][..], &[Op::Pop], &[Op::Push, Op::Pop]]),
        domain in 0..2_u32,
        // The largest outlasts the reader's window of ranges, and a clock that stands still makes ties.
        times in select(vec![1, 1, 1, 2, 3, 40, 1100]),
        ns in 0..2_u64,
    ) -> Step {
        Step { ops, domain, times, ns }
    }
}

/// A range's times, its position among the pushes, and whether it is still open.
type Expected = (Interval, u64, bool);

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_pop_closes_the_innermost_range_of_its_domain_and_ranges_come_outer_first(steps in vec(step(), 1..25)) {
        let mut stream = Stream::new(1, 1, &[callsite("first", ""), callsite("second", "")]);
        stream.plain(Op::Mark, 0, 0);
        let (mut expected, mut time, mut stray) = (Vec::<(u32, Expected)>::new(), 0, 0);
        for Step { ops, domain, times, ns } in steps {
            for op in ops.repeat(times) {
                time += ns;
                if op == Op::Push {
                    let details = Details { task: expected.len() as u64, ..Details::default() };
                    stream.write(&Record::Detailed { op, site: SiteNumber(domain), time, details });
                    expected.push((domain, (Interval::new(time, time), details.task, true)));
                    continue;
                }
                stream.plain(op, domain, time);
                match expected.iter_mut().rfind(|(own, (.., is_open))| *own == domain && *is_open) {
                    Some((_, (interval, _, is_open))) => (interval.end, *is_open) = (time, false),
                    None => stray += 1,
                }
            }
            stream.start_chunk();
        }
        for (_, (interval, ..)) in expected.iter_mut().filter(|(_, (.., is_open))| *is_open) {
            interval.end = time;
        }
        expected.sort_by_key(|(_, (interval, ..))| interval.outer_first());

        let capture = read(&journal(&stream.chunks()));
        let ranges = &capture.threads[0].ranges;
        let in_order = ranges.iter().map(|range| Interval::new(range.start, range.end));
        prop_assert!(in_order.eq(expected.iter().map(|(_, (interval, ..))| *interval)));
        // Nothing is outer or inner among ranges that take no time, nor across domains.
        for domain in 0..2 {
            let actual = ranges.iter().filter(|range| range.label.0 == domain && range.start < range.end);
            let actual = actual.map(|range| (Interval::new(range.start, range.end), range.task, range.cut_short));
            let expected = expected.iter().filter(|(own, (interval, ..))| *own == domain && !interval.is_empty());
            prop_assert!(actual.eq(expected.map(|&(_, range)| range)));
        }
        let open = expected.iter().filter(|(_, (.., is_open))| *is_open).count() as u64;
        let warnings = [(open, Warning::OpenRanges { count: open }), (stray, Warning::StrayPops { pid: 101, count: stray })];
        let warnings: Vec<_> = warnings.into_iter().filter(|&(count, _)| count > 0).map(|(_, warning)| warning).collect();
        prop_assert_eq!(&capture.warnings, &warnings);
    }
}

/// Searching past the leaked ranges for each pop would take five thousand million steps.
#[test]
fn ranges_that_leak_in_one_domain_do_not_slow_the_pops_of_another() {
    const LEAKED: u64 = 100_000;
    let mut stream = Stream::new(1, 1, &[callsite("app", "step"), callsite("lib", "leaked")]);
    for step in 0..LEAKED {
        let time = step * 10;
        stream.plain(Op::Push, 0, time).plain(Op::Push, 1, time + 1).plain(Op::Pop, 0, time + 2);
        stream.plain(Op::Pop, 0, time + 3);
    }
    let capture = read(&journal(&stream.chunks()));
    let steps = capture.threads[0].ranges.iter().filter(|range| !range.cut_short);
    assert!(
        steps.map(|range| (range.start, range.end)).eq((0..LEAKED).map(|step| (step * 10, step * 10 + 2)))
    );
    assert_eq!(
        capture.warnings,
        [Warning::OpenRanges { count: LEAKED }, Warning::StrayPops { pid: 101, count: LEAKED }]
    );
}
