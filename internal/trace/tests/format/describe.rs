//! A capture as text, a line for each row, with names in place of ids.

use nvtx_trace::*;

/// Everything that the capture holds.
pub(crate) fn describe(capture: &Capture) -> String {
    let text = |id: Str| &capture.strings[id];
    let mut lines = vec![format!("origin {} {}", capture.start_unix_ns, capture.start_monotonic_ns)];
    lines.extend(capture.warnings.iter().map(|warning| format!("warning {warning:?}")));
    lines.extend(capture.windows.iter().map(|window| format!("window {}..{}", window.start, window.end)));
    for &Process { pid, name, host, rank, debug_build } in &capture.processes {
        lines.push(format!(
            "process {pid} {:?} on {:?} {rank:?} debug={debug_build}",
            text(name),
            text(host)
        ));
    }
    for &Resource { process, kind, id, name } in &capture.resources {
        lines.push(format!("resource {kind:?} {id} {:?} in {}", text(name), process.0));
    }
    for thread in &capture.threads {
        lines.push(format!("thread {} {:?} in {}", thread.tid, text(thread.name), thread.process.0));
        lines.extend(thread.ranges.iter().map(|row| format!("  range {}", range(capture, row))));
        lines.extend(thread.spans.iter().map(|row| format!("  span {}", range(capture, row))));
        for Call { start, end, name, correlation } in &thread.calls {
            lines.push(format!("  call {start}..{end} {:?} #{correlation}", text(name)));
        }
        lines.extend(events(capture, &thread.events));
    }
    for device in &capture.devices {
        let texts = [device.uuid, device.host, device.name].map(text);
        let size = if_known("multiprocessors", device.multiprocessors.into());
        lines.push(format!("device {} {texts:?}{size}", device.ordinal));
        for work in &device.work {
            let Work { start, end, kind, bytes, stream, correlation, .. } = work;
            let (name, process) = (text(work.name), work.process.0);
            let more = if_known("blocks", work.blocks.into())
                + &if_known("block_threads", work.block_threads.into())
                + &if_known("graph_node", work.graph_node);
            lines.push(format!(
                "  {kind:?} {start}..{end} {name:?} #{correlation} {bytes} B on {stream} in {process}{more}"
            ));
        }
    }
    for track in &capture.tracks {
        let owner = match track.owner {
            Owner::Counter(id) => format!("counter {}", label(capture, id)),
            other => format!("{other:?}"),
        };
        lines.push(format!("track {owner} in {}", track.process.0));
        lines.extend(events(capture, &track.events));
    }
    lines.join("\n") + "\n"
}

fn if_known(name: &str, value: u64) -> String {
    if value == 0 { String::new() } else { format!(" {name}={value}") }
}

fn label(capture: &Capture, id: LabelId) -> String {
    let Label { domain, name, file, line, category, color } = capture.labels[id];
    let [domain, name, file, category] = [domain, name, file, category].map(|id| &capture.strings[id]);
    format!("{domain:?}/{name:?} {file:?}:{line} {category:?} {color:x}")
}

fn payload(capture: &Capture, payload: Option<Payload>) -> String {
    payload.map_or("-".to_owned(), |payload| payload.to_text(&capture.strings).escape_debug().to_string())
}

fn range(capture: &Capture, range: Range) -> String {
    let Range { start, end, task, .. } = range;
    let (label, payload) = (label(capture, range.label), payload(capture, range.payload));
    format!("{start}..{end} {label} {payload} task={task}{}", if range.cut_short { " cut short" } else { "" })
}

fn events(capture: &Capture, events: &Events) -> Vec<String> {
    let mut lines = Vec::new();
    for (kind, list) in events.lists() {
        for Event { start, end, name, correlation, arguments } in list {
            let frame =
                |frame: &Frame| (&capture.strings[frame.function], &capture.strings[frame.file], frame.line);
            let name = match name {
                Name::Text(text) => format!("{:?}", &capture.strings[text]),
                Name::Label(id) => label(capture, id),
                Name::Stack(id) => format!("{:?}", capture.stacks[id].iter().map(frame).collect::<Vec<_>>()),
            };
            let arguments = arguments.map(|argument| payload(capture, argument)).join(" ");
            let arguments = arguments.trim_end_matches(" -");
            lines.push(format!("  {} {start}..{end} {name} #{correlation} {arguments}", kind.as_str()));
        }
    }
    lines
}
