//! Tells what kind of item some tokens are, and where it ends.

use proc_macro2::{Delimiter, Group, TokenTree};

use crate::tokens::{self, Syntax, Tokens, is_punct, is_word};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Function,
    /// An `impl` block, a trait or a module.
    Container,
    Enum,
    Other,
    /// Not an item that starts with a keyword: a macro call, or a statement.
    Unknown,
}

pub(crate) struct Item {
    pub(crate) kind: Kind,
    pub(crate) attributes: Tokens,
    /// From the visibility up to the body, or to the end if there is none.
    pub(crate) header: Tokens,
    /// Where `fn`, `impl` or the like is in the header.
    pub(crate) keyword: usize,
    pub(crate) body: Option<Group>,
}

impl Item {
    /// Takes the first item from `tokens`, which are not empty.
    pub(crate) fn take(tokens: &mut Tokens) -> Self {
        // An `$item` or a `$vis` is opened up; an `$expr` further on must stay as it is.
        let (start, keyword) = loop {
            let (start, keyword) = locate(tokens);
            let Some(fragment) = tokens::group(tokens.get(keyword), Delimiter::None) else {
                break (start, keyword);
            };
            tokens.splice(keyword..=keyword, fragment.stream());
        };
        let kind = kind_at(tokens, keyword);
        let mut header: Tokens = tokens.drain(..end(tokens, keyword)).collect();
        let attributes = header.drain(..start).collect();
        let body = header.last().and_then(tokens::block);
        header.truncate(header.len() - usize::from(body.is_some()));
        Self { kind, attributes, header, keyword: keyword - start, body }
    }

    /// A qualifier such as `async` or `const`.
    pub(crate) fn qualifier(&self, word: &str) -> Option<&TokenTree> {
        self.header[..self.keyword].iter().find(|token| is_word(Some(token), word))
    }

    /// The token after the keyword.
    pub(crate) fn name(&self) -> Option<&TokenTree> {
        self.header.get(self.keyword + 1)
    }

    pub(crate) fn into_tokens(self) -> impl Iterator<Item = TokenTree> {
        self.attributes.into_iter().chain(self.header).chain(self.body.map(Into::into))
    }
}

/// How many tokens at the start of a function's statements are items.
pub(crate) fn leading(statements: &[TokenTree]) -> usize {
    let mut length = 0;
    loop {
        let rest = &statements[length..];
        let (_, keyword) = locate(rest);
        if kind_at(rest, keyword) == Kind::Unknown {
            return length;
        }
        length += end(rest, keyword);
    }
}

/// Where the attributes end, and where the visibility and qualifiers do.
fn locate(tokens: &[TokenTree]) -> (usize, usize) {
    let start = tokens::outer_attributes(tokens);
    let word = |at: usize, words: &[&str]| words.iter().any(|word| is_word(tokens.get(at), word));
    let qualifies = |&at: &usize| match &tokens[at] {
        TokenTree::Ident(_) if word(at, &["const"]) => word(at + 1, &["fn", "async", "unsafe", "extern"]),
        TokenTree::Ident(_) => word(at, &["pub", "async", "unsafe", "extern"]),
        TokenTree::Group(group) => {
            group.delimiter() == Delimiter::Parenthesis && at > 0 && word(at - 1, &["pub"])
        }
        TokenTree::Literal(_) => at > 0 && word(at - 1, &["extern"]),
        TokenTree::Punct(_) => false,
    };
    (start, start + (start..tokens.len()).take_while(qualifies).count())
}

fn kind_at(tokens: &[TokenTree], keyword: usize) -> Kind {
    let named = matches!(tokens.get(keyword + 1), Some(TokenTree::Ident(_)));
    match tokens.get(keyword).map(ToString::to_string).as_deref() {
        Some("fn") if named => Kind::Function,
        Some("impl" | "trait" | "mod") => Kind::Container,
        Some("enum") => Kind::Enum,
        Some("use") => Kind::Other,
        Some("struct" | "type" | "const" | "static") if named => Kind::Other,
        _ => Kind::Unknown,
    }
}

fn end(tokens: &[TokenTree], keyword: usize) -> usize {
    let semicolon = tokens.iter().position(|token| is_punct(Some(token), ';'));
    let before = &tokens[..semicolon.unwrap_or(tokens.len())];
    let bodiless = ["use", "type", "const", "static"].iter().any(|word| is_word(tokens.get(keyword), word));
    let body = tokens::find(before, Syntax::Type, |at| !bodiless && tokens::block(&before[at]).is_some());
    body.or(semicolon).map_or(tokens.len(), |last| last + 1)
}
