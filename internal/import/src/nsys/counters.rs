//! NVTX counters, which the export files among its "generic events".

use nvtx_trace::{Counter, FastMap, Label};

use super::{Export, GlobalId};
use crate::Error;
use crate::import::sqlite::Database;

/// The export's number for a field that is an `f32`.
const FLOAT: u64 = 2;

pub(super) fn read(database: &Database<'_>, export: &mut Export) -> Result<(), Error> {
    let (types, fields) = read_definitions(database, export)?;
    if fields.is_empty() {
        return Ok(());
    }
    let mut samples = FastMap::default();
    let columns = ["genericEventId", "typeId", "timestamp", "globalTid"];
    database.scan("GENERIC_EVENTS", columns, |[id, kind, time, thread]| {
        if types.contains_key(&kind.id())
            && let Some((time, _)) = export.interval(time.int(), time.int())
        {
            samples.insert(id.id(), (kind.id(), time, export.process(GlobalId(thread.id()))));
        }
    })?;

    let mut counters = FastMap::default();
    let columns = ["genericEventId", "fieldIdx", "intVal", "uintVal", "floatVal", "doubleVal"];
    database.scan("GENERIC_EVENT_DATA", columns, |[id, field, signed, unsigned, float, double]| {
        let Some(&(kind, time, process)) = samples.get(&id.id()) else { return };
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
        let all = &mut export.builder.capture.counters;
        let index = *counters.entry((process, label)).or_insert_with(|| {
            all.push(Counter { process, label, values: Vec::new() });
            all.len() - 1
        });
        all[index].values.push((time, value));
    })
}

/// The name of each type of event that is a counter, and the label of each of its readable fields.
type Definitions = (FastMap<u64, String>, FastMap<(u64, u64), Option<u32>>);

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
        let label = (kind.id() != FLOAT || size.id() != 8).then(|| {
            let name = export.builder.intern(&name);
            export.builder.capture.labels.intern(Label { name, ..Label::default() })
        });
        fields.insert((id.id(), index.id()), label);
    })?;
    Ok((types, fields))
}
