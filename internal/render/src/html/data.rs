//! The timeline's events as JSON, for `web/data.js`.

use nvtx_analysis::instances::{Holder, Instance};
use nvtx_analysis::tables::columns::{Value, list};
use nvtx_analysis::{Steps, fields};
use nvtx_trace::{EventKind, FastMap, Interner, Interval, Strings, ids};

use super::kinds::{self, Kind, Note};
use super::lanes::{self, Block, Numbers};
use super::links::Links;
use super::markup::{Html, displayable, script_data};
use super::tracks::TimelineTrack;
use crate::document::Document;

ids! {
    /// A place in the page's list of kinds.
    struct KindId;
}

/// The `TimelineData` of `web/data.js`.
pub(super) fn data(
    document: &Document,
    tracks: &[TimelineTrack<'_>],
    links: &Links<'_>,
    extent: Interval,
    work: Interval,
) -> Html {
    let mut encoder = Encoder { document, kinds: Interner::default(), texts: Strings::default() };
    let encoded: Vec<_> = tracks.iter().map(|track| encoder.track(track)).collect();
    let Encoder { kinds, mut texts, .. } = encoder;
    let kinds = kinds::describe(kinds.as_slice(), document, links, &mut texts);
    let mut tracks_of = FastMap::<_, Vec<_>>::default();
    for (holder, index) in tracks.iter().zip(0..).filter_map(|(track, index)| Some((track.holder?, index))) {
        tracks_of.entry(holder).or_default().push(index);
    }
    let targets: Vec<_> = links.targets().map(|instance| target(instance, &tracks_of)).collect();
    let texts: Vec<_> = texts.iter().map(displayable).collect();
    let ends = |time: Interval| list([time.start, time.end]);
    script_data(Value::Object(fields![
        "extent" => ends(extent),
        "work" => ends(work),
        "steady" => document.steps().map(|steps| ends(steps.steady_time())),
        "typical" => links.instances.typical_step().map(|step| ends(step.time)),
        "kinds" => list(kinds),
        "texts" => list(texts),
        "tracks" => list(encoded),
        "groups" => list(links.groups.iter().map(|group| list(group.clone())).collect::<Vec<_>>()),
        "targets" => list(targets),
    ]))
}

/// Its start, its length, and the tracks that may have it.
fn target<'a>(Instance { holder, time, .. }: Instance, tracks_of: &FastMap<Holder, Vec<u64>>) -> Value<'a> {
    // A sleep that no thread ended is drawn only as a sample.
    let sampled = match holder {
        Holder::Sleeps(thread) => Some(Holder::Events(thread, EventKind::Sample)),
        _ => None,
    };
    let tracks =
        [holder].into_iter().chain(sampled).filter_map(|holder| tracks_of.get(&holder)).flatten().copied();
    list([time.start, time.ns()].into_iter().chain(tracks).collect::<Vec<_>>())
}

/// Numbers kinds and texts as it meets them.
struct Encoder<'a> {
    document: &'a Document,
    kinds: Interner<KindId, Kind>,
    texts: Strings,
}

impl Encoder<'_> {
    fn track<'a>(&mut self, track: &TimelineTrack<'_>) -> Value<'a> {
        let lanes = track.lanes.lanes.iter().map(|lane| {
            let base64 = lanes::encode(lane, |block| self.numbers(block));
            list::<Value>([lane.len().into(), base64.into()])
        });
        Value::Object(fields![
            "group" => displayable(&track.group),
            "name" => displayable(&track.name),
            "role" => track.role,
            "owner" => track.owner,
            "lanes" => list(lanes.collect::<Vec<_>>()),
        ])
    }

    fn numbers(&mut self, block: &Block<Kind, Note>) -> Numbers {
        let note = block.bar.note.as_ref();
        let figures = match (note, self.document.steps()) {
            (Some(&Note::Step(index)), Some(steps)) => Some(step_figures(steps, index)),
            _ if block.by_cause.is_empty() => None,
            _ => {
                let pair = |&(cause, ns)| [self.kinds.intern(Kind::Cause(cause)).0.into(), ns];
                Some(block.by_cause.iter().flat_map(pair).collect())
            }
        };
        Numbers {
            kind: self.kinds.intern(block.bar.kind).0,
            note: note
                .and_then(|note| note.text(self.document.capture()))
                .map(|text| self.texts.intern(&text).0),
            figures,
        }
    }
}

/// Its index, the index of its device, its busy and its idle time, how long it is until the next begins, and
/// its length.
fn step_figures(steps: &Steps, index: usize) -> Vec<u64> {
    let step = steps.all[index];
    let until_next = steps.all.get(index + 1).map_or(step.ns, |next| next.start_ns - step.start_ns);
    vec![index as u64, step.device_index as u64, step.busy_ns, step.idle_ns, until_next, step.ns]
}
