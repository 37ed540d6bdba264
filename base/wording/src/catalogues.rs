//! The catalogues of all crates in the program. Each is parsed when it is first needed.

use std::sync::OnceLock;

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource, FluentValue};
use unic_langid::LanguageIdentifier;

use crate::{Argument, Language, Message};

pub struct Catalogue {
    name: &'static str,
    files: &'static [&'static str],
}

inventory::collect!(Catalogue);

type Bundle = FluentBundle<FluentResource>;

impl Catalogue {
    pub const fn new(name: &'static str, files: &'static [&'static str]) -> Self {
        Self { name, files }
    }

    fn parse(&self, locale: &str) -> Bundle {
        let locale: Option<LanguageIdentifier> = locale.parse().ok();
        let mut bundle = Bundle::new_concurrent(Vec::from_iter(locale));
        bundle.set_use_isolating(false);
        // The files were checked as their crate was compiled.
        let resource = FluentResource::try_new(self.files.join("\n"));
        bundle.add_resource_overriding(resource.unwrap_or_else(|(resource, _)| resource));
        bundle
    }
}

/// Nothing if the code or its arguments are those of another release.
pub fn render(message: &Message, language: Language) -> Option<String> {
    type ByLanguage = [OnceLock<Bundle>; 2];
    static PARSED: OnceLock<Vec<(&Catalogue, ByLanguage)>> = OnceLock::new();
    let all = PARSED.get_or_init(|| {
        let catalogues = inventory::iter::<Catalogue>.into_iter();
        Vec::from_iter(catalogues.map(|catalogue| (catalogue, Default::default())))
    });
    let (name, id) = message.0.code.split_once('.')?;
    let (catalogue, bundles) = all.iter().find(|(catalogue, _)| catalogue.name == name)?;
    let locale = match language {
        Language::English => "en",
        Language::Russian => "ru",
    };
    let bundle = bundles[language as usize].get_or_init(|| catalogue.parse(locale));
    let arguments = FluentArgs::from_iter(message.0.args.iter().map(|(name, argument)| {
        let value = match argument {
            Argument::Number(number) => FluentValue::from(*number),
            other => FluentValue::from(other.render(language)),
        };
        (name.as_ref(), value)
    }));
    let pattern = bundle.get_message(id)?.get_attribute(locale)?.value();
    let mut errors = Vec::new();
    let text = bundle.format_pattern(pattern, Some(&arguments), &mut errors);
    errors.is_empty().then(|| text.into_owned())
}
