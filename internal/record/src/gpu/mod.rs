//! Records kernels, copies, memsets, API calls and what waits for what through CUPTI, opened at run time.

mod buffers;
mod call_sites;
mod callbacks;
mod calls;
mod choice;
mod client;
mod contexts;
mod cupti;
mod devices;
mod driver;
mod errors;
mod failure;
mod finalize;
mod flusher;
mod graphs;
mod host_functions;
mod joins;
mod kinds;
mod latches;
mod layout;
mod managed;
mod mapped_memory;
mod memory;
mod nvml;
mod owner;
mod pytorch;
mod records;
mod routes;
mod search;
mod sink;
mod subscription;
mod unpooled_frees;
mod whole_graphs;
mod workbench;

use std::fmt;
use std::path::PathBuf;

pub(crate) use client::{
    Mode, follow_gate, release, start, stop, stop_at_exit, stream_number, with_stale_handles,
};
pub(crate) use owner::has_used_cupti;
pub use workbench::{Graph, Managed, Workbench};

/// Declares a struct of functions, and `load`, which finds each in a library under its C name.
macro_rules! functions {
    (struct $table:ident { $($field:ident = $symbol:literal fn($($argument:ty),*);)* }) => {
        #[derive(Debug)]
        struct $table { $($field: unsafe extern "C" fn($($argument),*) -> u32,)* }

        impl $table {
            fn load(library: $crate::os::Library) -> Result<Self, String> {
                Ok(Self { $($field: {
                    let symbol = library.symbol($symbol).ok_or_else(|| format!("it lacks {}", $symbol.to_string_lossy()))?;
                    // SAFETY: this is the function's documented signature, and the library stays loaded.
                    unsafe { std::mem::transmute::<std::ptr::NonNull<std::ffi::c_void>, unsafe extern "C" fn($($argument),*) -> u32>(symbol) }
                },)* })
            }
        }
    };
}
use functions;

/// Why GPU work cannot be recorded.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// CUPTI has another client.
    Taken,
    Unavailable(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self {
            Self::Taken => {
                "another profiler (Nsight or PyTorch's, for example) already holds CUPTI, so we stepped aside"
            }
            Self::Unavailable(why) => why,
        };
        write!(f, "No GPU work was recorded: {why}.")
    }
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self::Unavailable(why)
    }
}

/// What recording GPU work needs, or why each part is missing.
#[derive(Debug)]
pub struct Probe {
    /// NVIDIA's driver.
    pub driver: Result<DriverInfo, String>,
    /// The CUPTI library that a recording would use.
    pub cupti: Result<CuptiInfo, String>,
}

/// A working driver.
#[derive(Debug)]
pub struct DriverInfo {
    /// The newest CUDA that it supports, as `1000 × major + 10 × minor`.
    pub cuda_version: u32,
    /// The name of each visible GPU.
    pub devices: Vec<String>,
}

/// A CUPTI library that loads and, if there is a driver, works with it.
#[derive(Debug)]
pub struct CuptiInfo {
    /// Its file.
    pub path: PathBuf,
    /// Its API version. Asking without a driver crashes some releases, so then there is none.
    pub version: Option<u32>,
}

/// Looks for the driver and CUPTI. This initialises CUDA.
pub fn probe() -> Probe {
    let driver = driver::initialized();
    let cupti = choice::choose(driver.as_ref().ok().map(|driver| driver.version())).and_then(|cupti| {
        let check = || match subscription::ensure(cupti) {
            Ok(_) => cupti.version(),
            Err(Refusal::Taken) => Err("another profiler holds CUPTI".to_owned()),
            Err(Refusal::Unavailable(why)) => Err(why),
        };
        let version = driver.is_ok().then(check).transpose()?;
        Ok(CuptiInfo { path: cupti.path.clone(), version })
    });
    let describe = |driver: &driver::Driver| DriverInfo {
        cuda_version: driver.version(),
        devices: driver.devices().into_iter().map(|device| device.name).collect(),
    };
    Probe { driver: driver.map(describe), cupti }
}

/// Waits for the GPU work of this thread's context and of every active primary context. It does not
/// initialise CUDA, and succeeds if nothing else has.
pub fn synchronize() -> Result<(), String> {
    driver::already_loaded()
        .map_or(Ok(()), |driver| driver.synchronize().map_err(|error| driver.error_name(error)))
}

/// The number that GPU records give the stream with this handle, without CUPTI.
pub(crate) fn stream_number_from_driver(handle: u64) -> Option<u32> {
    driver::stream_number(handle as usize)
}

/// Tells a profiler that launched the program that its interesting part begins or ends.
pub(crate) fn set_profiler(on: bool) -> Result<(), String> {
    driver::initialized()?.set_profiler(on)
}
