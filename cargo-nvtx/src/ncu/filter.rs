//! Turns names into Nsight Compute's filters.

/// The options that select the kernels launched inside a range, in any domain, pushed or started.
///
/// As in a report, a name may leave out its leading path and its generic arguments.
///
/// A filter gives `@ , / [ ] * + \` meanings of its own, and mishandles its own escapes for some of them.
/// A regular expression's `\xHH` passes through untouched, so every such character is written that way.
pub(super) fn range(name: &str) -> [String; 2] {
    const GENERICS: &str = "(<.*>)?";
    let segments: Vec<_> = name.split("::").map(literal).collect();
    let name = segments.join(&format!("{}::", if name.contains('<') { "" } else { GENERICS }));
    let filter = format!("--nvtx-include=regex:.*@(^(.*::)?{name}{GENERICS}$)");
    [format!("{filter}/"), filter]
}

/// The options that select a kernel by its name: plain, demangled, mangled or `regex:…`.
pub(super) fn kernel(name: &str) -> [String; 2] {
    let (base, filter) = if name.starts_with("regex:") {
        ("demangled", name.to_owned())
    } else if name.starts_with("_Z") || name.starts_with("_R") {
        ("mangled", name.to_owned())
    } else {
        // Demanglers disagree on templates and parameters. A Rust name may end in a hash.
        (
            "demangled",
            format!("regex:(^|[ :]){}($|[<(]|::h[0-9a-f]+$)", literal(nvtx_report::function_name(name))),
        )
    };
    [format!("--kernel-name-base={base}"), format!("--kernel-name={filter}")]
}

fn literal(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    text.bytes()
        .map(|byte| if plain(byte) { char::from(byte).into() } else { format!("\\x{byte:02x}") })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generic_name_is_spelled_in_hexadecimal() {
        let [pushed, started] = range("app::step<f32, [u8; 4]>");
        assert_eq!(
            started,
            r"--nvtx-include=regex:.*@(^(.*::)?app::step\x3cf32\x2c\x20\x5bu8\x3b\x204\x5d\x3e(<.*>)?$)"
        );
        assert_eq!(pushed, started + "/");
    }

    #[test]
    fn no_character_reaches_the_filter_syntax() {
        for character in (1..0x250).filter_map(char::from_u32) {
            let [_, filter] = range(&format!("{character}a{character}"));
            assert_eq!(filter.matches(['@', ',', '/', '[', ']', '+']).collect::<String>(), "@", "{filter}");
            assert_eq!(filter.matches('\\').count(), filter.matches("\\x").count(), "{filter}");
        }
    }

    #[test]
    fn a_kernel_is_known_by_its_function() {
        for name in
            ["gather", "void ns::gather<float, f<(int)8> >(float const*)", "(anonymous namespace)::gather"]
        {
            assert_eq!(kernel(name)[1], "--kernel-name=regex:(^|[ :])gather($|[<(]|::h[0-9a-f]+$)");
        }
        assert_eq!(kernel("_Z1fv"), ["--kernel-name-base=mangled", "--kernel-name=_Z1fv"]);
    }
}
