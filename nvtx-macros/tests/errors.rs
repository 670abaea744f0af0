//! The wording and place of each error. `TRYBUILD=overwrite` rewrites the expected text.

#[test]
fn misuse_gets_a_precise_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
