//! NVTX counters, which the export files among its "generic events".

use nvtx_trace::list::{Row, RowReader, RowWriter};
use nvtx_trace::{Error, FastMap, Interval, LabelId, List, Owner, ProcessId};

use super::export::{Export, GlobalId};
use crate::sqlite::Database;

/// The export's number for a field that is an `f32`.
const FLOAT: u64 = 2;

pub(super) fn read(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let (types, fields) = read_definitions(database, export)?;
    if fields.is_empty() {
        return Ok(());
    }
    let mut samples = List::new();
    let columns = ["genericEventId", "typeId", "timestamp", "globalTid"];
    database.scan("GENERIC_EVENTS", columns, |[id, kind, time, thread]| {
        if types.contains_key(&kind.id())
            && let Some(time) = export.interval(time.int(), time.int())
        {
            let process = export.process(GlobalId(thread.id()));
            samples.push(GenericEvent { id: id.id(), kind: kind.id(), time: time.start, process });
        }
    })?;
    samples.finish();

    let mut samples = samples.lookup();
    let columns = ["genericEventId", "fieldIdx", "intVal", "uintVal", "floatVal", "doubleVal"];
    database.scan("GENERIC_EVENT_DATA", columns, |[id, field, signed, unsigned, float, double]| {
        let place = samples.find(|key| key <= id.id());
        let sample = samples.before(place).filter(|sample| sample.id == id.id());
        let Some(GenericEvent { kind, time, process, .. }) = sample else { return };
        let value = unsigned
            .int()
            .map(|bits| bits as u64 as f64)
            .or(signed.real())
            .or(float.real())
            .or(double.real());
        let (Some(&label), Some(value)) = (fields.get(&(kind, field.id())).and_then(Option::as_ref), value)
        else {
            return export
                .builder
                .count("Counter values that the export lost (register the counter with a type)");
        };
        export.builder.track(process, Owner::Counter(label)).push_counter_value(time, value);
    })
}

/// One sample of a counter. Its values are in another table, which refers to it by `id`.
#[derive(Clone, Copy)]
struct GenericEvent {
    id: u64,
    kind: u64,
    time: u64,
    process: ProcessId,
}

impl Row for GenericEvent {
    type Key = u64;

    fn key(&self) -> u64 {
        self.id
    }

    fn interval(&self) -> Interval {
        Interval::new(self.time, self.time)
    }

    fn write(&self, out: &mut RowWriter) {
        out.serial::<0>(self.id);
        out.serial::<1>(self.kind);
        out.instant(self.time);
        out.uint(self.process.0);
    }

    fn read(input: &mut RowReader<'_>) -> Option<Self> {
        let (id, kind) = (input.serial::<0>()?, input.serial::<1>()?);
        Some(Self { id, kind, time: input.instant()?, process: ProcessId(input.u32()?) })
    }
}

/// The name of each type of event that is a counter, and the label of each of its readable fields.
type Definitions = (FastMap<u64, String>, FastMap<(u64, u64), Option<LabelId>>);

fn read_definitions(database: &Database<'_>, export: &mut Export) -> Result<Definitions, Error> {
    let mut sources = FastMap::default();
    database.scan("GENERIC_EVENT_SOURCES", ["sourceId", "nameId"], |[id, name]| {
        sources.insert(id.id(), export.text(name) == Some("GenericCounters"));
    })?;
    let (mut types, mut fields) = Definitions::default();
    database.scan("GENERIC_EVENT_TYPES", ["typeId", "sourceId", "nameId"], |[id, source, name]| {
        if sources.get(&source.id()) == Some(&true) {
            types.insert(id.id(), export.text(name).unwrap_or_default().to_owned());
        }
    })?;
    let columns = ["typeId", "fieldIdx", "fieldNameId", "type", "size"];
    database.scan("GENERIC_EVENT_TYPE_FIELDS", columns, |[id, index, field, kind, size]| {
        let Some(group) = types.get(&id.id()) else { return };
        let field = export.text(field).unwrap_or_default();
        let name =
            if group.is_empty() || group == field { field.to_owned() } else { format!("{group}.{field}") };
        // A counter registered without a type has half of each 64-bit value exported, as an `f32`.
        let is_readable = kind.id() != FLOAT || size.id() != 8;
        let label = is_readable.then(|| export.builder.plain_label(&name));
        fields.insert((id.id(), index.id()), label);
    })?;
    Ok((types, fields))
}
