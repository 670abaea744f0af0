//! Notes where and when each node of a CUDA graph is made, so that its replays can be traced back there.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nvtx_journal::{Event, EventKind, Record, Track, Value};

use super::cupti::{CUPTI_CB_DOMAIN_RESOURCE, Cupti, Subscriber};
pub(super) use super::cupti::{
    CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED as CLONED, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED as CREATED,
};
use crate::{clock, events, os};

static RECORDING: AtomicBool = AtomicBool::new(false);

/// A `CUpti_ResourceData` that describes a graph.
#[repr(C)]
struct Resource {
    _context: usize,
    _stream: usize,
    graph: *const GraphData,
}

/// The start of a `CUpti_GraphData`.
#[repr(C)]
struct GraphData {
    _graph: usize,
    _original_graph: usize,
    node: usize,
    original_node: usize,
}

/// Asks for the callbacks that [`node_made`] takes.
pub(super) fn listen(cupti: &Cupti, subscriber: Subscriber) {
    for id in [CREATED, CLONED] {
        cupti.enable_callback(subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
    }
}

/// Starts or stops noting nodes.
pub(super) fn record(on: bool) {
    RECORDING.store(on, Relaxed);
}

/// # Safety
/// `data` is that of the callback `id`, which is [`CREATED`] or [`CLONED`].
pub(super) unsafe fn node_made(cupti: &Cupti, id: u32, data: *const c_void) {
    if !RECORDING.load(Relaxed) {
        return;
    }
    // SAFETY: as the caller promises. The nodes exist for the length of the callback.
    let numbers = unsafe {
        let Some(graph) = data.cast::<Resource>().read().graph.as_ref() else { return };
        let original = if id == CLONED { graph.original_node } else { 0 };
        [graph.node, original].map(|node| if node == 0 { None } else { cupti.node_number(node) })
    };
    if numbers[0].is_some() {
        let now = clock::now();
        let event = Event::new(EventKind::GraphNode, Track::Thread(os::thread_id()), now, now, b"Graph Node");
        events::write(&Record::Event(
            event.with_arguments(numbers.map(|number| number.map(Value::Unsigned))),
        ));
    }
}
