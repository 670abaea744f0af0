//! The calls of CUPTI 12 and 13 that the recorder makes. NVIDIA's headers may not be republished, so
//! these are declared by hand, and `cargo xtask cupti` checks the numbers against the headers.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use super::Refusal;
use crate::os::Library;

const CUPTI_ERROR_MAX_LIMIT_REACHED: u32 = 12;
const CUPTI_ERROR_NOT_INITIALIZED: u32 = 15;
const CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: u32 = 39;
const CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM: u32 = 1;
const CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER: u32 = 5;
const CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED: u32 = 8;
const CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER: u32 = 9;
const CUPTI_ACTIVITY_FLAG_FLUSH_FORCED: u32 = 1;
pub(super) const CUPTI_CB_DOMAIN_DRIVER_API: u32 = 1;
pub(super) const CUPTI_CB_DOMAIN_RUNTIME_API: u32 = 2;
pub(super) const CUPTI_CB_DOMAIN_RESOURCE: u32 = 3;
pub(super) const CUPTI_CBID_RESOURCE_CONTEXT_CREATED: u32 = 1;
pub(super) const CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING: u32 = 2;
pub(super) const CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED: u32 = 13;
pub(super) const CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED: u32 = 20;
pub(super) const CUPTI_CB_DOMAIN_SYNCHRONIZE: u32 = 4;
pub(super) const CUPTI_CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED: u32 = 2;
pub(super) const CUPTI_CB_DOMAIN_STATE: u32 = 6;
pub(super) const CUPTI_CBID_STATE_FATAL_ERROR: u32 = 1;
pub(super) const CUPTI_CBID_STATE_ERROR: u32 = 2;
pub(super) const CUPTI_API_EXIT: u32 = 1;

/// How often CUPTI's own thread hands over full buffers. Unless this is set, each full buffer wakes that thread,
/// which slows launches.
const DELIVER_EVERY: Duration = Duration::from_millis(50);

pub(super) type Callback = unsafe extern "C" fn(user: *mut c_void, domain: u32, id: u32, data: *const c_void);
pub(super) type Request = extern "C" fn(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize);
pub(super) type Complete =
    unsafe extern "C" fn(context: usize, stream: u32, buffer: *mut u8, size: usize, valid: usize);

/// A `CUpti_SubscriberHandle`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub(super) struct Subscriber(usize);

/// A `CUpti_ActivityUnifiedMemoryCounterConfig`.
#[repr(C, align(8))]
pub(super) struct ManagedCounter {
    pub(super) scope: u32,
    pub(super) kind: u32,
    pub(super) device: u32,
    pub(super) enable: u32,
}

super::functions! {
    struct Functions {
        version = c"cuptiGetVersion" fn(&mut u32);
        result_string = c"cuptiGetResultString" fn(u32, &mut *const c_char);
        subscribe = c"cuptiSubscribe" fn(&mut Subscriber, Callback, *mut c_void);
        enable_callback = c"cuptiEnableCallback" fn(u32, Subscriber, u32, u32);
        enable_domain = c"cuptiEnableDomain" fn(u32, Subscriber, u32);
        supports_capability = c"cuptiComputeCapabilitySupported" fn(c_int, c_int, &mut c_int);
        supports_device = c"cuptiDeviceSupported" fn(c_int, &mut c_int);
        callback_name = c"cuptiGetCallbackName" fn(u32, u32, &mut *const c_char);
        thread_id_type = c"cuptiSetThreadIdType" fn(u32);
        stream_id = c"cuptiGetStreamIdEx" fn(usize, usize, u8, &mut u32);
        context_id = c"cuptiGetContextId" fn(usize, &mut u32);
        node_id = c"cuptiGetGraphNodeId" fn(usize, &mut u64);
        count_managed = c"cuptiActivityConfigureUnifiedMemoryCounter" fn(*mut ManagedCounter, u32);
        set_clock = c"cuptiActivityRegisterTimestampCallback" fn(extern "C" fn() -> u64);
        set_buffers = c"cuptiActivityRegisterCallbacks" fn(Request, Complete);
        set_attribute = c"cuptiActivitySetAttribute" fn(u32, &mut usize, &mut u8);
        enable = c"cuptiActivityEnable" fn(u32);
        disable = c"cuptiActivityDisable" fn(u32);
        flush = c"cuptiActivityFlushAll" fn(u32);
        flush_period = c"cuptiActivityFlushPeriod" fn(u32);
        next_record = c"cuptiActivityGetNextRecord" fn(*mut u8, usize, &mut *const u8);
        dropped = c"cuptiActivityGetNumDroppedRecords" fn(usize, u32, &mut usize);
        finalize = c"cuptiFinalize" fn();
    }
}

super::functions! {
    struct Filter {
        enable_driver_call = c"cuptiActivityEnableDriverApi" fn(u32, u8);
        enable_runtime_call = c"cuptiActivityEnableRuntimeApi" fn(u32, u8);
    }
}

super::functions! {
    struct SyncFilter {
        keep_unfinished_queries = c"cuptiActivityEnableAllSyncRecords" fn(u8);
    }
}

super::functions! {
    struct EventTimes {
        enable = c"cuptiActivityEnableCudaEventDeviceTimestamps" fn(u8);
    }
}

/// Some releases crash without a driver, so check for one before calling any method.
#[derive(Debug)]
pub(super) struct Cupti {
    functions: Functions,
    /// Early releases of CUPTI 12 lack it.
    filter: Option<Filter>,
    /// Releases before 12.8 lack it.
    sync_filter: Option<SyncFilter>,
    /// Releases before 13.0 lack it.
    event_times: Option<EventTimes>,
    pub(super) path: PathBuf,
    /// The program cannot reach this copy.
    pub(super) is_private: bool,
}

static CUPTI: OnceLock<&Cupti> = OnceLock::new();

/// The library, once one has been chosen.
pub(super) fn loaded() -> Option<&'static Cupti> {
    CUPTI.get().copied()
}

/// Settles on a library for the life of the process.
pub(super) fn set_loaded(cupti: &'static Cupti) -> &'static Cupti {
    CUPTI.get_or_init(|| cupti)
}

impl Cupti {
    /// Loads a copy that is ours alone, where that can be done. The program then loads the CUPTI that it would
    /// have anyway, and another client in it is turned away by the driver instead of taking our buffers.
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let private = Library::open_private_copy(path);
        let library = private.map_or_else(|| Library::open(path, false), Ok)?;
        Ok(Self {
            functions: Functions::load(library).map_err(|why| format!("it is not CUPTI 12 or 13: {why}"))?,
            filter: Filter::load(library).ok(),
            sync_filter: SyncFilter::load(library).ok(),
            event_times: EventTimes::load(library).ok(),
            path: path.to_owned(),
            is_private: private.is_some(),
        })
    }

    fn result(&self, call: &str, result: u32) -> Result<(), String> {
        if result == 0 {
            return Ok(());
        }
        let mut name = c"an unknown error".as_ptr();
        // SAFETY: `name` stays or becomes a static string.
        let name = unsafe {
            (self.functions.result_string)(result, &mut name);
            if name.is_null() { c"" } else { CStr::from_ptr(name) }.to_string_lossy()
        };
        let hint =
            if result == CUPTI_ERROR_NOT_INITIALIZED { "; it may be newer than the driver" } else { "" };
        Err(format!("{call} of {} failed with {name} ({result}){hint}", self.path.display()))
    }

    pub(super) fn subscribe(&self, callback: Callback) -> Result<Subscriber, Refusal> {
        let mut subscriber = Subscriber(0);
        // SAFETY: the callback is never unloaded.
        match unsafe { (self.functions.subscribe)(&mut subscriber, callback, ptr::null_mut()) } {
            CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => Err(Refusal::Taken),
            result => Ok(self.result("cuptiSubscribe", result).map(|()| subscriber)?),
        }
    }

    /// False only if it says that it cannot trace GPUs of this compute capability.
    pub(super) fn supports_capability(&self, [major, minor]: [c_int; 2]) -> bool {
        let mut support = 1;
        // SAFETY: it only writes the answer.
        unsafe { (self.functions.supports_capability)(major, minor, &mut support) != 0 || support != 0 }
    }

    /// False only if it says that it cannot trace this `CUdevice`.
    pub(super) fn supports_device(&self, device: c_int) -> bool {
        let mut support = 1;
        // SAFETY: it only writes the answer.
        unsafe { (self.functions.supports_device)(device, &mut support) != 0 || support != 0 }
    }

    pub(super) fn version(&self) -> Result<u32, String> {
        let mut version = 0;
        // SAFETY: it only writes the version.
        self.result("cuptiGetVersion", unsafe { (self.functions.version)(&mut version) }).map(|()| version)
    }

    pub(super) fn enable_callback(&self, subscriber: Subscriber, domain: u32, id: u32) {
        // SAFETY: the handle came from `subscribe`.
        unsafe { (self.functions.enable_callback)(1, subscriber, domain, id) };
    }

    pub(super) fn set_domain(&self, subscriber: Subscriber, domain: u32, on: bool) {
        // SAFETY: the handle came from `subscribe`.
        unsafe { (self.functions.enable_domain)(on.into(), subscriber, domain) };
    }

    /// Has the GPU write its times into the host's memory, where they can be read even after it has failed. Returns
    /// whether CUPTI agreed. It may have no effect on contexts that exist.
    pub(super) fn pin_times(&self) -> bool {
        let attribute = CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED;
        // SAFETY: the attribute is one byte.
        unsafe { (self.functions.set_attribute)(attribute, &mut 1, &mut 1) == 0 }
    }

    /// Has records use our clock and the kernel's thread ids, in zeroed buffers from `request`.
    pub(super) fn configure(
        &self,
        clock: extern "C" fn() -> u64,
        request: Request,
        complete: Complete,
    ) -> Result<(), String> {
        let functions = &self.functions;
        // SAFETY: the callbacks are never unloaded, and the attributes are one byte.
        unsafe {
            self.result("cuptiActivityRegisterTimestampCallback", (functions.set_clock)(clock))?;
            self.result(
                "cuptiSetThreadIdType",
                (functions.thread_id_type)(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM),
            )?;
            // Recording works without any of these, so a release or a GPU may refuse them.
            (functions.set_attribute)(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &mut 1, &mut 1);
            // With buffers for each thread, CUPTI times nothing that a thread submits after work that is unfinished.
            (functions.set_attribute)(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &mut 1, &mut 0);
            (functions.flush_period)(DELIVER_EVERY.as_millis() as u32);
            if let Some(event_times) = &self.event_times {
                (event_times.enable)(0);
            }
            self.result("cuptiActivityRegisterCallbacks", (functions.set_buffers)(request, complete))
        }
    }

    /// Takes back the promise of zeroed buffers, which the next client would not keep, our filter and our period.
    pub(super) fn unconfigure(&self) {
        self.keep_unfinished_queries(true);
        // SAFETY: the attribute is one byte.
        unsafe {
            (self.functions.set_attribute)(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &mut 1, &mut 0);
            (self.functions.flush_period)(0);
        }
    }

    pub(super) fn set_kind(&self, kind: u32, on: bool) -> Result<(), String> {
        let call = if on { self.functions.enable } else { self.functions.disable };
        // SAFETY: it takes only a number.
        self.result("cuptiActivityEnable", unsafe { call(kind) })
    }

    /// Whether it can record CUDA events without having the GPU time them, which is so from 13.0.
    pub(super) fn can_leave_events_untimed(&self) -> bool {
        self.event_times.is_some()
    }

    /// Chooses what to count of managed memory. Call it after `cuInit`, and before enabling that kind.
    pub(super) fn count_managed(&self, counters: &mut [ManagedCounter]) -> Result<(), String> {
        // SAFETY: the pointer and the length are those of one slice.
        let result = unsafe { (self.functions.count_managed)(counters.as_mut_ptr(), counters.len() as u32) };
        self.result("cuptiActivityConfigureUnifiedMemoryCounter", result)
    }

    /// Stops recording one call, if this release can. Enabling the call's kind undoes it.
    pub(super) fn leave_out_call(&self, domain: u32, id: u32) {
        let Some(filter) = &self.filter else { return };
        let is_driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
        let enable = if is_driver { filter.enable_driver_call } else { filter.enable_runtime_call };
        // SAFETY: it takes only numbers.
        unsafe { enable(id, 0) };
    }

    /// Whether `cudaEventQuery` and `cudaStreamQuery` make a synchronisation record even when they find
    /// the work unfinished. A program that polls would make millions, of which none is a wait.
    pub(super) fn keep_unfinished_queries(&self, keep: bool) {
        if let Some(filter) = &self.sync_filter {
            // SAFETY: it takes only a number.
            unsafe { (filter.keep_unfinished_queries)(keep.into()) };
        }
    }

    /// Has CUPTI hand over its buffers; if `forced`, even those with work that has not finished, which is then lost.
    pub(super) fn flush(&self, forced: bool) -> Result<(), String> {
        let flags = if forced { CUPTI_ACTIVITY_FLAG_FLUSH_FORCED } else { 0 };
        // SAFETY: it takes only a number, and is never called from a buffer callback.
        self.result("cuptiActivityFlushAll", unsafe { (self.functions.flush)(flags) })
    }

    /// Returns whether it worked.
    ///
    /// # Safety
    /// Call it only from an API-exit callback.
    pub(super) unsafe fn finalize(&self) -> bool {
        // SAFETY: as the caller promises.
        unsafe { (self.functions.finalize)() == 0 }
    }

    /// Visits a buffer that CUPTI filled, from the start of each record on: only the library knows their
    /// sizes. Returns false if an incomplete record hid the rest.
    pub(super) fn each_record<'a>(&self, buffer: &'a [u8], mut visit: impl FnMut(&'a [u8])) -> bool {
        let mut record = ptr::null();
        loop {
            // SAFETY: `record` is null or the last one that this call gave, and the buffer is only read.
            let result = unsafe {
                (self.functions.next_record)(buffer.as_ptr().cast_mut(), buffer.len(), &mut record)
            };
            match buffer.get(record.addr().wrapping_sub(buffer.as_ptr().addr())..) {
                Some(record) if result == 0 => visit(record),
                _ => return buffer.is_empty() || result == CUPTI_ERROR_MAX_LIMIT_REACHED,
            }
        }
    }

    /// How long this release's records of a kind are, if it knows the kind and they are at most `most` bytes. Only
    /// recent releases say so outright, so this has it step through made-up ones.
    pub(super) fn record_size(&self, kind: u32, most: usize) -> Option<usize> {
        let (mut words, mut record) = (vec![u64::from(kind); most / 4], ptr::null());
        let start = words.as_mut_ptr().cast();
        // SAFETY: the buffer is aligned and that long, and each word of it reads as the start of such a record.
        let mut step = || unsafe { (self.functions.next_record)(start, 2 * most, &mut record) } == 0;
        (step() && step()).then(|| record.addr().wrapping_sub(start.addr())).filter(|&size| size <= most)
    }

    /// How many records CUPTI has dropped since it was last asked.
    pub(super) fn dropped(&self, context: usize, stream: u32) -> usize {
        let mut count = 0;
        // SAFETY: the context and stream are those of a completed buffer.
        unsafe { (self.functions.dropped)(context, stream, &mut count) };
        count
    }

    pub(super) fn call_name(&self, domain: u32, id: u32) -> Option<&'static CStr> {
        let mut name = ptr::null();
        // SAFETY: on success `name` is a static string.
        unsafe {
            ((self.functions.callback_name)(domain, id, &mut name) == 0 && !name.is_null())
                .then(|| CStr::from_ptr(name))
        }
    }

    /// The number that records give the stream with this handle. With `per_thread`, the null handle is the
    /// calling thread's own stream. `context` may be 0 unless the handle is null.
    pub(super) fn stream_number(&self, context: usize, handle: usize, per_thread: bool) -> Option<u32> {
        let mut number = 0;
        // SAFETY: the program said that this is a stream.
        let result = unsafe { (self.functions.stream_id)(context, handle, per_thread.into(), &mut number) };
        (result == 0).then_some(number)
    }

    /// The number that records give a context.
    ///
    /// # Safety
    /// The context exists.
    pub(super) unsafe fn context_number(&self, context: usize) -> Option<u32> {
        let mut number = 0;
        // SAFETY: as the caller promises.
        (unsafe { (self.functions.context_id)(context, &mut number) } == 0).then_some(number)
    }

    /// The number that records give the graph node with this handle.
    ///
    /// # Safety
    /// The node exists.
    pub(super) unsafe fn node_number(&self, handle: usize) -> Option<u64> {
        let mut number = 0;
        // SAFETY: as the caller promises.
        (unsafe { (self.functions.node_id)(handle, &mut number) } == 0).then_some(number)
    }
}
