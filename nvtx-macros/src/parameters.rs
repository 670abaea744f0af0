//! Carries a function's parameters into the closure or the `async` block that its body has become.
//!
//! The arguments travel as nested pairs, `(first, (second, ()))`, since a `#[cfg]` can leave a statement out but
//! not part of a tuple's pattern. Inside, the user's own patterns bind them in order, so that they drop as they
//! would have, and lints see each variable declared once and used only by the user.

use std::collections::HashSet;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::quote;

use crate::event::local;
use crate::item::Item;
use crate::options::Options;
use crate::tokens::{self, Attribute, Syntax, Tokens, is_pair, is_punct, is_word};

/// Attributes that are no macros, and so read no parameter by its name.
const INERT: [&str; 12] = [
    "allow",
    "cfg",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "forbid",
    "inline",
    "must_use",
    "skip",
    "warn",
];

/// Where the parentheses are in a function's header.
pub(crate) fn position(item: &Item) -> Option<usize> {
    let parentheses = |at: usize| tokens::group(item.header.get(at), Delimiter::Parenthesis).is_some();
    tokens::find(&item.header, Syntax::Type, |at| at > item.keyword && parentheses(at))
}

fn written(item: &Item) -> Tokens {
    let group = position(item).and_then(|at| tokens::group(item.header.get(at), Delimiter::Parenthesis));
    group.map_or_else(Tokens::new, |group| tokens::list(group.stream()))
}

/// Whether the options read a variable that a pattern binds. Those of an `async fn` get a reference to it.
pub(crate) fn reads_pattern(item: &Item, options: &Options) -> bool {
    let (written, mentions) = (written(item), options.mentions());
    let mut parameters = tokens::split(&written, Syntax::Type).into_iter().map(Parameter::new);
    parameters.any(|it| it.receiver().is_none() && it.variable().is_none() && !it.among(&mentions).is_empty())
}

struct Parameter<'a> {
    attributes: &'a [TokenTree],
    pattern: &'a [TokenTree],
    /// The pattern, for reading.
    visible: Tokens,
    /// The colon and the type.
    of_type: &'a [TokenTree],
}

impl<'a> Parameter<'a> {
    fn new(written: &'a [TokenTree]) -> Self {
        let (attributes, rest) = written.split_at(tokens::outer_attributes(written));
        let in_path =
            |at: usize| is_pair(rest, at, [':', ':']) || (at > 0 && is_pair(rest, at - 1, [':', ':']));
        let colon = tokens::find(rest, Syntax::Type, |at| is_punct(rest.get(at), ':') && !in_path(at));
        let (pattern, of_type) = rest.split_at(colon.unwrap_or(rest.len()));
        Self { attributes, pattern, visible: tokens::visible(pattern), of_type }
    }

    fn receiver(&self) -> Option<&TokenTree> {
        self.visible.last().filter(|last| is_word(Some(last), "self"))
    }

    /// Its name, if its pattern is no more than that.
    fn variable(&self) -> Option<&TokenTree> {
        match &self.visible[..] {
            [name @ TokenTree::Ident(_)] if !is_word(Some(name), "_") => Some(name),
            [mutable, name] if is_word(Some(mutable), "mut") => Some(name),
            _ => None,
        }
    }

    /// Those of its variables that are among `words`.
    fn among(&self, words: &[String]) -> Tokens {
        bindings(&self.visible).into_iter().filter(|name| words.contains(&name.to_string())).collect()
    }

    /// Its `#[cfg]`s.
    fn conditions(&self) -> TokenStream {
        let pairs = self.attributes.chunks_exact(2);
        pairs.filter(|pair| Attribute::new(&pair[1]).is("cfg")).flatten().cloned().collect()
    }
}

#[derive(Default)]
pub(crate) struct Rebinding {
    /// Gives the options the parameters that they read.
    before_options: TokenStream,
    /// Lends the options those variables that are bound by patterns.
    pub(crate) for_options: TokenStream,
    /// For each parameter, a statement that puts it in front of the arguments that follow it.
    pack: Vec<TokenStream>,
    /// Binds every parameter from the packed arguments.
    pub(crate) inside: TokenStream,
}

impl Rebinding {
    /// Rewrites the function's parameters to match.
    pub(crate) fn of(item: &mut Item, options: &Options) -> Self {
        let (mut rebinding, written) = (Self::default(), written(item));
        let (mentions, end_mentions) = (options.mentions(), options.end_mentions());
        let under_macro = Attribute::each(&item.attributes).any(|it| !INERT.iter().any(|name| it.is(name)));
        let (mut signature, mut names) = (Vec::new(), HashSet::new());
        for (index, tokens) in tokens::split(&written, Syntax::Type).into_iter().enumerate() {
            let parameter = Parameter::new(tokens);
            if let Some(receiver) = parameter.receiver() {
                // It cannot be rebound. Captured whole, it drops after the others, which is its place.
                let is_reference = is_punct(parameter.visible.first(), '&');
                rebinding.inside.extend((!is_reference).then(|| quote!(let _ = &#receiver;)));
                signature.push(quote!(#(#tokens)*));
                continue;
            }
            let read_at_end = parameter.among(&end_mentions);
            let name = match parameter.variable() {
                Some(name) if under_macro || !read_at_end.is_empty() => name.clone(),
                // `macro_rules!` can make two parameters that only their hygiene tells apart.
                Some(name) if !names.insert(name.to_string()) => name.clone(),
                Some(name) => hidden(name),
                None => local(&format!("argument_{index}")).into(),
            };
            let (conditions, of_type) = (parameter.conditions(), parameter.of_type);
            signature.push(quote!(#conditions #name #(#of_type)*));
            let read = parameter.among(&mentions);
            rebinding.add_outside(&parameter, name, &read);
            rebinding.add_inside(&parameter, &[read, read_at_end].concat());
        }
        if let Some(at) = position(item)
            && let TokenTree::Group(old) = &item.header[at]
        {
            item.header[at] = tokens::refill(old, quote!(#(#signature),*));
        }
        rebinding
    }

    /// Whether there is no parameter but `self`.
    pub(crate) fn is_empty(&self) -> bool {
        self.pack.is_empty()
    }

    /// An expression for a pair: `opening`, which may read the parameters, and then the packed arguments.
    pub(crate) fn pack_after(&self, opening: TokenStream) -> TokenStream {
        let (before, pack) = (&self.before_options, self.pack.iter().rev());
        let (opened, arguments) = (local("opened"), local("arguments"));
        quote!({ #before let #opened = #opening; let #arguments = (); #(#pack)* (#opened, #arguments) })
    }

    /// `name` is what the signature now calls the parameter, and `read` is what the options read of it.
    fn add_outside(&mut self, parameter: &Parameter<'_>, mut name: TokenTree, read: &[TokenTree]) {
        let (conditions, arguments) = (parameter.conditions(), local("arguments"));
        if !read.is_empty() {
            // A future keeps room for any variable that was ever borrowed, until its scope ends. This one's soon does.
            let moved = parameter.variable().unwrap_or(&name).clone();
            self.before_options.extend(quote!(#conditions let #moved = #name;));
            name = moved;
        }
        if !read.is_empty() && parameter.variable().is_none() {
            let borrow = (!is_punct(parameter.visible.first(), '&')).then(|| quote!(&));
            let pattern = lent(&parameter.visible, read);
            self.for_options.extend(quote!(#conditions let #pattern = #borrow #name;));
        }
        self.pack.push(quote!(#conditions let #arguments = (#name, #arguments);));
    }

    fn add_inside(&mut self, parameter: &Parameter<'_>, read: &[TokenTree]) {
        let Parameter { attributes, pattern, .. } = parameter;
        let (conditions, argument, arguments) =
            (parameter.conditions(), local("argument"), local("arguments"));
        // Through a call, or clippy would say that binding `_name` has no effect.
        let value = match parameter.variable() {
            Some(name) if name.to_string().starts_with('_') => quote!(::core::convert::identity(#argument)),
            _ => quote!(#argument),
        };
        self.inside.extend(quote! {
            #conditions let (mut #argument, #arguments) = #arguments;
            #(#attributes)* let #(#pattern)* = #value;
            // A variable that only the options read is not unused.
            #(#conditions let _ = &#read;)*
        });
    }
}

/// A name that reads the same, in the documentation too, but that neither the user's code nor a lint sees.
fn hidden(name: &TokenTree) -> TokenTree {
    let mut hidden = name.clone();
    hidden.set_span(Span::mixed_site().located_at(name.span()));
    hidden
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
            let is_read = read.iter().any(|name| name.to_string() == token.to_string());
            Some(if binds(pattern, at) && !is_read { hidden(token) } else { token.clone() })
        }
    };
    (0..pattern.len()).filter_map(of).collect()
}
