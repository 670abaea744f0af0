//! The functions.

use std::ffi::{c_char, c_int, c_void};

use nvtx_sys::ffi::*;
use nvtx_sys::*;

use crate::check::functions;

functions! {
    nvtxInitialize: unsafe fn(*const c_void);
    nvtxDomainMarkEx: unsafe fn(nvtxDomainHandle_t, *const nvtxEventAttributes_t);
    nvtxMarkEx: unsafe fn(*const nvtxEventAttributes_t);
    nvtxMarkA: unsafe fn(*const c_char);
    nvtxMarkW: unsafe fn(*const wchar_t);
    nvtxDomainRangeStartEx: unsafe fn(nvtxDomainHandle_t, *const nvtxEventAttributes_t) -> nvtxRangeId_t;
    nvtxRangeStartEx: unsafe fn(*const nvtxEventAttributes_t) -> nvtxRangeId_t;
    nvtxRangeStartA: unsafe fn(*const c_char) -> nvtxRangeId_t;
    nvtxRangeStartW: unsafe fn(*const wchar_t) -> nvtxRangeId_t;
    nvtxDomainRangeEnd: unsafe fn(nvtxDomainHandle_t, nvtxRangeId_t);
    nvtxRangeEnd: unsafe fn(nvtxRangeId_t);
    nvtxDomainRangePushEx: unsafe fn(nvtxDomainHandle_t, *const nvtxEventAttributes_t) -> c_int;
    nvtxRangePushEx: unsafe fn(*const nvtxEventAttributes_t) -> c_int;
    nvtxRangePushA: unsafe fn(*const c_char) -> c_int;
    nvtxRangePushW: unsafe fn(*const wchar_t) -> c_int;
    nvtxDomainRangePop: unsafe fn(nvtxDomainHandle_t) -> c_int;
    nvtxRangePop: unsafe fn() -> c_int;
    nvtxDomainResourceCreate:
        unsafe fn(nvtxDomainHandle_t, *mut nvtxResourceAttributes_t) -> nvtxResourceHandle_t;
    nvtxDomainResourceDestroy: unsafe fn(nvtxResourceHandle_t);
    nvtxDomainNameCategoryA: unsafe fn(nvtxDomainHandle_t, u32, *const c_char);
    nvtxDomainNameCategoryW: unsafe fn(nvtxDomainHandle_t, u32, *const wchar_t);
    nvtxNameCategoryA: unsafe fn(u32, *const c_char);
    nvtxNameCategoryW: unsafe fn(u32, *const wchar_t);
    nvtxNameOsThreadA: unsafe fn(u32, *const c_char);
    nvtxNameOsThreadW: unsafe fn(u32, *const wchar_t);
    nvtxDomainRegisterStringA: unsafe fn(nvtxDomainHandle_t, *const c_char) -> nvtxStringHandle_t;
    nvtxDomainRegisterStringW: unsafe fn(nvtxDomainHandle_t, *const wchar_t) -> nvtxStringHandle_t;
    nvtxDomainCreateA: unsafe fn(*const c_char) -> nvtxDomainHandle_t;
    nvtxDomainCreateW: unsafe fn(*const wchar_t) -> nvtxDomainHandle_t;
    nvtxDomainDestroy: unsafe fn(nvtxDomainHandle_t);
    nvtxPayloadSchemaRegister: unsafe fn(nvtxDomainHandle_t, *const nvtxPayloadSchemaAttr_t) -> u64;
    nvtxPayloadEnumRegister: unsafe fn(nvtxDomainHandle_t, *const nvtxPayloadEnumAttr_t) -> u64;
    nvtxScopeRegister: unsafe fn(nvtxDomainHandle_t, *const nvtxScopeAttr_t) -> u64;
    nvtxMarkPayload: unsafe fn(nvtxDomainHandle_t, *const nvtxPayloadData_t, usize);
    nvtxRangePushPayload: unsafe fn(nvtxDomainHandle_t, *const nvtxPayloadData_t, usize) -> c_int;
    nvtxRangePopPayload: unsafe fn(nvtxDomainHandle_t, *const nvtxPayloadData_t, usize) -> c_int;
    nvtxRangeStartPayload: unsafe fn(nvtxDomainHandle_t, *const nvtxPayloadData_t, usize) -> nvtxRangeId_t;
    nvtxRangeEndPayload: unsafe fn(nvtxDomainHandle_t, nvtxRangeId_t, *const nvtxPayloadData_t, usize);
    nvtxDomainIsEnabled: unsafe fn(nvtxDomainHandle_t) -> u8;
    nvtxTimestampGet: unsafe fn() -> i64;
    nvtxTimeDomainRegister: unsafe fn(nvtxDomainHandle_t, *const nvtxTimeDomainAttr_t) -> u64;
    nvtxTimerSource: unsafe fn(nvtxDomainHandle_t, u64, u64, Option<unsafe extern "C" fn() -> i64>);
    nvtxTimerSourceWithData: unsafe fn(nvtxDomainHandle_t, u64, u64,
        Option<unsafe extern "C" fn(*mut c_void) -> i64>, *mut c_void);
    nvtxTimeSyncPoint: unsafe fn(nvtxDomainHandle_t, u64, u64, i64, i64);
    nvtxTimeSyncPointTable: unsafe fn(nvtxDomainHandle_t, u64, u64, *const nvtxSyncPoint_t, usize);
    nvtxTimestampConversionFactor: unsafe fn(nvtxDomainHandle_t, u64, u64, f64, i64, i64);
    nvtxEventSubmit: unsafe fn(nvtxDomainHandle_t, *const nvtxPayloadData_t, usize);
    nvtxEventBatchSubmit: unsafe fn(nvtxDomainHandle_t, *const nvtxEventBatch_t);
    nvtxCounterRegister: unsafe fn(nvtxDomainHandle_t, *const nvtxCounterAttr_t) -> u64;
    nvtxCounterSampleInt64: unsafe fn(nvtxDomainHandle_t, u64, i64);
    nvtxCounterSampleFloat64: unsafe fn(nvtxDomainHandle_t, u64, f64);
    nvtxCounterSample: unsafe fn(nvtxDomainHandle_t, u64, *const c_void, usize);
    nvtxCounterSampleNoValue: unsafe fn(nvtxDomainHandle_t, u64, u8);
    nvtxCounterBatchSubmit: unsafe fn(nvtxDomainHandle_t, *const nvtxCounterBatch_t);
    nvtxNameCuDeviceA: unsafe fn(CUdevice, *const c_char);
    nvtxNameCuDeviceW: unsafe fn(CUdevice, *const wchar_t);
    nvtxNameCuContextA: unsafe fn(CUcontext, *const c_char);
    nvtxNameCuContextW: unsafe fn(CUcontext, *const wchar_t);
    nvtxNameCuStreamA: unsafe fn(CUstream, *const c_char);
    nvtxNameCuStreamW: unsafe fn(CUstream, *const wchar_t);
    nvtxNameCuEventA: unsafe fn(CUevent, *const c_char);
    nvtxNameCuEventW: unsafe fn(CUevent, *const wchar_t);
    nvtxNameCudaDeviceA: unsafe fn(c_int, *const c_char);
    nvtxNameCudaDeviceW: unsafe fn(c_int, *const wchar_t);
    nvtxNameCudaStreamA: unsafe fn(cudaStream_t, *const c_char);
    nvtxNameCudaStreamW: unsafe fn(cudaStream_t, *const wchar_t);
    nvtxNameCudaEventA: unsafe fn(cudaEvent_t, *const c_char);
    nvtxNameCudaEventW: unsafe fn(cudaEvent_t, *const wchar_t);
    nvtxDomainSyncUserCreate:
        unsafe fn(nvtxDomainHandle_t, *const nvtxSyncUserAttributes_t) -> nvtxSyncUser_t;
    nvtxDomainSyncUserDestroy: unsafe fn(nvtxSyncUser_t);
    nvtxDomainSyncUserAcquireStart: unsafe fn(nvtxSyncUser_t);
    nvtxDomainSyncUserAcquireFailed: unsafe fn(nvtxSyncUser_t);
    nvtxDomainSyncUserAcquireSuccess: unsafe fn(nvtxSyncUser_t);
    nvtxDomainSyncUserReleasing: unsafe fn(nvtxSyncUser_t);
}
