//! A list against a plain vector that is given the same rows.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Call, Str};

/// Several blocks of calls, each up to `disorder` from its place. Many share a key, and the
/// correlation id tells those apart.
fn calls() -> impl Strategy<Value = Vec<Call>> {
    let jitters = prop::collection::vec((any::<u16>(), 0..3u64), 0..5 * BLOCK_ROWS);
    (jitters, prop::sample::select(vec![1, 20, 700, 60_000])).prop_map(|(jitters, disorder)| {
        let call = |(index, (jitter, ns)): (u32, (u16, u64))| {
            let start = u64::from(index / 4) + u64::from(jitter) % disorder;
            Call { start, end: start + ns, name: Str::EMPTY, correlation: index }
        };
        (0..).zip(jitters).map(call).collect()
    })
}

fn sorted(mut calls: Vec<Call>) -> Vec<Call> {
    calls.sort_by_key(Call::key);
    calls
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn finishing_is_a_stable_sort(calls in calls(), cut in any::<prop::sample::Index>()) {
        let (first, second) = calls.split_at(cut.index(calls.len() + 1));
        let mut list: List<Call> = first.iter().copied().collect();
        list.append(second.iter().copied().collect());
        list.finish();
        prop_assert_eq!(list.len(), calls.len());
        prop_assert_eq!(list.extent(), calls.iter().map(Call::interval).reduce(Interval::hull));
        prop_assert!(list.iter().eq(sorted(calls)));
    }

    #[test]
    fn a_lookup_finds_what_a_binary_search_does(calls in calls(), times in prop::collection::vec(0..1500u64, 60)) {
        let list: List<Call> = calls.iter().copied().collect();
        let (calls, mut lookup) = (sorted(calls), list.lookup());
        for time in times {
            let index = calls.partition_point(|call| call.start < time);
            let mut place = lookup.find(|key| key.0 < time);
            prop_assert_eq!(lookup.before(place), calls[..index].last().copied());
            let following = std::iter::from_fn(|| lookup.next(&mut place));
            prop_assert!(following.take(1100).eq(calls[index..].iter().copied().take(1100)));
        }
    }

    #[test]
    fn an_iterator_skips_and_slices_as_a_vector_does(calls in calls(), strides in prop::collection::vec((0..1500usize, 0..200usize), 6)) {
        let (mut list, mut rest) = (List::new(), &calls[..]);
        // Unfinished, it has rows both packed and not. These keep the order in which they came.
        list.extend(calls.iter().map(|call| Call { start: 0, end: 0, ..*call }));
        let mut rows = list.iter();
        for (skipped, taken) in strides {
            prop_assert_eq!(rows.nth(skipped).map(|call| call.correlation), rest.get(skipped).map(|call| call.correlation));
            let (slice, after) = rest[rest.len().min(skipped + 1)..].split_at(taken.min(rest.len().saturating_sub(skipped + 1)));
            prop_assert!(rows.next_slice(taken).iter().map(|call| call.correlation).eq(slice.iter().map(|call| call.correlation)));
            rest = after;
            prop_assert_eq!(rows.len(), rest.len());
        }
    }

    #[test]
    fn within_keeps_the_rows_that_meet_the_time(calls in calls(), start in 0..600u64, ns in 1..900u64) {
        let (list, time): (List<Call>, _) = (calls.iter().copied().collect(), Interval::new(start, start + ns));
        let expected = sorted(calls).into_iter().filter(|call| time.meets(call.interval()));
        prop_assert!(list.within(time, |call| call).iter().eq(expected));
    }
}
