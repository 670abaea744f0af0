//! The table of what the program named.

use nvtx_trace::{FastMap, ProcessId, ResourceKind};

use super::columns::{About, Cell, Column, Columns, Fields, ReportTotals, Topic, View};
use super::totals::{TableInput, Totals};
use crate::base::add;
use crate::fields;

/// Something that the program gave a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// `device`, `context`, `stream`, `event` or `other`.
    pub kind: &'static str,
    /// The process.
    pub pid: u32,
    /// A device's ordinal, a stream's number, or a handle.
    pub id: u64,
    /// The name.
    pub name: String,
    /// For a stream, the summed duration of its work.
    pub gpu_ns: Option<u64>,
}

impl Resource {
    /// Only streams and devices have events.
    fn about(&self) -> Option<About> {
        match self.kind {
            "stream" => Some(About::Stream(self.pid, self.id)),
            "device" => Some(About::Device(self.pid, self.id)),
            _ => None,
        }
    }
}

impl Totals for Resource {
    fn add_up(input: &TableInput) -> Vec<Self> {
        let capture = &input.events.capture;
        let mut stream_ns: FastMap<(ProcessId, u64), u64> = FastMap::default();
        if capture.resources.iter().any(|resource| resource.kind == ResourceKind::Stream) {
            for work in capture.devices.iter().flat_map(|device| &device.work) {
                add(stream_ns.entry((work.process, work.stream.into())).or_default(), work.end - work.start);
            }
        }
        let rows = capture.resources.iter().map(|resource| Self {
            kind: match resource.kind {
                ResourceKind::Device => "device",
                ResourceKind::Context => "context",
                ResourceKind::Stream => "stream",
                ResourceKind::Event => "event",
                ResourceKind::Other => "other",
            },
            pid: capture.processes[resource.process].pid,
            id: resource.id,
            name: capture.strings[resource.name].to_owned(),
            gpu_ns: stream_ns
                .get(&(resource.process, resource.id))
                .copied()
                .filter(|_| resource.kind == ResourceKind::Stream),
        });
        rows.collect()
    }
}

impl Columns for Resource {
    const KEY: &str = "resources";

    fn fields(&self) -> Fields<'_> {
        fields![
            "kind" => self.kind,
            "pid" => self.pid,
            "id" => self.id,
            "name" => &*self.name,
            "gpu_ns" => self.gpu_ns,
        ]
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("Named resources", Topic::Names, rows)
            .column(Column::name("name"), |row| Cell::text(&row.name))
            .column(Column::text("kind"), |row| Cell::text(row.kind))
            .column(Column::number("id"), |row| Cell::Handle(row.id))
            .column(Column::number("GPU"), |row| Cell::time_if_any(row.gpu_ns.unwrap_or(0)));
        vec![view.build().rows_about(|row| rows[row].about())]
    }
}
