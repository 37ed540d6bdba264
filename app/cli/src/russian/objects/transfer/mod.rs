//! `загрузить` and `скачать`: files between this machine and a server cluster's volume of dumps.

mod volume;

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sha2::{Digest, Sha256};

use super::api::Cluster;
use crate::output;
use crate::russian::Global;
use volume::Volume;

/// Takes a name, a checksum and whether to replace. What a killed upload left goes after a day.
const UPLOAD: &str = r#"
find . -maxdepth 1 -name '.zagruzka.*' -mmin +1440 -exec rm -f {} +
part=$(mktemp .zagruzka.XXXXXX)
trap 'rm -f "$part"' EXIT
cat >"$part"
[ "$(sha256sum <"$part")" = "$2  -" ] || { echo 'контрольная сумма не сошлась' >&2; exit 1; }
chmod 664 "$part"
sync "$part"
[ "$3" = true ] || [ ! -e "./$1" ] || { echo 'это имя только что заняли' >&2; exit 1; }
mv -fT "$part" "./$1"
sync ."#;

/// Prints a line with the size and checksum, and then the file. It then waits for its input to
/// close, since a container runtime may drop the unsent output of a command that has ended.
const DOWNLOAD: &str = r#"
exec 3<"./$1" 4<"./$1"
echo "$(stat -Lc %s /dev/fd/3) $(sha256sum <&4)"
cat <&3
timeout 120 cat >/dev/null || true"#;

#[derive(clap::Args)]
struct Common {
    /// Кластер серверов, если в подразделении их несколько
    #[arg(long = "кластер", visible_alias = "cluster", value_name = "ИМЯ")]
    cluster: Option<String>,
    /// Заменить другой файл с тем же именем
    #[arg(long = "заменить", visible_alias = "replace")]
    replace: bool,
}

#[derive(clap::Args)]
pub struct Upload {
    /// Файл .dt, .cf или .cfe
    #[arg(value_name = "ФАЙЛ")]
    file: PathBuf,
    /// Имя файла в кластере вместо его собственного
    #[arg(long = "как", visible_alias = "as", value_name = "ИМЯ")]
    name: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Download {
    /// Имя объекта Выгрузка или файла в томе выгрузок; без него выводится список файлов
    #[arg(value_name = "ИМЯ")]
    name: Option<String>,
    /// Файл или папка на этой машине; по умолчанию текущая папка
    #[arg(long = "выход", visible_alias = "out", value_name = "ПУТЬ")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// The name as a manifest would spell it: macOS keeps «й» in file names as two characters.
fn file_name(name: &str) -> anyhow::Result<String> {
    let name = bsl::compose(name).to_string();
    let is_odd = |c: char| c == '/' || c.is_control();
    ensure!(
        (1..=255).contains(&name.len()) && !name.starts_with('.') && !name.contains(is_odd),
        "имя {name:?} не годится: в нём до 255 байт, без «/», управляющих знаков и точки в начале"
    );
    Ok(name)
}

fn progress(what: &'static str, size: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% из {prefix}");
    ProgressBar::new(size)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(what)
        .with_prefix(amount(size))
        .with_finish(ProgressFinish::AndClear)
}

fn amount(bytes: u64) -> String {
    match bytes {
        ..10_240 => format!("{bytes} Б"),
        10_240..10_485_760 => format!("{} КиБ", bytes >> 10),
        _ => format!("{} МиБ", bytes >> 20),
    }
}

fn pieces(mut file: impl Read) -> impl Iterator<Item = std::io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut piece = Vec::with_capacity(1 << 18);
        match file.by_ref().take(1 << 18).read_to_end(&mut piece) {
            Ok(0) => None,
            read => Some(read.map(|_| piece)),
        }
    })
}

impl Upload {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let shown = self.file.display();
        ensure!(self.file.is_file(), "нет файла {shown}");
        let mut file = fs_err::File::open(&self.file)?;
        let size = file.metadata()?.len();
        ensure!(size > 0, "файл {shown} пуст");
        let own = self.file.file_name().unwrap_or_default().to_string_lossy();
        let name = file_name(self.name.as_deref().unwrap_or(&own))
            .context("задайте файлу другое имя флагом --как")?;
        let cluster = Cluster::connect(global).await?;
        let volume = Volume::find(&cluster, self.common.cluster.as_deref()).await?;

        let mut hash = Sha256::new();
        for piece in pieces(progress("Контрольная сумма", size).wrap_read(&mut file))
        {
            hash.update(piece?);
        }
        let checksum = hex::encode(hash.finalize());
        match volume.checksum(&name).await? {
            Some(there) if there == checksum => output::note(format!("«{name}» уже загружен")),
            Some(_) if !self.common.replace => {
                bail!("в томе уже есть другой файл «{name}»; добавьте --как ИМЯ или --заменить")
            }
            _ => {
                let free = volume.free_bytes().await?;
                ensure!(
                    size < free,
                    "в томе свободно {}, а нужно {}; увеличьте том или удалите старые выгрузки",
                    amount(free),
                    amount(size)
                );
                file.rewind()?;
                // After a failed read the checksum does not match, and the pod keeps nothing.
                let input =
                    pieces(progress("Загрузка", size).wrap_read(file)).map_while(Result::ok);
                let input = futures::stream::iter(input).boxed();
                let arguments = [name.as_str(), &checksum, &self.common.replace.to_string()];
                (volume
                    .run(UPLOAD, &arguments, Some(input), |_| Ok(()))
                    .await)
                    .with_context(|| format!("«{name}» не загружен"))?;
                output::note(format!("«{name}» загружен, {}", amount(size)));
            }
        }
        let quoted = name.replace('"', "\"\"");
        output::note(format!("В манифесте: ИмяФайла = \"{quoted}\""));
        Ok(output::line(format!("{checksum}  {name}"))?)
    }
}

impl Download {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (cluster, chosen) = (Cluster::connect(global).await?, self.common.cluster);
        let Some(name) = self.name else {
            let files = Volume::find(&cluster, chosen.as_deref())
                .await?
                .files()
                .await?;
            let record = |(name, size): &_| serde_json::json!({"Файл": name, "Байт": size});
            let row = |(name, size): &(String, u64)| vec![name.clone(), amount(*size)];
            return Ok(output::line(if global.json() {
                format!(
                    "{:#}",
                    serde_json::Value::from_iter(files.iter().map(record))
                )
            } else {
                output::table(
                    &["ФАЙЛ", "РАЗМЕР"],
                    &Vec::from_iter(files.iter().map(row)),
                    3,
                )
            })?);
        };
        let (name, owner) = volume::backup(&cluster, &name)
            .await?
            .unwrap_or((name, None));
        let name = file_name(name.strip_prefix("/vygruzki/").unwrap_or(&name))?;
        let volume = Volume::find(&cluster, chosen.or(owner).as_deref()).await?;
        let files = volume.files().await?;
        if !files.iter().any(|(file, _)| *file == name) {
            let hint = userfiles::nearest(&name, files.iter().map(|(file, _)| file)).map_or(
                "список файлов выводит «1sctl скачать» без имени".into(),
                |near| format!("возможно, имелось в виду «{near}»"),
            );
            bail!("нет ни выгрузки, ни файла «{name}»\nПодсказка: {hint}");
        }
        let path = match self.output.unwrap_or_default() {
            folder if folder.as_os_str().is_empty() || is_folder(&folder) => folder.join(&name),
            file => file,
        };
        let shown = path.display();
        ensure!(
            !path.exists() || (self.common.replace && path.is_file()),
            "{shown} уже есть; укажите другой --выход или, если это обычный файл, --заменить"
        );
        let (size, checksum) = tokio::select! {
            outcome = receive(&volume, &name, &path) => {
                outcome.with_context(|| format!("«{name}» не скачан"))?
            }
            _ = tokio::signal::ctrl_c() => bail!("скачивание прервано; {shown} не записан"),
        };
        output::note(format!("«{name}» скачан, {}", amount(size)));
        Ok(output::line(format!("{checksum}  {shown}"))?)
    }
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with('/')
}

/// Gives the size and the checksum.
async fn receive(volume: &Volume<'_>, name: &str, path: &Path) -> anyhow::Result<(u64, String)> {
    let (mut file, mut hash) = (crate::output::backup_file(path)?, Sha256::new());
    let (mut line, mut promised, mut received) = (Vec::new(), None, 0);
    let (input, closed) = futures::channel::mpsc::channel(0);
    let (mut input, mut bar) = (Some(input), ProgressBar::hidden());
    let keep = |mut data: &[u8]| {
        if promised.is_none() {
            std::io::BufRead::read_until(&mut data, b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                return Ok(());
            }
            let text = String::from_utf8_lossy(&line);
            let mut words = text.split(' ');
            let size = words.next().and_then(|size| size.parse::<u64>().ok());
            let size = size.context("под не назвал размер файла")?;
            promised = Some((size, words.next().unwrap_or_default().to_owned()));
            bar = progress("Скачивание", size);
        }
        file.file().write_all(data)?;
        hash.update(data);
        received += data.len() as u64;
        bar.set_position(received);
        input.take_if(|_| promised.as_ref().is_some_and(|(size, _)| received >= *size));
        Ok(())
    };
    (volume.run(DOWNLOAD, &[name], Some(closed.boxed()), keep)).await?;
    let arrived = (received, hex::encode(hash.finalize()));
    ensure!(
        promised.as_ref() == Some(&arrived),
        "контрольная сумма не сошлась: файл ещё пишется или связь оборвалась; повторите"
    );
    file.commit()?;
    Ok(arrived)
}

#[cfg(test)]
mod tests {
    use super::file_name;

    #[test]
    fn a_name_stays_inside_the_volume_and_is_composed() {
        for name in ["", "..", ".скрытый", "a/b", "a\nb", &"я".repeat(128)] {
            assert!(file_name(name).is_err(), "{name:?}");
        }
        assert_eq!(file_name("-маи\u{306} $(1).dt").unwrap(), "-май $(1).dt");
    }
}
