//! When device memory is said to grow, how fast, and where.

use super::{MIB, STEP, from_start, growth, steps};
use crate::build::{Run, noise};

impl Run {
    /// Allocates in a range of its own, at a time within a step that `slot` sets.
    fn take(&mut self, range: &str, (step, slot): (u64, u64), address: u64, mib: u64) -> &mut Self {
        let start = step * STEP + 200 + slot * 20;
        self.range(range, start, start + 10).allocate(start + 5, address, mib * MIB)
    }

    fn give_back(&mut self, step: u64, address: u64, mib: u64) -> &mut Self {
        self.free(step * STEP + 50, address, mib * MIB)
    }
}

/// Steps that each keep so many MiB in `keep`.
fn keeping(mib: u64, count: u64) -> Run {
    let mut run = from_start(steps((0..count).map(|_| 0)));
    (0..count).for_each(|step| _ = run.take("keep", (step, 0), step, mib));
    run
}

/// The finding's rate, and its sentence on the place.
fn verdict(run: &mut Run) -> Option<String> {
    let report = run.report();
    let evidence = &growth(&report)?.evidence;
    Some(format!("{}. {}", evidence.split_once(" more")?.0, evidence.split_once(". ")?.1))
}

fn in_keep(mib: u64) -> Option<String> {
    Some(format!("{mib}.00 MiB. It is allocated in keep."))
}

fn nowhere(mib: u64) -> Option<String> {
    Some(format!("{mib}.00 MiB. Where is not known: no range or line is sure to account for it."))
}

#[test]
fn only_growth_that_keeps_up_to_the_end_is_a_leak() {
    let grows = |kept: &dyn Fn(u64) -> u64, count| {
        growth(&from_start(steps((0..count).map(kept))).report()).map(|found| found.evidence.clone())
    };
    for full_at in [1, 12, 50, 90, 97] {
        assert_eq!(grows(&|step| if step < full_at { MIB } else { 0 }, 100), None, "a cache of {full_at}");
    }
    assert_eq!(grows(&|step| 100 * MIB / (step + 1), 100), None, "a cache that misses less and less");
    assert_eq!(grows(&|_| MIB, 6), None, "too few steps");
    let after_warm_up = grows(&|step| if step < 10 { 100 * MIB } else { MIB }, 100).unwrap();
    assert!(after_warm_up.starts_with("1.00 MiB more is live on GPU 0 each step"), "{after_warm_up}");
    // This is how a caching allocator takes a leak of 4 MiB from CUDA.
    let in_segments = grows(&|step| if step % 5 == 0 { 20 * MIB } else { 0 }, 100).unwrap();
    assert!(in_segments.starts_with("4.00 MiB more is live on GPU 0 a step on average"), "{in_segments}");
}

#[test]
fn buffers_of_changing_sizes_that_outlive_their_steps_are_no_leak() {
    for seed in 0..100 {
        let sizes: Vec<_> = noise(seed, 100 * MIB).take(12 + usize::from(seed)).collect();
        let mut run = from_start(steps(sizes.iter().copied()));
        for (step, &bytes) in (0..).zip(&sizes) {
            run.free((step + 1) * STEP + 50, step, bytes);
        }
        assert_eq!(growth(&run.report()), None, "{seed}");
    }
}

#[test]
fn a_range_that_frees_what_it_takes_is_not_blamed() {
    let mut run = keeping(1, 40);
    assert_eq!(verdict(run.take("eval", (38, 1), 1000, 512).give_back(39, 1000, 512)), in_keep(1));
    for count in 36..48 {
        let mut run = keeping(1, count);
        for step in 0..count - 1 {
            let mib = 64 + step * 53 % 97;
            run.take("prefetch", (step, 1), 1000, mib).give_back(step + 1, 1000, mib);
        }
        assert_eq!(verdict(&mut run), in_keep(1), "{count}");
    }
}

#[test]
fn a_leak_that_no_range_keeps_up_has_no_place() {
    let spread = |run: &mut Run| {
        for (step, letter) in (0..40).zip(('a'..='t').cycle()) {
            run.take(&format!("part_{letter}"), (step, 2), 2000 + step, 1);
        }
    };
    let mut run = from_start(steps([0; 40]));
    spread(&mut run);
    assert_eq!(verdict(&mut run), nowhere(1));
    assert_eq!(verdict(run.take("workspace", (15, 1), 1000, 128)), nowhere(1));

    let mut run = keeping(4, 40);
    spread(&mut run);
    assert_eq!(verdict(&mut run).unwrap(), "5.00 MiB. At least 4.00 MiB of it is allocated in keep.");
    // Now `keep` only replaces blocks from before the recording.
    (0..40).for_each(|step| _ = run.give_back(step, 1000 + step, 4));
    assert_eq!(verdict(&mut run), nowhere(1));
}

#[test]
fn a_one_off_neither_hides_a_leak_nor_bends_its_rate() {
    for step in [3, 11, 15, 25, 35, 37] {
        for mib in [1, 4, 16, 64, 128, 4096] {
            let mut taken = keeping(4, 40);
            assert_eq!(verdict(taken.take("workspace", (step, 1), 1000, mib)), in_keep(4), "{step} {mib}");
            let mut freed = keeping(4, 40);
            freed.take("setup", (0, 1), 1001, mib).give_back(step, 1001, mib);
            assert_eq!(verdict(&mut freed), in_keep(4), "{step} {mib}");
            assert_eq!(verdict(freed.take("workspace", (20, 1), 1000, 32)), in_keep(4), "{step} {mib}");
            assert_eq!(verdict(keeping(4, 40).give_back(step, 1001, mib)), in_keep(4), "{step} {mib}");
        }
        assert_eq!(verdict(keeping(4, 40).take("keep", (step, 1), 1000, 128)), in_keep(4), "{step}");
    }
    let report = keeping(4, 40).take("workspace", (15, 1), 1000, 128).report();
    assert_eq!(
        growth(&report).unwrap().evidence,
        "4.00 MiB more is live on GPU 0 each step, with no sign of stopping: it rose by 152 MiB over 39 steps, \
         apart from other changes, and 284 MiB is live. It is allocated in keep."
    );
    let mut in_segments = from_start(steps((0..100).map(|step| if step % 5 == 0 { 20 * MIB } else { 0 })));
    assert!(verdict(in_segments.take("workspace", (52, 1), 1000, 30)).unwrap().starts_with("4.00 MiB"));
}

#[test]
fn memory_that_takes_the_place_of_other_memory_is_no_leak() {
    // Blocks from the start go as the cache fills, at each step or in lumps.
    for (every, workspace) in [1, 2, 5, 10, 13].into_iter().flat_map(|every| [(every, 0), (every, 128)]) {
        let mut run = keeping(4, 40);
        for step in (every..40).step_by(every as usize) {
            run.allocate(150, 1000 + step, 4 * every * MIB).give_back(step, 1000 + step, 4 * every);
        }
        assert_eq!(verdict(run.take("workspace", (15, 1), 2000, workspace)), None, "{every} {workspace}");
    }
    let mut at_once = keeping(4, 40);
    assert_eq!(verdict(at_once.take("setup", (0, 1), 1000, 160).give_back(35, 1000, 160)), None);

    // What is handed over was itself allocated after warm-up.
    let mut run = keeping(4, 40);
    (16..40).for_each(|step| _ = run.allocate(15 * STEP + 150, 1000 + step, 4 * MIB));
    (16..40).for_each(|step| _ = run.give_back(step, 1000 + step, 4));
    assert_eq!(verdict(&mut run), None);
}

#[test]
fn only_what_is_not_made_up_for_counts() {
    for (freed, expected) in [(1, 7), (6, 2)] {
        let mut run = keeping(8, 40);
        for step in 1..40 {
            run.allocate(150, 1000 + step, freed * MIB).give_back(step, 1000 + step, freed);
        }
        assert_eq!(verdict(run.take("workspace", (15, 1), 2000, 128)), in_keep(expected));
    }
}

#[test]
fn a_range_that_is_emptied_now_and_then_is_no_leak() {
    for every in [5, 12, 15, 20, 30] {
        let mut run = keeping(4, 40);
        (0..39 / every * every).for_each(|step| _ = run.give_back((step / every + 1) * every, step, 4));
        assert_eq!(verdict(&mut run), None, "{every}");
    }
}

#[test]
fn many_ranges_whose_buffers_overlap_are_no_leak() {
    for seed in 0..100 {
        let count = 30 + u64::from(seed) % 50;
        let (mut run, mut sizes) = (from_start(steps((0..count).map(|_| 0))), noise(seed, 100));
        for (step, slot) in (0..count).flat_map(|step| (0..10).map(move |slot| (step, slot))) {
            let (address, mib) = (step * 10 + slot, 1 + sizes.next().unwrap());
            run.take(&format!("part_{}", char::from(b'a' + slot as u8)), (step, slot), address, mib);
            run.free((step + 1) * STEP + 800, address, mib * MIB);
        }
        assert_eq!(verdict(&mut run), None, "{seed}");
    }
}
