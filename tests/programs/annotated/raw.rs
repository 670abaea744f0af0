//! The calls of `raw_calls.c`, through `nvtx-sys`. Both print what they got back.

use nvtx_sys::ffi::nvtxEventAttributes_t;
use nvtx_sys::*;

pub(crate) fn run() {
    // SAFETY: the strings are C strings, and the tools that run this read no attributes.
    unsafe {
        let enabled = nvtxDomainIsEnabled(std::ptr::null_mut());
        let domain = nvtxDomainCreateA(c"raw".as_ptr());
        let (push, pop) = (nvtxRangePushA(c"step".as_ptr()), nvtxRangePop());
        let range = nvtxRangeStartA(c"span".as_ptr());
        nvtxCounterSampleInt64(domain, 3, 4);
        let unfilled = nvtxRangePushPayload(domain, std::ptr::null(), 0);
        let size = size_of::<nvtxEventAttributes_t>();
        println!("results {enabled} {} {push} {pop} {range} {unfilled} {size}", domain.addr());
    }
}
