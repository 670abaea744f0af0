//! Recognises GPU code that is compiled as part of the host crate, where no `cfg` tells.

use crate::item::{Item, Kind};
use crate::tokens::{self, Attribute};

/// `nvtx` has the same words for GPU targets.
pub(crate) const MESSAGE: &str =
    "NVTX runs on the CPU, and this is GPU code; annotate the host code that launches it instead";

/// From Rust-CUDA, rust-gpu, cuda-oxide and CubeCL.
const MARKERS: [&str; 6] = ["kernel", "gpu_only", "spirv", "device", "cuda_module", "cube"];

/// What cuda-oxide and cutile put in a function's name when their attribute is above ours.
const RENAMINGS: [&str; 3] = ["cuda_oxide_kernel_", "cuda_oxide_device_", "__cutile_user_impl_"];

pub(crate) fn is_device_code(item: &Item) -> bool {
    let marked = Attribute::each(&item.attributes).any(|attribute| {
        let cutile = tokens::words(&attribute.path).iter().any(|word| word == "cutile");
        MARKERS.iter().any(|marker| attribute.is(marker))
            || (cutile && (attribute.is("entry") || attribute.is("module")))
    });
    marked || (item.kind == Kind::Function && is_device_function(item))
}

fn is_device_function(item: &Item) -> bool {
    let (qualifiers, signature) = item.header.split_at(item.keyword);
    let name = item.name().map(ToString::to_string).unwrap_or_default();
    let abi = qualifiers.last().and_then(|last| tokens::string(std::slice::from_ref(last)));
    // CubeCL copies attributes to a generated twin, whose first parameter is its `scope: &Scope`.
    let words = tokens::words(signature);
    let twin = (name == "expand" || name.starts_with("__expand"))
        && ["scope", "Scope", "cubecl"].iter().all(|wanted| words.iter().any(|word| word == wanted));
    twin || abi.is_some_and(|abi| abi.value().ends_with("-kernel"))
        || RENAMINGS.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Not among the compile-fail cases, since a host compiler has errors of its own for these.
    #[test]
    fn kernel_abis_are_device_code() {
        for (abi, device) in [("ptx-kernel", true), ("gpu-kernel", true), ("C", false)] {
            let function = format!("pub unsafe extern {abi:?} fn saxpy() {{}}").parse().unwrap();
            assert_eq!(is_device_code(&Item::take(&mut tokens::list(function))), device, "{abi}");
        }
    }
}
