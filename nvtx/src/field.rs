//! The values that `fields(…)` takes.

use core::fmt::{Debug, Display};
use core::marker::PhantomData;
use core::time::Duration;

use crate::Payload;

/// One field of a structured payload.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations)]
pub enum Value<'a> {
    /// A number.
    Number(Payload),
    /// A truth value.
    Flag(bool),
    /// A string.
    Text(&'a str),
    /// `null`, or a list that has been written out.
    Json(&'a str),
    /// A slice.
    List(List<'a>),
    /// What `?value` gives.
    Debug(&'a dyn Debug),
    /// What `%value` gives.
    Display(&'a dyn Display),
}

/// What `fields(…)` accepts.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of an NVTX event",
    label = "expected a number, a `bool`, a string, a `Duration`, or an `Option` or a slice of those",
    note = "write `?value` to record its `Debug` text, or `%value` for its `Display` text"
)]
pub trait Field {
    /// What to record.
    fn value(&self) -> Value<'_>;
}

/// A slice of any kind of [`Field`]. A slice has no size, so it cannot be a `dyn` anything.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations)]
pub struct List<'a> {
    start: *const (),
    len: usize,
    item: unsafe fn(start: *const (), index: usize) -> &'a dyn Field,
    slice: PhantomData<&'a ()>,
}

impl<'a> List<'a> {
    fn new<T: Field>(slice: &'a [T]) -> Self {
        Self {
            start: slice.as_ptr().cast(),
            len: slice.len(),
            // SAFETY: `items` passes this slice's start and an index within it, and the slice lasts for `'a`.
            item: |start, index| unsafe { &*start.cast::<T>().add(index) },
            slice: PhantomData,
        }
    }

    /// The value of each element.
    pub fn items(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        // SAFETY: `item` was made for the slice that `start` and `len` describe.
        (0..self.len).map(move |index| unsafe { (self.item)(self.start, index) }.value())
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn value(&self) -> Value<'_> {
                Value::Number(self.into())
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, Duration);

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

impl<T: Field> Field for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Json("null"), T::value)
    }
}

impl<T: Field> Field for [T] {
    fn value(&self) -> Value<'_> {
        Value::List(List::new(self))
    }
}

impl<T: Field, const N: usize> Field for [T; N] {
    fn value(&self) -> Value<'_> {
        self.as_slice().value()
    }
}

/// Types that are recorded as what they point to.
macro_rules! pointers {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Field for $type {
            fn value(&self) -> Value<'_> {
                (**self).value()
            }
        }
    )*};
}

pointers! {
    [T: Field + ?Sized] &T;
    [T: Field + ?Sized] &mut T;
}

#[cfg(all(
    feature = "std",
    not(any(target_arch = "nvptx64", target_arch = "amdgpu", target_arch = "spirv", target_os = "none"))
))]
pointers! {
    [] std::string::String;
    [T: Field] std::vec::Vec<T>;
    [T: Field + ?Sized] std::boxed::Box<T>;
    [T: Field + ?Sized] std::rc::Rc<T>;
    [T: Field + ?Sized] std::sync::Arc<T>;
    [T: Field + ?Sized + std::borrow::ToOwned] std::borrow::Cow<'_, T>;
}
