//! CUDA's calls, which are picked by name so that each one's later versions are found too.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::OnceLock;

use super::cupti::{CUPTI_API_EXIT, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API, Cupti};

/// No release comes near this many calls in a domain.
const MOST_IDS: u32 = 2048;

/// The calls that only read state that the host already has, without their `cu` or `cuda`. Frameworks make
/// several for each launch, and a record costs more than the call. Those that can be slow, such as
/// `cudaMemGetInfo`, and those that poll the GPU are not here.
const STATE_READERS: &[&str] = &[
    "CtxGetApiVersion",
    "CtxGetCurrent",
    "CtxGetDevice",
    "CtxGetFlags",
    "CtxGetId",
    "CtxGetLimit",
    "CtxGetStreamPriorityRange",
    "DeviceGet",
    "DeviceGetAttribute",
    "DeviceGetCount",
    "DeviceGetLimit",
    "DeviceGetStreamPriorityRange",
    "DevicePrimaryCtxGetState",
    "DriverGetVersion",
    "FuncGetAttribute",
    "FuncGetName",
    "GetDevice",
    "GetDeviceCount",
    "GetDeviceFlags",
    "GetErrorName",
    "GetErrorString",
    "GetLastError",
    "GetProcAddress",
    "KernelGetAttribute",
    "PeekAtLastError",
    "PointerGetAttribute",
    "PointerGetAttributes",
    "RuntimeGetVersion",
    "StreamGetCaptureInfo",
    "StreamGetCtx",
    "StreamGetDevice",
    "StreamGetFlags",
    "StreamGetId",
    "StreamGetPriority",
    "StreamIsCapturing",
];

/// A `CUpti_CallbackData`, which describes a call at its entry or its exit.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct CallData {
    site: u32,
    _name: usize,
    /// A struct of the call's parameters.
    pub(super) parameters: *const c_void,
    result: *const u32,
    _symbol: usize,
    pub(super) context: usize,
    _context_id: u32,
    _user_data: usize,
    pub(super) correlation: u32,
}

impl CallData {
    pub(super) fn is_exit(&self) -> bool {
        self.site == CUPTI_API_EXIT
    }

    /// # Safety
    /// The callback at the call's exit is still running.
    pub(super) unsafe fn result(&self) -> Option<u32> {
        // SAFETY: as the caller promises.
        unsafe { self.result.as_ref().copied() }
    }

    /// # Safety
    /// As for [`result`](Self::result).
    pub(super) unsafe fn has_succeeded(&self) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.result() == Some(0) }
    }
}

/// Every call that this release knows: its name, by callback domain and id.
pub(super) fn all(cupti: &Cupti) -> &'static BTreeMap<(u32, u32), &'static [u8]> {
    static CALLS: OnceLock<BTreeMap<(u32, u32), &[u8]>> = OnceLock::new();
    CALLS.get_or_init(|| {
        let domains = [CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API].into_iter();
        let keys = domains.flat_map(|domain| (1..MOST_IDS).map(move |id| (domain, id)));
        keys.filter_map(|(domain, id)| Some(((domain, id), cupti.call_name(domain, id)?.to_bytes())))
            .collect()
    })
}

/// The callback domain and the id of each call whose name `fits`.
pub(super) fn find(cupti: &Cupti, fits: fn(&[u8]) -> bool) -> Vec<(u32, u32)> {
    all(cupti).iter().filter(|(_, name)| fits(name)).map(|(key, _)| *key).collect()
}

/// The same, of the driver's calls alone. The runtime's make those in turn.
pub(super) fn find_in_driver(cupti: &Cupti, fits: fn(&[u8]) -> bool) -> impl Iterator<Item = (u32, u32)> {
    find(cupti, fits).into_iter().filter(|&(domain, _)| domain == CUPTI_CB_DOMAIN_DRIVER_API)
}

/// A call's name without its version: `cudaLaunchKernel_v7000` is `cudaLaunchKernel`.
pub(super) fn plain_name(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    name[..name.len() - digits].strip_suffix(b"_v").filter(|_| digits > 0).unwrap_or(name)
}

/// What a call does, whichever API and version it is of: `cudaEventRecord_ptsz_v7000` is `EventRecord`.
pub(super) fn stem(name: &[u8]) -> &[u8] {
    let name = name.strip_prefix(b"cuda").or(name.strip_prefix(b"cu")).unwrap_or(name);
    name.split(|&byte| byte == b'_').next().unwrap_or(name)
}

/// Whether a call is left out unless all calls are asked for.
pub(super) fn only_reads_state(name: &[u8]) -> bool {
    let stem = stem(name);
    STATE_READERS.iter().any(|reader| reader.as_bytes() == stem)
}

/// Whether a call's first two parameters are a stream and a host function to run in it.
pub(super) fn queues_host_function(name: &[u8]) -> bool {
    matches!(stem(name), b"LaunchHostFunc" | b"StreamAddCallback")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_known_in_both_apis_and_in_every_version() {
        for name in ["cudaGetDevice_v3020", "cuCtxGetCurrent", "cudaStreamGetCaptureInfo_v2_ptsz_v11030"] {
            assert!(only_reads_state(name.as_bytes()), "{name}");
        }
        for name in
            ["cudaGetDeviceProperties_v12000", "cudaMemGetInfo_v3020", "cuEventQuery", "cudaSetDevice"]
        {
            assert!(!only_reads_state(name.as_bytes()), "{name}");
        }
        assert!(
            queues_host_function(b"cuLaunchHostFunc_v2_ptsz") && !queues_host_function(b"cuLaunchKernel")
        );
    }
}
