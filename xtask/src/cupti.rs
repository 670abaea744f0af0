//! `cargo xtask cupti`: checks the numbers and offsets that the recorder declares by hand against
//! NVIDIA's header packages, by having the C compiler assert each one.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use nvtx_kit_tests::{root, tools};

use crate::Outcome;
use crate::bundle::run;

/// The oldest and the newest CUPTI that we support. `.ci/install` fetches them.
const HEADERS: [&str; 2] = [
    "nvidia-cuda-cupti-cu12-12.0.146/nvidia/cuda_cupti/include",
    "nvidia-cuda-cupti-13.5.76/nvidia/cu13/include",
];
const LATER: [&str; 13] = [
    "MEM_DECOMPRESS",
    "MemDecompress",
    "copyCount",
    "BUFFER_REQUEST",
    "PER_THREAD_ACTIVITY_BUFFER",
    "HOST_LAUNCH",
    "HostLaunch",
    "GRAPH_HOST_NODE",
    "GraphHostNode",
    "_STATE",
    "COMMAND_BUFFER_FULL",
    "overheadData",
    "cudaEventSyncId",
];
/// CUPTI's headers include CUDA's.
const CUDA_HEADERS: [&str; 2] =
    ["nvidia-cuda-runtime-13.0.96/nvidia/cu13/include", "nvidia-cuda-crt-13.0.88/nvidia/cu13/include"];

pub(crate) fn check(_: &[String]) -> Outcome {
    let folder = root().join("internal/record/src/gpu");
    let source =
        fs::read_to_string(folder.join("cupti.rs"))? + &fs::read_to_string(folder.join("layout.rs"))?;
    let constant = |line: &'_ str| {
        let (name, rest) = line.split_once("const ")?.1.split_once(": ")?;
        Some((name.to_owned(), rest.split_once("= ")?.1.strip_suffix(';')?.parse::<u64>().ok()?))
    };
    let constants: Vec<_> = source.lines().filter_map(constant).collect();
    for headers in HEADERS {
        let (headers, scratch) = (tools::folder().join(headers), tempfile::tempdir()?);
        let (program, count) = assertions(&headers, &constants)?;
        fs::write(scratch.path().join("check.c"), program)?;
        let mut cc = Command::new("cc");
        for folder in CUDA_HEADERS.map(|cuda| tools::folder().join(cuda)).iter().chain([&headers]) {
            cc.arg("-I").arg(folder);
        }
        run(cc.args(["-fsyntax-only", "-w"]).arg(scratch.path().join("check.c")))?;
        println!("{count} numbers and offsets match {}", headers.display());
    }
    Ok(())
}

fn assertions(headers: &Path, constants: &[(String, u64)]) -> Outcome<(String, usize)> {
    let header = fs::read_to_string(headers.join("cupti_activity.h"))
        .map_err(|error| format!("{}: {error}; .ci/install fetches it", headers.display()))?;
    // The newest version of a record, such as `CUpti_ActivityKernel9`.
    let newest = |record: &str| {
        let versions = (2..40).rev().map(|version| version.to_string()).chain([String::new()]);
        versions
            .map(|version| format!("CUpti_Activity{record}{version}"))
            .find(|name| header.contains(&format!("}} {name};")))
    };
    let mut claims = vec![
        "offsetof(CUpti_CallbackData, callbackSite) == 0".to_owned(),
        "offsetof(CUpti_CallbackData, functionParams) == 16".to_owned(),
        "offsetof(CUpti_CallbackData, functionReturnValue) == 24".to_owned(),
        "offsetof(CUpti_CallbackData, context) == 40".to_owned(),
        "offsetof(CUpti_CallbackData, correlationId) == 64".to_owned(),
        "offsetof(CUpti_ResourceData, context) == 0".to_owned(),
        "offsetof(CUpti_ResourceData, resourceDescriptor) == 16".to_owned(),
        "offsetof(CUpti_GraphData, node) == 16".to_owned(),
        "offsetof(CUpti_GraphData, originalNode) == 24".to_owned(),
        "offsetof(CUpti_ActivityUnifiedMemoryCounterConfig, kind) == 4".to_owned(),
        "offsetof(CUpti_ActivityUnifiedMemoryCounterConfig, enable) == 12".to_owned(),
        "sizeof(CUpti_ActivityUnifiedMemoryCounterConfig) == 16".to_owned(),
        "offsetof(CUpti_ActivityObjectKindId, pt.threadId) == 4".to_owned(),
        "offsetof(CUmemAllocationProp, location.type) == 8".to_owned(),
        "offsetof(CUmemAllocationProp, location.id) == 12".to_owned(),
        "CU_MEM_LOCATION_TYPE_DEVICE == 1".to_owned(),
        "CU_POINTER_ATTRIBUTE_CONTEXT == 1".to_owned(),
    ];
    if !headers.ends_with(HEADERS[0]) {
        claims.push("offsetof(CUpti_StateData, notification.message) == 8".to_owned());
    }
    for (name, value) in constants {
        match name.split_once('_') {
            // Only later releases have these, and the recorder does without them in earlier ones.
            _ if LATER.iter().any(|later| name.contains(later)) && headers.ends_with(HEADERS[0]) => {}
            Some(("CUPTI", _)) => claims.push(format!("(uint32_t)({name}) == {value}")),
            Some((record, field)) => {
                let alike: &[_] = match (record, field) {
                    ("Memcpy", "correlationId" | "graphNodeId") => &["Memset"],
                    ("Memcpy", "copyCount") => &[],
                    ("Memcpy", kind) if kind.ends_with("Kind") => &["MemcpyPtoP"],
                    ("Memcpy", _) => &["Memset", "MemcpyPtoP"],
                    _ => &[],
                };
                let field = field.replace("__", ".");
                for record in [record].iter().chain(alike) {
                    claims.push(format!(
                        "offsetof({}, {field}) == {value}",
                        newest(record).ok_or(format!("no {record} record"))?
                    ));
                }
            }
            None => return Err(format!("{name} is neither one of CUPTI's constants nor an offset").into()),
        }
    }
    let mut program = "#include <stddef.h>\n#include <cupti_activity.h>\n".to_owned();
    claims.iter().try_for_each(|claim| writeln!(program, "_Static_assert({claim}, \"{claim}\");"))?;
    Ok((program, claims.len()))
}
