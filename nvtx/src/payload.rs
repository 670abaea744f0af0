//! Values attached to events.

/// A number attached to an event, in one of NVTX's six types. Every primitive number of up to 64
/// bits converts, and so do references to them and `bool`.
///
/// ```
/// assert_eq!(nvtx::Payload::from(4096_usize), nvtx::Payload::U64(4096));
/// nvtx::mark!("loss", payload = 0.25_f32);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Payload {
    U64(u64),
    I64(i64),
    F64(f64),
    U32(u32),
    I32(i32),
    F32(f32),
}

/// One field of a structured payload.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A number.
    Number(Payload),
    /// A truth value.
    Flag(bool),
    /// A string.
    Text(&'a str),
}

/// What `fields(…)` accepts.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of an NVTX event",
    label = "expected a number, a `bool` or a string"
)]
pub trait Field {
    /// What to record.
    fn value(&self) -> Value<'_>;
}

macro_rules! numbers {
    ($($variant:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Payload {
            #[inline]
            fn from(number: $type) -> Self {
                Self::$variant(number as _)
            }
        }

        impl Field for $type {
            fn value(&self) -> Value<'_> {
                Value::Number(self.into())
            }
        }
    )*)*};
}

numbers! {
    U64: u64, usize;
    I64: i64, isize;
    F64: f64;
    U32: u32, u16, u8;
    I32: i32, i16, i8;
    F32: f32;
}

impl From<bool> for Payload {
    fn from(flag: bool) -> Self {
        Self::U32(flag.into())
    }
}

impl<T: Copy + Into<Self>> From<&T> for Payload {
    fn from(number: &T) -> Self {
        (*number).into()
    }
}

impl Field for bool {
    fn value(&self) -> Value<'_> {
        Value::Flag(*self)
    }
}

impl Field for str {
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

#[cfg(all(
    feature = "std",
    not(any(target_arch = "nvptx64", target_arch = "amdgpu", target_arch = "spirv", target_os = "none"))
))]
const _: () = {
    macro_rules! owned_text {
        ($($text:ty),*) => {$(
            impl Field for $text {
                fn value(&self) -> Value<'_> {
                    Value::Text(self)
                }
            }
        )*};
    }
    owned_text!(std::string::String, std::borrow::Cow<'_, str>, std::boxed::Box<str>, std::sync::Arc<str>);
};

impl<T: Field + ?Sized> Field for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}
