//! Readable names for kernels.

/// A C++ or Rust symbol as it is written in the source. Any other name is left as it is.
pub fn demangle(name: &str) -> String {
    // Rust's older scheme is also valid C++, but only its own reader drops the hash and the escapes.
    let is_rust = name.starts_with("_R") || name.rfind("17h").is_some_and(|at| name.len() - at == 20);
    let rust = rustc_demangle::try_demangle(name).ok().filter(|_| is_rust).map(|name| format!("{name:#}"));
    let cpp = || cpp_demangle::Symbol::new(name).ok()?.demangle().ok();
    rust.or_else(|| name.starts_with("_Z").then(cpp)?).unwrap_or_else(|| name.to_owned())
}

/// A kernel's function alone, without return type, namespaces, template arguments or parameters.
/// Nsight Compute matches kernels by it.
pub fn function_name(kernel: &str) -> &str {
    if names_a_whole_graph(kernel) { kernel } else { find_function(kernel).1 }
}

/// Whether this is the name under which a graph that was traced whole is listed as a kernel: `CUDA graph 7`.
pub fn names_a_whole_graph(kernel: &str) -> bool {
    kernel.starts_with("CUDA graph ")
}

/// A demangled kernel without the return type that a C++ template has in its name.
pub fn without_return_type(kernel: &str) -> &str {
    let (before, rest) = kernel.split_at(find_function(kernel).0);
    // A kernel returns `void`, however that is spelt. Other names keep their spaces.
    if before.contains("void") { rest } else { kernel }
}

/// Where the function's path begins, and its last name: the last word outside all brackets.
fn find_function(kernel: &str) -> (usize, &str) {
    let (mut depth, mut path, mut start, mut found) = (0usize, 0, 0, (0, kernel));
    for (at, c) in kernel.char_indices().chain([(kernel.len(), ' ')]) {
        if matches!(c, '<' | '(' | '>' | ')' | ' ' | ':') {
            if depth == 0 && start < at {
                found = (path, &kernel[start..at]);
            }
            start = at + 1;
            if depth == 0 && c == ' ' {
                path = start;
            }
            depth =
                (depth + usize::from(matches!(c, '<' | '('))).saturating_sub(matches!(c, '>' | ')').into());
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_return_type_is_dropped() {
        for (kernel, shown) in [
            ("void a::tiny<float, 2>(float*)", "a::tiny<float, 2>(float*)"),
            ("std::enable_if<!(false), void>::type gemvx::kernel<int>(P)", "gemvx::kernel<int>(P)"),
            ("void (anonymous namespace)::scan<int>()", "(anonymous namespace)::scan<int>()"),
            ("<app::M as app::Tr>::go", "<app::M as app::Tr>::go"),
            ("graph 7", "graph 7"),
            ("", ""),
        ] {
            assert_eq!(without_return_type(kernel), shown);
        }
    }

    #[test]
    fn names_are_demangled_and_cut_to_their_function() {
        for (mangled, readable, function) in [
            ("_Z4tinyIfLi2EEvPT_", "void tiny<float, 2>(float*)", "tiny"),
            ("_ZN2at6native4fillEPf", "at::native::fill(float*)", "fill"),
            ("_ZN12_GLOBAL__N_14scanEv", "(anonymous namespace)::scan()", "scan"),
            ("_ZN7kernels3add17h0123456789abcdefE", "kernels::add", "add"),
            ("_RNvCs1234_7kernels3add", "kernels::add", "add"),
            ("trig", "trig", "trig"),
            ("f", "f", "f"),
            ("_Zbroken", "_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(demangle(mangled), readable);
            assert_eq!(function_name(readable), function);
        }
    }
}
