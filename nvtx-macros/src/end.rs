//! `end!`, and the `end(…)` option: what a range records as it ends.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::event::local;
use crate::fields;
use crate::tokens::{self, Syntax, is_punct, is_word};

/// `|pattern| payload = …` or `|pattern| fields(…)`.
pub(crate) struct End {
    private: TokenStream,
    /// A closure from a reference to the result to an `Outcome`.
    closure: TokenStream,
}

impl End {
    pub(crate) fn parse(written: &[TokenTree], private: &TokenStream) -> Result<Self> {
        let bar = |token: &TokenTree| is_punct(Some(token), '|');
        let last_bar =
            written.first().filter(|first| bar(first)).and_then(|_| written[1..].iter().position(bar));
        let Some(length @ 1..) = last_bar else {
            let message = "expected a name for the result, as in `|result| fields(ok = result.is_ok())`";
            return Err(Error::new(place(written), message));
        };
        let (parameter, body) = written.split_at(length + 2);
        let outcome = outcome(body, private)?;
        Ok(Self { private: private.clone(), closure: quote!(#(#parameter)* #outcome) })
    }

    /// Statements that compute a value, end `guard` with it, and give it.
    pub(crate) fn after(&self, guard: &TokenStream, computation: TokenStream) -> TokenStream {
        let (Self { private, closure }, result) = (self, local("result"));
        let end = end_guard(guard, quote!(#private::outcome_of(&#result, #closure)), private);
        quote!(let #result = #computation; #end #result)
    }

    /// Makes an annotated future end this way.
    pub(crate) fn wrap(&self, future: TokenStream) -> TokenStream {
        let Self { private, closure } = self;
        quote!(#private::ending(#future, move #closure))
    }
}

/// `end!(guard, …)` or `end!(future, |output| …)`.
pub(crate) fn expand(input: TokenStream, nvtx: &TokenStream) -> Result<TokenStream> {
    let (input, private) = (tokens::list(input), quote!(#nvtx::__private));
    let Some(comma @ 1..) = tokens::find(&input, Syntax::Expression, |at| is_punct(input.get(at), ','))
    else {
        let message = "`end!` takes a guard and what to record, as in `end!(range, payload = rows)`; \
                       to record nothing, call `range.end()`";
        return Err(Error::new(Span::call_site(), message));
    };
    let (subject, rest) = (&input[..comma], &input[comma + 1..]);
    let code = if is_punct(rest.first(), '|') {
        End::parse(rest, &private)?.wrap(quote!(#(#subject)*))
    } else {
        let guard = local("guard");
        let end = end_guard(&quote!(#guard), outcome(rest, &private)?, &private);
        quote!(let #guard = #(#subject)*; #end)
    };
    Ok(quote!({ #private::host_only!(); #code }))
}

/// A statement that evaluates `outcome` only for a range that a tool saw. Any other is left to be dropped.
fn end_guard(guard: &TokenStream, outcome: TokenStream, private: &TokenStream) -> TokenStream {
    quote!(if #private::Guard::is_recorded(&#guard) { #private::Guard::end_with(#guard, #outcome); })
}

/// An expression for an `Outcome`. The user's key is the function's name, so that a wrong type is reported there.
fn outcome(written: &[TokenTree], private: &TokenStream) -> Result<TokenStream> {
    let (key, value) = match tokens::split(written, Syntax::Expression)[..] {
        [[key, equals, value @ ..]] if is_word(Some(key), "payload") && is_punct(Some(equals), '=') => {
            (Some(key), (!value.is_empty()).then(|| quote!(#(#value)*)))
        }
        [[key, group]] if is_word(Some(key), "fields") => {
            let list = tokens::group(Some(group), Delimiter::Parenthesis).map(|it| tokens::list(it.stream()));
            let list = list.filter(|list| !list.is_empty());
            (Some(key), list.map(|list| fields::slice(&list, private)).transpose()?)
        }
        _ => (None, None),
    };
    let message = "a range ends with either `payload = value` or `fields(name = value, …)`";
    value
        .map(|value| quote!(#private::Outcome::#key(#value)))
        .ok_or_else(|| Error::new(place(written), message))
}

fn place(written: &[TokenTree]) -> Span {
    written.first().map_or_else(Span::call_site, TokenTree::span)
}
