//! Passwords, and their Argon2id hashes.

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use wording::{Message, ensure};

const SHORTEST: usize = 10;
const LONGEST: usize = 200;

pub struct Password(String);

impl Password {
    /// One that a person has chosen.
    pub fn new(text: &str) -> Result<Self, Message> {
        let password = Self::typed(text);
        let length = password.0.chars().count();
        ensure!(
            (SHORTEST..=LONGEST).contains(&length),
            "people-password-length",
            shortest = SHORTEST,
            longest = LONGEST
        );
        let mut letters = Vec::from_iter(password.0.chars());
        letters.sort();
        letters.dedup();
        let is_a_row = "01234567890 qwertyuiop йцукенгшщзхъ".contains(&password.0.to_lowercase());
        ensure!(letters.len() > 3 && !is_a_row, "people-password-simple");
        Ok(password)
    }

    /// An attempt to enter, which need not be a fit password.
    pub fn typed(text: &str) -> Self {
        Self(bsl::compose(text.trim()).to_string())
    }

    /// Sixteen digits, which are typed alike on every keyboard.
    pub fn random() -> Self {
        let (_, number) = uuid::Uuid::new_v4().as_u64_pair();
        let groups =
            [0, 4, 8, 12].map(|place| format!("{:04}", number / 10u64.pow(place) % 10_000));
        Self(groups.join("-"))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    pub(super) fn hash(&self) -> Result<String, Message> {
        let hash = Argon2::default().hash_password(self.0.as_bytes());
        Ok(hash.map_err(Message::verbatim)?.to_string())
    }

    /// With no hash it takes as long, so its time does not tell who has a password.
    pub(super) fn fits(&self, hash: Option<&str>) -> bool {
        match hash {
            Some(hash) => (Argon2::default().verify_password(self.0.as_bytes(), hash)).is_ok(),
            None => std::hint::black_box(self.hash()).is_ok_and(|_| false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_fits_its_salted_hash_however_its_letters_are_composed() {
        let password = Password::new("мой длинный пароль").unwrap();
        let hash = password.hash().unwrap();
        assert!(hash.starts_with("$argon2id$") && hash != password.hash().unwrap());
        let fits = |text| Password::typed(text).fits(Some(&hash));
        let attempts = [
            "мои\u{306} длинныи\u{306} пароль ",
            "Мой длинный пароль",
            "",
        ];
        assert_eq!(attempts.map(fits), [true, false, false]);
        assert!(!password.fits(None) && !password.fits(Some("")));
    }

    #[test]
    fn a_password_that_anyone_would_try_is_refused() {
        for text in [
            "короткий",
            "1234567890",
            "Йцукенгшщз",
            "1212121212",
            &"абвг".repeat(51),
        ] {
            assert!(Password::new(text).is_err(), "{text}");
        }
        assert!(Password::new(Password::random().reveal()).is_ok());
    }
}
