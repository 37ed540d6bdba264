//! `демо` and `образ` where they cannot work: they only say what they need.

use std::ffi::OsString;

use clap::{Args, Subcommand};
use wording::bail;

use crate::failure::Failure;

#[derive(Args)]
pub struct Ignored {
    /// Те же, что в Linux
    #[arg(
        value_name = "АРГУМЕНТЫ",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    _words: Vec<OsString>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Собрать и запустить образ узла; только в Linux
    #[command(name = "демо", visible_alias = "demo")]
    Demo(Ignored),
    /// Собрать или запустить загрузочный образ узла; только в Linux
    #[command(name = "образ", visible_alias = "image")]
    Image(Ignored),
}

impl Command {
    pub async fn run(self) -> Result<(), Failure> {
        bail!("appliance-needs-linux")
    }
}
