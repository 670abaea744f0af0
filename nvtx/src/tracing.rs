//! Shows [`tracing`](https://docs.rs/tracing)'s spans and events as ranges and marks.

use crate::engine;

/// Makes each entry to a span a range, and each event a mark named by its message.
///
/// The domain is the crate that holds the span, the category is its level, and its fields are the
/// range's. Our reports count a span once, however often it is entered.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let subscriber = tracing_subscriber::registry().with(nvtx::tracing::Layer::new());
/// tracing::subscriber::with_default(subscriber, || {
///     let _forward = tracing::info_span!("forward", layers = 12).entered();
///     tracing::warn!("cache miss");
/// });
/// ```
#[derive(Default)]
pub struct Layer {
    #[allow(dead_code, reason = "unread where no tool can attach")]
    pub(crate) spans: engine::Spans,
}

impl Layer {
    /// A layer that does nothing until a tool is attached.
    pub fn new() -> Self {
        Self::default()
    }
}

impl core::fmt::Debug for Layer {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.debug_struct("Layer").finish_non_exhaustive()
    }
}
