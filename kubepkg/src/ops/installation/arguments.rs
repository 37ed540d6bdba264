//! The arguments of the controller's pod.

/// The options whose occurrences add up, so that a new one joins those that are there.
const ADDITIVE: [&str; 2] = ["--registry-secret", "--plain-http-registry"];

/// Flags, each with the words that follow it.
#[derive(Default)]
pub struct Arguments(Vec<Vec<String>>);

/// A flag's name and its value, whether `=` or a space is between them.
fn parts(words: &[String]) -> (&str, &str) {
    let value = words.get(1).map_or("", String::as_str);
    words[0].split_once('=').unwrap_or((&words[0], value))
}

/// What an option is about: another about the same replaces it.
fn subject(words: &[String]) -> (&str, &str) {
    match parts(words) {
        (flag @ "--namespace-label", label) => (flag, label.split('=').next().unwrap_or_default()),
        (flag, value) if ADDITIVE.contains(&flag) => (flag, value),
        (flag, _) => (flag, ""),
    }
}

impl Arguments {
    pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all = Vec::<Vec<String>>::new();
        for word in words {
            match all.last_mut().filter(|_| !word.starts_with('-')) {
                Some(flag) => flag.push(word.to_owned()),
                None => all.push(vec![word.to_owned()]),
            }
        }
        Self(all)
    }

    /// Each of `upper` takes the place of the one about the same, or is added.
    pub fn lay_over(&mut self, upper: Self) {
        for new in upper.0 {
            match self.0.iter_mut().find(|old| subject(old) == subject(&new)) {
                Some(old) => *old = new,
                None => self.0.push(new),
            }
        }
    }

    pub fn value(&self, flag: &str) -> Option<&str> {
        let mut all = self.0.iter().map(|words| parts(words));
        all.find_map(|(name, value)| (name == flag).then_some(value))
    }

    pub fn words(&self) -> Vec<String> {
        self.0.concat()
    }
}
