//! One thread's part in one session: what it writes, and what the session's gate lets through.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use nvtx_journal::{Callsite, Details, Event, EventKind, FastMap, Op, Record, Track, Value};

use crate::callsites::{self, CallsiteId};
use crate::session::{self, Session};
use crate::standby::Timers;
use crate::unwind::{Registers, Unwinder};
use crate::writer::{Position, Writer};
use crate::{clock, gpu, os};

/// How many ids for start/end ranges a thread takes at a time, so that threads seldom meet.
const IDS_AT_A_TIME: u64 = 256;

/// What the gate made of a range when it opened.
#[derive(Clone, Copy)]
struct Admission {
    is_kept: bool,
    /// It holds the gate open.
    is_trigger: bool,
}

pub(crate) struct Stream {
    /// The session's number.
    pub(crate) epoch: u32,
    /// `epoch` if events can take the fast path, which reads the fastest clock and asks no gate.
    /// Otherwise it is [`session::NO_EPOCH`], so one comparison checks both.
    pub(crate) fast_path_epoch: u32,
    pub(crate) writer: Writer,
    session: Arc<Session>,
    /// By id, the call sites that the gate has had to look at.
    callsites: Vec<Option<Arc<Callsite>>>,
    /// If there is a gate: each domain's open ranges, outermost first.
    open: FastMap<Vec<u8>, Vec<Admission>>,
    /// Present if the flight recorder runs.
    timers: Option<Box<Timers>>,
    /// Unused ids for start/end ranges.
    ids: Range<u64>,
    tid: u64,
    /// Made at the first CUDA call whose site is noted.
    unwinder: Option<Box<Unwinder>>,
    /// The correlation id of the last such call.
    last_call: u32,
}

impl Stream {
    /// Joins the current session, if there is one. `given_name` is the program's name for this thread, or empty.
    /// If the thread has `abandoned` a stream of this session at some position, the new one goes on from there.
    #[cold]
    pub(crate) fn join(given_name: &[u8], abandoned: Option<(u32, Position)>) -> Option<Self> {
        let session = session::current()?;
        let mut writer = session.new_writer();
        if let Some((_, position)) = abandoned.filter(|(epoch, _)| *epoch == session.epoch) {
            writer.go_on_from(position);
        }
        let name = if given_name.is_empty() { os::thread_name() } else { given_name.to_vec() };
        let tid = os::thread_id();
        writer.set_thread(tid, &name);
        writer.make_room();
        let has_fast_path = session.gate.is_none() && clock::is_fastest();
        Some(Self {
            epoch: session.epoch,
            fast_path_epoch: if has_fast_path { session.epoch } else { session::NO_EPOCH },
            writer,
            session,
            callsites: Vec::new(),
            open: FastMap::default(),
            timers: Timers::new(),
            ids: 0..0,
            tid,
            unwinder: None,
            last_call: 0,
        })
    }

    /// Gives `None` if there is no such call site.
    pub(crate) fn push(&mut self, site: CallsiteId, details: &Details<'_>) -> Option<()> {
        if self.session.gate.is_some() {
            let admission = self.admit(site, details, None)?;
            let domain = &self.callsite(site)?.domain;
            match self.open.get_mut(domain) {
                Some(open) => open.push(admission),
                None => {
                    self.open.insert(domain.clone(), vec![admission]);
                }
            }
            if !admission.is_kept {
                return Some(());
            }
        }
        if let Some(timers) = &mut self.timers {
            timers.push(site, details, &mut self.writer);
        }
        self.write_op(Op::Push, site, details)
    }

    pub(crate) fn pop(&mut self, site: CallsiteId, value: Option<Value<'_>>) -> Option<()> {
        let details = Details { value, ..Details::default() };
        if self.session.gate.is_none() {
            // The pop comes first, so that the ring has the whole of a call that proves slow.
            let written = self.write_op(Op::Pop, site, &details);
            if let Some(timers) = &mut self.timers {
                timers.pop(site, &mut self.writer);
            }
            return written;
        }
        let callsite = self.callsite(site)?;
        let admission = self.open.get_mut(&callsite.domain)?.pop()?;
        if admission.is_kept {
            self.write_op(Op::Pop, site, &details);
        }
        if admission.is_trigger {
            self.leave_gate(None);
        }
        Some(())
    }

    pub(crate) fn mark(&mut self, site: CallsiteId, details: &Details<'_>) {
        if self.keeps(site) {
            self.write_op(Op::Mark, site, details);
        }
    }

    /// Opens a start/end range. Gives its id, unless there is no need to hear of its end.
    pub(crate) fn start(&mut self, site: CallsiteId, details: &Details<'_>) -> Option<u64> {
        let mut id = self.next_id()?;
        if let Some(timers) = &mut self.timers {
            id = timers.start(site, details, id, &mut self.writer);
        }
        if self.session.gate.is_some() {
            let admission = self.admit(site, details, Some(id))?;
            if !admission.is_kept {
                return admission.is_trigger.then_some(id);
            }
        }
        self.writer.prepare(site)?;
        let time = clock::now();
        self.writer.write_from(site, |site| Record::Start { id, site, time, details: *details });
        Some(id)
    }

    pub(crate) fn end(&mut self, id: u64, time: u64, value: Option<Value<'_>>) {
        self.writer.write(&Record::End { id, time, value });
        self.leave_gate(Some(id));
        self.timers.as_ref().inspect(|timers| timers.end(id));
    }

    pub(crate) fn counter(&mut self, site: CallsiteId, value: f64) {
        if self.keeps(site) && self.writer.prepare(site).is_some() {
            let time = clock::now();
            self.writer.write_from(site, |site| {
                let event = Event::new(EventKind::CounterValue, Track::Counter(site), time, time, &[]);
                Record::Event(event.with_arguments([Some(Value::Float(value))]))
            });
        }
    }

    /// Notes the stack of a CUDA call: that of the callers of `callback`.
    pub(crate) fn call_site(&mut self, correlation: u32, callback: Registers) {
        // The driver's call inside the runtime's has the same id, and the same site.
        if mem::replace(&mut self.last_call, correlation) == correlation {
            return;
        }
        let unwinder = self.unwinder.get_or_insert_with(|| Box::new(Unwinder::new()));
        let (stack, time) = (unwinder.callers(callback), clock::now());
        let event = Event::new(EventKind::CallSite, Track::Thread(self.tid), time, time, &[]);
        self.writer.write_with_stack(&Event { correlation, ..event }, stack, unwinder);
    }

    fn write_op(&mut self, op: Op, site: CallsiteId, details: &Details<'_>) -> Option<()> {
        // A range ends before any wait for room, and begins after it.
        let end = (op == Op::Pop).then(clock::now);
        self.writer.prepare(site)?;
        let time = end.unwrap_or_else(clock::now);
        if *details == Details::default()
            && let Some(number) = self.writer.site_number(site)
            && self.writer.try_plain(op, number, time)
        {
            return Some(());
        }
        self.writer.write_from(site, |site| Record::Detailed { op, site, time, details: *details });
        Some(())
    }

    fn callsite(&mut self, id: CallsiteId) -> Option<Arc<Callsite>> {
        if let Some(Some(callsite)) = self.callsites.get(id.index()) {
            return Some(callsite.clone());
        }
        let callsite = callsites::registry().get(id)?;
        *callsites::entry(&mut self.callsites, id) = Some(callsite.clone());
        Some(callsite)
    }

    /// Whether the gate, if any, keeps an event from this call site now.
    fn keeps(&mut self, site: CallsiteId) -> bool {
        if let Some(timers) = &mut self.timers {
            timers.notice(site, &mut self.writer);
        }
        if self.session.gate.is_none() {
            return true;
        }
        match (self.callsite(site), &self.session.gate) {
            (Some(callsite), Some(gate)) => gate.keeps(&callsite.domain),
            _ => false,
        }
    }

    /// Tells the gate of a range that is opening. `id` is that of a start/end range.
    fn admit(&mut self, site: CallsiteId, details: &Details<'_>, id: Option<u64>) -> Option<Admission> {
        let (callsite, gate) = (self.callsite(site)?, self.session.gate.as_ref()?);
        let is_trigger = gate.is_trigger(details.message.unwrap_or(&callsite.name));
        if is_trigger {
            gate.enter(id, || {
                gpu::follow_gate();
                self.writer.write(&Record::Window { open: true, time: clock::now() });
            });
        }
        Some(Admission { is_kept: gate.keeps(&callsite.domain), is_trigger })
    }

    fn leave_gate(&mut self, id: Option<u64>) {
        if let Some(gate) = &self.session.gate {
            gate.leave(id, || {
                self.writer.write(&Record::Window { open: false, time: clock::now() });
                gpu::follow_gate();
            });
        }
    }

    fn next_id(&mut self) -> Option<u64> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.ids.is_empty() {
            let first = NEXT.fetch_add(IDS_AT_A_TIME, Ordering::Relaxed);
            self.ids = first..first + IDS_AT_A_TIME;
        }
        self.ids.next()
    }
}
