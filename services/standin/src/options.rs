//! The platform's two styles of command line.

use std::collections::BTreeMap;
use std::str::FromStr;

/// Named as the real programs name it.
#[derive(Debug, thiserror::Error)]
#[error("Error parsing option: {0}")]
pub struct BadOption(pub String);

/// What a command takes from here is gone, so that [`finish`](Self::finish) finds the unknown.
#[derive(Debug, Default)]
pub struct Options {
    pub words: Vec<String>,
    named: BTreeMap<String, Option<String>>,
}

impl Options {
    /// `--name=value` and `--flag`, among plain words.
    pub fn long(arguments: &[String]) -> Self {
        let mut options = Self::default();
        for argument in arguments {
            let Some(option) = argument.strip_prefix('-') else {
                options.words.push(argument.clone());
                continue;
            };
            let option = option.strip_prefix('-').unwrap_or(option);
            let (name, value) = option
                .split_once('=')
                .map_or((option, None), |(name, value)| (name, Some(value.into())));
            options.named.insert(name.into(), value);
        }
        options
    }

    /// `-name value`, but for the `flags`.
    pub fn short(arguments: &[String], flags: &[&str]) -> Self {
        let (mut options, mut arguments) = (Self::default(), arguments.iter());
        while let Some(argument) = arguments.next() {
            let Some(name) = argument.strip_prefix('-') else {
                options.words.push(argument.clone());
                continue;
            };
            let value = (!flags.contains(&name)).then(|| arguments.next().cloned());
            options.named.insert(name.into(), value.flatten());
        }
        options
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.named.remove(name).is_some()
    }

    pub fn optional<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, BadOption> {
        let parse = |value: Option<String>| value.and_then(|value| value.parse().ok());
        (self.named.remove(name))
            .map(|value| parse(value).ok_or_else(|| BadOption(name.into())))
            .transpose()
    }

    pub fn required<T: FromStr>(&mut self, name: &str) -> Result<T, BadOption> {
        self.optional(name)?.ok_or_else(|| BadOption(name.into()))
    }

    /// Empty if it was not given.
    pub fn text(&mut self, name: &str) -> Result<String, BadOption> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    pub fn one_of(&mut self, name: &str, values: &[&str]) -> Result<Option<String>, BadOption> {
        match self.optional::<String>(name)? {
            Some(value) if !values.contains(&value.as_str()) => Err(BadOption(name.into())),
            value => Ok(value),
        }
    }

    pub fn finish(&self) -> Result<(), BadOption> {
        let left = self.named.keys().chain(&self.words).next();
        left.map_or(Ok(()), |name| Err(BadOption(name.clone())))
    }
}
