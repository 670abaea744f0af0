//! The default text of recordings from real GPUs.

use std::fs;

use nvtx_kit_tests::data;
use nvtx_report::{Layout, Report};

#[test]
fn it_fits_fifty_lines_and_says_no_advice_twice() {
    let folders =
        ["findings", "nsys", "pytorch", "steps", "waits"].map(|folder| fs::read_dir(data(folder)).unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let frameworks = ["resnet_training", "bert_latency", "burn_mlp"]
        .map(|name| data(&format!("truths/{name}.ours.nvtx.gz")));
    for file in
        files.filter(|file| file.extension().is_some_and(|extension| extension != "txt")).chain(frameworks)
    {
        let report = Report::load(&file).unwrap();
        for width in [80, 120] {
            let text = report.to_text(&Layout::new().width(width));
            assert!(text.lines().count() <= 50 || report.devices().len() > 1, "{}:\n{text}", file.display());
        }
        for layout in [Layout::new(), Layout::new().full(true)] {
            let text = report.to_text(&layout.width(10_000));
            let sentences = report.findings().iter().flat_map(|found| found.advice.split_inclusive(". "));
            let repeated = sentences.map(str::trim_end).find(|sentence| text.matches(sentence).count() > 1);
            assert_eq!(repeated, None, "{}", file.display());
        }
    }
}
