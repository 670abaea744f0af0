//! Small questions about runs of tokens.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use syn::{Error, LitStr};

pub(crate) type Tokens = Vec<TokenTree>;

/// The top level of a stream.
///
/// Once a macro has handled the invisible group around an `$expr`, the compiler ignores it, and
/// `$sum * 2` would change its meaning. So where precedence could matter it becomes parentheses.
pub(crate) fn list(stream: TokenStream) -> Tokens {
    let mut tokens: Tokens = stream.into_iter().collect();
    for at in 0..tokens.len() {
        let Some(fragment) = group(tokens.get(at), Delimiter::None).map(Group::stream) else { continue };
        if is_operand(&tokens, at) && is_compound(&fragment.clone().into_iter().collect::<Tokens>()) {
            tokens[at] = Group::new(Delimiter::Parenthesis, fragment).into();
        }
    }
    tokens
}

fn is_operand(tokens: &[TokenTree], at: usize) -> bool {
    let operator = |at: usize| "+-*/%^!&|<>.?".chars().any(|char| is_punct(tokens.get(at), char));
    let equality = |at: usize| is_pair(tokens, at, ['=', '=']) || is_pair(tokens, at, ['!', '=']);
    let comparison =
        |at: usize| equality(at) || is_pair(tokens, at, ['<', '=']) || is_pair(tokens, at, ['>', '=']);
    let applied = [Delimiter::Parenthesis, Delimiter::Bracket]
        .iter()
        .any(|&it| group(tokens.get(at + 1), it).is_some());
    let after =
        at > 0 && (operator(at - 1) || is_word(tokens.get(at - 1), "mut") || (at > 1 && comparison(at - 2)));
    after || applied || operator(at + 1) || equality(at + 1) || is_word(tokens.get(at + 1), "as")
}

/// Whether a fragment has an operator in it, and so is neither a path, an item nor a block.
fn is_compound(fragment: &[TokenTree]) -> bool {
    let count = |test: &dyn Fn(usize) -> bool| (0..fragment.len()).filter(|&at| test(at)).count();
    let compares = count(&|at| is_punct(fragment.get(at), '<')) != count(&|at| closes_generics(fragment, at));
    let operator = |at: usize| match &fragment[at] {
        TokenTree::Punct(punct) => !":<'".contains(punct.as_char()),
        token => is_word(Some(token), "as") || (at > 0 && closes_generics(fragment, at - 1)),
    };
    let item = is_punct(fragment.last(), ';') || group(fragment.last(), Delimiter::Brace).is_some();
    !item && (compares || find(fragment, Syntax::Type, operator).is_some())
}

/// Without the invisible groups that `macro_rules!` puts around its fragments. Only for reading:
/// emitting the result could change an expression's precedence.
pub(crate) fn visible(tokens: &[TokenTree]) -> Tokens {
    let open = |token: &TokenTree| match group(Some(token), Delimiter::None) {
        Some(group) => visible(&list(group.stream())),
        None => vec![token.clone()],
    };
    tokens.iter().flat_map(open).collect()
}

pub(crate) fn is_word(token: Option<&TokenTree>, word: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(ident)) if ident == word)
}

pub(crate) fn is_punct(token: Option<&TokenTree>, char: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == char)
}

/// Whether the two-character operator `pair` starts at `at`.
pub(crate) fn is_pair(tokens: &[TokenTree], at: usize, pair: [char; 2]) -> bool {
    let joint = matches!(tokens.get(at), Some(TokenTree::Punct(punct)) if punct.spacing() == Spacing::Joint);
    joint && is_punct(tokens.get(at), pair[0]) && is_punct(tokens.get(at + 1), pair[1])
}

pub(crate) fn group(token: Option<&TokenTree>, delimiter: Delimiter) -> Option<&Group> {
    match token {
        Some(TokenTree::Group(group)) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// The token as a `{ … }` block, even if it came through a `$body:block`.
pub(crate) fn block(token: &TokenTree) -> Option<Group> {
    match &visible(std::slice::from_ref(token))[..] {
        [only] => group(Some(only), Delimiter::Brace).cloned(),
        _ => None,
    }
}

/// New contents between the user's own delimiters.
pub(crate) fn refill(old: &Group, contents: TokenStream) -> TokenTree {
    let mut new = Group::new(old.delimiter(), contents);
    new.set_span(old.span());
    new.into()
}

pub(crate) fn string(tokens: &[TokenTree]) -> Option<LitStr> {
    match &visible(tokens)[..] {
        [literal @ TokenTree::Literal(_)] => syn::parse2(literal.clone().into()).ok(),
        _ => None,
    }
}

/// Every identifier, at any depth.
pub(crate) fn words(tokens: &[TokenTree]) -> Vec<String> {
    let of = |token: &TokenTree| match token {
        TokenTree::Ident(ident) => vec![ident.to_string()],
        TokenTree::Group(group) => words(&list(group.stream())),
        _ => Vec::new(),
    };
    tokens.iter().flat_map(of).collect()
}

/// Whether `<` opens generic arguments, or may be a comparison.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Type,
    Expression,
}

/// The first position outside `<…>` that `wanted` accepts.
pub(crate) fn find(tokens: &[TokenTree], syntax: Syntax, wanted: impl Fn(usize) -> bool) -> Option<usize> {
    let mut depth = 0_usize;
    (0..tokens.len()).find(|&at| {
        let found = depth == 0 && wanted(at);
        if is_punct(tokens.get(at), '<') {
            let path = at == 0 || is_punct(tokens.get(at - 1), ':') || is_punct(tokens.get(at - 1), '=');
            depth += usize::from(syntax == Syntax::Type || depth > 0 || path);
        } else if closes_generics(tokens, at) {
            depth = depth.saturating_sub(1);
        }
        found
    })
}

pub(crate) fn closes_generics(tokens: &[TokenTree], at: usize) -> bool {
    is_punct(tokens.get(at), '>') && !(at > 0 && is_pair(tokens, at - 1, ['-', '>']))
}

/// Splits at commas. A last comma is allowed.
pub(crate) fn split(mut tokens: &[TokenTree], syntax: Syntax) -> Vec<&[TokenTree]> {
    let mut pieces = Vec::new();
    while !tokens.is_empty() {
        let end = find(tokens, syntax, |at| is_punct(tokens.get(at), ',')).unwrap_or(tokens.len());
        pieces.push(&tokens[..end]);
        tokens = tokens.get(end + 1..).unwrap_or_default();
    }
    pieces
}

/// How many tokens at the start are outer attributes, `#[…]`.
pub(crate) fn outer_attributes(tokens: &[TokenTree]) -> usize {
    let attribute = |pair: &&[TokenTree]| is_punct(pair.first(), '#') && !is_punct(pair.get(1), '!');
    tokens.chunks_exact(2).take_while(attribute).count() * 2
}

/// How many tokens at the start are inner attributes, `#![…]`.
pub(crate) fn inner_attributes(tokens: &[TokenTree]) -> usize {
    tokens
        .chunks_exact(3)
        .take_while(|three| is_punct(three.first(), '#') && is_punct(three.get(1), '!'))
        .count()
        * 3
}

/// One `#[path(arguments)]`.
pub(crate) struct Attribute {
    pub(crate) path: Tokens,
    pub(crate) arguments: Tokens,
}

impl Attribute {
    /// Reads the `[…]`.
    pub(crate) fn new(brackets: &TokenTree) -> Self {
        let stream = group(Some(brackets), Delimiter::Bracket).map(Group::stream).unwrap_or_default();
        let mut path = visible(&list(stream));
        let in_path = |token: &&TokenTree| matches!(token, TokenTree::Ident(_)) || is_punct(Some(token), ':');
        let rest = path.split_off(path.iter().take_while(in_path).count());
        let arguments = group(rest.first(), Delimiter::Parenthesis).map(Group::stream).unwrap_or_default();
        Self { path, arguments: list(arguments) }
    }

    /// Reads a run of outer attributes.
    pub(crate) fn each(attributes: &[TokenTree]) -> impl Iterator<Item = Self> {
        attributes.chunks_exact(2).map(|pair| Self::new(&pair[1]))
    }

    /// Whether the path's last segment is `name`.
    pub(crate) fn is(&self, name: &str) -> bool {
        is_word(self.path.last(), name)
    }
}

pub(crate) fn error<T>(at: &TokenTree, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(Error::new(at.span(), message))
}
