//! Some profilers write a GPU as if it were a process, which only its name gives away. XLA's streams are read
//! as work. Other such tracks are left out with a warning, since as ranges they would say that no GPU ran.

use std::collections::BTreeMap;
use std::mem;

use nvtx_trace::{FastMap, List, Strings};

use super::event::Role;
use super::records::{Record, ThreadRecords, Trace, WorkRecord};
use crate::builder::{Builder, volume};

/// XLA names the call that launches a kernel after the kernel.
const LAUNCH: &str = "LaunchKernel";

/// What a process of the trace stands for.
#[derive(Clone, Copy)]
enum Owner {
    Host,
    /// The GPU with this ordinal, as the profiler of XLA, JAX and TensorFlow 2 writes it.
    XlaGpu(u32),
    /// A device in this format.
    Unread(&'static str),
}

impl Owner {
    fn new(title: &str, has_streams: bool) -> Self {
        let gpu = title.split_once("/device:GPU:").map(|(_, rest)| rest.split(' ').next().unwrap_or(rest));
        let is_of_a_gpu = title.to_ascii_lowercase().contains("gpu:");
        match gpu.and_then(|ordinal| ordinal.parse().ok()) {
            Some(ordinal) if has_streams => Self::XlaGpu(ordinal),
            _ if is_of_a_gpu && (title.contains("/stream:") || title.contains("/memcpy")) => {
                Self::Unread("a TensorFlow 1 timeline")
            }
            _ if title.starts_with("/device:TPU:") => Self::Unread("XLA's TPU tracks"),
            _ if title.starts_with("/device:GPU:") => Self::Unread("XLA's tracks that name no stream"),
            _ if title == "CUDA functions" => Self::Unread("a trace of PyTorch's legacy autograd profiler"),
            _ => Self::Host,
        }
    }
}

/// The 7 of `Stream #7(Compute)`.
fn stream_number(title: &str) -> Option<u32> {
    title.strip_prefix("Stream #")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Takes the tracks of devices out of the trace's threads. Afterwards no thread has `detailed` events.
pub(super) fn separate(trace: &mut Trace, builder: &mut Builder) {
    let stream = |thread: &ThreadRecords| stream_number(trace.title(thread.pid, Some(thread.tid)));
    let streams: Vec<_> = trace.threads.iter().map(stream).collect();
    let mut has_streams = BTreeMap::<i64, bool>::new();
    for (thread, stream) in trace.threads.iter().zip(&streams) {
        *has_streams.entry(thread.pid).or_default() |= stream.is_some();
    }
    let owners: FastMap<_, _> =
        has_streams.into_iter().map(|(pid, has)| (pid, Owner::new(trace.title(pid, None), has))).collect();
    let is_xla = owners.values().any(|owner| matches!(owner, Owner::XlaGpu(_)));

    for (mut thread, stream) in mem::take(&mut trace.threads).into_iter().zip(streams) {
        match (owners[&thread.pid], stream) {
            (Owner::Host, _) => {
                thread.ranges.extend(mem::take(&mut thread.detailed).iter().map(|work| work.record));
                if is_xla {
                    find_calls(&mut thread, &mut trace.names);
                }
                trace.threads.push(thread);
            }
            (Owner::XlaGpu(ordinal), Some(stream)) => {
                let all = thread.detailed.iter().chain(thread.ranges.iter().map(WorkRecord::plain));
                trace.work.entry(ordinal).or_default().extend(all.map(|work| {
                    let role = work_role(&trace.names[work.record.name]);
                    WorkRecord { record: Record { role, ..work.record }, stream, ..work }
                }));
            }
            // Its other rows say again what the streams do, by module, operator and source line.
            (Owner::XlaGpu(_), None) => {}
            (Owner::Unread(format), _) => {
                let count = thread.ranges.len() + thread.detailed.len() + thread.edges.len().div_ceil(2);
                builder.count_unread(format, count as u64);
            }
        }
    }
}

fn work_role(name: &str) -> Role {
    match name {
        _ if name.starts_with("Memcpy") => Role::Copy,
        _ if name.starts_with("Memset") => Role::Memset,
        _ => Role::Kernel,
    }
}

/// Of a host thread's events, only CUDA's calls have a correlation id.
fn find_calls(thread: &mut ThreadRecords, names: &mut Strings) {
    let (all, launch) = (mem::replace(&mut thread.ranges, List::new()), names.intern(LAUNCH));
    for record in &all {
        if record.correlation == 0 {
            thread.ranges.push(record);
            continue;
        }
        let name = &names[record.name];
        let has_prefix = |prefix| {
            name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
        };
        let is_a_calls = name.starts_with("Mem") || ["cu", "cuda", "hip"].into_iter().any(has_prefix);
        thread.calls.push(Record {
            role: Role::Call,
            name: if is_a_calls { record.name } else { launch },
            ..record
        });
    }
}

/// What XLA says of a piece of work, such as `regs:32 grid:4,1,1 block:128,1,1` or `kind_src:pinned size:64`.
pub(super) struct Details<'a>(pub(super) &'a str);

impl Details<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix(':'))
    }

    pub(super) fn is_pageable(&self) -> bool {
        ["kind", "kind_src", "kind_dst"].into_iter().any(|key| self.get(key) == Some("pageable"))
    }

    pub(super) fn work(&self, record: Record) -> WorkRecord {
        let bytes = self.get("size").or(self.get("num_bytes")).and_then(|bytes| bytes.parse().ok());
        let [blocks, block_threads] = ["grid", "block"]
            .map(|key| volume(self.get(key).unwrap_or_default().split(',').map(|side| side.parse().ok())));
        WorkRecord { bytes: bytes.unwrap_or(0), blocks, block_threads, ..WorkRecord::plain(record) }
    }
}
