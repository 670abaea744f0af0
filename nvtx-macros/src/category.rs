//! `#[derive(Category)]`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

use crate::item::{Item, Kind};
use crate::package;
use crate::tokens::{self, Attribute, Syntax, error, is_punct, is_word};

pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let item = Item::take(&mut tokens::list(input));
    let (Kind::Enum, Some(name), Some(body)) = (item.kind, item.name(), &item.body) else {
        return Err(Error::new(
            Span::call_site(),
            "`Category` is derived for an enum, whose variants are the categories",
        ));
    };
    if let Some(generics) = item.header.get(item.keyword + 2) {
        return error(generics, "`Category` cannot be derived for a generic enum");
    }
    let nvtx = package::path();
    let variants = tokens::list(body.stream());
    let arms = tokens::split(&variants, Syntax::Expression).into_iter().map(|variant| {
        let (attributes, rest) = variant.split_at(tokens::outer_attributes(variant));
        let variant = &tokens::visible(rest)[0];
        let category = category(variant, attributes)?;
        Ok(quote!(#name::#variant { .. } => const { Self::#category }))
    });
    let arms = arms.collect::<Result<Vec<_>>>()?;
    Ok(quote! {
        #[automatically_derived]
        impl ::core::convert::From<&#name> for #nvtx::Category {
            fn from(value: &#name) -> Self {
                match *value { #(#arms,)* }
            }
        }

        #[automatically_derived]
        impl ::core::convert::From<#name> for #nvtx::Category {
            fn from(value: #name) -> Self {
                ::core::convert::From::from(&value)
            }
        }
    })
}

/// The call that makes a variant's category, after any `#[category(name = "…", id = …)]`.
fn category(variant: &TokenTree, attributes: &[TokenTree]) -> Result<TokenStream> {
    let text = variant.to_string().trim_start_matches("r#").to_owned();
    let (mut name, mut id) = (quote!(#text), None);
    for attribute in Attribute::each(attributes).filter(|attribute| attribute.is("category")) {
        for option in tokens::split(&attribute.arguments, Syntax::Expression) {
            let value = option.get(2..).filter(|value| !value.is_empty() && is_punct(option.get(1), '='));
            match value {
                Some(value) if is_word(option.first(), "name") => name = quote!(#(#value)*),
                Some(value) if is_word(option.first(), "id") => id = Some(quote!(.with_id(#(#value)*))),
                _ => return error(option.first().unwrap_or(variant), "expected `name = \"…\"` or `id = …`"),
            }
        }
    }
    Ok(quote!(new(#name) #id))
}
