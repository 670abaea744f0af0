//! The recorder as an ordinary NVTX tool, for C, C++, Python and anything else on NVIDIA's headers.

mod arguments;
mod calls;
mod counters;
mod left_out;
mod payloads;
mod schemas;

use std::ffi::c_uint;
use std::{mem, ptr, slice};

use nvtx_sys::ffi::*;

use arguments::{Narrow, Wide};
use calls::*;
use counters::*;
use schemas::{register_enum, register_schema};

/// Pairs each slot's number with the address of its function.
macro_rules! slots {
    ($($slot:ident => $function:expr,)*) => { &[$(($slot as usize, $function as *const ())),*] };
}

type Slots<'a> = &'a [(usize, *const ())];

/// Fills the function tables of one NVTX instance. Each library in a process has its own.
///
/// # Safety
/// `tables` is the export-table function of an NVTX loader.
pub(crate) unsafe fn attach(tables: NvtxGetExportTableFunc_t) -> Option<()> {
    // SAFETY: that table is null or a `NvtxExportTableCallbacks`, which starts with its size.
    let callbacks = unsafe { tables?(NVTX_ETID_CALLBACKS).cast::<NvtxExportTableCallbacks>().as_ref() }?;
    (callbacks.struct_size >= size_of::<NvtxExportTableCallbacks>()).then_some(())?;
    let get = callbacks.GetModuleFunctionTable?;
    let fill = |module: NvtxCallbackModule, slots: Slots<'_>| {
        let (mut table, mut len): (NvtxFunctionTable, c_uint) = (ptr::null_mut(), 0);
        // SAFETY: the loader gives `len` pointers, each null or to a writable slot. An older one gives
        // fewer, and the rest are left alone. Each function has its slot's signature.
        unsafe {
            if get(module, &mut table, &mut len) == 0 || table.is_null() {
                return;
            }
            let table = slice::from_raw_parts(table, len as usize);
            for &(index, function) in slots {
                if let Some(slot) = table.get(index).filter(|slot| !slot.is_null()) {
                    slot.write(mem::transmute::<*const (), NvtxFunctionPointer>(function));
                }
            }
        }
    };
    fill(
        NVTX_CB_MODULE_CORE,
        slots! {
            NVTX_CBID_CORE_MarkEx => mark_ex,
            NVTX_CBID_CORE_MarkA => mark::<Narrow>,
            NVTX_CBID_CORE_MarkW => mark::<Wide>,
            NVTX_CBID_CORE_RangeStartEx => start_ex,
            NVTX_CBID_CORE_RangeStartA => start::<Narrow>,
            NVTX_CBID_CORE_RangeStartW => start::<Wide>,
            NVTX_CBID_CORE_RangeEnd => end,
            NVTX_CBID_CORE_RangePushEx => push_ex,
            NVTX_CBID_CORE_RangePushA => push::<Narrow>,
            NVTX_CBID_CORE_RangePushW => push::<Wide>,
            NVTX_CBID_CORE_RangePop => pop,
            NVTX_CBID_CORE_NameCategoryA => name_category::<Narrow>,
            NVTX_CBID_CORE_NameCategoryW => name_category::<Wide>,
            NVTX_CBID_CORE_NameOsThreadA => name_thread::<Narrow>,
            NVTX_CBID_CORE_NameOsThreadW => name_thread::<Wide>,
        },
    );
    fill(
        NVTX_CB_MODULE_CORE2,
        slots! {
            NVTX_CBID_CORE2_DomainMarkEx => domain_mark,
            NVTX_CBID_CORE2_DomainRangeStartEx => domain_start,
            NVTX_CBID_CORE2_DomainRangeEnd => domain_end,
            NVTX_CBID_CORE2_DomainRangePushEx => domain_push,
            NVTX_CBID_CORE2_DomainRangePop => domain_pop,
            NVTX_CBID_CORE2_DomainResourceCreate => create_resource,
            NVTX_CBID_CORE2_DomainNameCategoryA => domain_name_category::<Narrow>,
            NVTX_CBID_CORE2_DomainNameCategoryW => domain_name_category::<Wide>,
            NVTX_CBID_CORE2_DomainRegisterStringA => register_string::<Narrow>,
            NVTX_CBID_CORE2_DomainRegisterStringW => register_string::<Wide>,
            NVTX_CBID_CORE2_DomainCreateA => create_domain::<Narrow>,
            NVTX_CBID_CORE2_DomainCreateW => create_domain::<Wide>,
        },
    );
    fill(
        NVTX_CB_MODULE_CUDA,
        slots! {
            NVTX_CBID_CUDA_NameCuDeviceA => name_device::<Narrow>,
            NVTX_CBID_CUDA_NameCuDeviceW => name_device::<Wide>,
            NVTX_CBID_CUDA_NameCuContextA => name_context::<Narrow>,
            NVTX_CBID_CUDA_NameCuContextW => name_context::<Wide>,
            NVTX_CBID_CUDA_NameCuStreamA => name_stream::<Narrow>,
            NVTX_CBID_CUDA_NameCuStreamW => name_stream::<Wide>,
            NVTX_CBID_CUDA_NameCuEventA => name_event::<Narrow>,
            NVTX_CBID_CUDA_NameCuEventW => name_event::<Wide>,
        },
    );
    fill(
        NVTX_CB_MODULE_CUDART,
        slots! {
            NVTX_CBID_CUDART_NameCudaDeviceA => name_device::<Narrow>,
            NVTX_CBID_CUDART_NameCudaDeviceW => name_device::<Wide>,
            NVTX_CBID_CUDART_NameCudaStreamA => name_stream::<Narrow>,
            NVTX_CBID_CUDART_NameCudaStreamW => name_stream::<Wide>,
            NVTX_CBID_CUDART_NameCudaEventA => name_event::<Narrow>,
            NVTX_CBID_CUDART_NameCudaEventW => name_event::<Wide>,
        },
    );
    Some(())
}

/// Fills the slots of the payload or the counter extension.
///
/// # Safety
/// `module` is null, or comes from an NVTX loader.
pub(crate) unsafe fn attach_extension(module: *mut nvtxExtModuleInfo_t) -> Option<()> {
    // SAFETY: as the caller promises.
    let module = unsafe { module.as_ref() }.filter(|module| module.segmentsCount > 0)?;
    let slots: Slots<'_> = match u32::from(module.moduleId) {
        NVTX_EXT_PAYLOAD_MODULEID => slots! {
            NVTX3EXT_CBID_nvtxPayloadSchemaRegister => register_schema,
            NVTX3EXT_CBID_nvtxPayloadEnumRegister => register_enum,
            NVTX3EXT_CBID_nvtxMarkPayload => payload_mark,
            NVTX3EXT_CBID_nvtxRangePushPayload => payload_push,
            NVTX3EXT_CBID_nvtxRangePopPayload => payload_pop,
            NVTX3EXT_CBID_nvtxRangeStartPayload => payload_start,
            NVTX3EXT_CBID_nvtxRangeEndPayload => payload_end,
            NVTX3EXT_CBID_nvtxDomainIsEnabled => is_enabled,
            NVTX3EXT_CBID_nvtxEventSubmit => submit,
            NVTX3EXT_CBID_nvtxEventBatchSubmit => submit_batch,
        },
        NVTX_EXT_COUNTERS_MODULEID => slots! {
            NVTX3EXT_CBID_nvtxCounterRegister => register_counter,
            NVTX3EXT_CBID_nvtxCounterSampleInt64 => sample_integer,
            NVTX3EXT_CBID_nvtxCounterSampleFloat64 => sample_float,
            NVTX3EXT_CBID_nvtxCounterSampleNoValue => sample_no_value,
            NVTX3EXT_CBID_nvtxCounterSample => sample_structured,
            NVTX3EXT_CBID_nvtxCounterBatchSubmit => submit_batch,
        },
        _ => &[],
    };
    // SAFETY: the module has a first segment, with `slotCount` writable slots.
    unsafe {
        let segment = module.segments.as_ref()?;
        for &(index, function) in slots.iter().filter(|slot| slot.0 < segment.slotCount) {
            segment.functionSlots.add(index).write(function.expose_provenance() as isize);
        }
    }
    Some(())
}
