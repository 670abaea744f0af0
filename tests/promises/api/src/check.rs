//! Claims about an API that the compiler checks.

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// The auto traits that a type bound to its thread can have.
pub(crate) trait Local: Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Unpin + UnwindSafe + RefUnwindSafe> Local for T {}

/// Every auto trait.
pub(crate) trait Auto: Local + Send + Sync {}
impl<T: Local + Send + Sync> Auto for T {}

/// The type of a value, in a form to which no coercion applies.
pub(crate) fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// `implements!(Type, Other: Trait + Trait)`
macro_rules! implements {
    ($($type:ty),+: $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// `functions! { path: fn(Argument) -> Output; … }`
macro_rules! functions {
    ($($function:path: $signature:ty;)+) => {
        $(const _: $signature = $function;)+
    };
}

/// `fields!(Type { field: Type, … })`
macro_rules! fields {
    ($type:ty { $($field:ident: $field_type:ty),+ $(,)? }) => {
        const _: fn(&mut $type) = |value| {
            $(let _: std::marker::PhantomData<$field_type> = $crate::check::type_of(&mut value.$field);)+
        };
    };
}

/// `variants!(Type { Variant, … })`, for variants without fields. Each can be built and matched.
macro_rules! variants {
    ($type:ident { $($variant:ident),+ $(,)? }) => {
        $(const _: () = assert!(matches!($type::$variant, $type::$variant {}));)+
    };
}

pub(crate) use {fields, functions, implements, variants};
