//! `#[annotate]` keeps the meaning of every kind of function.

use std::panic::{Location, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};

use nvtx::annotate;

use crate::spy::{Spy, allocations};
use crate::unwind;

const HERE: &str = module_path!();

struct Matrix<T, const N: usize>(T);

#[annotate]
trait Layer {
    const DEPTH: usize = { 1 } + 1;

    fn required(&self);

    fn provided(&self) {
        self.required();
    }
}

#[annotate(category = "model")]
impl<T: Into<f64> + Copy, const N: usize> Matrix<T, N>
where
    fn() -> T: Copy,
{
    const fn new(value: T) -> Self {
        Self(value)
    }

    pub(crate) fn plain(&self) -> Matrix<bool, { 1 + 1 }> {
        Matrix(self.0.into() < 1.0)
    }

    #[annotate(generics, color = "red")]
    fn generic<U>(&self, _: impl Copy) {}

    #[annotate(skip)]
    fn skipped(&self) {}

    #[cfg_attr(all(), annotate(skip))]
    fn skipped_sometimes(&self) {}
}

#[annotate]
impl<T, const N: usize> Layer for Matrix<T, N> {
    fn required(&self) {}
}

#[test]
fn blocks_annotate_what_they_can_and_hand_their_options_down() {
    const MATRIX: Matrix<f32, 4> = Matrix::new(0.5);
    let spy = Spy::attached();
    assert!(MATRIX.plain().0 && Matrix::<f32, 4>::DEPTH == 2);
    MATRIX.generic::<u8>(());
    MATRIX.skipped();
    MATRIX.skipped_sometimes();
    MATRIX.provided();
    let calls: Vec<_> = spy.events().into_iter().filter(|call| call.verb == "+").collect();
    let names: Vec<_> = calls.iter().map(|call| call.name.replace(HERE, "m")).collect();
    let expected = ["m::Matrix::plain", "m::Matrix<f32, 4>::generic<u8, ()>", "m::Layer::provided"];
    assert_eq!(names, [&expected[..], &["<m::Matrix as m::Layer>::required"]].concat());
    assert!(calls[0].category != 0 && calls[1].category == calls[0].category && calls[2].category == 0);
    assert_eq!(calls[1].color, nvtx::Color::RED.argb());
}

#[test]
fn each_instantiation_has_its_own_name_and_only_its_first_call_allocates() {
    #[annotate(generics)]
    fn scale<const N: usize>() {}
    let spy = Spy::attached();
    let all = || {
        [scale::<0>, scale::<1>, scale::<2>, scale::<3>, scale::<4>, scale::<5>]
            .iter()
            .for_each(|call| call())
    };
    all();
    spy.everything();
    assert_eq!(allocations(all), 0);
    assert!(
        spy.pushed().iter().enumerate().filter(|(n, name)| name.ends_with(&format!("::scale<{n}>"))).count()
            == 6
    );
}

#[annotate(domain = "whole")]
mod whole {
    #![allow(dead_code)]
    use std::{fmt, mem};

    pub(super) const LINE: u32 = line!() + 2;
    static SMALLER: bool = 1 < 2;
    pub(super) fn outer() {
        inner::Unit.to_string();
    }
    struct Pair {
        call: fn(),
    }
    macro_rules! nothing {
        () => {};
    }
    nothing! {}
    unsafe extern "C" {
        fn getpid() -> i32;
    }

    mod inner {
        pub(super) struct Unit;
        impl super::fmt::Display for Unit {
            fn fmt(&self, _: &mut super::fmt::Formatter<'_>) -> super::fmt::Result {
                super::mem::replace(&mut Ok(()), Ok(()))
            }
        }
    }
}

#[test]
fn a_module_is_annotated_to_any_depth_with_each_functions_own_line() {
    let spy = Spy::attached();
    whole::outer();
    let calls = spy.events();
    assert_eq!((calls.len(), &calls[0].place), (4, &format!("annotate.rs:{}", whole::LINE)));
    assert!(calls[1].name.ends_with("Unit as core::fmt::Display>::fmt") && calls[1].domain == "whole");
}

#[test]
fn options_read_the_parameters() {
    #[annotate("load {path} {}", shape.0, payload = bytes.len())]
    fn load(path: &str, shape: (u8, u8), bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }
    #[annotate(name = "renamed", fields(rows, columns))]
    fn resize((rows, columns): (u8, u8)) {}
    let spy = Spy::attached();
    assert_eq!(load("weights", (2, 3), vec![1]), [1]);
    resize((4, 5));
    let calls = spy.events();
    assert_eq!((&*calls[0].name, &*calls[0].value), ("load weights 2", "1"));
    assert_eq!((&*calls[2].name, &*calls[2].value), ("renamed", r#"{"rows":4,"columns":5}"#));
}

#[test]
fn unusual_functions_keep_their_meaning() {
    #[annotate]
    fn inner_attributes() {
        #![allow(unused_variables)]
        //! Inner documentation.
        use std::{convert::identity, mem};
        let unused = identity(mem::size_of::<u8>());
    }
    #[annotate]
    unsafe extern "C" fn foreign(pointer: *const u8) -> u8 {
        // SAFETY: the caller passes a valid pointer.
        unsafe { *pointer }
    }
    #[annotate]
    fn diverges() -> ! {
        unwind()
    }
    #[annotate]
    #[track_caller]
    fn caller() -> u32 {
        Location::caller().line()
    }
    #[annotate]
    fn nested_impl() -> Option<(impl Fn() -> u8, u8)> {
        Some((|| 1, 2))
    }
    #[annotate]
    fn one_static() -> u32 {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        CALLS.fetch_add(1, Ordering::Relaxed)
    }
    #[annotate]
    #[rustfmt::skip]
    fn one_line(value: &mut u8) -> &mut u8 { value }

    let spy = Spy::detached();
    assert_eq!(one_static(), 0);
    spy.attach();
    inner_attributes();
    // SAFETY: it is a reference.
    assert_eq!(unsafe { foreign(one_line(&mut 7)) }, 7);
    assert!(catch_unwind(|| diverges()).is_err());
    assert_eq!(caller(), line!());
    assert_eq!(nested_impl().map(|(one, two)| one() + two), Some(3));
    assert_eq!(one_static(), 1);
    let names =
        ["inner_attributes", "one_line", "foreign", "diverges", "caller", "nested_impl", "one_static"];
    assert_eq!(spy.story(), names.map(|name| format!("+{name} -{name}")).join(" "));
}

#[test]
fn items_from_macro_fragments() {
    macro_rules! make {
        ($(#[$meta:meta])* $vis:vis $name:ident($argument:pat => $type:ty) $body:block $sum:expr; $item:item) => {
            #[annotate]
            mod made {
                pub(super) const DOUBLE: u8 = $sum * 2;
                $(#[$meta])* $vis async fn $name($argument: $type) -> $type $body
                $item
            }
        };
    }
    make!(#[inline] pub(super) first(mut x => u8) { x += async { 1 }.await; x } 1 + 2; pub(super) fn second() {});
    let spy = Spy::attached();
    assert_eq!(crate::block_on(made::first(made::DOUBLE)), 7);
    made::second();
    assert_eq!(spy.story(), "+first -first +second -second");
}

#[test]
fn expression_fragments_keep_their_precedence() {
    macro_rules! make {
        ($name:ident, $sum:expr, $less:expr, $negative:expr, $type:ty, $path:path $(, $attribute:meta)?) => {
            $(#[$attribute])?
            fn $name() -> impl PartialEq<(i32, i32, i32, bool, u8, i32, Option<u8>)> {
                let (a, b): (i32, i32);
                a = $sum * 2;
                b = 10 - $sum;
                let c = $negative.pow(2);
                let d = !$less == $less;
                let e = <$type>::len(&vec![0; 3]) as u8 + $less as u8;
                let f = -$sum;
                let $path(g) = &$path(1) else { unreachable!() };
                nvtx::mark!("{}", $sum * 2);
                (a, b, c, d, e, f, Some(*g))
            }
        };
    }
    make!(plain, 1 + 2, 1 < 2, -3_i32, Vec<u8>, Option::<u8>::Some);
    make!(annotated, 1 + 2, 1 < 2, -3_i32, Vec<u8>, Option::<u8>::Some, annotate);
    let spy = Spy::attached();
    let expected = (6, 7, 9, false, 4, -3, Some(1));
    assert!(plain() == expected && annotated() == expected);
    assert_eq!(spy.story(), "!6 +annotated !6 -annotated");
}

/// Nothing in an expansion relies on a name that the user could have taken.
#[allow(dead_code, non_camel_case_types, unused_macros)]
#[no_implicit_prelude]
mod hygiene {
    struct str;
    struct Option;
    mod core {}
    mod nvtx {}
    macro_rules! line {
        () => {};
    }

    #[::nvtx::annotate(crate = ::nvtx, generics, end(|()| fields(a = ?1)))]
    async fn run((_a, _): (u8, u8), _b: u8) {
        ::nvtx::mark!("{}", 1, color = "red", fields(a = 1));
    }

    #[::nvtx::annotate]
    fn plain() {}

    #[derive(::nvtx::Category)]
    enum Phase {
        One,
    }
}
