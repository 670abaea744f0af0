//! The HTML report in a real browser. The cases themselves are in `tests/web`.

mod captures;

use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use nvtx_kit_tests::{data, root, tools};
use nvtx_report::{Loader, Report};
use nvtx_trace::Capture;

fn browse(case: &str, page: impl FnOnce() -> String) {
    static ONE_BROWSER: Mutex<()> = Mutex::new(());
    let found = (tools::program("node"), tools::program("chromium"), tools::installed("web/node_modules"));
    let (Some(node), Some(chromium), Some(modules)) = found else { return };
    let file = format!("{}/{case}.html", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&file, page()).unwrap();
    let _turn = ONE_BROWSER.lock();
    let mut command = Command::new(node);
    command.arg(root().join("tests/web/browser.cjs")).arg(chromium).args([case, &file]);
    let run = command.env("NODE_PATH", modules).output().unwrap();
    print!("{}", String::from_utf8_lossy(&run.stdout));
    assert!(run.status.success(), "{file}: {}", String::from_utf8_lossy(&run.stderr));
}

fn recording() -> String {
    Report::load(data("nsys/copy-launch-copy.sqlite")).unwrap().to_html()
}

fn short_loop() -> String {
    Report::new(captures::short_loop()).to_html()
}

fn job() -> String {
    Report::load(data("promises/inputs/job.nvtx")).unwrap().to_html()
}

#[test]
fn a_finding_leads_to_its_gap_and_a_kernel_to_its_launch() {
    browse("pointer", recording);
}

#[test]
fn a_gap_leads_along_its_chain_of_waits_to_the_culprit() {
    browse("chain", || Report::load(data("waits/starved.nvtx.gz")).unwrap().to_html());
}

#[test]
fn the_keyboard_is_enough() {
    browse("keyboard", recording);
}

#[test]
fn tables_sort_and_the_theme_changes() {
    browse("tablesAndThemes", recording);
}

#[test]
fn a_step_or_a_stretch_has_its_busy_time_idle_time_and_causes() {
    browse("stepsAndStretches", short_loop);
}

#[test]
fn an_event_leads_to_its_ranges_line_and_figures_and_a_finding_to_a_typical_gap() {
    browse("eventsAndFindings", short_loop);
}

#[test]
fn the_address_holds_the_selection_and_a_bad_one_gives_the_plain_page() {
    browse("address", short_loop);
}

#[test]
fn search_counts_and_visits_every_match_in_both_directions() {
    browse("search", short_loop);
}

#[test]
fn up_and_down_follow_the_nesting_and_keys_work_from_anywhere() {
    browse("keysAnywhere", short_loop);
}

#[test]
fn queued_steps_keep_their_own_work_and_a_finding_about_a_busy_gpu_leads_to_it() {
    browse("hostRunsAhead", || Report::load(data("truths/exposed_copies.ours.nvtx.gz")).unwrap().to_html());
}

#[test]
fn every_row_leads_to_its_longest_instance_and_work_is_listed_by_gpu() {
    browse("everyRow", job);
}

#[test]
fn a_slow_call_and_its_culprit_lead_to_their_ranges() {
    browse("slowCalls", || Report::new(captures::server()).to_html());
}

#[test]
fn trees_collapse_and_a_narrow_dark_window_is_legible() {
    browse("layout", job);
}

#[test]
fn a_table_that_was_cut_sorts_to_its_true_top() {
    browse("cutTable", || Report::new(captures::many_rows()).to_html());
}

#[test]
fn several_inputs_list_their_work_by_gpu() {
    let inputs = [0, 1].map(|rank| data(&format!("promises/inputs/rank{rank}.nvtx")));
    let (report, one) = (Loader::new().load(&inputs).unwrap(), Report::load(&inputs[1]).unwrap());
    let page = report.to_html();
    let of_rank = |row: &&str| row.contains(" data-gpu>") && row.contains("rank 1");
    let rows: Vec<_> = page.split("<tr ").filter(of_rank).collect();
    assert_eq!(rows.len(), one.kernels().len() + one.copies().len());
    for kernel in one.kernels() {
        assert!(rows.iter().any(|row| row.contains(&format!("data-v={} ", kernel.total_ns))), "{kernel:?}");
    }
}

#[test]
fn the_title_is_the_main_process_and_not_a_helper() {
    let page = Report::new(captures::sampled(&[("sh", 2), ("train", 50), ("readlink", 1)])).to_html();
    assert!(page.contains("<title>train · nvtx-kit</title>"));
}

#[test]
fn hostile_names_stay_text() {
    browse("hostile", || Report::new(captures::hostile()).to_html());
}

#[test]
fn an_empty_capture_says_so() {
    browse("empty", || Report::new(Capture::default()).to_html());
}

#[test]
fn two_million_events_are_thinned_and_drawn_in_bounded_work() {
    browse("large", || Report::new(captures::long_loop(200_000)).to_html());
}

#[test]
fn a_notebook_gets_the_page_in_a_frame() {
    // What `evcxr_display` prints is read from a second run of this test.
    if env::var_os("AS_NOTEBOOK_CELL").is_some() {
        return Report::new(captures::hostile()).evcxr_display();
    }
    let mut cell = Command::new(env::current_exe().unwrap());
    let printed =
        cell.args(["a_notebook", "--nocapture"]).env("AS_NOTEBOOK_CELL", "1").output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    let mut block = printed.split_once("EVCXR_BEGIN_CONTENT text/html\n").unwrap().1.lines();
    let frame = block.next().unwrap();
    assert_eq!(block.next(), Some("EVCXR_END_CONTENT"));
    browse("notebook", || format!("<!doctype html><meta charset=utf-8>{frame}"));
}
