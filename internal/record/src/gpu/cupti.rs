//! The calls of CUPTI 12 and 13 that the recorder makes. NVIDIA's headers may not be republished, so
//! these are declared by hand, and `cargo xtask cupti` checks the numbers against the headers.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, ptr};

use super::{Refusal, search};
use crate::os::Library;

const CUPTI_ERROR_MAX_LIMIT_REACHED: u32 = 12;
const CUPTI_ERROR_NOT_INITIALIZED: u32 = 15;
const CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: u32 = 39;
const CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM: u32 = 1;
const CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER: u32 = 5;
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
#[allow(non_upper_case_globals, reason = "NVIDIA's name")]
pub(super) const CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion: u32 = 2;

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
        unsubscribe = c"cuptiUnsubscribe" fn(Subscriber);
        enable_callback = c"cuptiEnableCallback" fn(u32, Subscriber, u32, u32);
        callback_name = c"cuptiGetCallbackName" fn(u32, u32, &mut *const c_char);
        thread_id_type = c"cuptiSetThreadIdType" fn(u32);
        stream_id = c"cuptiGetStreamIdEx" fn(usize, usize, u8, &mut u32);
        node_id = c"cuptiGetGraphNodeId" fn(usize, &mut u64);
        count_managed = c"cuptiActivityConfigureUnifiedMemoryCounter" fn(*mut ManagedCounter, u32);
        set_clock = c"cuptiActivityRegisterTimestampCallback" fn(extern "C" fn() -> u64);
        set_buffers = c"cuptiActivityRegisterCallbacks" fn(Request, Complete);
        set_attribute = c"cuptiActivitySetAttribute" fn(u32, &mut usize, &mut u8);
        enable = c"cuptiActivityEnable" fn(u32);
        disable = c"cuptiActivityDisable" fn(u32);
        flush = c"cuptiActivityFlushAll" fn(u32);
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
}

static CUPTI: OnceLock<Cupti> = OnceLock::new();

/// The library, if [`load`] has found it.
pub(super) fn loaded() -> Option<&'static Cupti> {
    CUPTI.get()
}

/// Finds a CUPTI that is no newer than the driver's CUDA version.
pub(super) fn load(driver_version: Option<u32>) -> Result<&'static Cupti, String> {
    if let Some(cupti) = loaded() {
        return Ok(cupti);
    }
    let library = match env::var_os("NVTX_KIT_CUPTI").filter(|path| !path.is_empty()) {
        Some(path) => Library::open(Path::new(&path), false)
            .map_err(|why| format!("NVTX_KIT_CUPTI names no library that loads ({why})"))?,
        None => find(driver_version.map_or(u32::MAX, |version| version / 1000))?,
    };
    let functions =
        Functions::load(library).map_err(|why| format!("the CUPTI library is not 12 or 13: {why}"))?;
    Ok(CUPTI.get_or_init(|| Cupti {
        functions,
        filter: Filter::load(library).ok(),
        sync_filter: SyncFilter::load(library).ok(),
        event_times: EventTimes::load(library).ok(),
        path: library.path(c"cuptiSubscribe").unwrap_or_default(),
    }))
}

fn find(newest: u32) -> Result<Library, String> {
    let majors = [13, 12].into_iter().filter(|&major| major <= newest);
    let names: Vec<_> = majors.map(|major| PathBuf::from(format!("libcupti.so.{major}"))).collect();
    let Some(wanted) = names.first() else {
        return Err(format!(
            "the driver supports only CUDA {newest}, and CUPTI 12 needs driver 525 or later"
        ));
    };
    let open = |path: &Path, already_loaded| Library::open(path, already_loaded).ok();
    // One that the program has loaded comes first, since two copies would not see each other's clients.
    let by_name =
        [true, false].into_iter().find_map(|loaded| names.iter().find_map(|name| open(name, loaded)));
    let in_folders = || {
        let folders = search::folders();
        names.iter().find_map(|name| folders.iter().find_map(|folder| open(&folder.join(name), false)))
    };
    by_name.or_else(in_folders).ok_or_else(|| {
        let package = if newest == 12 { "nvidia-cuda-cupti-cu12" } else { "nvidia-cuda-cupti" };
        format!(
            "{} was not found; install the CUDA toolkit or `pip install {package}`, or set NVTX_KIT_CUPTI to the file",
            wanted.display()
        )
    })
}

impl Cupti {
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

    pub(super) fn unsubscribe(&self, subscriber: Subscriber) {
        // SAFETY: the handle came from `subscribe`.
        unsafe { (self.functions.unsubscribe)(subscriber) };
    }

    /// The library's API version, if it works with the driver.
    pub(super) fn check(&self) -> Result<u32, String> {
        extern "C" fn ignore(_: *mut c_void, _: u32, _: u32, _: *const c_void) {}
        match self.subscribe(ignore) {
            Ok(subscriber) => self.unsubscribe(subscriber),
            Err(Refusal::Taken) => return Err("another profiler holds CUPTI".to_owned()),
            Err(Refusal::Unavailable(why)) => return Err(why),
        }
        self.version()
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

    /// Has records use our clock and the kernel's thread ids, in zeroed buffers from `request`.
    pub(super) fn configure(
        &self,
        clock: extern "C" fn() -> u64,
        request: Request,
        complete: Complete,
    ) -> Result<(), String> {
        let functions = &self.functions;
        // SAFETY: the callbacks are never unloaded, and both attributes are one byte.
        unsafe {
            self.result("cuptiActivityRegisterTimestampCallback", (functions.set_clock)(clock))?;
            self.result(
                "cuptiSetThreadIdType",
                (functions.thread_id_type)(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM),
            )?;
            // Both only save time, so a release that lacks one is no worse off.
            (functions.set_attribute)(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &mut 1, &mut 1);
            (functions.set_attribute)(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &mut 1, &mut 1);
            if let Some(event_times) = &self.event_times {
                (event_times.enable)(0);
            }
            self.result("cuptiActivityRegisterCallbacks", (functions.set_buffers)(request, complete))
        }
    }

    /// Takes back the promise of zeroed buffers, which the next client would not keep, and our filter.
    pub(super) fn unconfigure(&self) {
        self.keep_unfinished_queries(true);
        // SAFETY: the attribute is one byte.
        unsafe {
            (self.functions.set_attribute)(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &mut 1, &mut 0)
        };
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
