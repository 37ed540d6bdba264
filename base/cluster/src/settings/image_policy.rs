//! What becomes of a pod whose image no package pins.

use std::fmt;
use std::str::FromStr;

use wording::{Message, message};

/// It is written in English, and read in either language.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ImagePolicy {
    #[default]
    Off,
    Warn,
    Enforce,
}

impl ImagePolicy {
    pub const ALL: [Self; 3] = [Self::Off, Self::Warn, Self::Enforce];

    fn english(self) -> &'static str {
        ["off", "warn", "enforce"][self as usize]
    }

    pub fn russian(self) -> &'static str {
        ["выключена", "предупреждать", "запрещать"][self as usize]
    }
}

impl fmt::Display for ImagePolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.english())
    }
}

impl FromStr for ImagePolicy {
    type Err = Message;

    fn from_str(text: &str) -> Result<Self, Message> {
        let word = text.trim().to_lowercase();
        let found = Self::ALL
            .into_iter()
            .find(|one| word == one.english() || word == one.russian());
        found.ok_or_else(|| message!("settings-image-policy", text = format!("{text:?}")))
    }
}
