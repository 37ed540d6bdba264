//! A crate's `messages/*.ftl`, read while it is compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fluent_syntax::ast::{Entry, Expression, InlineExpression, Pattern, PatternElement};

pub type Arguments = BTreeSet<String>;

#[derive(Default)]
pub struct Catalogue {
    pub files: Vec<PathBuf>,
    pub messages: BTreeMap<String, Arguments>,
}

impl Catalogue {
    pub fn read(folder: PathBuf) -> Result<Self, String> {
        let mut catalogue = Self::default();
        let entries = folder.read_dir();
        let entries = entries.map_err(|error| format!("{}: {error}", folder.display()))?;
        let files = BTreeSet::from_iter(entries.flatten().map(|entry| entry.path()));
        for file in files {
            if file.extension().is_some_and(|ending| ending == "ftl") {
                std::fs::read_to_string(&file)
                    .map_err(|error| error.to_string())
                    .and_then(|text| catalogue.add(&text))
                    .map_err(|error| format!("{}: {error}", file.display()))?;
                catalogue.files.push(file);
            }
        }
        Ok(catalogue)
    }

    fn add(&mut self, text: &str) -> Result<(), String> {
        let resource = fluent_syntax::parser::parse(text).map_err(|(_, errors)| {
            let line = text[..errors[0].pos.start].lines().count();
            format!("line {line}: {}", errors[0])
        })?;
        for entry in resource.body {
            let Entry::Message(message) = entry else {
                continue;
            };
            let (id, mut arguments) = (message.id.name, Arguments::new());
            for language in ["en", "ru"] {
                let mut texts = message.attributes.iter();
                let text = texts.find(|text| text.id.name == language);
                let text = text.ok_or_else(|| format!("{id} lacks .{language}"))?;
                in_pattern(&text.value, &mut arguments)?;
            }
            if self.messages.insert(id.to_owned(), arguments).is_some() {
                return Err(format!("{id} is defined twice"));
            }
        }
        Ok(())
    }
}

fn in_pattern(pattern: &Pattern<&str>, found: &mut Arguments) -> Result<(), String> {
    for element in &pattern.elements {
        match element {
            PatternElement::TextElement { .. } => {}
            PatternElement::Placeable { expression } => match expression {
                Expression::Inline(inline) => in_expression(inline, found)?,
                Expression::Select { selector, variants } => {
                    in_expression(selector, found)?;
                    for variant in variants {
                        in_pattern(&variant.value, found)?;
                    }
                }
            },
        }
    }
    Ok(())
}

fn in_expression(inline: &InlineExpression<&str>, found: &mut Arguments) -> Result<(), String> {
    match inline {
        InlineExpression::VariableReference { id } => {
            found.insert(id.name.to_owned());
        }
        InlineExpression::StringLiteral { .. } => {}
        other => {
            return Err(format!(
                "only a $variable or a \"text\" goes in braces: {other:?}"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_needs_both_languages() {
        for (text, error) in [
            ("a =\n  .en = A", "a lacks .ru"),
            ("a =\n  .ru = А", "a lacks .en"),
            ("a = A", "a lacks .en"),
            ("a =\n .en = A\n .ru = А\na =\n .en = A\n .ru = А", "twice"),
            ("a =\n .en = {name}\n .ru = А", "only a $variable"),
        ] {
            let refusal = Catalogue::default().add(text).unwrap_err();
            assert!(refusal.contains(error), "{refusal}");
        }
    }
}
