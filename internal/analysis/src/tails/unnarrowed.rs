//! Narrowing chooses the calls, but what a call waited for may be among the events that it left out.

use nvtx_trace::list::Row;
use nvtx_trace::{Interval, List};

use super::public::Event;
use crate::base::Scope;
use crate::events::Events;
use crate::index::{Launches, Naming};
use crate::narrow::Selection;
use crate::ranges::{Edges, RangeSums};

/// The sums of all the ranges, without their GPU work. Their examples show which ranges carry ids.
pub(super) fn sums(Selection { whole, .. }: &Selection, events: &Events) -> RangeSums {
    let edges = Edges::new(whole, &Scope::whole(whole));
    RangeSums::new(whole, &Launches::default(), &edges, &mut events.index.paths.clone())
}

/// The work of every device, if narrowing chose one of several.
pub(super) fn launches_of_every_device(Selection { whole, device, .. }: &Selection) -> Option<Launches> {
    let lacks_devices = device.is_some() && whole.devices.len() > 1;
    lacks_devices.then(|| Selection::whole(whole.clone()).index(Naming::Folded).launches)
}

/// The same event among the narrowed ones, if a timeline has it to show.
pub(super) fn shown(event: Event, events: &Events) -> Option<Event> {
    fn at<T: Row>(list: &List<T>, instant: u64) -> List<T> {
        list.within(Interval::new(instant, instant.saturating_add(1)), |row| row)
    }
    match event {
        Event::Range(place) => {
            let thread = &events.capture.threads[place.thread];
            let open = at(if place.is_span { &thread.spans } else { &thread.ranges }, place.time.start);
            open.iter().any(|range| range.interval() == place.time).then_some(event)
        }
        Event::Work(_, launch) => events.idle.devices().find_map(|device| {
            let running = at(events.index.launches.of(device), launch.work.start);
            running.iter().find(|it| it.work == launch.work).map(|it| Event::Work(device, it))
        }),
    }
}
