//! The few calls of CUDA's driver that the recorder makes.

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

use crate::os::Library;

const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
const CU_POINTER_ATTRIBUTE_CONTEXT: u32 = 1;

/// A `CUcontext`.
pub(super) type Context = usize;

super::functions! {
    struct Functions {
        init = c"cuInit" fn(u32);
        version = c"cuDriverGetVersion" fn(&mut u32);
        error_name = c"cuGetErrorName" fn(u32, &mut *const c_char);
        device_count = c"cuDeviceGetCount" fn(&mut c_int);
        device = c"cuDeviceGet" fn(&mut c_int, c_int);
        device_name = c"cuDeviceGetName" fn(&mut [u8; 256], c_int, c_int);
        device_uuid = c"cuDeviceGetUuid_v2" fn(&mut [u8; 16], c_int);
        device_attribute = c"cuDeviceGetAttribute" fn(&mut u32, u32, c_int);
        primary_state = c"cuDevicePrimaryCtxGetState" fn(c_int, &mut u32, &mut c_int);
        primary_retain = c"cuDevicePrimaryCtxRetain" fn(&mut Context, c_int);
        primary_release = c"cuDevicePrimaryCtxRelease_v2" fn(c_int);
        current = c"cuCtxGetCurrent" fn(&mut Context);
        push = c"cuCtxPushCurrent_v2" fn(Context);
        pop = c"cuCtxPopCurrent_v2" fn(&mut Context);
        synchronize = c"cuCtxSynchronize" fn();
        pointer_attribute = c"cuPointerGetAttribute" fn(&mut Context, u32, u64);
        profiler_start = c"cuProfilerStart" fn();
        profiler_stop = c"cuProfilerStop" fn();
    }
}

#[derive(Debug)]
pub(super) struct Driver(Functions);

pub(super) struct Device {
    pub(super) ordinal: u32,
    pub(super) handle: c_int,
    pub(super) name: String,
    pub(super) uuid: [u8; 16],
    pub(super) multiprocessors: u32,
}

fn open(already_loaded: bool) -> Result<&'static Driver, String> {
    static DRIVER: OnceLock<Driver> = OnceLock::new();
    if let Some(driver) = DRIVER.get() {
        return Ok(driver);
    }
    let library = Library::open(Path::new("libcuda.so.1"), already_loaded)
        .map_err(|why| format!("there is no NVIDIA driver ({why})"))?;
    let functions = Functions::load(library).map_err(|why| format!("NVIDIA's driver is too old: {why}"))?;
    Ok(DRIVER.get_or_init(|| Driver(functions)))
}

/// The driver, if the program has loaded it.
pub(super) fn already_loaded() -> Result<&'static Driver, String> {
    open(true)
}

/// The driver, after `cuInit` has found a GPU.
pub(super) fn initialized() -> Result<&'static Driver, String> {
    let driver = open(false)?;
    // SAFETY: the flags must be 0.
    let result = driver.check(unsafe { (driver.0.init)(0) });
    result.map(|()| driver).map_err(|error| format!("NVIDIA's driver found no usable GPU ({error})"))
}

/// The driver's own number for a live stream, which is also CUPTI's.
pub(super) fn stream_number(stream: usize) -> Option<u32> {
    super::functions! {
        struct SinceCuda12 { stream_id = c"cuStreamGetId" fn(usize, &mut u64); }
    }
    let functions = SinceCuda12::load(Library::open(Path::new("libcuda.so.1"), true).ok()?).ok()?;
    let mut id = 0;
    // SAFETY: a program may name only a live stream, and the call writes only the id.
    (unsafe { (functions.stream_id)(stream, &mut id) } == 0).then(|| id.try_into().ok())?
}

impl Driver {
    pub(super) fn check(&self, result: u32) -> Result<(), String> {
        if result == 0 { Ok(()) } else { Err(self.error_name(result)) }
    }

    pub(super) fn error_name(&self, error: u32) -> String {
        let mut name = ptr::null();
        // SAFETY: on success `name` is a static string.
        unsafe {
            match (self.0.error_name)(error, &mut name) {
                0 => CStr::from_ptr(name).to_string_lossy().into_owned(),
                _ => format!("CUDA error {error}"),
            }
        }
    }

    /// `1000 × major + 10 × minor`. It works before `cuInit`, and is also the cheapest call there is.
    pub(super) fn version(&self) -> u32 {
        let mut version = 0;
        // SAFETY: it only writes the version.
        unsafe { (self.0.version)(&mut version) };
        version
    }

    /// Whether an address is that of memory which a context owns. A pool's memory has no context.
    pub(super) fn belongs_to_a_context(&self, address: u64) -> bool {
        let mut context = 0;
        // SAFETY: it only writes the context, and refuses an address that it does not know.
        let result =
            unsafe { (self.0.pointer_attribute)(&mut context, CU_POINTER_ATTRIBUTE_CONTEXT, address) };
        result == 0 && context != 0
    }

    /// Each visible device's ordinal and handle; none before `cuInit` has finished.
    fn handles(&self) -> impl Iterator<Item = (c_int, c_int)> {
        let mut count = 0;
        // SAFETY: it only writes the count.
        unsafe { (self.0.device_count)(&mut count) };
        (0..count).filter_map(|ordinal| {
            let mut handle = 0;
            // SAFETY: it only writes the handle.
            (unsafe { (self.0.device)(&mut handle, ordinal) } == 0).then_some((ordinal, handle))
        })
    }

    pub(super) fn devices(&self) -> Vec<Device> {
        let describe = |(ordinal, handle)| {
            let (mut name, mut uuid, mut multiprocessors) = ([0; 256], [0; 16], 0);
            // SAFETY: both buffers are as long as the calls expect.
            unsafe {
                (self.0.device_name)(&mut name, 255, handle);
                (self.0.device_uuid)(&mut uuid, handle);
                (self.0.device_attribute)(
                    &mut multiprocessors,
                    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                    handle,
                );
            }
            let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
            Device { ordinal: ordinal as u32, handle, name, uuid, multiprocessors }
        };
        self.handles().map(describe).collect()
    }

    /// Makes the primary context of the device with this UUID current on this thread, for good. Returns
    /// it, and how many multiprocessors the device has.
    pub(super) fn use_device(&self, uuid: [u8; 16]) -> Result<(Context, u32), String> {
        let device =
            self.devices().into_iter().find(|device| device.uuid == uuid).ok_or("no GPU has that UUID")?;
        let mut context = 0;
        // SAFETY: the first call writes only the context, which is never released.
        unsafe {
            self.check((self.0.primary_retain)(&mut context, device.handle))?;
            self.check((self.0.push)(context))?;
        }
        Ok((context, device.multiprocessors))
    }

    /// Waits for the work of this thread's context, and of each primary one that is active.
    pub(super) fn synchronize(&self) -> Result<(), u32> {
        // SAFETY: the context is kept alive for the visit.
        self.each_context(|context| unsafe { self.synchronize_context(context) })
    }

    /// Visits those contexts, and keeps each alive meanwhile. Returns the first error.
    pub(super) fn each_context(&self, mut visit: impl FnMut(Context) -> Result<(), u32>) -> Result<(), u32> {
        let mut current = 0;
        // SAFETY: the calls write only through their references. Each context is current or retained, so
        // it is alive, and every retain is undone.
        unsafe {
            (self.0.current)(&mut current);
            let mut outcome = if current == 0 { Ok(()) } else { visit(current) };
            for (_, device) in self.handles() {
                let (mut flags, mut active, mut primary) = (0, 0, 0);
                (self.0.primary_state)(device, &mut flags, &mut active);
                if active != 0 && (self.0.primary_retain)(&mut primary, device) == 0 {
                    if primary != current {
                        outcome = outcome.and(visit(primary));
                    }
                    (self.0.primary_release)(device);
                }
            }
            outcome
        }
    }

    /// # Safety
    /// Nothing destroys the context meanwhile.
    pub(super) unsafe fn synchronize_context(&self, context: Context) -> Result<(), u32> {
        // SAFETY: as the caller promises, and the push is undone.
        unsafe {
            if (self.0.push)(context) != 0 {
                return Ok(());
            }
            let result = (self.0.synchronize)();
            (self.0.pop)(&mut 0);
            if result == 0 { Ok(()) } else { Err(result) }
        }
    }

    /// These calls need a current context. If there is none, the first device's primary one is made
    /// active for good, as CUDA's runtime would do.
    pub(super) fn set_profiler(&self, on: bool) -> Result<(), String> {
        let call = if on { self.0.profiler_start } else { self.0.profiler_stop };
        let mut context = 0;
        // SAFETY: the calls write only through their references, and the push is undone.
        unsafe {
            (self.0.current)(&mut context);
            if let (0, Some((_, device))) = (context, self.handles().next()) {
                self.check((self.0.primary_retain)(&mut context, device))?;
            }
            self.check((self.0.push)(context))?;
            let outcome = self.check(call());
            (self.0.pop)(&mut context);
            outcome
        }
    }
}
