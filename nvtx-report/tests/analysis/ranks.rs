//! Many inputs as one report.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use nvtx_report::{Cause, ErrorKind, Filter, Loader, Report};
use tempfile::TempDir;

use crate::build::Run;

/// Ten steps of 1,000 ns on one rank. Whatever it saves in `load`, it waits in the collective.
fn add_rank(run: &mut Run, process: u32, rank: u32, load: u64, collective: &str) {
    run.on(process, 0).gpu(process as usize);
    for start in (0..10_000).step_by(1000) {
        run.range("step", start, start + 1000).range("load", start, start + load).launch(start + load, 300);
        run.call("cudaLaunchKernel", start + load + 10, start + load + 20).kernel(
            collective,
            start + load + 310,
            start + 1000,
        );
    }
    let host = run.text(&format!("node{}", rank / 8));
    let process = &mut run.capture.processes[process as usize];
    (process.rank, process.host) = (Some(rank), host);
}

fn save(runs: impl IntoIterator<Item = Run>) -> (TempDir, Vec<PathBuf>) {
    let folder = TempDir::new().unwrap();
    let paths = runs.into_iter().enumerate().map(|(index, run)| {
        let path = folder.path().join(index.to_string());
        run.report().save(&path).unwrap();
        path
    });
    let paths = paths.collect();
    (folder, paths)
}

#[test]
fn a_rank_that_lost_its_kernels_is_no_sure_straggler() {
    let (_folder, paths) = save((0..4).map(|rank| {
        let mut run = Run::new();
        add_rank(&mut run, 0, rank, 100, "ncclAllReduce");
        let work = &mut run.capture.devices[0].work;
        *work = work.iter().filter(|work| rank != 2 || !(1000..9000).contains(&work.start)).collect();
        run
    }));
    let report = Loader::new().load(&paths).unwrap();
    assert!(report.straggler().unwrap().to_string().contains("That may be false"), "{report}");
    assert!(
        report.warnings().iter().any(|warning| warning.starts_with("Rank 2: 16 of 20 launches")),
        "{report}"
    );
}

fn job(ranks: u32, slow: u32, collective: &str) -> (TempDir, Vec<PathBuf>) {
    save((0..ranks).rev().map(|rank| {
        let mut run = Run::new();
        add_rank(&mut run, 0, rank, if rank == slow { 600 } else { 100 + u64::from(rank % 3) }, collective);
        run
    }))
}

fn straggler(report: &Report) -> Option<(u32, Option<Cause>, &str)> {
    report.straggler().map(|it| (it.rank, it.cause, &*it.range.as_ref().unwrap().name))
}

#[test]
fn the_straggler_of_256_ranks_is_named_with_its_cause() {
    let (_folder, paths) = job(256, 137, "ncclDevKernel_AllReduce");
    let seen = AtomicUsize::new(0);
    let each = |_, report: &Report| {
        seen.fetch_add(report.gaps().count(), Ordering::Relaxed);
        Ok(())
    };
    let report = Loader::new().each(each).load(&paths).unwrap();
    assert_eq!(straggler(&report), Some((137, Some(Cause::Host), "load")));
    assert!(report.ranks().iter().map(|rank| rank.rank).eq(0..256));
    let load = report.range("load").unwrap();
    assert_eq!((load.count, load.median_ns, load.max_ns, report.tree()[1].count), (2560, 101, 600, 2560));
    assert_eq!((report.devices().len(), report.gaps().count(), seen.into_inner()), (256, 256 * 9, 256 * 9));
    let text = report.to_string();
    assert!(text.starts_with("Rank 137 on node17 is the straggler") && text.lines().count() < 120, "{text}");
    assert_eq!(report.save(&paths[0]).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_straggler_is_found_among_two_and_where_the_waiting_has_no_known_name() {
    for (ranks, slow, collective, found) in
        [(2, 1, "ncclKernel", true), (4, 2, "exchange", true), (4, 9, "ncclKernel", false)]
    {
        let (_folder, paths) = job(ranks, slow, collective);
        let report = Loader::new().load(&paths).unwrap();
        assert_eq!(straggler(&report), found.then_some((slow, Some(Cause::Host), "load")));
    }
}

#[test]
fn ranks_in_one_capture_are_compared_too() {
    let mut run = Run::new();
    (0..3).for_each(|rank| add_rank(&mut run, rank, rank, if rank == 1 { 600 } else { 100 }, "ncclKernel"));
    assert_eq!(straggler(&run.report()), Some((1, Some(Cause::Host), "load")));
}

#[test]
fn a_gpu_that_two_inputs_share_is_one_device() {
    let (_folder, paths) = save([5000, 5100].map(|zero| {
        let mut run = Run::new();
        run.range(&format!("from {zero}"), 0, 1100).launch(0, 100).launch(1000, 100);
        (run.capture.devices[0].uuid, run.capture.start_monotonic_ns) = (run.text("the-same"), zero);
        run
    }));
    let report = Loader::new().load(&paths).unwrap();
    let devices: Vec<_> = report.devices().iter().map(|device| (device.busy_ns, device.idle_ns)).collect();
    assert_eq!((devices, report.ranks().len()), (vec![(400, 800)], 2));
    assert_eq!(report.devices()[0].causes[0].range.as_ref().unwrap().name, "from 5000");

    // Alone, each input would be idle for 900 ns.
    let in_tree: Vec<_> =
        report.tree().iter().map(|node| (&*node.site.name, node.count, node.idle_ns)).collect();
    let in_table: Vec<_> =
        report.ranges().iter().map(|row| (&*row.site.name, row.count, row.idle_ns)).collect();
    assert_eq!(in_tree, [("from 5000", 1, 800), ("from 5100", 1, 0)]);
    assert_eq!(in_table, in_tree);
}

#[test]
fn a_capture_and_an_import_of_one_gpu_are_joined_by_the_wall_clock() {
    const NOW: u64 = 1_700_000_000_000_000_000;
    let devices = |import_start: u64| {
        // An import has no monotonic clock, and may not name its host.
        let (_folder, paths) =
            save([(NOW, 5000, "node0"), (import_start, 0, "")].map(|(unix, monotonic, host)| {
                let mut run = Run::new();
                run.launch(0, 100).launch(1000, 100);
                (run.capture.devices[0].uuid, run.capture.devices[0].host) =
                    (run.text("the-same"), run.text(host));
                (run.capture.start_unix_ns, run.capture.start_monotonic_ns) = (unix, monotonic);
                run
            }));
        let report = Loader::new().load(&paths).unwrap();
        report.devices().iter().map(|device| (device.busy_ns, device.idle_ns)).collect::<Vec<_>>()
    };
    assert_eq!(devices(NOW + 100), [(400, 800)]);
    assert_eq!(devices(NOW + 9000), [(200, 900), (200, 900)]);
}

#[test]
fn a_filter_may_miss_some_inputs_but_a_bad_input_is_an_error() {
    let (folder, mut paths) = save(["a", "b"].map(|name| Run::new().range(name, 0, 10).clone()));
    let only = |name| Loader::new().filter(Filter::new().range(name)).load(&paths);
    assert!(only("a").unwrap().warnings()[0].contains("left out 1 input"));
    assert_eq!(only("c").unwrap_err().kind(), ErrorKind::NotFound);
    paths.push(folder.path().join("absent"));
    assert_eq!(Loader::new().load(&paths).unwrap_err().path(), Some(&*paths[2]));
}
