//! Whatever was lost, cut short or guessed. Every format but CSV has a plain list of the sentences.

use nvtx_analysis::fields;
use nvtx_analysis::tables::columns::Records;

pub(super) fn records(warnings: &[String]) -> Records<'_> {
    Records::of(warnings, |warning| fields!["warning" => warning.as_str()])
}
