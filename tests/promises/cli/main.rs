//! Holds `cargo nvtx` to what has been released: its flags, its keys and columns, its reports, and its
//! ability to work with programs and files of another release. `CONTRIBUTING.md` says how to update them.
//!
//! These tests use only the executable and the public API, so they pass unchanged on the release itself.
#![cfg(target_os = "linux")]

mod cases;
mod compare;
mod corpus;
mod docs;
mod flags;
mod packages;
mod releases;
mod schemas;
mod snapshot;
mod subject;
mod support;
mod tables;
