//! Tells tools about a lock of your own making, such as a spin lock, which they cannot otherwise see.
//!
//! ```
//! use std::sync::atomic::{AtomicBool, Ordering};
//!
//! static LOCKED: AtomicBool = AtomicBool::new(false);
//! static OBJECT: nvtx::sync::Object = nvtx::sync::Object::new(nvtx::Domain::new("app"), "arena");
//!
//! let attempt = OBJECT.acquire();
//! while LOCKED.swap(true, Ordering::Acquire) {}
//! let held = attempt.succeed();
//!
//! held.release();
//! LOCKED.store(false, Ordering::Release);
//! ```
//!
//! Each step is the matching `nvtxDomainSyncUser` call. Nsight Systems ignores those, so the attempt
//! is also a range, here `waiting for arena`.

use core::panic::Location;

use crate::Domain;
use crate::engine::{self, Step};
use crate::event::{Callsite, Event, Naming};
use crate::range::{Range, no_range};

/// One lock, semaphore or the like. The [module](self) has an example.
#[derive(Debug)]
pub struct Object {
    domain: Domain,
    name: &'static str,
    handle: engine::SyncHandle,
}

impl Object {
    /// The tool learns of it when it is first acquired.
    pub const fn new(domain: Domain, name: &'static str) -> Self {
        Self { domain, name, handle: engine::SyncHandle::new() }
    }

    /// Says that this thread has begun to acquire it.
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> Attempt<'_> {
        static SITE: Callsite = Callsite::own("", Naming::Prefix("waiting for "));
        if !engine::enabled() {
            return Attempt { object: None, _wait: no_range() };
        }
        let wait = Event::at(&SITE).name(self.name).domain(self.domain).place(Location::caller()).push();
        self.handle.create(self.domain, self.name);
        self.handle.report(Step::Start);
        Attempt { object: Some(self), _wait: wait }
    }
}

/// An attempt to acquire an [`Object`]. Dropping it says that the attempt failed.
///
/// ```
/// # let try_lock = || false;
/// let object = nvtx::sync::Object::new(nvtx::Domain::new("app"), "queue");
/// let attempt = object.acquire();
/// let held = try_lock().then(|| attempt.succeed());
/// ```
#[derive(Debug)]
#[must_use = "dropping this says that the attempt failed"]
pub struct Attempt<'a> {
    /// Nothing if no tool saw the attempt begin, or once it has succeeded.
    object: Option<&'a Object>,
    _wait: Range,
}

impl<'a> Attempt<'a> {
    /// Says that the object is now held.
    #[inline]
    pub fn succeed(mut self) -> Held<'a> {
        report(self.object, Step::Success);
        Held(self.object.take())
    }
}

impl Drop for Attempt<'_> {
    #[inline]
    fn drop(&mut self) {
        report(self.object, Step::Failure);
    }
}

/// A held [`Object`]. Drop it just before the real release. The [module](self) has an example.
#[derive(Debug)]
#[must_use = "dropping this says that the object is being released"]
pub struct Held<'a>(Option<&'a Object>);

impl Held<'_> {
    /// Says that the object is about to be released, as dropping this does.
    #[inline]
    pub fn release(self) {}
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        report(self.0, Step::Release);
    }
}

#[inline]
fn report(object: Option<&Object>, step: Step) {
    if let Some(object) = object {
        object.handle.report(step);
    }
}
