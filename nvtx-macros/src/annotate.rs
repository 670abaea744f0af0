//! `#[annotate]`: finds the functions that it applies to.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::item::{Item, Kind};
use crate::options::{Macro, Options};
use crate::tokens::{self, Attribute, error};
use crate::{device, function, package};

pub(crate) fn expand(options: TokenStream, input: TokenStream) -> Result<TokenStream> {
    let options = Options::parse(options, Macro::Annotate)?;
    let mut tokens = tokens::list(input.clone());
    if options.get("skip").is_some() || tokens.is_empty() {
        return Ok(input);
    }
    let nvtx = options.get("crate").map_or_else(package::path, |path| path.value.iter().cloned().collect());
    let mut item = Item::take(&mut tokens);
    check(&item, &options)?;
    annotate(&mut item, &options, &nvtx)?;
    Ok(item.into_tokens().chain(tokens).collect())
}

/// What would be passed over inside a block is refused when it is asked for by name.
fn check(item: &Item, options: &Options) -> Result<()> {
    let refuse = |message: &str| Err(Error::new(Span::call_site(), message));
    if !matches!(item.kind, Kind::Function | Kind::Container) {
        return refuse("`#[annotate]` goes on a function, an `impl` block, a trait or an inline module");
    }
    if device::is_device_code(item) {
        return refuse(device::MESSAGE);
    }
    if let Some(keyword) = item.qualifier("const") {
        return error(
            keyword,
            "a `const fn` may run in the compiler, so it cannot be annotated; annotate its caller",
        );
    }
    if item.body.is_none() {
        return refuse("there is no body here to annotate; put `#[annotate]` on the implementation");
    }
    if let (Some(generics), [_, ..]) = (options.get("generics"), &options.message[..]) {
        return error(&generics.source[0], "`generics` adds to a function's path, which this name replaces");
    }
    if item.kind == Kind::Container {
        let own = ["payload", "fields", "end"]
            .iter()
            .find_map(|key| options.get(key))
            .map(|setting| &setting.source);
        if let Some(tokens) = options.message.first().or(own) {
            return error(
                &tokens[0],
                "a name, a payload or fields belong to one function; give it its own `#[annotate]`",
            );
        }
    }
    Ok(())
}

fn annotate(item: &mut Item, options: &Options, nvtx: &TokenStream) -> Result<()> {
    let Some(body) = item.body.take() else { return Ok(()) };
    let mut rest = tokens::list(body.stream());
    let mut contents: TokenStream = rest.drain(..tokens::inner_attributes(&rest)).collect();
    if item.kind == Kind::Function {
        if rest.is_empty() && tokens::is_punct(item.header.get(item.keyword + 2), '<') {
            // Clippy excuses `fn assert_send<T: Send>() {}` only while it is empty.
            item.attributes.extend(quote!(#[allow(clippy::extra_unused_type_parameters)]));
        }
        contents.extend(function::body(item, &body, &rest, options, nvtx)?);
        rest.clear();
    }
    while !rest.is_empty() {
        let mut inner = Item::take(&mut rest);
        if !hand_down(&mut inner, options) && can_annotate(&inner) {
            annotate(&mut inner, options, nvtx)?;
        }
        contents.extend(inner.into_tokens());
    }
    item.body = tokens::block(&tokens::refill(&body, contents));
    Ok(())
}

fn can_annotate(item: &Item) -> bool {
    let naked = Attribute::each(&item.attributes)
        .any(|it| it.is("unsafe") && tokens::is_word(it.arguments.first(), "naked"));
    matches!(item.kind, Kind::Function | Kind::Container)
        && item.qualifier("const").is_none()
        && !naked
        && !device::is_device_code(item)
}

/// Whether the item has an `#[annotate]` of its own. If so, that gets the options which it lacks.
fn hand_down(item: &mut Item, outer: &Options) -> bool {
    for brackets in item.attributes.iter_mut().skip(1).step_by(2) {
        let attribute = Attribute::new(brackets);
        if attribute.is("cfg_attr")
            && tokens::words(&attribute.arguments).iter().any(|word| word == "annotate")
        {
            return true;
        }
        let (true, TokenTree::Group(group)) = (attribute.is("annotate"), &*brackets) else { continue };
        let Attribute { path, arguments } = attribute;
        // If they are wrong, the attribute will say so when its turn comes.
        if let Ok(own) = Options::parse(arguments.iter().cloned().collect(), Macro::Annotate) {
            let wanted = |key: &str| own.get(key).is_none() && (key != "generics" || own.message.is_empty());
            let lacking = outer.settings.iter().filter(|setting| wanted(&setting.key.to_string()));
            let lacking = lacking.map(|setting| &setting.source);
            *brackets = tokens::refill(group, quote!(#(#path)*(#(#(#lacking)*,)* #(#arguments)*)));
        }
        return true;
    }
    false
}
