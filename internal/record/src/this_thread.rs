//! Gives an event its thread's stream in the current session, or accounts for why it cannot have it.

use std::sync::{Arc, OnceLock};

use nvtx_journal::ledger::Loss;

use crate::local::{self, Local};
use crate::session;
use crate::shelter::{self, Shelter};
use crate::store::Store;
use crate::stream::Stream;
use crate::stream_slot::Loan;
use crate::writer::Position;

/// Set in the injected recorder, whose heap is its own. Elsewhere a refused event is nearly always one that the
/// recorder caused itself, by allocating, and so is no loss.
static COUNTS_REFUSALS: OnceLock<Option<Arc<Store>>> = OnceLock::new();

/// From now on, counts the events that arrive while their thread is inside the recorder as lost. Without a store,
/// they count in the session that is current then.
pub(crate) fn count_refusals_in(store: Option<Arc<Store>>) {
    let _ = COUNTS_REFUSALS.set(store);
}

/// Runs `work` on this thread's stream in the current session, if there is one and this is no re-entry.
pub(crate) fn with_stream<T>(work: impl FnOnce(&mut Stream) -> T) -> Option<T> {
    let epoch = session::epoch();
    if epoch == 0 {
        return None;
    }
    let local = local::get();
    if (local.guards.get() != 0 || local.slot.is_lent()) && !refuse_or_take_over(local) {
        return None;
    }
    let mut loan = local.slot.borrow()?;
    if loan.stream().is_none_or(|stream| stream.epoch != epoch) {
        join_session(local, &mut loan, None);
    }
    Some(work(loan.stream()?))
}

/// Names this thread in later sessions.
pub(crate) fn set_name(name: &[u8]) {
    let _shelter = Shelter::enter();
    local::empty_at_exit();
    local::get().name.set(name.to_vec());
}

/// `abandoned` is the session and the position of a stream that the new one is to continue.
#[cold]
fn join_session(local: &Local, loan: &mut Loan<'_>, abandoned: Option<(u32, Position)>) {
    shelter::sheltered(|| {
        let name = local.name.take();
        loan.replace(Stream::join(&name, abandoned));
        local.name.set(name);
        local::empty_at_exit();
    });
}

/// Deals with an event that finds its thread inside the recorder, and says whether it can go ahead. One
/// event is lost either way: this one, or the one that a signal handler jumped out of.
#[cold]
fn refuse_or_take_over(local: &Local) -> bool {
    // No signal comes in a shelter, so an event there is one that the recorder caused.
    let Some(store) = COUNTS_REFUSALS.get().filter(|_| !local.is_in_shelter.get()) else { return false };
    let count = |store: &Store| store.count_lost_event(store.tally(Loss::Interrupted.into()));
    match store {
        Some(store) => count(store),
        None => shelter::sheltered(|| session::current().iter().for_each(|session| count(&session.store))),
    }
    if local.guards.get() != 0 || !local.slot.is_abandoned() {
        return false;
    }
    let _shelter = Shelter::enter();
    let abandoned = local.slot.reclaim();
    local.slot.borrow().map(|mut loan| join_session(local, &mut loan, abandoned)).is_some()
}
