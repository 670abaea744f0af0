//! What sets the length of a step.

use nvtx_analysis::graph::{PathKind, PathPart};
use nvtx_analysis::index::without_return_type;
use nvtx_analysis::tables::columns::{
    Cell, Column, Content, Fields, LOCATION, Records, Topic, View, join, range_fields,
};
use nvtx_analysis::{Site, fields, sum};

fn fields(row: &PathPart) -> Fields<'_> {
    join([
        fields!["kind" => row.kind.as_str(), "name" => &*row.name],
        range_fields(row.range.clone()),
        fields!["ns" => row.ns],
    ])
}

/// Every part, longest first.
pub fn records(path: &[PathPart]) -> Records<'_> {
    Records::of(path, fields)
}

pub(crate) fn view(path: &[PathPart]) -> View<'_> {
    let whole = sum(path.iter().map(|part| part.ns));
    let share = Column::number("share").optional().self_evident();
    View::of("Critical path", Topic::Answer, path)
        .column(Column::measure("time").self_evident(), |row| Cell::Time(row.ns))
        .column(share, move |row| Cell::Share(row.ns, whole))
        .column(Column::text("what").subject().self_evident(), |row| Cell::text(phrase(row.kind)))
        .column(Column::new("name", Content::Signature).subject().self_evident(), |row| match row.kind {
            PathKind::Kernel | PathKind::Collective => Cell::text(without_return_type(&row.name)),
            _ => Cell::text(&*row.name),
        })
        .column(Column::name("range").self_evident(), |row| Cell::range(row.range.as_ref()))
        .column(LOCATION, |row| Cell::location(row.range.as_ref().and_then(Site::location)))
        .build()
}

fn phrase(kind: PathKind) -> &'static str {
    match kind {
        PathKind::Host => "host code",
        PathKind::Call => "CUDA call",
        PathKind::Callback => "host callback",
        PathKind::Unseen => "not traced",
        other => other.as_str(),
    }
}
