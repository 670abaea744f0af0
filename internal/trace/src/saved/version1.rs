//! Migrates what format 1 stored differently: marks, overhead, samples, counters and warnings.

use nvtx_journal::EventKind;

use super::kinds::{V1_COUNTER_VALUES, V1_MARKS, V1_OVERHEAD, V1_SAMPLES};
use super::validate::Bounds;
use crate::ids::{LabelId, StackId};
use crate::interval::Interval;
use crate::list::{Row, RowReader};
use crate::model::{Call, Capture, Event, Name, Payload};
use crate::warning::Warning;

/// Adds a block of one of the kinds that general rows replaced.
pub(super) fn read_events(capture: &mut Capture, block_kind: u32, owner: usize, bytes: &[u8]) -> Option<()> {
    let (bounds, mut input) = (Bounds::of(capture), RowReader::new(bytes));
    let events = match block_kind {
        V1_COUNTER_VALUES => &mut capture.tracks.get_mut(owner)?.events,
        _ => &mut capture.threads.get_mut(owner)?.events,
    };
    while !input.input.is_empty() {
        let (kind, event) = read_event(block_kind, &mut input).filter(|(_, event)| bounds.event(event))?;
        events.push(kind, event);
    }
    Some(())
}

fn read_event(block_kind: u32, input: &mut RowReader<'_>) -> Option<(EventKind, Event)> {
    let instant = |input: &mut RowReader<'_>| input.instant().map(|time| Interval::new(time, time));
    Some(match block_kind {
        V1_MARKS => {
            let (time, label) = (instant(input)?, LabelId(input.u32()?));
            (EventKind::Mark, Event::new(time, Name::Label(label), [Payload::read(input)?]))
        }
        V1_OVERHEAD => {
            let Call { start, end, name, correlation } = Call::read(input)?;
            (
                EventKind::Overhead,
                Event { start, end, name: Name::Text(name), correlation, ..Event::default() },
            )
        }
        V1_SAMPLES => {
            let (time, stack, blocked) = (input.interval()?, StackId(input.u32()?), input.flag()?);
            (
                EventKind::Sample,
                Event::new(time, Name::Stack(stack), [Some(Payload::Unsigned(blocked.into()))]),
            )
        }
        V1_COUNTER_VALUES => {
            let (time, value) = (instant(input)?, f64::from_bits(input.uint()?.reverse_bits()));
            (EventKind::CounterValue, Event::new(time, Name::default(), [Some(Payload::Float(value))]))
        }
        _ => return None,
    })
}

/// Format 1 stored every warning as a sentence. Those about open ranges become figures again, because
/// the analysis would otherwise warn of the same ranges a second time.
pub(super) fn warning(sentence: String) -> Warning {
    let recorded = sentence
        .strip_suffix(" still open when the recording ended, and cut short there.")
        .and_then(|subject| subject.split(' ').next());
    let imported = sentence
        .strip_prefix("Ranges that were still open when the recording ended: ")
        .and_then(|rest| rest.strip_suffix('.'));
    match recorded.or(imported).and_then(|count| count.parse().ok()) {
        Some(count) => Warning::OpenRanges { count },
        None => Warning::Note { sentence },
    }
}
