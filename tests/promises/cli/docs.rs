//! Output that the docs quote is what the checkout prints.

use std::fs;

use nvtx_kit_tests::root;

use crate::support::{EXECUTABLE, UPDATE_VARIABLE, cargo_nvtx, is_updating, stdout};

/// A quotation starts with this, the arguments, and [`OPENING`].
const MARKER: &str = "<!-- cargo nvtx ";
const OPENING: &str = " -->\n```text\n";
/// The last line of a quotation that has only the first lines of the output.
const CUT: &str = "  …\n";

/// The page, with each quotation as it should be.
fn with_current_output(page: &str) -> String {
    let mut pieces = page.split(MARKER);
    let mut current = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (arguments, rest) = piece.split_once(OPENING).unwrap();
        let (quoted, rest) = rest.split_once("```").unwrap();
        let mut output = stdout(cargo_nvtx(EXECUTABLE, arguments).env("COLUMNS", "100"), 0);
        if let Some(start) = quoted.strip_suffix(CUT) {
            output = output.split_inclusive('\n').take(start.lines().count()).chain([CUT]).collect();
        }
        current += &[MARKER, arguments, OPENING, &output, "```", rest].concat();
    }
    current
}

#[test]
fn quoted_output_is_current() {
    for name in [
        "README.md",
        "docs/guide/course.md",
        "docs/reference/report.md",
        "docs/guide/what-if.md",
        "docs/guide/memory.md",
    ] {
        let (path, page) = (root().join(name), fs::read_to_string(root().join(name)).unwrap());
        assert!(page.contains(MARKER), "{name} quotes nothing");
        let current = with_current_output(&page);
        if is_updating() {
            fs::write(path, current).unwrap();
        } else {
            assert!(page == current, "{name} is out of date; run again with {UPDATE_VARIABLE}=1");
        }
    }
}
