//! The memory that CUPTI writes its records into.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{hint, mem};

use crate::lock;

/// CUPTI times nothing that follows unfinished work in the same buffer, so a small one keeps little hidden. At
/// this size that is a dozen launches, and changing buffers is still too rare to slow them.
pub(super) const BUFFER_BYTES: usize = 4096;
const BUFFER_WORDS: usize = BUFFER_BYTES / 8;
/// How many buffers are allocated together.
const SLAB_BUFFERS: usize = 256;
/// How many wait, zeroed and in memory, when a recording starts.
const LEAST_SPARE: usize = 8 * SLAB_BUFFERS;
const MOST_SPARE: usize = 64 * SLAB_BUFFERS;

/// A piece of a slab. Its words are atomic, because they are read while CUPTI writes others.
#[derive(Debug)]
pub(super) struct Buffer {
    slab: Arc<[AtomicU64]>,
    first_word: usize,
}

impl Buffer {
    pub(super) fn words(&self) -> &[AtomicU64] {
        &self.slab[self.first_word..][..BUFFER_WORDS]
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.words().as_ptr().cast_mut().cast()
    }
}

#[derive(Debug)]
struct Pool {
    spare: Vec<Buffer>,
    newly_lent: Vec<Buffer>,
}

/// A launch may wait for this lock, so nothing slow is done under it.
static POOL: Mutex<Pool> = Mutex::new(Pool { spare: Vec::new(), newly_lent: Vec::new() });

impl Pool {
    fn grow(&mut self) {
        let slab: Arc<[_]> = (0..SLAB_BUFFERS * BUFFER_WORDS).map(|_| AtomicU64::new(0)).collect();
        let buffer = |index| Buffer { slab: slab.clone(), first_word: index * BUFFER_WORDS };
        self.spare.extend((0..SLAB_BUFFERS).rev().map(buffer));
    }
}

/// Makes buffers ahead of time, so that the first launches need not.
pub(in crate::gpu) fn prepare() {
    let mut pool = lock(&POOL);
    while pool.spare.len() < LEAST_SPARE {
        pool.grow();
    }
    // Pages that are merely allocated as zeros fault when they are first written.
    pool.spare.iter().for_each(|buffer| hint::black_box(&buffer.words()[0]).store(0, Relaxed));
}

/// The start of a zeroed buffer, which [`take_newly_lent`] then gives.
pub(super) fn lend() -> *mut u8 {
    let mut pool = lock(&POOL);
    loop {
        if let Some(buffer) = pool.spare.pop() {
            let start = buffer.start();
            pool.newly_lent.push(buffer);
            return start;
        }
        pool.grow();
    }
}

/// The buffers that were lent since the last call, oldest first.
pub(super) fn take_newly_lent() -> Vec<Buffer> {
    mem::take(&mut lock(&POOL).newly_lent)
}

/// Takes back a buffer that CUPTI is done with.
pub(super) fn recycle(buffer: Buffer) {
    buffer.words().iter().for_each(|word| word.store(0, Relaxed));
    let mut pool = lock(&POOL);
    if pool.spare.len() < MOST_SPARE {
        pool.spare.push(buffer);
    }
}

/// Frees the spare buffers.
pub(super) fn empty() {
    lock(&POOL).spare = Vec::new();
}
