//! The engine under the `off` feature and where no tool can attach: `live`'s interface, doing nothing.
#![allow(missing_docs)]

use nvtx_sys::bridge::Table;

use crate::__private::OuterTool;
use crate::event::{Callsite, Event, Naming};
use crate::field::Value;
use crate::{Domain, Payload};

#[inline(always)]
pub fn enabled() -> bool {
    false
}

pub fn attach(_: &'static Table) {}

pub fn name_live_objects() {}

pub fn detach() {}

pub fn outer_tool() -> OuterTool {
    OuterTool::None
}

pub(crate) struct Labels;

impl Labels {
    pub(crate) const fn new() -> Self {
        Self
    }
}

#[inline]
pub(crate) fn intern(_: &str) -> &'static str {
    ""
}

pub(crate) fn mark(_: &Event<'_>) {}

pub(crate) fn count(_: &Event<'_>) {}

#[inline(always)]
pub(crate) fn push_plain(_: &'static Callsite) -> Pushed {
    Pushed
}

pub(crate) fn push(_: &Event<'_>) -> Pushed {
    Pushed
}

pub(crate) fn start(_: &Event<'_>) -> Started {
    Started
}

pub(crate) struct Pushed;

impl Pushed {
    pub(crate) const NONE: Self = Self;

    #[inline(always)]
    pub(crate) fn pop(&mut self) {}

    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        false
    }

    #[inline]
    pub(crate) fn pop_with(&mut self, _: &Outcome) {}
}

pub(crate) struct Started;

impl Started {
    pub(crate) const NONE: Self = Self;

    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        false
    }

    #[inline]
    pub(crate) fn end(&mut self, _: Option<&Outcome>) {}
}

pub(crate) struct Outcome;

impl Outcome {
    #[inline]
    pub(crate) fn number(_: &'static str, _: Payload) -> Self {
        Self
    }

    #[inline]
    pub(crate) fn fields(_: &[(&'static str, Value<'_>)]) -> Self {
        Self
    }
}

pub(crate) struct Task;

impl Task {
    #[inline]
    pub(crate) fn new(_: fn() -> Event<'static>) -> Self {
        Self
    }

    pub(crate) fn event(&self) -> Event<'static> {
        static SITE: Callsite = Callsite::own("", Naming::Text(""));
        Event::at(&SITE)
    }

    pub(crate) fn describe(&mut self, _: &Event<'_>) {}

    #[inline]
    pub(crate) fn enter(&mut self) -> Pushed {
        Pushed
    }

    #[inline]
    pub(crate) fn finish(&mut self, _: Option<&Outcome>) {}
}

pub(crate) enum Hook {
    Alloc,
    Gc,
}

#[inline]
pub(crate) fn set_hook(_: Hook, _: bool) {}

pub(crate) use {enabled as watches_allocator, enabled as watches_gc};

pub(crate) fn allocation(
    _: Option<(&'static Callsite, usize)>,
    _: isize,
    call: impl FnOnce() -> *mut u8,
) -> *mut u8 {
    call()
}

#[inline]
pub(crate) fn name_thread(_: &str) {}

#[inline]
pub(crate) unsafe fn name_cuda(_: u32, _: usize, _: &str) {}

#[cfg(feature = "cudarc")]
pub(crate) fn set_owner(_: (u32, u64), _: std::sync::Weak<dyn Send + Sync>) {}

#[derive(Debug)]
pub(crate) struct Resource;

impl Resource {
    #[inline]
    pub(crate) fn new(_: Domain, _: u32, _: u64, _: &str) -> Self {
        Self
    }
}

pub(crate) enum Step {
    Start,
    Success,
    Failure,
    Release,
}

#[derive(Debug)]
pub(crate) struct SyncHandle;

impl SyncHandle {
    pub(crate) const fn new() -> Self {
        Self
    }

    pub(crate) fn create(&self, _: Domain, _: &str) {}

    pub(crate) fn report(&self, _: Step) {}
}

#[cfg(feature = "tracing")]
#[derive(Default)]
pub(crate) struct Spans {}

#[cfg(feature = "tracing")]
impl<S> tracing_subscriber::Layer<S> for crate::tracing::Layer where
    S: tracing_core::Subscriber + for<'a> tracing_subscriber::registry::LookupSpan<'a>
{
}
