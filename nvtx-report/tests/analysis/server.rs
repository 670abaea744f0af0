//! Builds the capture of a server. A request is a future, another thread tokenizes it, and a third runs it in a batch.

use nvtx_trace::{Payload, Range};

use crate::build::Run;

pub(crate) const US: u64 = 1000;
pub(crate) const MS: u64 = 1000 * US;

/// The threads.
pub(crate) const RUNTIME: u64 = 0;
pub(crate) const TOKENIZER: u64 = 1;
pub(crate) const WORKER: u64 = 2;

/// How long the stages of one request take. It also has two polls of 10 µs, and 80 µs in which nothing runs.
#[derive(Clone, Copy)]
pub(crate) struct Stages {
    pub tokenize: u64,
    pub batch: u64,
}

pub(crate) const USUAL: Stages = Stages { tokenize: 100 * US, batch: 800 * US };
pub(crate) const SLOW: Stages = Stages { tokenize: 30_100 * US, ..USUAL };

pub(crate) fn carrying(payload: u64, start: u64, end: u64) -> Range {
    Range { start, end, payload: Some(Payload::Unsigned(payload)), ..Range::default() }
}

impl Run {
    pub(crate) fn push_span(&mut self, name: &str, range: Range) -> &mut Self {
        let label = self.label(name);
        self.thread().spans.push(Range { label, ..range });
        self
    }

    /// Adds a request, and returns when it ends. The payload of its batch is the batch's size.
    pub(crate) fn request(&mut self, id: u64, start: u64, stages: Stages, has_life: bool) -> u64 {
        let tokenized = start + 10 * US + stages.tokenize;
        let end = tokenized + stages.batch + 90 * US;
        let of_future = |start, end| Range { task: id + 1, ..carrying(id, start, end) };
        self.on(0, RUNTIME).push("request", of_future(start, start + 10 * US));
        self.push("request", of_future(end - 10 * US, end));
        if has_life {
            self.push_span("request", of_future(start, end));
        }
        self.on(0, TOKENIZER).push("tokenize", carrying(id, start + 10 * US, tokenized));
        self.thread().name = self.text("tokenizer");
        self.on(0, WORKER).push("batch", carrying(1 + id % 8, tokenized, tokenized + stages.batch));
        end
    }
}

/// One request after another, from 1 ms on.
pub(crate) fn server(requests: impl IntoIterator<Item = Stages>) -> Run {
    let (mut run, mut now) = (Run::new(), MS);
    for (id, stages) in (0..).zip(requests) {
        now = run.request(id, now, stages, true) + 10 * US;
    }
    run
}

/// Usual requests, but for those that `is_slow` picks by id.
pub(crate) fn server_with(count: u64, is_slow: impl Fn(u64) -> bool) -> Run {
    server((0..count).map(|id| if is_slow(id) { SLOW } else { USUAL }))
}
