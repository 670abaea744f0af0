//! What a capture of `tests/programs/dependencies.cu` must hold, whether a GPU or the stand-in for CUPTI made it.

use nvtx_trace::{Call, Capture, Event, EventKind, Owner, Work};

/// What was wrong, or a few words on what was seen.
pub type Verdict = Result<String, String>;

/// The bytes of managed memory that the program allocates.
const MANAGED_BYTES: u64 = 16 * 4096;

fn work(capture: &Capture) -> impl Iterator<Item = Work> {
    capture.devices.iter().flat_map(|device| &device.work)
}

fn kernel(capture: &Capture, name: &str) -> Result<Work, String> {
    work(capture).find(|work| &capture.strings[work.name] == name).ok_or(format!("`{name}` did not run"))
}

fn events(capture: &Capture, kind: EventKind, owner: Owner) -> Vec<Event> {
    let tracks = capture.tracks.iter().filter(|track| track.owner == owner);
    tracks.flat_map(|track| track.events.of(kind)).collect()
}

/// The name of the call whose correlation id and times an event has.
fn call_of<'a>(capture: &'a Capture, event: &Event) -> Option<&'a str> {
    let is_its =
        |call: &Call| (call.correlation, call.start, call.end) == (event.correlation, event.start, event.end);
    capture
        .threads
        .iter()
        .flat_map(|thread| &thread.calls)
        .find(is_its)
        .map(|call| &capture.strings[call.name])
}

/// A kernel has its grid, and the GPU its size.
pub fn grids(capture: &Capture) -> Verdict {
    let (produce, multiprocessors) = (kernel(capture, "produce")?, capture.devices[0].multiprocessors);
    if (produce.blocks, produce.block_threads) != (24, 64) || multiprocessors == 0 {
        return Err(format!("{produce:?} ran on {multiprocessors} multiprocessors"));
    }
    Ok(format!("24 blocks of 64 threads on {multiprocessors} multiprocessors"))
}

/// The consumer's wait leads to the one event record, which is in the producer's stream.
pub fn event_records(capture: &Capture) -> Verdict {
    let records = events(capture, EventKind::EventRecord, Owner::Process);
    let syncs = events(capture, EventKind::Sync, Owner::Process);
    let wait =
        syncs.iter().find(|sync| capture.name(sync.name) == "Stream Wait Event").ok_or("no stream waited")?;
    let producer = kernel(capture, "produce")?.stream;
    match records[..] {
        [record]
            if call_of(capture, &record) == Some("cudaEventRecord")
                && record.unsigned(0) == Some(producer.into())
                && record.arguments[1..] == wait.arguments[1..] =>
        {
            Ok(format!(
                "a wait has its event record, by {}",
                if record.unsigned(3).is_some() { "sync id" } else { "event" }
            ))
        }
        _ => Err(format!("{wait:?} waits for stream {producer}, and the event records are {records:?}")),
    }
}

/// Each callback that was queued has its call and its stream. The one that was captured was not queued.
pub fn host_callbacks(capture: &Capture) -> Verdict {
    let all = events(capture, EventKind::HostCallback, Owner::Process);
    let (nodes, queued): (Vec<&Event>, Vec<_>) =
        all.iter().partition(|callback| call_of(capture, callback) == Some("cudaGraphLaunch"));
    let seen: Vec<_> =
        queued.iter().map(|callback| (call_of(capture, callback), callback.unsigned(0))).collect();
    let (producer, consumer) = (kernel(capture, "produce")?, kernel(capture, "consume")?);
    let expected = [("cudaLaunchHostFunc", producer), ("cudaStreamAddCallback", consumer)];
    if seen != expected.map(|(call, work)| (Some(call), Some(work.stream.into()))) {
        return Err(format!("the callbacks' calls and streams are {seen:?}"));
    }
    // `decode` sleeps for 2 ms between the two kernels.
    let Some((from, until)) = queued[0].unsigned(1).zip(queued[0].unsigned(2)) else {
        return Ok("2 callbacks have their streams".to_owned());
    };
    let is_in_place = queued[0].start + until <= consumer.start + 100_000;
    if until - from < 1_500_000 || !is_in_place || nodes.len() != 2 {
        return Err(format!("`consume` starts at {}, and the callbacks are {all:?}", consumer.start));
    }
    Ok("2 callbacks have their streams, and `decode` its times, also as a graph's node".to_owned())
}

/// The memset, the kernel and the copy of both replays lead back to the first three nodes that were made.
pub fn graph_nodes(capture: &Capture) -> Verdict {
    let made: Vec<_> =
        capture.threads.iter().flat_map(|thread| thread.events.of(EventKind::GraphNode)).collect();
    let origin = |mut node: u64| {
        while let Some(original) =
            made.iter().find_map(|made| made.unsigned(1).filter(|_| made.unsigned(0) == Some(node)))
        {
            node = original;
        }
        made.iter().position(|made| made.unsigned(0) == Some(node))
    };
    let origins: Vec<_> =
        work(capture).filter(|work| work.graph_node != 0).map(|work| origin(work.graph_node)).collect();
    if origins != [0, 1, 2, 0, 1, 2].map(Some) {
        return Err(format!("replayed work comes from the nodes {origins:?} of {made:?}"));
    }
    Ok("replayed work leads back to its nodes".to_owned())
}

/// Each replay is one kernel, with its launch, and no node is recorded.
pub fn whole_graphs(capture: &Capture) -> Verdict {
    let launches = capture.threads.iter().flat_map(|thread| &thread.calls);
    let launches = launches.filter(|call| &capture.strings[call.name] == "cudaGraphLaunch");
    let launches: Vec<_> = launches.map(|call| call.correlation).collect();
    let replays: Vec<_> = work(capture).filter(|work| launches.contains(&work.correlation)).collect();
    let producer = kernel(capture, "produce")?.stream;
    let is_whole =
        |work: &Work| capture.strings[work.name].starts_with("CUDA graph ") && work.stream == producer;
    if replays.len() != 2 || !replays.iter().all(is_whole) {
        return Err(format!("the two launches gave {replays:?}"));
    }
    Ok("each replay is one kernel".to_owned())
}

/// The memory faults on the CPU and then in `touch`, moves to the GPU, and is prefetched back.
pub fn managed_memory(capture: &Capture) -> Verdict {
    let (touch, device) = (kernel(capture, "touch")?, Owner::Device(capture.devices[0].ordinal));
    let [on_cpu, on_gpu] = [Owner::Process, device].map(|owner| events(capture, EventKind::PageFault, owner));
    let migrations = events(capture, EventKind::Migration, device);
    let bytes = |to_device, prefetch| {
        let is_such =
            |event: &&Event| (event.unsigned(1), event.unsigned(2)) == (Some(to_device), Some(prefetch));
        migrations.iter().filter(is_such).filter_map(|event| event.unsigned(0)).sum::<u64>()
    };
    let is_during = |fault: &Event| fault.start < touch.end && touch.start < fault.end;
    if on_cpu.is_empty() || !on_gpu.iter().any(is_during) || [bytes(1, 0), bytes(0, 1)] != [MANAGED_BYTES; 2]
    {
        return Err(format!(
            "{touch:?} has the faults {on_gpu:?}, the CPU {on_cpu:?}, and there are {migrations:?}"
        ));
    }
    Ok(format!(
        "{} faults on the GPU, {} on the CPU and {} migrations",
        on_gpu.len(),
        on_cpu.len(),
        migrations.len()
    ))
}
