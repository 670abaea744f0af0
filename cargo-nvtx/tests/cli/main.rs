//! Runs the `cargo-nvtx` executable as a user would.
#![cfg(target_os = "linux")]

#[cfg(target_arch = "x86_64")]
mod call_sites;
mod callers;
mod cargo;
mod cluster;
mod endings;
mod exec;
mod flight;
mod launchers;
mod memory;
mod ncu;
mod payloads;
mod peers;
mod report;
mod sampling;
mod sanitize;
mod server;
mod serving;
mod signals;
mod stand_in;
mod standby;
mod subject;
mod support;
mod unruly;
mod what_if;
