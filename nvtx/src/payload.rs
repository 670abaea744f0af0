//! The number attached to an event.

use core::time::Duration;

/// A number attached to an event, in one of NVTX's six types. Every primitive number of up to 64
/// bits converts, and so do `bool`, a `Duration` as its nanoseconds, and references to any of these.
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

macro_rules! numbers {
    ($($variant:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Payload {
            #[inline]
            fn from(number: $type) -> Self {
                Self::$variant(number as _)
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

impl From<Duration> for Payload {
    /// Its nanoseconds, up to 584 years.
    fn from(duration: Duration) -> Self {
        Self::U64(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl<T: Copy + Into<Self>> From<&T> for Payload {
    fn from(number: &T) -> Self {
        (*number).into()
    }
}
