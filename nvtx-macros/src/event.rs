//! Turns options into the code that records an event, for `mark!` and its kin and for `#[annotate]`.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, LitStr, Result};

use crate::end::{self, End};
use crate::options::{Macro, Options, Setting, is_constant};
use crate::tokens::{self, error};
use crate::{device, fields};

pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let mut input = input.into_iter();
    let name = input.next().map(|name| name.to_string()).unwrap_or_default();
    let nvtx = input.next().into_iter().collect();
    let of = match name.as_str() {
        "refuse" => {
            let place = input.next().map_or_else(Span::call_site, |argument| argument.span());
            return Err(Error::new(place, device::MESSAGE));
        }
        "end" => return end::expand(input.collect(), &nvtx),
        "mark" => Macro::Mark,
        "range" => Macro::Range,
        "start" => Macro::Start,
        "task" => Macro::Task,
        _ => Macro::Counter,
    };
    let mut options = Options::parse(input.collect(), of)?;
    if options.message.is_empty() {
        return Err(Error::new(
            Span::call_site(),
            format!("`{name}!` needs a name, as in `{name}!(\"step\")`"),
        ));
    }
    let last = options.message[1..].last().cloned();
    let body = last.as_deref().filter(|_| of == Macro::Range).and_then(body);
    if body.is_some() || (of == Macro::Counter && last.is_some()) {
        options.message.pop();
    }
    if of == Macro::Range
        && let Some(spare) = options.message.get(1)
        && options.literal().is_some()
        && !options.takes_arguments()
    {
        let message = "the name has no `{}` for this; to cover code, put it in braces, as in `range!(\"step\", { step() })`";
        return error(&spare[0], message);
    }
    if let (Some(end), None) = (options.get("end"), &body) {
        let message =
            "`end(…)` reads the value of a block, and there is none; end a guard with `end!(guard, …)`";
        return error(&end.source[0], message);
    }
    let event = Event::new(&options, nvtx, None)?;
    let (private, guard) = (&event.private, local("guard"));

    let code = match (of, body, last) {
        (Macro::Mark, ..) => event.when_enabled(quote!(mark()), quote!()),
        (Macro::Start, ..) => event.when_enabled(quote!(start()), quote!(#private::no_span())),
        (Macro::Task, ..) => event.task(),
        (Macro::Counter, _, Some(value)) if event.constant_name => {
            event.when_enabled(quote!(payload(#(#value)*).count()), quote!())
        }
        (Macro::Counter, ..) => {
            let message = "`counter!` takes a constant name and a value, as in `counter!(\"queued\", 3)`";
            return Err(Error::new(Span::call_site(), message));
        }
        (_, Some(statements), _) => {
            let range = event.range();
            // The braces are ours, or `unused_braces` would blame the user for them.
            let mut block = quote!({ #statements });
            if let Some(end) = &event.end {
                block = end.after(&quote!(#guard), block);
            }
            quote!(let #guard = #range; #block)
        }
        _ => event.range(),
    };
    Ok(quote!({ #private::host_only!(); #code }))
}

/// The statements that `range!` covers, if this argument is `{ … }` or `unsafe { … }`.
fn body(argument: &[TokenTree]) -> Option<TokenStream> {
    match &tokens::visible(argument)[..] {
        [block] => tokens::block(block).map(|block| block.stream()),
        [TokenTree::Ident(word), block] if word == "unsafe" => {
            tokens::block(block).map(|_| quote!(#word #block))
        }
        _ => None,
    }
}

/// A variable that the user's code cannot see.
pub(crate) fn local(name: &str) -> Ident {
    Ident::new(&format!("__nvtx_{name}"), Span::mixed_site())
}

/// The pieces of an expression that builds `nvtx`'s `Event`.
pub(crate) struct Event {
    /// The path of `nvtx::__private`.
    pub(crate) private: TokenStream,
    /// A reference to the static for this place in the source.
    site: TokenStream,
    /// Builder calls that read no variable.
    fixed: TokenStream,
    /// The other builder calls.
    varying: TokenStream,
    /// Statements that the varying calls need.
    pub(crate) prelude: TokenStream,
    pub(crate) end: Option<End>,
    constant_name: bool,
}

impl Event {
    /// `function` is the name of the annotated function, if this is for one.
    pub(crate) fn new(options: &Options, nvtx: TokenStream, function: Option<&TokenTree>) -> Result<Self> {
        let private = quote!(#nvtx::__private);
        let (mut fixed, mut varying) = (TokenStream::new(), TokenStream::new());
        for Setting { key, value, .. } in &options.settings {
            let calls = if is_constant(value) || value.is_empty() { &mut fixed } else { &mut varying };
            // The user's key as the method's name, so that a wrong type is reported there.
            calls.extend(match (key.to_string().as_str(), tokens::string(value)) {
                ("color", Some(name)) => color(&name, &nvtx).map(|color| quote!(.#key(#color)))?,
                ("domain" | "category" | "color" | "payload" | "lifetime", _) => quote!(.#key(#(#value)*)),
                _ => continue,
            });
        }
        if let Some(Setting { value, .. }) = options.get("fields") {
            let fields = fields::slice(value, &private)?;
            varying.extend(quote!(.fields(#fields)));
        }

        let mut constant_name = true;
        let naming = match (&options.message[..], options.literal()) {
            ([], _) if options.get("generics").is_some() => {
                // A closure's type has the generic arguments of the function around it.
                fixed.extend(quote!(.name(::core::any::type_name_of_val(&|| ()))));
                quote!(GenericPath)
            }
            ([], _) => quote!(Path({
                fn __nvtx_path() -> &'static ::core::primitive::str {
                    ::core::any::type_name_of_val(&__nvtx_path)
                }
                __nvtx_path
            })),
            ([_], Some(literal)) if !options.takes_arguments() => {
                let text = literal.value().replace("{{", "{").replace("}}", "}");
                quote!(Text(#text))
            }
            ([name], None) if is_constant(name) => {
                fixed.extend(quote!(.name(#(#name)*)));
                quote!(Text(""))
            }
            ([name], None) => {
                constant_name = false;
                varying.extend(quote!(.message(&(#(#name)*))));
                quote!(Text("{}"))
            }
            (pieces, literal) => {
                constant_name = false;
                varying.extend(quote!(.format(::core::format_args!(#(#(#pieces)*),*))));
                let text = literal.map_or("{}".to_owned(), |literal| literal.value());
                quote!(Text(#text))
            }
        };

        let place = match function.map(|name| name.span().unwrap()) {
            Some(span) => {
                let (file, line) = (span.file(), span.line() as u32);
                quote!(#file, #line)
            }
            None => quote!(::core::file!(), ::core::line!()),
        };
        let site = quote!({
            static __NVTX_SITE: #private::Callsite = #private::Callsite::new(
                #private::Naming::#naming,
                ::core::module_path!(),
                #place,
                ::core::cfg!(debug_assertions),
            );
            &__NVTX_SITE
        });
        let end = options.get("end").map(|end| End::parse(&end.value, &private)).transpose()?;
        Ok(Self { private, site, fixed, varying, prelude: TokenStream::new(), end, constant_name })
    }

    /// Ends the event with `call` if a tool is attached, and otherwise evaluates nothing.
    fn when_enabled(&self, call: TokenStream, otherwise: TokenStream) -> TokenStream {
        let Self { private, site, fixed, varying, prelude, .. } = self;
        quote!(if #private::enabled() { #prelude #private::Event::at(#site) #fixed #varying .#call } else { #otherwise })
    }

    /// An annotated future that ends as the options say.
    pub(crate) fn ending(&self, future: TokenStream) -> TokenStream {
        match &self.end {
            Some(end) => end.wrap(future),
            None => future,
        }
    }

    /// An expression for a `Range`.
    pub(crate) fn range(&self) -> TokenStream {
        let Self { private, site, .. } = self;
        if self.fixed.is_empty() && self.varying.is_empty() {
            return quote!(#private::Callsite::push(#site));
        }
        self.when_enabled(quote!(push()), quote!(#private::no_range()))
    }

    /// An expression for a `Task`. The fixed part can be built later, should a tool attach late.
    pub(crate) fn task(&self) -> TokenStream {
        let Self { private, site, fixed, varying, prelude, .. } = self;
        let new = quote!(#private::task(|| #private::Event::at(#site) #fixed));
        if varying.is_empty() {
            return new;
        }
        let task = local("task");
        quote!({
            let #task = #new;
            if #private::enabled() { #prelude #private::Event::of(&#task) #varying .describe(#task) } else { #task }
        })
    }
}

/// `"#rrggbb"`, or a name that is one of `Color`'s constants.
fn color(literal: &LitStr, nvtx: &TokenStream) -> Result<TokenStream> {
    let text = literal.value();
    let digits = text.strip_prefix('#').filter(|digits| digits.len() == 6);
    if let Some(rgb) = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) {
        Ok(quote!(#rgb))
    } else if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        let constant = Ident::new(&text.to_ascii_uppercase(), literal.span());
        Ok(quote!(#nvtx::Color::#constant))
    } else {
        Err(Error::new(literal.span(), "expected a CSS colour, such as \"teal\" or \"#008080\""))
    }
}
