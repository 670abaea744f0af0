//! A program written against the released API. It uses every documented item of the public crates, so it
//! stops compiling when one goes or changes. Add to it when the API grows, and never edit what is here.
//!
//! cargo-semver-checks cannot do this job: it does not follow the re-exports that `nvtx-report` is made of.
#![cfg(target_os = "linux")]
#![expect(dead_code, reason = "compiling is the check")]

mod annotate;
mod check;
mod macros;
mod profile;
mod report;
mod rows;
mod sys;
