//! Text as tools can take it: with no NUL inside, a NUL after, and not so long that it is dropped.

use core::ffi::c_char;
use core::fmt::{self, Write};

use super::alloc::boxed::Box;
use super::alloc::string::String;
use super::alloc::vec::Vec;

/// Nsight Systems keeps a name of this length, and silently drops one of 100,000 bytes.
const LONGEST: usize = 64_000;

const INLINE: usize = 224;

/// Bytes that stay on the stack while they fit. They come first, which aligns them for a struct.
#[repr(C)]
pub(super) struct Buffer {
    inline: [u8; INLINE],
    len: usize,
    /// All the bytes, once they do not fit.
    spilled: Vec<u8>,
}

impl Buffer {
    #[inline]
    pub(super) fn new() -> Self {
        Self { inline: [0; INLINE], len: 0, spilled: Vec::new() }
    }

    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        match self.inline.get_mut(self.len..self.len + bytes.len()) {
            Some(room) => room.copy_from_slice(bytes),
            None => self.spill(bytes),
        }
        self.len += bytes.len();
    }

    #[cold]
    fn spill(&mut self, bytes: &[u8]) {
        self.spilled.extend_from_slice(self.inline.get(..self.len).unwrap_or_default());
        self.spilled.extend_from_slice(bytes);
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        self.inline.get(..self.len).unwrap_or(&self.spilled)
    }
}

/// A [`Buffer`] that holds UTF-8.
pub(super) struct Utf8(Buffer);

impl Utf8 {
    #[inline]
    pub(super) fn new() -> Self {
        Self(Buffer::new())
    }

    #[cfg(feature = "std")]
    pub(super) fn is_on_heap(&self) -> bool {
        self.0.len > INLINE
    }

    #[inline]
    pub(super) fn push(&mut self, text: &str) {
        self.0.push(text.as_bytes());
    }

    #[inline]
    pub(super) fn as_str(&self) -> &str {
        // SAFETY: only whole strings are pushed.
        unsafe { core::str::from_utf8_unchecked(self.0.bytes()) }
    }

    /// `text` in the form that tools can take.
    #[inline]
    pub(super) fn tool_text(&mut self, text: &str) -> CText<'_> {
        self.push(cut(text, LONGEST));
        self.terminate()
    }

    /// The same for formatted text.
    #[inline]
    pub(super) fn tool_format(&mut self, arguments: fmt::Arguments<'_>) -> CText<'_> {
        // An error means that it was too long, or that the user's `Display` gave up. What is there stands.
        let _ = Limited { text: self, bytes: LONGEST }.write_fmt(arguments);
        self.terminate()
    }

    /// Formatted text of at most `bytes`. If it is cut, or its formatter gives up, it ends in an ellipsis.
    pub(super) fn abridged(arguments: fmt::Arguments<'_>, bytes: usize) -> Self {
        let mut text = Self::new();
        if (Limited { text: &mut text, bytes: bytes - "…".len() }).write_fmt(arguments).is_err() {
            text.push("…");
        }
        text
    }

    #[inline]
    fn terminate(&mut self) -> CText<'_> {
        if self.0.bytes().contains(&0) {
            self.replace_nuls();
        }
        self.push("\0");
        CText(self.as_str())
    }

    #[cold]
    fn replace_nuls(&mut self) {
        let clean = self.as_str().replace('\0', "␀");
        *self = Self::new();
        self.push(cut(&clean, LONGEST));
    }
}

impl Write for Utf8 {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

/// Refuses what would make `text` longer than `bytes`.
struct Limited<'a> {
    text: &'a mut Utf8,
    bytes: usize,
}

impl Write for Limited<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = cut(text, self.bytes.saturating_sub(self.text.0.len));
        self.text.push(kept);
        if kept.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// The whole characters that fit in `bytes`.
#[inline]
pub(super) fn cut(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        text
    } else {
        (0..=bytes).rev().find_map(|end| text.get(..end)).unwrap_or_default()
    }
}

/// A string whose only NUL is its last byte.
#[derive(Clone, Copy)]
pub(super) struct CText<'a>(&'a str);

impl<'a> CText<'a> {
    #[inline]
    pub(super) fn as_str(self) -> &'a str {
        self.0.strip_suffix('\0').unwrap_or_default()
    }

    #[inline]
    pub(super) fn as_ptr(self) -> *const c_char {
        self.0.as_ptr().cast()
    }
}

/// An owned [`CText`].
pub(super) struct OwnedText(Box<str>);

impl OwnedText {
    pub(super) fn new(text: impl fmt::Display) -> Self {
        Self(Utf8::new().tool_format(format_args!("{text}")).0.into())
    }

    pub(super) fn borrow(&self) -> CText<'_> {
        CText(&self.0)
    }
}

/// A function's path, from the type name of a closure or of the macro's `__nvtx_path` inside it.
pub(super) fn function_path(inner: &str, keep_generics: bool) -> String {
    let mut path = inner.strip_suffix("::__NVTX_SITE::__nvtx_path").unwrap_or(inner);
    while let Some(outer) = path.strip_suffix("::{{closure}}") {
        path = outer;
    }
    // `<` after a name opens generic arguments. Anywhere else it opens `<T as Trait>` or `<impl T>`.
    let (mut depth, mut previous) = (0_usize, ' ');
    let kept = |&char: &char| {
        let inside = depth > 0;
        match char {
            '<' if inside || previous.is_alphanumeric() || previous == '_' => depth += 1,
            '>' if inside && previous != '-' => depth -= 1,
            _ => {}
        }
        previous = char;
        keep_generics || !(inside || depth > 0)
    };
    path.chars().filter(kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_generic_arguments_and_keep_qualifiers() {
        for (inner, path) in [
            ("app::step::__NVTX_SITE::__nvtx_path", "app::step"),
            (
                "app::Matrix<_, N>::run::{{closure}}::{{closure}}::__NVTX_SITE::__nvtx_path",
                "app::Matrix::run",
            ),
            (
                "<app::M<fn() -> Vec<u8>> as app::Tr<_>>::go::__NVTX_SITE::__nvtx_path",
                "<app::M as app::Tr>::go",
            ),
            ("app::m::<impl app::M<_>>::f::__NVTX_SITE::__nvtx_path", "app::m::<impl app::M>::f"),
        ] {
            assert_eq!(function_path(inner, false), path);
        }
        assert_eq!(function_path("app::M<f32, 4>::run<u8>::{{closure}}", true), "app::M<f32, 4>::run<u8>");
    }

    #[test]
    fn text_of_any_length_has_one_nul_and_whole_characters() {
        for unit in ["a", "é", "\0", "日\0🦀"] {
            for count in (0..300).chain([LONGEST - 1, LONGEST, LONGEST + 1]) {
                let text = unit.repeat(count);
                let owned = OwnedText::new(&text);
                assert_eq!(owned.0.find('\0'), Some(owned.0.len() - 1));
                assert_eq!(owned.borrow().as_str(), cut(&text.replace('\0', "␀"), LONGEST));
            }
        }
    }
}
