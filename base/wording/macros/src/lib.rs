//! The macros of `wording`, which documents them.

mod catalogue;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use heck::ToKebabCase;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Data, DeriveInput, Error, Expr, Fields, Ident, LitStr, Result, Token};

use catalogue::{Arguments, Catalogue};

#[proc_macro]
pub fn catalogue(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(own_catalogue().map(|catalogue| {
        let name = crate_name();
        let files = catalogue.files.iter().map(|file| file.to_string_lossy());
        quote! {
            ::wording::internal::submit! {
                ::wording::internal::Catalogue::new(#name, &[#(include_str!(#files)),*])
            }
        }
    }))
}

#[proc_macro]
pub fn message(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(call.parse(input))
}

#[proc_macro_derive(Worded, attributes(worded))]
pub fn worded(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(syn::parse(input).and_then(derive))
}

fn expand(result: Result<TokenStream>) -> proc_macro::TokenStream {
    result.unwrap_or_else(Error::into_compile_error).into()
}

fn crate_name() -> String {
    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    package.trim_start_matches("assnetes-").to_owned()
}

/// Read once for each crate, though every message asks for it.
fn own_catalogue() -> Result<Arc<Catalogue>> {
    static LAST: Mutex<Option<(PathBuf, Arc<Catalogue>)>> = Mutex::new(None);
    let home = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
    let folder = PathBuf::from(home).join("messages");
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, catalogue)) = last.as_ref().filter(|(known, _)| *known == folder) {
        return Ok(catalogue.clone());
    }
    let read = Catalogue::read(folder.clone());
    let catalogue = Arc::new(read.map_err(|error| Error::new(Span::call_site(), error))?);
    *last = Some((folder, catalogue.clone()));
    Ok(catalogue)
}

fn arguments_of(id: &str, span: Span) -> Result<Arguments> {
    let known = own_catalogue()?.messages.get(id).cloned();
    known.ok_or_else(|| Error::new(span, format!("messages/*.ftl has no {id}")))
}

fn argument(value: &TokenStream) -> TokenStream {
    quote!({
        use ::wording::internal::{AsArgument as _, AsQuotation as _, AsText as _};
        (&&&::wording::internal::Value(&(#value))).argument()
    })
}

fn construct(id: &str, arguments: &[(String, TokenStream)]) -> TokenStream {
    let code = format!("{}.{id}", crate_name());
    let arguments = arguments.iter().map(|(name, value)| {
        let value = argument(value);
        quote!((#name, #value))
    });
    quote!(::wording::internal::message(#code, vec![#(#arguments),*]))
}

/// `"id", name, other = expression`
fn call(input: ParseStream) -> Result<TokenStream> {
    let id: LitStr = input.parse()?;
    let mut given = Vec::new();
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        let name: Ident = input.parse()?;
        let value = match input.parse::<Option<Token![=]>>()? {
            Some(_) => input.parse::<Expr>().map(|value| quote!(#value))?,
            None => quote!(#name),
        };
        given.push((name.to_string(), value));
    }
    let wanted = arguments_of(&id.value(), id.span())?;
    if wanted != Arguments::from_iter(given.iter().map(|(name, _)| name.clone())) {
        return Err(Error::new(id.span(), format!("this takes {wanted:?}")));
    }
    Ok(construct(&id.value(), &given))
}

fn derive(input: DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let mut attributes = input.attrs.iter();
    let prefix = match attributes.find(|attribute| attribute.path().is_ident("worded")) {
        Some(attribute) => attribute.parse_args::<LitStr>()?.value(),
        None => name.to_string().to_kebab_case(),
    };
    let arms = match &input.data {
        Data::Struct(data) => vec![arm(quote!(Self), &prefix, &data.fields, name.span())?],
        Data::Enum(data) => Result::from_iter(data.variants.iter().map(|variant| {
            let name = &variant.ident;
            let id = format!("{prefix}-{}", name.to_string().to_kebab_case());
            let is_transparent = variant.attrs.iter().any(|attribute| {
                (attribute.parse_args::<Ident>()).is_ok_and(|word| word == "transparent")
            });
            if is_transparent {
                let inner = argument(&quote!(*inner));
                return Ok(quote!(Self::#name(inner) => ::wording::Message::from(#inner)));
            }
            arm(quote!(Self::#name), &id, &variant.fields, name.span())
        }))?,
        Data::Union(_) => return Err(Error::new(name.span(), "a union has no message")),
    };
    Ok(quote! {
        impl ::wording::Worded for #name {
            fn message(&self) -> ::wording::Message {
                match self { #(#arms),* }
            }
        }
        impl ::std::fmt::Display for #name {
            fn fmt(&self, formatter: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                ::std::fmt::Display::fmt(&::wording::Worded::message(self), formatter)
            }
        }
        impl From<#name> for ::wording::Message {
            fn from(value: #name) -> Self {
                ::wording::Worded::message(&value)
            }
        }
    })
}

/// Passes the fields that the message names. A field without a name is `$value`.
fn arm(path: TokenStream, id: &str, fields: &Fields, span: Span) -> Result<TokenStream> {
    let names = arguments_of(id, span)?;
    let variables = Vec::from_iter(
        names
            .iter()
            .map(|name| format_ident!("{name}", span = span)),
    );
    let values = variables.iter().map(|variable| quote!(*#variable));
    let message = construct(id, &Vec::from_iter(names.iter().cloned().zip(values)));
    Ok(match fields {
        Fields::Unnamed(_) => quote!(#path(#(#variables,)* ..) => #message),
        _ => quote!(#path { #(#variables,)* .. } => #message),
    })
}
