//! Names as users of `1sctl` may type them. `kubepkg` takes them as they are.

use clap::builder::{StringValueParser, TypedValueParser};

use crate::translation::is_russian;

const PRODUCTS: [(&str, &[&str]); 7] = [
    ("1c-buhgalteriya", &["бухгалтерия"]),
    (
        "1c-upravlenie-torgovlej",
        &["торговля", "управлениеторговлей"],
    ),
    ("1c-crm", &["црм", "crm"]),
    ("1c-predpriyatie", &["предприятие", "платформа"]),
    ("1c-bitrix", &["битрикс", "1с-битрикс", "сайт"]),
    ("assnetes-obrabotki", &["обработки"]),
    ("assnetes", &["все"]),
];

pub fn package() -> impl TypedValueParser<Value = String> {
    in_russian(product)
}

pub fn repository() -> impl TypedValueParser<Value = String> {
    in_russian(manifest::api_name)
}

/// That of a member or a set.
pub fn object() -> impl TypedValueParser<Value = String> {
    in_russian(manifest::api_name)
}

fn in_russian(translate: fn(&str) -> String) -> impl TypedValueParser<Value = String> {
    let translate = if is_russian() {
        translate
    } else {
        str::to_owned
    };
    StringValueParser::new().map(move |typed| translate(&typed))
}

/// A package's name for a product's, which may be in the accusative; any `@constraint` is kept.
fn product(typed: &str) -> String {
    let (name, constraint) = typed.split_at(typed.find('@').unwrap_or(typed.len()));
    let word = name.to_lowercase().replace('ё', "е");
    let word = word
        .strip_suffix('ю')
        .map(|stem| format!("{stem}я"))
        .or(word.strip_suffix('у').map(|stem| format!("{stem}а")))
        .unwrap_or(word);
    let known = PRODUCTS
        .iter()
        .find(|(_, names)| names.contains(&word.as_str()));
    format!("{}{constraint}", known.map_or(name, |(package, _)| package))
}

#[cfg(test)]
mod tests {
    #[test]
    fn products_go_by_their_everyday_names() {
        for (typed, package) in [
            ("Бухгалтерию@~0.2", "1c-buhgalteriya@~0.2"),
            ("всё", "assnetes"),
            ("платформу", "1c-predpriyatie"),
            ("coredns", "coredns"),
        ] {
            assert_eq!(super::product(typed), package);
        }
    }
}
