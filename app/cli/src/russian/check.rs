//! `проверить`

use std::collections::BTreeMap;
use std::path::PathBuf;

use operations::scripts::{self, Checked, Subject};
use wording::{Message, ensure};

use super::objects::apply::parameter;
use crate::output;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Check {
    /// Манифесты, обработки или каталоги с ними
    #[arg(value_name = "ПУТЬ", required = true)]
    paths: Vec<PathBuf>,
    /// Строка, которую манифесты прочитают как Параметры.ИМЯ; можно повторять
    #[arg(long = "параметр", visible_alias = "param", value_name = "ИМЯ=ЗНАЧЕНИЕ", value_parser = parameter)]
    parameters: Vec<(String, String)>,
}

impl Check {
    pub async fn run(self) -> Result<(), Message> {
        let parameters = BTreeMap::from_iter(self.parameters);
        let verdicts = scripts::check(&self.paths, &parameters, &Terminal::RUSSIAN).await?;
        let mut count = 0;
        for Checked { subject, errors } in verdicts {
            let mark = if errors.is_empty() { '✓' } else { '✗' };
            output::line(match subject {
                Subject::Operator(folder) => format!("{mark} обработка {}", folder.display()),
                Subject::Test { name, said } => {
                    said.iter().for_each(output::note);
                    format!("{mark}   тест {name}")
                }
                Subject::Manifest(file) => format!("{mark} {}", file.display()),
            })?;
            count += errors.len();
            for error in errors {
                output::note(format!("{}\n", Terminal::RUSSIAN.text(error)));
            }
        }
        ensure!(count == 0, "check-failed", count);
        Ok(())
    }
}
