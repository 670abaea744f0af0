//! Walks up the tree of processes.

use std::{fs, iter};

/// Bounds the walk, in which a reused id could make a cycle.
const MAX_ANCESTORS: usize = 64;

/// A process, its parent, and so on.
pub fn ancestry(pid: u32) -> impl Iterator<Item = u32> {
    iter::successors(Some(pid), |pid| parent_of(&pid.to_string())).take(MAX_ANCESTORS)
}

/// This process's parent, and so on, by their ids in `/proc`, which may be of another namespace than ours.
pub(crate) fn own_ancestors() -> impl Iterator<Item = u32> {
    parent_of("self").into_iter().flat_map(ancestry)
}

fn parent_of(process: &str) -> Option<u32> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let parent = String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
    parent.filter(|&parent| parent != 0)
}
