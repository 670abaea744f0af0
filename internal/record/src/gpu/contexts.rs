//! The contexts that were made during a recording, which any thread may destroy at any time.

use std::sync::{Arc, Mutex};

use super::driver::Context;
use crate::lock;

/// Each context, and whether it is alive. That is locked while the context is in use.
static MADE: Mutex<Vec<(Context, Arc<Mutex<bool>>)>> = Mutex::new(Vec::new());

pub(super) fn created(context: Context) {
    lock(&MADE).push((context, Arc::new(Mutex::new(true))));
}

/// Marks a context as gone. If [`each`] is visiting that very context, this waits for it.
pub(super) fn destroying(context: Context) {
    let gone: Vec<_> = lock(&MADE).extract_if(.., |made| made.0 == context).collect();
    gone.iter().for_each(|(_, alive)| *lock(alive) = false);
}

/// Visits each one that is alive, and keeps it so for the visit.
pub(super) fn each(mut visit: impl FnMut(Context)) {
    let made = lock(&MADE).clone();
    for (context, alive) in made {
        let alive = lock(&alive);
        if *alive {
            visit(context);
        }
    }
}

/// Forgets them all. Call it as a recording ends, after which CUPTI no longer says which are destroyed.
pub(super) fn forget() {
    *lock(&MADE) = Vec::new();
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_context_outlasts_its_visit_and_a_destroyed_one_is_not_visited() {
        [1, 2, 3].into_iter().for_each(created);
        let mut visited = Vec::new();
        thread::scope(|scope| {
            each(|context| {
                visited.push(context);
                if context == 1 {
                    destroying(2);
                    let destroyer = scope.spawn(|| destroying(1));
                    thread::sleep(Duration::from_millis(50));
                    assert!(!destroyer.is_finished());
                }
            })
        });
        assert_eq!(visited, [1, 3]);
    }
}
