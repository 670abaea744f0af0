//! Asks NVIDIA's management library what the GPUs are, since the driver cannot say from inside `cuInit`.

use std::ffi::c_int;
use std::path::Path;

use crate::os::Library;

super::functions! {
    struct Functions {
        init = c"nvmlInit_v2" fn();
        shut_down = c"nvmlShutdown" fn();
        device_count = c"nvmlDeviceGetCount_v2" fn(&mut u32);
        device = c"nvmlDeviceGetHandleByIndex_v2" fn(u32, &mut usize);
        capability = c"nvmlDeviceGetCudaComputeCapability" fn(usize, &mut c_int, &mut c_int);
    }
}

/// The major and minor compute capability of each GPU in the machine, as far as they can be found.
pub(super) fn capabilities() -> Vec<[c_int; 2]> {
    let Ok(nvml) = Library::open(Path::new("libnvidia-ml.so.1"), false).and_then(Functions::load) else {
        return Vec::new();
    };
    // SAFETY: the calls write only through their references. NVML counts its users, so the program's own
    // use of it goes on.
    unsafe {
        if (nvml.init)() != 0 {
            return Vec::new();
        }
        let mut count = 0;
        (nvml.device_count)(&mut count);
        let capability = |index| {
            let (mut device, mut major, mut minor) = (0, 0, 0);
            ((nvml.device)(index, &mut device) == 0 && (nvml.capability)(device, &mut major, &mut minor) == 0)
                .then_some([major, minor])
        };
        let capabilities = (0..count).filter_map(capability).collect();
        (nvml.shut_down)();
        capabilities
    }
}
