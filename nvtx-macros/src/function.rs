//! Rewrites one function's body. The user's statements are emitted once, and never in a closure.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::Result;

use crate::event::{Event, local};
use crate::item::{self, Item};
use crate::options::Options;
use crate::tokens::{self, Attribute, Syntax, Tokens, is_pair, is_punct, is_word};

/// The new statements. An `async fn` has its parameters rewritten too.
pub(crate) fn body(
    item: &mut Item,
    braces: &Group,
    statements: &[TokenTree],
    options: &Options,
    nvtx: &TokenStream,
) -> Result<TokenStream> {
    let mut event = Event::new(options, nvtx.clone(), item.name())?;
    let private = event.private.clone();
    let (guard, task) = (local("guard"), local("task"));
    let annotated = |future: TokenStream| quote!(#private::annotated(#task, #future));

    if item.qualifier("async").is_some() {
        let Rebinding { inside, for_options } = rebind_parameters(item, &options.mentions());
        event.prelude = for_options;
        let (new_task, hint) = (event.task(), output_hint(item));
        let block = tokens::refill(braces, quote!(#(#statements)*));
        // A branch of an `if` drops its temporaries, so they go before the parameters as they would have.
        let future = annotated(quote!(async move { #inside #hint if true #block else { loop {} } }));
        return Ok(quote!(#private::host_only!(); let #task = #new_task; #future.await));
    }

    // Ours come after any items at the top, or clippy would say that those follow a statement.
    let (items, statements) = statements.split_at(item::leading(statements));
    let code = match returned_future(statements, annotated) {
        Some(([], future)) => {
            let new_task = event.task();
            quote!(let #task = #new_task; #future)
        }
        // What runs before the future is made counts as its first poll.
        Some((before, future)) => {
            let new_task = event.task();
            quote!(let mut #task = #new_task; let #guard = #private::enter(&mut #task); #(#before)* #future)
        }
        None => {
            let range = event.range();
            quote!(let #guard = #range; #(#statements)*)
        }
    };
    Ok(quote!(#(#items)* #private::host_only!(); #code))
}

/// If a body ends in `async { … }` or `Box::pin(async { … })`, as those that `async-trait` writes do:
/// what comes before, and that expression with its block wrapped.
fn returned_future(
    statements: &[TokenTree],
    wrap: impl Fn(TokenStream) -> TokenStream,
) -> Option<(&[TokenTree], TokenStream)> {
    let ends_statement = |token: &TokenTree| is_punct(Some(token), ';') || tokens::block(token).is_some();
    let (last, earlier) = statements.split_last()?;
    let (before, tail) =
        statements.split_at(earlier.iter().rposition(ends_statement).map_or(0, |end| end + 1));
    if is_async_block(tail) {
        return Some((before, wrap(quote!(#(#tail)*))));
    }
    let (path, arguments) = (&tail[..tail.len() - 1], tokens::group(Some(last), Delimiter::Parenthesis)?);
    let plain = path.iter().all(|token| matches!(token, TokenTree::Ident(_)) || is_punct(Some(token), ':'));
    let boxed = plain && tokens::words(path).ends_with(&["Box".to_owned(), "pin".to_owned()]);
    (boxed && is_async_block(&tokens::list(arguments.stream()))).then(|| {
        let arguments = tokens::refill(arguments, wrap(arguments.stream()));
        (before, quote!(#(#path)* #arguments))
    })
}

fn is_async_block(tokens: &[TokenTree]) -> bool {
    let block = 1 + usize::from(is_word(tokens.get(1), "move"));
    is_word(tokens.first(), "async") && tokens.len() == block + 1 && tokens::block(&tokens[block]).is_some()
}

fn parameters_at(item: &Item) -> Option<usize> {
    let parentheses = |at: usize| tokens::group(item.header.get(at), Delimiter::Parenthesis).is_some();
    tokens::find(&item.header, Syntax::Type, |at| at > item.keyword && parentheses(at))
}

#[derive(Default)]
struct Rebinding {
    /// Moves every parameter into the `async` block, in order, so that they drop as an `async fn`'s do.
    inside: TokenStream,
    /// Lends the options those variables that are bound by patterns.
    for_options: TokenStream,
}

fn rebind_parameters(item: &mut Item, mentions: &[String]) -> Rebinding {
    let mut rebinding = Rebinding::default();
    let Some(at) = parameters_at(item) else { return rebinding };
    let TokenTree::Group(old) = item.header[at].clone() else { return rebinding };
    let parameters = tokens::list(old.stream());
    let parameters = tokens::split(&parameters, Syntax::Type).into_iter().enumerate();
    let parameters: Vec<_> =
        parameters.map(|(index, tokens)| rebinding.add(index, tokens, mentions)).collect();
    item.header[at] = tokens::refill(&old, quote!(#(#parameters),*));
    rebinding
}

impl Rebinding {
    /// Returns what the signature should have for this parameter.
    fn add(&mut self, index: usize, parameter: &[TokenTree], mentions: &[String]) -> TokenStream {
        let (attributes, rest) = parameter.split_at(tokens::outer_attributes(parameter));
        let in_path =
            |at: usize| is_pair(rest, at, [':', ':']) || (at > 0 && is_pair(rest, at - 1, [':', ':']));
        let colon = tokens::find(rest, Syntax::Type, |at| is_punct(rest.get(at), ':') && !in_path(at));
        let (pattern, of_type) = rest.split_at(colon.unwrap_or(rest.len()));
        let visible = tokens::visible(pattern);
        if let Some(receiver) = visible.last().filter(|last| is_word(Some(last), "self")) {
            // It cannot be rebound. Captured whole, it drops after the others, which is its place.
            self.inside.extend(quote!(let _ = &#receiver;));
            return quote!(#(#parameter)*);
        }

        let conditions =
            attributes.chunks_exact(2).filter(|pair| Attribute::new(&pair[1]).is("cfg")).flatten();
        let conditions = quote!(#(#conditions)*);
        let read: Tokens =
            bindings(&visible).into_iter().filter(|name| mentions.contains(&name.to_string())).collect();
        let name = match &visible[..] {
            [name @ TokenTree::Ident(_)] if !is_word(Some(name), "_") => name.clone(),
            [mutable, name] if is_word(Some(mutable), "mut") => name.clone(),
            _ => {
                let name = TokenTree::from(local(&format!("argument_{index}")));
                self.inside.extend(quote!(#conditions let mut #name = #name;));
                if !read.is_empty() {
                    let borrow = (!is_punct(visible.first(), '&')).then(|| quote!(&));
                    let pattern = lent(&visible, &read);
                    self.for_options.extend(quote!(#conditions let #pattern = #borrow #name;));
                }
                name
            }
        };
        // A variable that only the options read is not unused.
        self.inside.extend(quote!(#(#attributes)* let #(#pattern)* = #name; #(#conditions let _ = &#read;)*));
        quote!(#conditions #name #(#of_type)*)
    }
}

/// Whether the token at `at` in a pattern names a new variable.
fn binds(pattern: &[TokenTree], at: usize) -> bool {
    let TokenTree::Ident(word) = &pattern[at] else { return false };
    let keyword = ["mut", "ref", "_"].iter().any(|keyword| word == keyword);
    !keyword && !word.to_string().starts_with(char::is_uppercase) && !is_punct(pattern.get(at + 1), ':')
}

fn bindings(pattern: &[TokenTree]) -> Tokens {
    let of = |at: usize| match &pattern[at] {
        TokenTree::Group(group) => bindings(&tokens::list(group.stream())),
        token => Vec::from_iter(binds(pattern, at).then(|| token.clone())),
    };
    (0..pattern.len()).flat_map(of).collect()
}

/// A pattern for matching by reference, in which only the variables in `read` are still the user's.
fn lent(pattern: &[TokenTree], read: &[TokenTree]) -> TokenStream {
    let of = |at: usize| match &pattern[at] {
        TokenTree::Group(group) => Some(tokens::refill(group, lent(&tokens::list(group.stream()), read))),
        token if is_word(Some(token), "mut") || is_word(Some(token), "ref") => None,
        token => {
            let mut token = token.clone();
            if binds(pattern, at) && !read.iter().any(|name| name.to_string() == token.to_string()) {
                token.set_span(Span::mixed_site());
            }
            Some(token)
        }
    };
    (0..pattern.len()).filter_map(of).collect()
}

/// An `async` block takes its type from its first `return`. This one, never run, gives it the
/// function's, so that later ones and `?` coerce as they did.
fn output_hint(item: &Item) -> TokenStream {
    let after = parameters_at(item).map_or(&[][..], |at| &item.header[at + 1..]);
    let end = after.iter().position(|token| is_word(Some(token), "where")).unwrap_or(after.len());
    let output = match after[..end].get(2..) {
        Some(never) if is_punct(tokens::visible(never).first(), '!') => return TokenStream::new(),
        Some(output) => without_impl(output),
        None => quote!(()),
    };
    let value = local("output");
    quote!(if let ::core::option::Option::Some(#value) = ::core::option::Option::None::<#output> { return #value; })
}

/// A type with `_` for each `impl Trait`, which only a signature may hold.
fn without_impl(mut rest: &[TokenTree]) -> TokenStream {
    let mut erased = TokenStream::new();
    while let [first, after @ ..] = rest {
        rest = after;
        match first {
            TokenTree::Group(group) => {
                let inner = Group::new(group.delimiter(), without_impl(&tokens::list(group.stream())));
                erased.extend([TokenTree::from(inner)]);
            }
            _ if is_word(Some(first), "impl") => {
                let ends = |at: usize| {
                    [',', ';'].iter().any(|&end| is_punct(after.get(at), end))
                        || tokens::closes_generics(after, at)
                };
                rest = &after[tokens::find(after, Syntax::Type, ends).unwrap_or(after.len())..];
                erased.extend(quote!(_));
            }
            _ => erased.extend([first.clone()]),
        }
    }
    erased
}
