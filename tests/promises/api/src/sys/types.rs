//! The types: what each alias stands for, and the fields, layout and traits of the rest.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::mem::offset_of;

use nvtx_sys::ffi::*;

use crate::check::{Auto, Local, fields, implements};

macro_rules! aliases {
    ($($alias:ident = $type:ty;)+) => {
        $(const _: PhantomData<$alias> = PhantomData::<$type>;)+
    };
}

/// Each struct has just these fields, where C would put them.
macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty,)+ })+) => {$(
        fields!($name { $($field: $type),+ });
        #[allow(non_snake_case, reason = "the names are C's")]
        const _: () = {
            #[repr(C)]
            struct Released { $($field: $type),+ }
            let _ = |Released { $($field),+ }| $name { $($field),+ };
            assert!(size_of::<$name>() == size_of::<Released>());
            $(assert!(offset_of!($name, $field) == offset_of!(Released, $field));)+
        };
    )+};
}

macro_rules! unions {
    ($($name:ident { $($field:ident: $type:ty,)+ })+) => {
        $($(const _: fn($type) -> $name = |value| $name { $field: value };)+)+
    };
}

aliases! {
    wchar_t = i32;
    nvtxRangeId_t = u64;
    nvtxDomainRegistration = nvtxDomainRegistration_st;
    nvtxDomainHandle_t = *mut nvtxDomainRegistration;
    nvtxStringRegistration = nvtxStringRegistration_st;
    nvtxStringHandle_t = *mut nvtxStringRegistration;
    nvtxColorType_t = c_uint;
    nvtxMessageType_t = c_uint;
    nvtxPayloadType_t = c_uint;
    nvtxEventAttributes_t = nvtxEventAttributes_v2;
    nvtxResourceGenericType_t = c_uint;
    nvtxResourceAttributes_t = nvtxResourceAttributes_v0;
    nvtxResourceHandle_t = *mut nvtxResourceHandle;
    nvtx_CUdevice = c_int;
    nvtx_CUcontext = *mut c_void;
    nvtx_CUstream = *mut c_void;
    nvtx_CUevent = *mut c_void;
    nvtx_cudaStream_t = *mut c_void;
    nvtx_cudaEvent_t = *mut c_void;
    nvtx_cl_platform_id = *mut c_void;
    nvtx_cl_device_id = *mut c_void;
    nvtx_cl_context = *mut c_void;
    nvtx_cl_command_queue = *mut c_void;
    nvtx_cl_mem = *mut c_void;
    nvtx_cl_program = *mut c_void;
    nvtx_cl_kernel = *mut c_void;
    nvtx_cl_event = *mut c_void;
    nvtx_cl_sampler = *mut c_void;
    nvtx_nvtxSyncUser_t = *mut c_void;
    nvtx_nvtxSyncUserAttributes_t = c_void;
    nvtxMarkEx_impl_fntype = Option<unsafe extern "C" fn(*const nvtxEventAttributes_t)>;
    nvtxMarkA_impl_fntype = Option<unsafe extern "C" fn(*const c_char)>;
    nvtxMarkW_impl_fntype = Option<unsafe extern "C" fn(*const wchar_t)>;
    nvtxRangeStartEx_impl_fntype =
        Option<unsafe extern "C" fn(*const nvtxEventAttributes_t) -> nvtxRangeId_t>;
    nvtxRangeStartA_impl_fntype = Option<unsafe extern "C" fn(*const c_char) -> nvtxRangeId_t>;
    nvtxRangeStartW_impl_fntype = Option<unsafe extern "C" fn(*const wchar_t) -> nvtxRangeId_t>;
    nvtxRangeEnd_impl_fntype = Option<unsafe extern "C" fn(nvtxRangeId_t)>;
    nvtxRangePushEx_impl_fntype = Option<unsafe extern "C" fn(*const nvtxEventAttributes_t) -> c_int>;
    nvtxRangePushA_impl_fntype = Option<unsafe extern "C" fn(*const c_char) -> c_int>;
    nvtxRangePushW_impl_fntype = Option<unsafe extern "C" fn(*const wchar_t) -> c_int>;
    nvtxRangePop_impl_fntype = Option<unsafe extern "C" fn() -> c_int>;
    nvtxNameCategoryA_impl_fntype = Option<unsafe extern "C" fn(u32, *const c_char)>;
    nvtxNameCategoryW_impl_fntype = Option<unsafe extern "C" fn(u32, *const wchar_t)>;
    nvtxNameOsThreadA_impl_fntype = Option<unsafe extern "C" fn(u32, *const c_char)>;
    nvtxNameOsThreadW_impl_fntype = Option<unsafe extern "C" fn(u32, *const wchar_t)>;
    nvtxNameCuDeviceA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUdevice, *const c_char)>;
    nvtxNameCuDeviceW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUdevice, *const wchar_t)>;
    nvtxNameCuContextA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUcontext, *const c_char)>;
    nvtxNameCuContextW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUcontext, *const wchar_t)>;
    nvtxNameCuStreamA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUstream, *const c_char)>;
    nvtxNameCuStreamW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUstream, *const wchar_t)>;
    nvtxNameCuEventA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUevent, *const c_char)>;
    nvtxNameCuEventW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_CUevent, *const wchar_t)>;
    nvtxNameClDeviceA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_device_id, *const c_char)>;
    nvtxNameClDeviceW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_device_id, *const wchar_t)>;
    nvtxNameClContextA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_context, *const c_char)>;
    nvtxNameClContextW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_context, *const wchar_t)>;
    nvtxNameClCommandQueueA_fakeimpl_fntype =
        Option<unsafe extern "C" fn(nvtx_cl_command_queue, *const c_char)>;
    nvtxNameClCommandQueueW_fakeimpl_fntype =
        Option<unsafe extern "C" fn(nvtx_cl_command_queue, *const wchar_t)>;
    nvtxNameClMemObjectA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_mem, *const c_char)>;
    nvtxNameClMemObjectW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_mem, *const wchar_t)>;
    nvtxNameClSamplerA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_sampler, *const c_char)>;
    nvtxNameClSamplerW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_sampler, *const wchar_t)>;
    nvtxNameClProgramA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_program, *const c_char)>;
    nvtxNameClProgramW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_program, *const wchar_t)>;
    nvtxNameClEventA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_event, *const c_char)>;
    nvtxNameClEventW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cl_event, *const wchar_t)>;
    nvtxNameCudaDeviceA_fakeimpl_fntype = Option<unsafe extern "C" fn(c_int, *const c_char)>;
    nvtxNameCudaDeviceW_fakeimpl_fntype = Option<unsafe extern "C" fn(c_int, *const wchar_t)>;
    nvtxNameCudaStreamA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cudaStream_t, *const c_char)>;
    nvtxNameCudaStreamW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cudaStream_t, *const wchar_t)>;
    nvtxNameCudaEventA_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cudaEvent_t, *const c_char)>;
    nvtxNameCudaEventW_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_cudaEvent_t, *const wchar_t)>;
    nvtxDomainMarkEx_impl_fntype =
        Option<unsafe extern "C" fn(nvtxDomainHandle_t, *const nvtxEventAttributes_t)>;
    nvtxDomainRangeStartEx_impl_fntype =
        Option<unsafe extern "C" fn(nvtxDomainHandle_t, *const nvtxEventAttributes_t) -> nvtxRangeId_t>;
    nvtxDomainRangeEnd_impl_fntype = Option<unsafe extern "C" fn(nvtxDomainHandle_t, nvtxRangeId_t)>;
    nvtxDomainRangePushEx_impl_fntype =
        Option<unsafe extern "C" fn(nvtxDomainHandle_t, *const nvtxEventAttributes_t) -> c_int>;
    nvtxDomainRangePop_impl_fntype = Option<unsafe extern "C" fn(nvtxDomainHandle_t) -> c_int>;
    nvtxDomainResourceCreate_impl_fntype = Option<unsafe extern "C" fn(
        nvtxDomainHandle_t, *mut nvtxResourceAttributes_t,
    ) -> nvtxResourceHandle_t>;
    nvtxDomainResourceDestroy_impl_fntype = Option<unsafe extern "C" fn(nvtxResourceHandle_t)>;
    nvtxDomainNameCategoryA_impl_fntype =
        Option<unsafe extern "C" fn(nvtxDomainHandle_t, u32, *const c_char)>;
    nvtxDomainNameCategoryW_impl_fntype =
        Option<unsafe extern "C" fn(nvtxDomainHandle_t, u32, *const wchar_t)>;
    nvtxDomainRegisterStringA_impl_fntype =
        Option<unsafe extern "C" fn(nvtxDomainHandle_t, *const c_char) -> nvtxStringHandle_t>;
    nvtxDomainRegisterStringW_impl_fntype =
        Option<unsafe extern "C" fn(nvtxDomainHandle_t, *const wchar_t) -> nvtxStringHandle_t>;
    nvtxDomainCreateA_impl_fntype = Option<unsafe extern "C" fn(*const c_char) -> nvtxDomainHandle_t>;
    nvtxDomainCreateW_impl_fntype = Option<unsafe extern "C" fn(*const wchar_t) -> nvtxDomainHandle_t>;
    nvtxDomainDestroy_impl_fntype = Option<unsafe extern "C" fn(nvtxDomainHandle_t)>;
    nvtxInitialize_impl_fntype = Option<unsafe extern "C" fn(*const c_void)>;
    nvtxDomainSyncUserCreate_fakeimpl_fntype = Option<unsafe extern "C" fn(
        nvtxDomainHandle_t, *const nvtx_nvtxSyncUserAttributes_t,
    ) -> nvtx_nvtxSyncUser_t>;
    nvtxDomainSyncUserDestroy_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_nvtxSyncUser_t)>;
    nvtxDomainSyncUserAcquireStart_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_nvtxSyncUser_t)>;
    nvtxDomainSyncUserAcquireFailed_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_nvtxSyncUser_t)>;
    nvtxDomainSyncUserAcquireSuccess_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_nvtxSyncUser_t)>;
    nvtxDomainSyncUserReleasing_fakeimpl_fntype = Option<unsafe extern "C" fn(nvtx_nvtxSyncUser_t)>;
    NvtxInjectionGenericFunc_t = Option<unsafe extern "C" fn()>;
    NvtxInjectionInitializerKind = c_uint;
    NvtxGetInjectionInitializerFunc_t =
        Option<unsafe extern "C" fn(NvtxInjectionInitializerKind, *mut NvtxInjectionGenericFunc_t) -> c_int>;
    NvtxGetExportTableFunc_t = Option<unsafe extern "C" fn(u32) -> *const c_void>;
    NvtxInitializeInjectionNvtxFunc_t = Option<unsafe extern "C" fn(NvtxGetExportTableFunc_t) -> c_int>;
    NvtxCallbackModule = c_uint;
    NvtxCallbackIdCore = c_uint;
    NvtxCallbackIdCore2 = c_uint;
    NvtxCallbackIdCuda = c_uint;
    NvtxCallbackIdCudaRt = c_uint;
    NvtxCallbackIdOpenCL = c_uint;
    NvtxCallbackIdSync = c_uint;
    NvtxExportTableID = c_uint;
    NvtxFunctionPointer = Option<unsafe extern "C" fn()>;
    NvtxFunctionTable = *mut *mut NvtxFunctionPointer;
    nvtxPayloadEntryTypeInfo_t = nvtxPayloadEntryTypeInfo_v1;
    nvtxPayloadData_t = nvtxPayloadData_v1;
    nvtxSemanticsHeader_t = nvtxSemanticsHeader_v1;
    nvtxPayloadSchemaEntry_t = nvtxPayloadSchemaEntry_v1;
    nvtxPayloadSchemaAttr_t = nvtxPayloadSchemaAttr_v1;
    nvtxPayloadEnum_t = nvtxPayloadEnum_v1;
    nvtxPayloadEnumAttr_t = nvtxPayloadEnumAttr_v1;
    nvtxScopeAttr_t = nvtxScopeAttr_v1;
    nvtxTimeDomainAttr_t = nvtxTimeDomainAttr_v1;
    nvtxSyncPoint_t = nvtxSyncPoint_v1;
    nvtxEventBatch_t = nvtxEventBatch_v1;
    NvtxExtGetExportFunction_t = Option<unsafe extern "C" fn(u32) -> isize>;
    NvtxExtInitializeInjectionFunc_t = Option<unsafe extern "C" fn(*mut nvtxExtModuleInfo_t) -> c_int>;
    nvtxCounterAttr_t = nvtxCounterAttr_v1;
    nvtxCounterBatch_t = nvtxCounterBatch_v1;
    CUdevice = c_int;
    CUcontext = *mut c_void;
    CUstream = *mut c_void;
    CUevent = *mut c_void;
    nvtxResourceCUDAType_t = c_uint;
    cudaStream_t = *mut c_void;
    cudaEvent_t = *mut c_void;
    nvtxResourceCUDARTType_t = c_uint;
    nvtxSemanticsCounter_t = nvtxSemanticsCounter_v1;
    nvtxResourceSyncPosixThreadType_t = c_uint;
    nvtxResourceSyncWindowsType_t = c_uint;
    nvtxResourceSyncLinuxType_t = c_uint;
    nvtxResourceSyncLinuxType_t = c_uint;
    nvtxSyncUser_t = *mut nvtxSyncUser;
    nvtxSyncUserAttributes_t = nvtxSyncUserAttributes_v0;
}

structs! {
    nvtxEventAttributes_v2 {
        version: u16, size: u16, category: u32, colorType: i32, color: u32, payloadType: i32, reserved0: i32,
        payload: nvtxEventAttributes_v2_payload_t, messageType: i32, message: nvtxMessageValue_t,
    }
    nvtxResourceAttributes_v0 {
        version: u16, size: u16, identifierType: i32, identifier: nvtxResourceAttributes_v0_identifier_t,
        messageType: i32, message: nvtxMessageValue_t,
    }
    NvtxExportTableCallbacks {
        struct_size: usize,
        GetModuleFunctionTable:
            Option<unsafe extern "C" fn(NvtxCallbackModule, *mut NvtxFunctionTable, *mut c_uint) -> c_int>,
    }
    NvtxExportTableVersionInfo {
        struct_size: usize, version: u32, reserved0: u32,
        SetInjectionNvtxVersion: Option<unsafe extern "C" fn(u32)>,
    }
    nvtxPayloadEntryTypeInfo_v1 {
        size: u16, align: u16,
    }
    nvtxPayloadData_v1 {
        schemaId: u64, size: usize, payload: *const c_void,
    }
    nvtxSemanticsHeader_v1 {
        structSize: u32, semanticId: u16, version: u16, next: *const nvtxSemanticsHeader_v1,
    }
    nvtxPayloadSchemaEntry_v1 {
        flags: u64, type_: u64, name: *const c_char, description: *const c_char, arrayOrUnionDetail: u64,
        offset: u64, semantics: *const nvtxSemanticsHeader_t, reserved: *const c_void,
    }
    nvtxPayloadSchemaAttr_v1 {
        fieldMask: u64, name: *const c_char, type_: u64, flags: u64, entries: *const nvtxPayloadSchemaEntry_t,
        numEntries: usize, payloadStaticSize: usize, packAlign: usize, schemaId: u64, extension: *mut c_void,
    }
    nvtxPayloadEnum_v1 {
        name: *const c_char, value: u64, isFlag: i8,
    }
    nvtxPayloadEnumAttr_v1 {
        fieldMask: u64, name: *const c_char, entries: *const nvtxPayloadEnum_t, numEntries: usize,
        sizeOfEnum: usize, schemaId: u64, extension: *mut c_void,
    }
    nvtxScopeAttr_v1 {
        structSize: usize, path: *const c_char, parentScope: u64, scopeId: u64,
    }
    nvtxTimeDomainAttr_v1 {
        scopeId: u64, timestampTypeId: u64, timeDomainId: u64, timerFlags: u64, timerResolution: i64,
        timerStart: u64,
    }
    nvtxSyncPoint_v1 {
        src: i64, dst: i64,
    }
    nvtxEventBatch_v1 {
        eventSchemaId: u64, size: usize, events: *const c_void, scope: u64, flags: u64,
        flexData: *const c_void, flexDataSize: usize, flexDataOffset: usize,
    }
    nvtxExtModuleSegment_t {
        segmentId: usize, slotCount: usize, functionSlots: *mut isize,
    }
    nvtxExtModuleInfo_t {
        nvtxVer: u16, structSize: u16, moduleId: u16, compatId: u16, segmentsCount: usize,
        segments: *mut nvtxExtModuleSegment_t, getExportFunction: NvtxExtGetExportFunction_t,
        extInfo: *const c_void,
    }
    nvtxCounterAttr_v1 {
        structSize: usize, schemaId: u64, name: *const c_char, description: *const c_char, scopeId: u64,
        semantics: *const nvtxSemanticsHeader_t, counterId: u64,
    }
    nvtxCounterBatch_v1 {
        counterId: u64, counters: *const c_void, countersSize: usize, flags: u64, timestamps: *const i64,
        timestampsSize: usize,
    }
    nvtxSemanticsCounter_v1 {
        header: nvtxSemanticsHeader_v1, flags: u64, unit: *const c_char, unitScaleNumerator: u64,
        unitScaleDenominator: u64, limitType: i64, min: nvtxCounterLimit_t, max: nvtxCounterLimit_t,
    }
    nvtxSyncUserAttributes_v0 {
        version: u16, size: u16, messageType: i32, message: nvtxMessageValue_t,
    }
}

unions! {
    nvtxMessageValue_t {
        ascii: *const c_char, unicode: *const wchar_t, registered: nvtxStringHandle_t,
    }
    nvtxEventAttributes_v2_payload_t {
        ullValue: u64, llValue: i64, dValue: f64, uiValue: u32, iValue: i32, fValue: f32,
    }
    nvtxResourceAttributes_v0_identifier_t {
        pValue: *const c_void, ullValue: u64,
    }
    nvtxCounterLimit_t {
        i64_: i64, u64_: u64, f64_: f64,
    }
}

implements! {
    nvtxDomainRegistration_st, nvtxStringRegistration_st, nvtxResourceHandle, nvtxSyncUser:
    Auto + Copy + Debug
}
implements! {
    nvtxMessageValue_t, nvtxEventAttributes_v2, nvtxResourceAttributes_v0,
    nvtxResourceAttributes_v0_identifier_t, nvtxSemanticsCounter_v1, nvtxSyncUserAttributes_v0:
    Local + Copy + Default
}
implements! {
    nvtxEventAttributes_v2_payload_t, nvtxCounterLimit_t:
    Auto + Copy + Default
}
implements! {
    NvtxExportTableCallbacks, NvtxExportTableVersionInfo, nvtxPayloadEntryTypeInfo_v1, nvtxTimeDomainAttr_v1,
    nvtxSyncPoint_v1:
    Auto + Copy + Debug + Default
}
implements! {
    nvtxPayloadData_v1, nvtxSemanticsHeader_v1, nvtxPayloadSchemaEntry_v1, nvtxPayloadSchemaAttr_v1,
    nvtxPayloadEnum_v1, nvtxPayloadEnumAttr_v1, nvtxScopeAttr_v1, nvtxEventBatch_v1, nvtxExtModuleSegment_t,
    nvtxExtModuleInfo_t, nvtxCounterAttr_v1, nvtxCounterBatch_v1:
    Local + Copy + Debug + Default
}
