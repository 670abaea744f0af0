//! Reads and checks the arguments that all the macros share.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use syn::{Error, LitStr, Result};

use crate::end::End;
use crate::tokens::{self, Syntax, Tokens, error, is_pair, is_punct};

/// The macro that the arguments were given to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Macro {
    Mark,
    Range,
    Start,
    Task,
    Counter,
    Annotate,
}

impl Macro {
    /// The options that it takes, as they are written.
    fn options(self) -> Vec<&'static str> {
        let more: &[&str] = match self {
            Self::Counter => return vec!["name =", "domain ="],
            Self::Range => &["end(…)"],
            Self::Task => &["lifetime"],
            Self::Annotate => &["end(…)", "lifetime", "generics", "skip", "crate ="],
            _ => &[],
        };
        [&["name =", "domain =", "category =", "color =", "payload =", "fields(…)"], more].concat()
    }
}

#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) key: Ident,
    /// What follows `=`, or is in parentheses. Empty for a flag.
    pub(crate) value: Tokens,
    /// All of it, as written.
    pub(crate) source: Tokens,
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    /// The name or format string, if there is one, and then its arguments.
    pub(crate) message: Vec<Tokens>,
    pub(crate) settings: Vec<Setting>,
}

impl Options {
    pub(crate) fn parse(input: TokenStream, of: Macro) -> Result<Self> {
        let input = tokens::list(input);
        let mut options = Self::default();
        for piece in tokens::split(&input, Syntax::Expression) {
            options.add(piece, of)?;
        }
        if let (Some(_), Some(fields)) = (options.get("payload"), options.get("fields")) {
            let message =
                "an event has a `payload` or `fields`, not both; make the payload one of the fields";
            return Err(Error::new(fields.key.span(), message));
        }
        Ok(options)
    }

    fn add(&mut self, piece: &[TokenTree], of: Macro) -> Result<()> {
        let assigns = is_punct(piece.get(1), '=') && !is_pair(piece, 1, ['=', '=']);
        let parentheses = tokens::group(piece.get(1), Delimiter::Parenthesis).filter(|_| piece.len() == 2);
        let (key, form, value) = match (piece, parentheses) {
            ([], _) => return Err(Error::new(Span::call_site(), "expected an argument before this comma")),
            ([TokenTree::Ident(key), _, value @ ..], _) if assigns => (key, " =", value.to_vec()),
            ([TokenTree::Ident(key), _], Some(group)) => (key, "(…)", tokens::list(group.stream())),
            ([TokenTree::Ident(key)], _) => (key, "", Vec::new()),
            _ => return self.add_to_message(piece),
        };
        let known = of.options();
        let written = format!("{key}{form}");
        let placeholders = self.placeholders();
        if form == " =" && value.is_empty() {
            error(&piece[1], format!("`{key}` needs a value"))
        } else if written == "name =" && self.message.is_empty() {
            self.add_to_message(&value)
        } else if written == "name =" && !placeholders.contains(&key.to_string()) {
            error(&piece[0], "the name was already given")
        } else if written == "end(…)" && self.is_call_of_end(&value, of) {
            self.add_to_message(piece)
        } else if written != "name =" && known.contains(&written.as_str()) {
            if self.get(&key.to_string()).is_some() {
                return error(&piece[0], format!("`{key}` was already given"));
            }
            self.settings.push(Setting { key: key.clone(), value, source: piece.to_vec() });
            Ok(())
        } else if match form {
            " =" => placeholders.contains(&key.to_string()),
            // In an attribute a bare word is more likely a misspelt option than a name.
            _ => of != Macro::Annotate || self.takes_arguments() || is_constant(piece),
        } {
            self.add_to_message(piece)
        } else {
            error(&piece[0], format!("unknown option `{key}`; the options are `{}`", known.join("`, `")))
        }
    }

    /// Whether `end(…)` calls a function of the user's, for the name or for one of its arguments.
    fn is_call_of_end(&self, arguments: &[TokenTree], of: Macro) -> bool {
        let has_room = if self.message.is_empty() { of != Macro::Annotate } else { self.takes_arguments() };
        has_room && End::parse(arguments, &TokenStream::new()).is_err()
    }

    fn add_to_message(&mut self, piece: &[TokenTree]) -> Result<()> {
        self.message.push(piece.to_vec());
        Ok(())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key)
    }

    /// The name, if it is a string literal.
    pub(crate) fn literal(&self) -> Option<LitStr> {
        tokens::string(self.message.first()?)
    }

    /// Whether the name is a literal with `{…}` in it.
    pub(crate) fn takes_arguments(&self) -> bool {
        let unescaped = |literal: LitStr| literal.value().replace("{{", "").replace("}}", "");
        self.literal().is_some_and(|literal| unescaped(literal).contains(['{', '}']))
    }

    /// The words between braces in the format string.
    fn placeholders(&self) -> Vec<String> {
        let format = self.literal().map(|literal| literal.value().replace("{{", "")).unwrap_or_default();
        let insides = format.split('{').skip(1).filter_map(|rest| rest.split('}').next());
        let words =
            insides.flat_map(|inside| inside.split(|char: char| !char.is_alphanumeric() && char != '_'));
        words.map(str::to_owned).collect()
    }

    /// Every word that might be a variable that the options read as the range opens.
    pub(crate) fn mentions(&self) -> Vec<String> {
        let settings = self.settings.iter().filter(|setting| setting.key != "end");
        let values = self.message.iter().chain(settings.map(|setting| &setting.value));
        values.flat_map(|value| tokens::words(value)).chain(self.placeholders()).collect()
    }

    /// The same as it ends. Words in strings count, since `format!` reads those.
    pub(crate) fn end_mentions(&self) -> Vec<String> {
        let text = self.get("end").map(|end| TokenStream::from_iter(end.value.clone()).to_string());
        let words =
            text.as_deref().unwrap_or_default().split(|char: char| !char.is_alphanumeric() && char != '_');
        words.map(str::to_owned).collect()
    }
}

/// Whether an expression is plainly the same every time, and reads no variable: a literal, a path
/// to a constant or a variant, or one of the built-in macros that make a string.
pub(crate) fn is_constant(expression: &[TokenTree]) -> bool {
    let in_path = |token: &TokenTree| matches!(token, TokenTree::Ident(_)) || is_punct(Some(token), ':');
    match &tokens::visible(expression)[..] {
        [TokenTree::Literal(_)] => true,
        [TokenTree::Ident(name), bang, TokenTree::Group(_)] if is_punct(Some(bang), '!') => {
            ["concat", "stringify", "module_path", "env"].iter().any(|builtin| name == builtin)
        }
        [path @ .., TokenTree::Ident(last)] => {
            path.iter().all(in_path) && last.to_string().starts_with(char::is_uppercase)
        }
        _ => false,
    }
}
