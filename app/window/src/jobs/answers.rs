//! Reading what a person has put into a dialog.

use std::path::PathBuf;
use std::str::FromStr;

use operations::objects::transfer::amount;
use operations::people::Password;
use protocol::pki::Authority;
use wording::{Context, Message, ensure, message};

use super::Job;
use crate::dialog::{key_in, new_password_in};
use crate::params::Params;

const LARGEST_SMALL_FILE: u64 = 8 << 20;

/// They are found by the labels of the inputs.
pub struct Answers<'a> {
    pub(super) job: &'a Job,
    pub(super) params: Params,
}

impl Answers<'_> {
    pub fn text(&self, label: &str) -> Option<String> {
        self.params.filled(label).map(str::to_owned)
    }

    /// As it was typed; for one that is required, or may be empty.
    pub fn exact(&self, label: &str) -> String {
        self.params.get(label).to_owned()
    }

    pub fn flag(&self, label: &str) -> bool {
        self.params.has(label)
    }

    /// Words with commas, semicolons or spaces between them.
    pub fn list(&self, label: &str) -> Vec<String> {
        let words = self.params.get(label).split([',', ';', ' ', '\n']);
        words
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn parsed<T: FromStr>(&self, field: &str) -> Result<Option<T>, Message> {
        let parse = |text: &str| text.parse().map_err(|_| message!("bad-value", field, text));
        self.params.filled(field).map(parse).transpose()
    }

    pub fn needed<T: FromStr>(&self, field: &str) -> Result<T, Message> {
        self.parsed(field)?
            .context(|| message!("not-filled", field))
    }

    pub fn file(&self, label: &str) -> Result<Option<PathBuf>, Message> {
        let ticket = self.params.filled(label);
        ticket
            .map(|ticket| self.job.app.files.path(ticket))
            .transpose()
    }

    /// One that will be read into memory whole.
    pub fn small_file(&self, field: &str) -> Result<Option<PathBuf>, Message> {
        let file = self.file(field)?;
        if let Some(file) = &file {
            let fits = fs_err::metadata(file)?.len() <= LARGEST_SMALL_FILE;
            ensure!(
                fits,
                "wrong-file",
                field,
                limit = amount(LARGEST_SMALL_FILE)
            );
        }
        Ok(file)
    }

    pub fn key(&self) -> Result<Option<Authority>, Message> {
        key_in(&self.params)
    }

    pub fn new_password(&self) -> Result<Password, Message> {
        new_password_in(&self.params)
    }

    pub fn needed_file(&self, field: &str) -> Result<PathBuf, Message> {
        self.file(field)?.context(|| message!("not-filled", field))
    }
}
