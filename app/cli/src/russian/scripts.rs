//! Commands that read 1C code and need no cluster.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bsl::{DiskLoader, Host, Interpreter, Limits, NoGlobals, Program, Source};
use operator::Operator;
use wording::{Context, Message, bail, ensure, message};

use super::objects::apply::{PROGRAMS, has_extension};
use crate::output;

/// The text of a file in any of the usual encodings; `-` is standard input.
pub fn read(path: &Path) -> Result<String, Message> {
    if path != "-" {
        return Ok(userfiles::read_text(path)?);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(userfiles::decode(&bytes)?.into_owned())
}

/// Whether a file among manifests is only there for them to use.
pub fn is_common_module(file: &Path) -> bool {
    read(file).is_ok_and(|text| Source::new("", &text).is_common_module())
}

/// What is in a folder, in the order of the names.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Message> {
    let listed = folder.read_dir().and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>, _>>()
    });
    let mut files = listed.context(|| message!("folder-unreadable", folder))?;
    files.sort();
    Ok(files)
}

#[derive(clap::Args)]
pub struct Run {
    /// Программа на языке 1С; «-» — стандартный ввод
    #[arg(value_name = "ФАЙЛ")]
    file: PathBuf,
    /// Сколько операторов можно выполнить
    #[arg(
        long = "предел-шагов",
        visible_alias = "max-steps",
        value_name = "ЧИСЛО",
        default_value_t = 200_000_000
    )]
    steps: u64,
    /// Сколько памяти можно занять
    #[arg(
        long = "предел-памяти",
        visible_alias = "max-memory",
        value_name = "МИБ",
        default_value_t = 1024
    )]
    memory: usize,
}

const FOR_MANIFESTS: &str =
    "манифест выполняет команда «1sctl провести», а с флагом --пробно она обходится без кластера";

struct Terminal;

impl Host for Terminal {
    fn message(&mut self, text: &str) -> bsl::Result<()> {
        output::line(text)
            .map_err(|error| bsl::Error::new(format!("Не удалось вывести сообщение: {error}")))
    }

    fn environment(&self, name: &str) -> bsl::Result<Option<String>> {
        Ok(std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    fn sleep(&mut self, duration: Duration) -> bsl::Result<()> {
        std::thread::sleep(duration);
        Ok(())
    }
}

impl Run {
    pub fn run(self) -> Result<(), Message> {
        let source = Source::new(&self.file.display().to_string(), &read(&self.file)?);
        let sources = bsl::with_used(vec![source], &DiskLoader::beside(&self.file));
        let sources = sources.map_err(Message::verbatim)?;
        let limits = Limits {
            steps: self.steps,
            depth: 10_000,
            memory: self.memory.saturating_mul(1 << 20),
            time: None,
        };
        let program = Program::compile(&sources, NoGlobals);
        let program = program.map_err(|error| match error.unknown_name() {
            Some("Провести") => error.hint(FOR_MANIFESTS),
            _ => error,
        });
        program
            .and_then(|program| Interpreter::new(&program, limits).run(&mut Terminal))
            .map_err(Message::verbatim)
    }
}

#[derive(clap::Args)]
pub struct Designer {
    /// Каталог обработки с файлами Метаданные*.yaml
    #[arg(value_name = "КАТАЛОГ")]
    folder: PathBuf,
}

impl Designer {
    pub fn run(self, global: &super::Global) -> Result<(), Message> {
        let mut definitions: Vec<serde_json::Value> = Vec::new();
        let files = files_in(&self.folder)?;
        let has_modules = files.iter().any(|file| has_extension(file, &PROGRAMS));
        for file in files {
            let name = bsl::fold(&file.file_name().unwrap_or_default().to_string_lossy());
            if (name.starts_with("метаданные") || name.starts_with("metadannye"))
                && (name.ends_with(".yaml") || name.ends_with(".yml"))
            {
                let definition = manifest::definition(&read(&file)?, &file.display().to_string());
                let definition = definition.map_err(Message::verbatim)?;
                if definitions
                    .iter()
                    .any(|earlier| earlier["metadata"]["name"] == definition["metadata"]["name"])
                {
                    bail!("designer-same-plural", file);
                }
                definitions.push(definition);
            }
        }
        ensure!(
            !definitions.is_empty(),
            "designer-no-metadata",
            folder = self.folder
        );
        // Only the modules tell which kinds are posted, and so start as not yet seen.
        match has_modules.then(|| Operator::load(&[&self.folder])) {
            Some(Ok(operators)) => {
                definitions =
                    Vec::from_iter(operators.into_iter().flat_map(Operator::into_definitions));
            }
            Some(Err(_)) => output::note(
                "Внимание: в модулях есть ошибки, поэтому с этими CRD документ будет выглядеть \
                 проведённым и без обработки. Ошибки покажет «1sctl проверить».",
            ),
            None => {}
        }
        super::objects::print(
            &definitions,
            global.output_or(super::Format::Api),
            &manifest::Schemas::built_in(),
        )
    }
}
