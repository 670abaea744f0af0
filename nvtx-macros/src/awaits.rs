//! Tells whether the body of an `async fn` can suspend.

use proc_macro2::{Delimiter, TokenTree};

use crate::tokens::{self, is_pair, is_punct, is_word};

/// Macros that await nothing but what is written in their arguments, with or without their crate's name.
const STD_MACROS: [&str; 18] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "dbg",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "format",
    "format_args",
    "matches",
    "panic",
    "print",
    "println",
    "todo",
    "unimplemented",
    "vec",
];

/// False only if it is certain that these statements never suspend. Any other macro might, as `select!` does.
pub(crate) fn may_await(statements: &[TokenTree]) -> bool {
    (0..statements.len()).any(|at| {
        let before = &statements[..at];
        match &statements[at] {
            // A macro on the function may give a meaning to `yield` or `#[for_await]`.
            TokenTree::Ident(word) => word == "await" || word == "for_await" || word == "yield",
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace && opens_async_block(before) => {
                false
            }
            TokenTree::Group(group) => {
                calls_unknown_macro(before) || may_await(&tokens::list(group.stream()))
            }
            _ => false,
        }
    })
}

fn opens_async_block(before: &[TokenTree]) -> bool {
    let mut words = before.iter().rev().skip_while(|token| is_word(Some(token), "move"));
    is_word(words.next(), "async")
}

/// Whether the group that follows `before` is the arguments of a macro that might await.
fn calls_unknown_macro(before: &[TokenTree]) -> bool {
    let [path @ .., name, bang] = before else { return false };
    let is_any = |token: &TokenTree, words: &[&str]| words.iter().any(|word| is_word(Some(token), word));
    let negates = matches!(name, TokenTree::Punct(_)) || is_any(name, &["if", "while", "match", "return"]);
    if !is_punct(Some(bang), '!') || negates {
        return false;
    }
    match path.len().checked_sub(3).filter(|&at| is_pair(path, at + 1, [':', ':'])).map(|at| &path[at]) {
        Some(owner) if is_word(Some(owner), "nvtx") => false,
        Some(owner) if !is_any(owner, &["std", "core", "alloc"]) => true,
        _ => !is_any(name, &STD_MACROS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_plainly_never_suspends_is_said_not_to() {
        let awaits = |body: &str| may_await(&tokens::list(body.parse().unwrap()));
        for body in [
            "",
            "if !(a && !(b)) { return !(c); } a != (b)",
            "println!(\"{}\", std::vec![1].len()); nvtx::mark!(\"await\");",
            "spawn(async move { a.await }); async { select! {} }",
        ] {
            assert!(!awaits(body), "{body}");
        }
        for body in [
            "a.await",
            "if a { [f(b.await)] }",
            "async { a }.await",
            "println!(\"{}\", a.await)",
            "assert!(ready!(a))",
            "tokio::select! { _ = a => {} }",
            "join!(a, b)",
            "mine::println!()",
            "nvtx::range!(\"a\", { join!(a) })",
        ] {
            assert!(awaits(body), "{body}");
        }
    }
}
