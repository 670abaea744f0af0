//! The procedural macros of `nvtx-kit`. Use them through that crate, which documents them.
//!
//! Items are read as tokens, and only as far as their signatures. A body is never parsed, so it
//! keeps its spans, and one that is half written still reaches the compiler and the editor.

mod annotate;
mod awaits;
mod category;
mod device;
mod end;
mod event;
mod fields;
mod function;
mod item;
mod options;
mod package;
mod parameters;
mod tokens;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "documented where `nvtx` exports it")]
#[proc_macro_attribute]
pub fn annotate(options: TokenStream, item: TokenStream) -> TokenStream {
    annotate::expand(options.into(), item.clone().into()).map_or_else(
        // The item is kept, so that its callers do not fail too.
        |error| [error.into_compile_error().into(), item].into_iter().collect(),
        Into::into,
    )
}

#[allow(missing_docs, reason = "documented where `nvtx` exports it")]
#[proc_macro_derive(Category, attributes(category))]
pub fn derive_category(item: TokenStream) -> TokenStream {
    category::expand(item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// What `mark!` and its kin expand to. The input is the macro's name, `$crate`, and its arguments.
/// The name `refuse` gives the error for GPU code, placed at the first argument.
#[doc(hidden)]
#[proc_macro]
pub fn expand(input: TokenStream) -> TokenStream {
    event::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
