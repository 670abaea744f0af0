//! Each device's idle time, by cause and range.

use nvtx_analysis::Site;
use nvtx_analysis::fields;
use nvtx_analysis::tables::columns::{
    Cell, Column, Fields, LOCATION, Records, Topic, View, join, range_fields,
};
use nvtx_analysis::tables::{CauseTotal, Device};

use crate::words::{causes, device_name};

pub(crate) fn fields(row: &CauseTotal) -> Fields<'_> {
    let figures =
        fields!["ns" => row.ns, "count" => row.count, "recurring" => row.recurring, "bytes" => row.bytes];
    join([fields!["cause" => row.cause.as_str()], range_fields(row.range.clone()), figures])
}

/// Those of every device, in one list.
pub(super) fn records(devices: &[Device]) -> Records<'_> {
    fn flat(device: usize, row: &CauseTotal) -> Fields<'_> {
        join([fields!["device_index" => device], fields(row)])
    }
    let devices = devices.iter().enumerate();
    let rows = devices.flat_map(|(index, device)| device.causes.iter().map(move |row| flat(index, row)));
    Records::new(flat(0, &CauseTotal::default()), rows)
}

/// Each row comes with the index of its device.
pub(crate) fn view<'a>(
    devices: &'a [Device],
    rows: impl IntoIterator<Item = (usize, &'a CauseTotal)>,
) -> View<'a> {
    let share = Column::number("share").optional().self_evident();
    let cause = Column::text("cause").subject().self_evident();
    View::of("Causes", Topic::Answer, rows)
        .column(Column::measure("idle").self_evident(), |(_, row)| Cell::Time(row.ns))
        .column(share, |(device, row)| Cell::Share(row.ns, devices[device].idle_ns))
        .column(Column::text("when").self_evident(), |(_, row)| Cell::text(causes::frequency(row.frequency)))
        .column(cause, |(_, row)| Cell::Cause(row.cause, causes::detailed(row)))
        .column(Column::name("range").self_evident(), |(_, row)| Cell::range(row.range.as_ref()))
        .column(LOCATION, |(_, row)| Cell::location(row.range.as_ref().and_then(Site::location)))
        .column(Column::text("GPU").html_only(), |(device, _)| device_cell(devices, device))
        .column(Column::number("gaps").html_only(), |(_, row)| Cell::Count(row.count))
        .build()
}

/// A device's name, if there are several.
pub(crate) fn device_cell<'a>(devices: &[Device], index: usize) -> Cell<'a> {
    if devices.len() > 1 { Cell::text(device_name(devices, index)) } else { Cell::Blank }
}
