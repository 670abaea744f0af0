//! The tracks of a GPU: its gaps and its streams.

use std::io::{self, Write};

use nvtx_analysis::idle::RawPart;
use nvtx_analysis::index::Launch;
use nvtx_trace::list::Row;
use nvtx_trace::{Capture, DeviceId, FastMap, Interval, Label, Str, Work, WorkKind};

use super::describe;
use super::flows::flow_id;
use super::lanes::Lanes;
use super::packets::Argument::{Text, Unsigned};
use super::packets::{Packets, Subject, TrackEvent, TrackId};
use crate::document::Document;
use crate::events;

pub(super) fn write(packets: &mut Packets<impl Write>, document: &Document, id: DeviceId) -> io::Result<()> {
    let (capture, index) = (document.capture(), document.index());
    let device = &capture.devices[id];
    let host = capture.strings.non_empty(device.host).map(|host| format!(" on {host}")).unwrap_or_default();
    let name = format!("GPU {} {}", device.ordinal, &capture.strings[device.name]).trim().to_owned() + &host;
    let group = packets.track(Subject::Plain { name: &name, parent: None });
    write_gaps(packets, document, id, group)?;

    let mut streams = FastMap::default();
    for (position, Launch { work, call }) in index.launches.of(id).iter().enumerate() {
        let lanes = streams
            .entry((work.process, work.stream))
            .or_insert_with(|| Lanes::flat(group, stream_name(capture, &work)));
        lanes.slice(packets, work.interval(), |out| {
            let name = index.work_names.get((&work).into());
            match work.kind {
                WorkKind::Kernel => out.name("kernel", name),
                WorkKind::Memset => out.name("memset", name).argument("bytes", Unsigned(work.bytes)),
                WorkKind::Copy { pageable, .. } => out
                    .name("copy", name)
                    .argument("bytes", Unsigned(work.bytes))
                    .argument("memory", Text(if pageable { "pageable" } else { "" })),
            };
            if call.is_some() {
                out.flow(flow_id(id, position));
            }
        })?;
    }
    Ok(())
}

/// Each gap is a slice, and its parts are slices inside it.
fn write_gaps(
    packets: &mut Packets<impl Write>,
    document: &Document,
    id: DeviceId,
    group: TrackId,
) -> io::Result<()> {
    let mut lanes =
        Lanes::nesting(packets.track(Subject::Plain { name: "Idle, by cause", parent: Some(group) }));
    for (gap, parts) in document.idle().with_parts(id) {
        lanes.slice(packets, gap.time, |out| {
            let [before, after] =
                [gap.before, gap.after].map(|work| Text(document.index().work_names.get(work)));
            out.name("gap", "idle").argument("before", before).argument("after", after);
        })?;
        let mut start = gap.time.start;
        for part in &parts {
            lanes.slice(packets, Interval::new(start, start + part.ns), |out| {
                describe_part(out, document, part)
            })?;
            start += part.ns;
        }
    }
    lanes.close_until(packets, u64::MAX)
}

fn describe_part(out: &mut TrackEvent, document: &Document, part: &RawPart) {
    let (capture, blame) = (document.capture(), document.idle().blame(part.blame));
    let ((label, range), cause) = (document.blamed_range(part), blame.cause.as_str());
    match range {
        "" => out.name("gap_part", cause),
        range => out.name("gap_part", &[cause, " in ", range].concat()),
    };
    out.argument("cause", Text(cause)).argument("range", Text(range));
    out.argument("api", Text(&capture.strings[blame.api]))
        .argument("mark", Text(&capture.strings[blame.mark]));
    describe::label(out, capture, &Label { category: Str::EMPTY, ..label });
}

fn stream_name(capture: &Capture, work: &Work) -> String {
    let mut name = format!("Stream {}", work.stream);
    if let Some(given) = events::stream_name(capture, work.process, work.stream) {
        name += &format!(" {given}");
    }
    if capture.processes.len() > 1 {
        name += &format!(" (pid {})", capture.processes[work.process].pid);
    }
    name
}
