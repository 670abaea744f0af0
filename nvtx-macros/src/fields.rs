//! Reads `fields(…)`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::tokens::{self, Syntax, error, is_punct};

const EXPECTED: &str = "expected a field, as `name = value` or a variable's name";

/// An expression for a slice of names and values, from what is between the parentheses.
pub(crate) fn slice(fields: &[TokenTree], private: &TokenStream) -> Result<TokenStream> {
    let fields = tokens::split(fields, Syntax::Expression).into_iter().map(|piece| field(piece, private));
    let fields = fields.collect::<Result<Vec<_>>>()?;
    Ok(quote!(&[#(#fields),*]))
}

/// `name = value`, or a variable. Either may have `?` or `%` before its value.
fn field(piece: &[TokenTree], private: &TokenStream) -> Result<TokenStream> {
    let (name, written) = match piece {
        [name @ TokenTree::Ident(_), equals, value @ ..] if is_punct(Some(equals), '=') => {
            (Some(name), value)
        }
        _ => (None, piece),
    };
    let (format, value) = match written {
        [sigil, value @ ..] if is_punct(Some(sigil), '?') => (Some(quote!(Debug)), value),
        [sigil, value @ ..] if is_punct(Some(sigil), '%') => (Some(quote!(Display)), value),
        _ => (None, written),
    };
    let name = match (name, value, piece) {
        (Some(name), [_, ..], _) | (None, [name @ TokenTree::Ident(_)], _) => name.to_string(),
        (.., [first, ..]) => return error(first, EXPECTED),
        (.., []) => return Err(Error::new(Span::call_site(), EXPECTED)),
    };
    let name = name.trim_start_matches("r#");
    Ok(match format {
        // The second reference gives a size to a `str` or a slice.
        Some(format) => quote!((#name, #private::Value::#format(&&(#(#value)*)))),
        None => quote!((#name, #private::Field::value(&(#(#value)*)))),
    })
}
