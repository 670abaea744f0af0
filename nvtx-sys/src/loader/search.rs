//! The places where a tool's initializer may be, in the headers' order.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use super::os::{self, Library};
use crate::ffi;

/// Which of a tool's two initializers is wanted.
#[derive(Clone, Copy)]
pub(super) enum Initializer {
    Core = ffi::NVTX_INJECTION_INITIALIZER_CORE as isize,
    Extension = ffi::NVTX_INJECTION_INITIALIZER_EXTENSION as isize,
}

pub(super) struct Found {
    pub(super) initializer: *mut c_void,
    /// Where it is, unless it was linked into the program.
    pub(super) library: Option<Library>,
}

#[derive(PartialEq)]
pub(super) enum Missing {
    Tool,
    /// The library that the environment names lacks this initializer.
    Initializer,
}

pub(super) fn find(wanted: Initializer) -> Result<Found, Missing> {
    // A variable that is set ends the search, whatever it names.
    if let Some(library) = Library::injected() {
        let name = match wanted {
            Initializer::Core => c"InitializeInjectionNvtx2",
            Initializer::Extension => c"InitializeInjectionNvtxExtension",
        };
        return within(library.ok_or(Missing::Tool)?, |library| library.symbol(name))
            .ok_or(Missing::Initializer);
    }
    let linked = os::linked_initializer(wanted).map(|initializer| Found { initializer, library: None });
    linked
        .or_else(|| within(Library::advertised_driver()?, |driver| ask(driver, wanted)))
        .ok_or(Missing::Tool)
}

/// Keeps a library only if the initializer is in it.
fn within(library: Library, look: impl FnOnce(&Library) -> Option<*mut c_void>) -> Option<Found> {
    let Some(initializer) = look(&library) else {
        library.close();
        return None;
    };
    Some(Found { initializer, library: Some(library) })
}

fn ask(driver: &Library, wanted: Initializer) -> Option<*mut c_void> {
    type Get = unsafe extern "C" fn(ffi::NvtxInjectionInitializerKind, *mut *mut c_void) -> c_int;
    let get = driver.symbol(c"cuNvtxGetInjectionInitializer")?;
    let mut initializer = null_mut();
    // SAFETY: this is `NvtxGetInjectionInitializerFunc_t`, the export's type in the headers.
    let status = unsafe { core::mem::transmute::<*mut c_void, Get>(get)(wanted as u32, &mut initializer) };
    (status == 0 && !initializer.is_null()).then_some(initializer)
}
