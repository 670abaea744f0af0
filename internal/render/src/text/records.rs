//! The keys of every row. JSON and CSV share them, and they are a public interface.

use std::borrow::Cow;

use crate::rows::*;
use crate::{Rank, Straggler};

/// A JSON value. Lists are lazy, so that ten million gaps are never all in memory.
pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Integer(u64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Box<dyn Iterator<Item = Value<'a>> + 'a>),
    Object(Fields<'a>),
}

pub(super) type Fields<'a> = Vec<(&'static str, Value<'a>)>;

/// `fields!["key" => value, ...]`
macro_rules! fields {
    ($($key:literal => $value:expr),* $(,)?) => { vec![$(($key, $crate::render::records::Value::from($value))),*] };
}
pub(super) use fields;

macro_rules! values_from {
    ($($type:ty => $make:expr),* $(,)?) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

values_from! {
    bool => Value::Bool,
    u64 => Value::Integer,
    u32 => |value: u32| Value::Integer(value.into()),
    usize => |value| Value::Integer(value as u64),
    f64 => Value::Float,
    &'a str => |text| Value::Text(Cow::Borrowed(text)),
    String => |text| Value::Text(Cow::Owned(text)),
    &'a [String] => |texts: &'a [String]| list(texts.iter().map(String::as_str)),
    Fields<'a> => Value::Object,
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(super) fn list<'a, T: Into<Value<'a>>>(items: impl IntoIterator<Item = T, IntoIter: 'a>) -> Value<'a> {
    Value::List(Box::new(items.into_iter().map(|item| item.into())))
}

pub(super) fn rows<R: Record>(rows: &[R]) -> Value<'_> {
    list(rows.iter().map(R::fields))
}

/// A row. Its keys are the same whatever its values.
pub(super) trait Record: Default {
    fn fields(&self) -> Fields<'_>;
}

pub(super) fn join<'a, const N: usize>(groups: [Fields<'a>; N]) -> Fields<'a> {
    groups.into_iter().flatten().collect()
}

/// The range that something happened in.
pub(super) fn range<'a>(site: Option<Site>) -> Fields<'a> {
    let (name, Site { domain, file, line, .. }) =
        (site.as_ref().map(|site| site.name.clone()), site.unwrap_or_default());
    fields!["range" => name, "domain" => domain, "file" => file, "line" => line]
}

fn site(site: &Site) -> Fields<'_> {
    fields!["domain" => site.domain.as_deref(), "name" => &*site.name, "file" => site.file.as_deref(), "line" => site.line]
}

fn attached<'a>(categories: &'a [String], payloads: Option<&'a Payloads>) -> Fields<'a> {
    fields![
        "categories" => categories,
        "payload_count" => payloads.map_or(0, |all| all.count),
        "payload_min" => payloads.and_then(|all| all.min),
        "payload_max" => payloads.and_then(|all| all.max),
        "payload_sum" => payloads.and_then(|all| all.sum),
        "payload_last" => payloads.map(|all| &*all.last),
    ]
}

/// `records! { Type as row => fields; ... }`
macro_rules! records {
    ($($type:ty as $row:ident => $fields:expr;)*) => {$(
        impl Record for $type {
            fn fields(&self) -> Fields<'_> {
                let $row = self;
                $fields
            }
        }
    )*};
}

records! {
    RangeStats as row => join([
        site(&row.site),
        fields![
            "count" => row.count, "total_ns" => row.total_ns, "self_ns" => row.self_ns, "gpu_ns" => row.gpu_ns,
            "min_ns" => row.min_ns, "median_ns" => row.median_ns, "max_ns" => row.max_ns,
            "spread_ns" => row.spread_ns, "idle_ns" => row.idle_ns, "meanwhile_gpu_ns" => row.meanwhile_gpu_ns,
            "polls" => row.polls, "lifetime_ns" => row.lifetime_ns, "cut_short" => row.cut_short,
        ],
        attached(&row.categories, row.payloads.as_ref()),
    ]);
    TreeNode as row => join([
        fields!["depth" => row.depth],
        site(&row.site),
        fields![
            "count" => row.count, "total_ns" => row.total_ns, "self_ns" => row.self_ns, "gpu_ns" => row.gpu_ns,
            "idle_ns" => row.idle_ns,
        ],
    ]);
    MarkStats as row =>
        join([site(&row.site), fields!["count" => row.count], attached(&row.categories, row.payloads.as_ref())]);
    KernelStats as row => fields![
        "name" => &*row.name, "count" => row.count, "total_ns" => row.total_ns, "min_ns" => row.min_ns,
        "median_ns" => row.median_ns, "max_ns" => row.max_ns, "spread_ns" => row.spread_ns,
    ];
    CopyStats as row => fields![
        "kind" => row.kind, "count" => row.count, "bytes" => row.bytes, "total_ns" => row.total_ns,
        "pageable" => row.pageable,
    ];
    ApiStats as row =>
        fields!["name" => &*row.name, "count" => row.count, "total_ns" => row.total_ns, "max_ns" => row.max_ns];
    CounterStats as row => join([
        site(&row.site),
        fields!["pid" => row.pid, "count" => row.count, "min" => row.min, "max" => row.max, "last" => row.last],
    ]);
    ThreadInfo as row => fields![
        "pid" => row.pid, "process" => row.process.as_deref(), "tid" => row.tid, "name" => row.name.as_deref(),
        "ranges" => row.ranges, "api_calls" => row.api_calls, "gpu_ns" => row.gpu_ns,
    ];
    Resource as row =>
        fields!["kind" => row.kind, "pid" => row.pid, "id" => row.id, "name" => &*row.name, "gpu_ns" => row.gpu_ns];
    Device as row => fields![
        "id" => row.id, "uuid" => row.uuid.as_deref(), "host" => row.host.as_deref(), "name" => row.name.as_deref(),
        "rank" => row.rank, "busy_ns" => row.busy_ns, "idle_ns" => row.idle_ns, "gap_count" => row.gap_count,
    ];
    CauseTotal as row => join([
        fields!["cause" => row.cause.as_str()],
        range(row.range.clone()),
        fields!["ns" => row.ns, "count" => row.count, "recurring" => row.recurring, "bytes" => row.bytes],
    ]);
    Finding as row => join([
        fields!["kind" => row.kind.as_str(), "cause" => row.cause.as_str()],
        range(row.range.clone()),
        fields![
            "ns" => row.ns, "count" => row.count, "recurring" => row.recurring, "saving_ns" => row.saving_ns,
            "evidence" => &*row.evidence, "advice" => &*row.advice, "device_index" => row.device_index,
            "gap_start_ns" => row.gap_start_ns,
        ],
    ]);
    Step as row => fields![
        "start_ns" => row.start_ns, "ns" => row.ns, "busy_ns" => row.busy_ns, "idle_ns" => row.idle_ns,
        "outlier" => row.outlier,
    ];
    Rank as row => join([
        fields![
            "rank" => row.rank, "host" => row.host.as_deref(), "duration_ns" => row.duration_ns,
            "busy_ns" => row.busy_ns, "idle_ns" => row.idle_ns, "waiting_ns" => row.waiting_ns,
            "own_ns" => row.own_ns, "step_ns" => row.step_ns, "cause" => row.cause.map(Cause::as_str),
        ],
        range(row.range.clone()),
    ]);
    Straggler as row => join([
        fields!["rank" => row.rank, "host" => row.host.as_deref(), "behind_ns" => row.behind_ns],
        fields!["cause" => row.cause.map(Cause::as_str)],
        range(row.range.clone()),
        fields!["work" => row.work.as_deref(), "ns" => row.ns],
    ]);
    Frame as row => fields!["function" => &*row.function, "file" => row.file.as_deref(), "line" => row.line];
    HostStack as row => join([
        fields!["frames" => rows(&row.frames), "samples" => row.samples, "ns" => row.ns, "blocked" => row.blocked],
        fields!["range" => row.range.as_ref().map(|range| &*range.name)],
    ]);
    HotFunction as row => join([
        row.frame.fields(),
        fields!["samples" => row.samples, "ns" => row.ns, "blocked" => row.blocked, "inside" => row.inside.as_deref()],
        fields!["range" => row.range.as_ref().map(|range| &*range.name)],
    ]);
}

/// A gap without its parts. Gaps are made on demand, so their fields own their text.
pub(super) fn gap<'a>(gap: &Gap) -> Fields<'a> {
    fields!["start_ns" => gap.start_ns, "end_ns" => gap.end_ns, "before" => gap.before.clone(), "after" => gap.after.clone()]
}

pub(super) fn part<'a>(part: Part) -> Fields<'a> {
    let rest = fields!["api" => part.api, "mark" => part.mark, "ns" => part.ns, "bytes" => part.bytes];
    join([fields!["cause" => part.cause.as_str()], range(part.range), rest])
}

/// How many gaps JSON and CSV list unless told.
pub(super) const GAPS: usize = 20;
