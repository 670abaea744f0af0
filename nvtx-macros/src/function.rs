//! Rewrites one function's body. The user's statements are emitted once, and stay where they are unless they
//! await, or `end(…)` needs their result.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::Result;

use crate::awaits::may_await;
use crate::event::{Event, local};
use crate::item::{self, Item};
use crate::options::Options;
use crate::parameters::{self, Rebinding};
use crate::tokens::{self, Attribute, Syntax, error, is_punct, is_word};

/// The new statements. If they take the old ones out of the function's own scope, its parameters are rewritten too.
pub(crate) fn body(
    item: &mut Item,
    braces: &Group,
    statements: &[TokenTree],
    options: &Options,
    nvtx: &TokenStream,
) -> Result<TokenStream> {
    let event = Event::new(options, nvtx.clone(), item.name())?;
    let (private, guard, task) = (&event.private, local("guard"), local("task"));
    let block = tokens::refill(braces, quote!(#(#statements)*));
    let is_async = item.qualifier("async").is_some();
    if is_async && (may_await(statements) || event.end.is_some() || parameters::reads_pattern(item, options))
    {
        return Ok(in_async_block(item, &block, options, event));
    }

    // Ours come after any items at the top, or clippy would say that those follow a statement.
    let (items, statements) = statements.split_at(item::leading(statements));
    let one_poll = |statements: TokenStream| {
        let new_task = event.task();
        quote!(let mut #task = #new_task; let #guard = #private::enter(&mut #task); #statements)
    };
    let code = match returned_future(statements, |future| annotated(&event, future)) {
        _ if is_async => one_poll(quote!(#(#statements)*)),
        Some(([], future)) => {
            let new_task = event.task();
            quote!(let #task = #new_task; #future)
        }
        // What runs before the future is made counts as its first poll.
        Some((before, future)) => one_poll(quote!(#(#before)* #future)),
        None if event.end.is_some() => return in_closure(item, &block, options, event),
        None => {
            let range = event.range();
            quote!(let #guard = #range; #(#statements)*)
        }
    };
    Ok(quote!(#(#items)* #private::host_only!(); #code))
}

/// `future`, annotated with the task that is in scope.
fn annotated(event: &Event, future: TokenStream) -> TokenStream {
    let (private, task) = (&event.private, local("task"));
    event.ending(quote!(#private::annotated(#task, #future)))
}

/// The body of an `async fn` as a future of its own, each of whose polls can be a range.
fn in_async_block(item: &mut Item, block: &TokenTree, options: &Options, mut event: Event) -> TokenStream {
    let rebinding = Rebinding::of(item, options);
    event.prelude = rebinding.for_options.clone();
    let (private, task, arguments) = (&event.private, local("task"), local("arguments"));
    let (opening, inside) = (rebinding.pack_after(event.task()), moved_body(item, block, &rebinding));
    // Clippy objects if our block gives a future, as an `async fn` may. The user's own blocks are not excused.
    if !tokens::words(std::slice::from_ref(block)).iter().any(|word| word == "async") {
        item.attributes.extend(quote!(#[allow(clippy::async_yields_async)]));
    }
    // With the span of the user's braces, lints about a function's last statement look inside the block.
    let async_block = |statements: TokenStream| quote_spanned!(block.span()=> async move { #statements });
    let future = if rebinding.is_empty() {
        annotated(&event, async_block(inside))
    } else {
        // This is the block's first statement, so it runs in the first poll, as `take` requires.
        let future =
            async_block(quote!(let #arguments = unsafe { #private::Handover::take(#arguments) }; #inside));
        event.ending(quote!(#private::annotated_call(#task, #arguments, move |#arguments| #future)))
    };
    quote!(#private::host_only!(); let (#task, #arguments) = #opening; #future.await)
}

/// The body of a plain function as a closure, so that `return` and `?` give their value to `end(…)`.
fn in_closure(
    item: &mut Item,
    block: &TokenTree,
    options: &Options,
    mut event: Event,
) -> Result<TokenStream> {
    if let Some(attribute) = Attribute::each(&item.attributes).find(|attribute| attribute.is("track_caller"))
    {
        let message =
            "`end(…)` would hide this function's caller from it; use `range!` and `end!` in its body";
        return error(&attribute.path[0], message);
    }
    let rebinding = Rebinding::of(item, options);
    event.prelude = rebinding.for_options.clone();
    let (private, guard, arguments) = (&event.private, local("guard"), local("arguments"));
    let (opening, inside) = (rebinding.pack_after(event.range()), moved_body(item, block, &rebinding));
    let closure = quote_spanned!(block.span()=> move |#arguments| { #inside });
    let call = quote!(#private::call(#arguments, #closure));
    let call = event.end.iter().fold(call, |call, end| end.after(&quote!(#guard), call));
    Ok(quote!(#private::host_only!(); let (#guard, #arguments) = #opening; #call))
}

/// The statements of a closure or an `async` block that does what the function did.
fn moved_body(item: &Item, block: &TokenTree, rebinding: &Rebinding) -> TokenStream {
    let (inside, hint) = (&rebinding.inside, output_hint(item));
    // A branch of an `if` drops its temporaries, so they go before the parameters as they would have.
    quote!(#inside #hint if true #block else { loop {} })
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

/// A closure or an `async` block takes its type from its first `return`. This one, never run, gives it the
/// function's, so that later ones and `?` coerce as they did.
fn output_hint(item: &Item) -> TokenStream {
    let after = parameters::position(item).map_or(&[][..], |at| &item.header[at + 1..]);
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
