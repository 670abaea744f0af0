//! Finds the user's own lines in a stack.

use std::collections::HashMap;
use std::path::Path;

use nvtx_trace::Strings;

use super::log::{HostFrame, Location};

/// Parts of the paths of std, dependencies and toolkits.
const FOREIGN: [&str; 8] = [
    "/rustc/",
    "/rustlib/",
    "/registry/src/",
    "/git/checkouts/",
    "/usr/include/",
    "/cuda/",
    "-linux/include/",
    "/sysdeps/",
];

impl Location {
    pub(super) fn is_users(&self) -> bool {
        self.file.as_ref().is_some_and(|file| {
            !FOREIGN.iter().any(|part| file.contains(part))
                && !file.starts_with("library/")
                && !["_intrinsics.hpp", "cuda_runtime.h", ".stub.c"].iter().any(|end| file.ends_with(end))
        })
    }

    fn bare_name(&self) -> &str {
        let path = self.function.split(['(', '<']).next().unwrap_or_default();
        path.rsplit([' ', ':']).next().unwrap_or_default()
    }
}

/// Host stacks, each looked up once.
#[derive(Debug, Default)]
pub(super) struct Stacks(HashMap<Vec<HostFrame>, Vec<Location>>);

impl Stacks {
    /// The user's frames, innermost first; or, without line information, the first outside CUDA.
    pub(super) fn resolve(&mut self, stack: &[HostFrame], kernel: Option<&Location>) -> Vec<Location> {
        if !self.0.contains_key(stack) {
            self.0.insert(stack.to_vec(), with_inlined(stack));
        }
        let all = &self.0[stack];
        // nvcc gives each kernel a host function of the same name, which only passes the launch on.
        let is_stub = |frame: &Location| {
            kernel.is_some_and(|kernel| kernel.file == frame.file && kernel.bare_name() == frame.bare_name())
        };
        let mut own: Vec<_> =
            all.iter().filter(|frame| frame.is_users() && !is_stub(frame)).cloned().collect();
        own.dedup_by(|outer, inner| (&outer.file, outer.line) == (&inner.file, inner.line));
        if own.is_empty() {
            // In a stripped program, only CUDA's frames and the C runtime's have names.
            let is_foreign = |name: &str| {
                name.is_empty() || ["cu", "libcuda", "_"].iter().any(|start| name.starts_with(start))
            };
            own.extend(all.iter().find(|frame| !is_foreign(&frame.function) && !is_stub(frame)).cloned());
        }
        own
    }
}

/// The sanitizer leaves out inlined functions, and in a release build the launch is usually in one.
fn with_inlined(stack: &[HostFrame]) -> Vec<Location> {
    let mut strings = Strings::default();
    let mut found = HashMap::new();
    for HostFrame { module, .. } in stack.iter().filter(|frame| frame.location.line.is_some()) {
        let mut offsets: Vec<_> =
            stack.iter().filter(|frame| frame.module == *module).map(|frame| frame.offset).collect();
        offsets.sort_unstable();
        if !found.contains_key(&(module, offsets[0])) {
            let frames = nvtx_stacks::frames_at(Path::new(module), &offsets, &mut strings);
            found.extend(offsets.into_iter().map(|offset| (module, offset)).zip(frames));
        }
    }
    let expand = |frame: &HostFrame| match found.get(&(&frame.module, frame.offset)) {
        // If the outermost lines disagree, this is not the build that ran.
        Some(frames)
            if frames.last().is_some_and(|outermost| Some(outermost.line) == frame.location.line) =>
        {
            frames
                .iter()
                .map(|frame| Location {
                    function: strings[frame.function].to_owned(),
                    file: strings.non_empty(frame.file).filter(|_| frame.line != 0).map(str::to_owned),
                    line: Some(frame.line).filter(|&line| line != 0),
                })
                .collect()
        }
        _ => vec![Location { function: demangle(&frame.location.function), ..frame.location.clone() }],
    };
    stack.iter().flat_map(expand).collect()
}

/// The sanitizer demangles a Rust name as if it were C++, or not at all.
fn demangle(function: &str) -> String {
    match function.rsplit_once("::h") {
        Some((_, hash)) if hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            let parts: String = function.split("::").map(|part| format!("{}{part}", part.len())).collect();
            nvtx_report::demangle(&format!("_ZN{parts}E"))
        }
        _ => nvtx_report::demangle(function),
    }
}
