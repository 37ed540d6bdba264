//! Commands that read 1C code and need no cluster.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bsl::{DiskLoader, Host, Interpreter, Limits, NoGlobals, Program, Source};
use userfiles::DecodeError;

use crate::output;

/// The text of a file in any of the usual encodings; `-` is standard input.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = if path == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    let text = read.map_err(file_error).and_then(|_| {
        userfiles::decode(&bytes)
            .map(String::from)
            .map_err(|error| match error {
                DecodeError::Damaged { encoding } => {
                    anyhow!("текст в кодировке {encoding} повреждён; сохраните его заново в UTF-8")
                }
                DecodeError::Binary => anyhow!("это не текст, а двоичные данные"),
            })
    });
    text.with_context(|| format!("не удалось прочитать «{}»", path.display()))
}

/// Whether a file among manifests is only there for them to use.
pub fn is_common_module(file: &Path) -> bool {
    read(file).is_ok_and(|text| Source::new("", &text).is_common_module())
}

fn file_error(error: std::io::Error) -> anyhow::Error {
    match error.kind() {
        std::io::ErrorKind::NotFound => anyhow!("такого файла или каталога нет"),
        std::io::ErrorKind::PermissionDenied => anyhow!("нет прав на чтение"),
        std::io::ErrorKind::IsADirectory => anyhow!("это каталог, а нужен файл"),
        std::io::ErrorKind::NotADirectory => anyhow!("это файл, а нужен каталог"),
        _ => error.into(),
    }
}

/// What is in a folder, in the order of the names.
pub fn files_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let listed = folder.read_dir().and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>, _>>()
    });
    let mut files = listed
        .map_err(file_error)
        .with_context(|| format!("не удалось открыть «{}»", folder.display()))?;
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
    pub fn run(self) -> anyhow::Result<()> {
        let source = Source::new(&self.file.display().to_string(), &read(&self.file)?);
        let sources = bsl::with_used(vec![source], &DiskLoader::beside(&self.file))?;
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
        })?;
        Ok(Interpreter::new(&program, limits).run(&mut Terminal)?)
    }
}

#[derive(clap::Args)]
pub struct Designer {
    /// Каталог обработки с файлами Метаданные*.yaml
    #[arg(value_name = "КАТАЛОГ")]
    folder: PathBuf,
}

impl Designer {
    pub fn run(self, global: &super::Global) -> anyhow::Result<()> {
        let mut definitions: Vec<serde_json::Value> = Vec::new();
        for file in files_in(&self.folder)? {
            let name = bsl::fold(&file.file_name().unwrap_or_default().to_string_lossy());
            if (name.starts_with("метаданные") || name.starts_with("metadannye"))
                && (name.ends_with(".yaml") || name.ends_with(".yml"))
            {
                let definition = manifest::definition(&read(&file)?, &file.display().to_string())?;
                if definitions
                    .iter()
                    .any(|earlier| earlier["metadata"]["name"] == definition["metadata"]["name"])
                {
                    bail!(
                        "в «{}» описан вид с тем же Множественным, что и в другом файле",
                        file.display()
                    );
                }
                definitions.push(definition);
            }
        }
        ensure!(
            !definitions.is_empty(),
            "в «{}» нет файлов Метаданные*.yaml",
            self.folder.display()
        );
        super::objects::print(
            &definitions,
            global.output_or(super::Format::Api),
            &manifest::Schemas::built_in(),
        )
    }
}
