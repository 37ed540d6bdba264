//! `образ запустить`: a node in the foreground, from power-on to a clean shutdown.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use launcher::{Launch, Running};
use operations::appliance::{Group, Session};
use wording::message;

use super::interrupts::Interrupts;
use crate::commands::listings::package_table;
use crate::failure::Failure;
use crate::output;
use crate::terminal::Terminal;

#[derive(Clone, Copy, ValueEnum)]
enum Runtime {
    /// Виртуальная машина QEMU с UEFI
    #[value(name = "вм", alias = "vm")]
    Vm,
    /// Пространства имён Linux: запускается за секунды, но не ограничивает ресурсы подов
    #[value(name = "песочница", alias = "sandbox")]
    Sandbox,
}

#[derive(Clone, Copy, ValueEnum)]
enum Firmware {
    Uefi,
    /// UEFI с безопасной загрузкой и ключами Microsoft
    SecureBoot,
}

#[derive(Args)]
pub struct BootFlags {
    /// Где запустить узел
    #[arg(
        long = "среда",
        visible_alias = "runtime",
        value_name = "СРЕДА",
        default_value = "вм"
    )]
    runtime: Runtime,
    /// Прошивка виртуальной машины
    #[arg(
        long = "прошивка",
        visible_alias = "firmware",
        value_name = "ПРОШИВКА",
        default_value = "uefi"
    )]
    firmware: Firmware,
    /// Сколько узлов запустить в общей закрытой сети: главный и рабочие
    #[arg(long = "узлов", visible_alias = "nodes", value_name = "ЧИСЛО", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=100))]
    nodes: u8,
    /// Папка с данными узла; по умолчанию своя для каждого образа
    #[arg(long = "состояние", visible_alias = "state", value_name = "ПАПКА")]
    state: Option<PathBuf>,
    /// Диск с настройками: от «образ настройки» или любой cloud-init NoCloud
    #[arg(long = "настройки", visible_alias = "seed", value_name = "ФАЙЛ")]
    seed: Option<PathBuf>,
    /// Дать узлу выход в сеть этой машины
    #[arg(long = "сеть", visible_alias = "network")]
    network: bool,
    /// Открыть подам 127.0.0.1 этой машины по адресу 10.0.2.2
    #[arg(long = "видеть-хост", visible_alias = "see-host", requires = "network")]
    see_host: bool,
    /// Память виртуальной машины в МиБ; по умолчанию 3072
    #[arg(
        long = "память",
        visible_alias = "memory",
        value_name = "МИБ",
        value_parser = clap::value_parser!(u32).range(1024..)
    )]
    memory: Option<u32>,
    /// Выключить узел, как только всё закуплено
    #[arg(long = "и-выйти", visible_alias = "and-exit")]
    and_exit: bool,
    /// Сколько минут ждать закупки при --и-выйти
    #[arg(
        long = "минут",
        visible_alias = "minutes",
        value_name = "ЧИСЛО",
        default_value_t = 30
    )]
    minutes: u16,
    /// Порт API на 127.0.0.1; по умолчанию 6443 или любой свободный
    #[arg(long = "порт-api", visible_alias = "api-port", value_name = "ПОРТ")]
    api_port: Option<u16>,
    /// Порт на 127.0.0.1, ведущий к порту 80 узла; по умолчанию 8080 или любой свободный
    #[arg(long = "порт-http", visible_alias = "http-port", value_name = "ПОРТ")]
    http_port: Option<u16>,
    /// Порт на 127.0.0.1, ведущий к порту 443 узла; по умолчанию 8443 или любой свободный
    #[arg(long = "порт-https", visible_alias = "https-port", value_name = "ПОРТ")]
    https_port: Option<u16>,
    /// Порт на 127.0.0.1 для «1sctl узел»; по умолчанию любой свободный
    #[arg(long = "порт-узла", visible_alias = "node-port", value_name = "ПОРТ")]
    node_port: Option<u16>,
    /// Порт на 127.0.0.1, ведущий к окну узла; по умолчанию 8384 или любой свободный
    #[arg(long = "порт-окна", visible_alias = "window-port", value_name = "ПОРТ")]
    window_port: Option<u16>,
}

impl BootFlags {
    /// Fails, saying what to install, if this machine cannot run what they ask for.
    pub fn check(&self) -> Result<(), wording::Message> {
        self.runtime().check(self.firmware())
    }

    fn firmware(&self) -> launcher::Firmware {
        match self.firmware {
            Firmware::Uefi => launcher::Firmware::Uefi,
            Firmware::SecureBoot => launcher::Firmware::SecureBoot,
        }
    }

    fn runtime(&self) -> launcher::Runtime {
        match self.runtime {
            Runtime::Vm => launcher::Runtime::Vm,
            Runtime::Sandbox => launcher::Runtime::Sandbox,
        }
    }
}

pub async fn run(image: PathBuf, flags: BootFlags) -> Result<(), Failure> {
    let mut launch = Launch::new(image, flags.runtime());
    launch.firmware = flags.firmware();
    launch.state = flags.state;
    launch.seed = flags.seed;
    launch.network = flags.network;
    launch.pods_see_host = flags.see_host;
    launch.memory = flags.memory.unwrap_or(launch.memory);
    launch.api_port = flags.api_port;
    launch.http_port = flags.http_port;
    launch.https_port = flags.https_port;
    launch.node_port = flags.node_port;
    launch.window_port = flags.window_port;
    let mut interrupts = Interrupts::catch()?;
    let mut group = Group::start(launch, flags.nodes, Terminal::RUSSIAN.shared()).await?;
    let limit = Duration::from_secs(u64::from(flags.minutes) * 60);
    let ending = tokio::select! {
        outcome = follow(&mut group, flags.and_exit) => Some(outcome),
        () = interrupts.next() => (!flags.and_exit).then_some(Ok(())),
        () = tokio::time::sleep(limit), if flags.and_exit => None,
    };
    let outcome = ending.unwrap_or_else(|| Err(group.control_plane.unfinished().into()));
    let stopped = tokio::select! {
        stopped = group.shut_down() => stopped,
        () = interrupts.another() => Err(message!("run-interrupted")),
    };
    outcome?;
    Ok(stopped?)
}

async fn follow(group: &mut Group, and_exit: bool) -> Result<(), Failure> {
    group.until_ready().await?;
    let session = &group.control_plane;
    let bought = show_result(session).await?;
    for (name, worker) in &group.workers {
        let (address, fingerprint) = worker.node().api();
        let fingerprint = fingerprint
            .unwrap_or_default()
            .trim_start_matches("sha256:");
        output::note(format!(
            "Рабочий узел {name}: 1sctl узел состояние --адрес {address} --отпечаток {fingerprint:.24}"
        ));
    }
    if and_exit {
        return Ok(session.check_bought()?);
    }
    if session.has_bought(cluster::WINDOW) {
        output::note(way_into_the_window(session.node()));
    }
    let next = first_step(session.node(), &bought).unwrap_or_default();
    output::note(format!(
        "Узел работает. Ctrl-C выключит его; данные сохранятся.{next}"
    ));
    Ok(group.until_off().await?)
}

fn way_into_the_window(node: &Running) -> String {
    let way = match node.kubeconfig() {
        Some(_) => format!(
            "В первый раз нажмите «Первый вход или забыли пароль» и выберите файл {}",
            protocol::pki::administrator_key().display()
        ),
        None => {
            "В первый раз оно спросит код, напечатанный выше, или ключ владельца узла".to_owned()
        }
    };
    format!(
        "Окно 1Ж:Предприятие: https://127.0.0.1:{}\n  Браузер предупредит о сертификате: узел выдал его себе сам.\n  {way}",
        node.window_port()
    )
}

/// The one command that makes a working infobase, on a node that has bought what it needs.
fn first_step(node: &Running, bought: &[kubepkg::Row]) -> Option<String> {
    let is_accounting = |row: &&kubepkg::Row| row.ready && row.name == "1c-buhgalteriya";
    bought.iter().find(is_accounting)?;
    let kubeconfig = output::shell_word(&node.kubeconfig()?);
    // As it was typed if the shell found it, since `cargo xtask demo` installs nothing.
    let typed = PathBuf::from(std::env::args_os().next()?);
    let program = match typed.components().count() {
        1 => typed,
        _ => std::env::current_exe().ok()?,
    };
    Some(format!(
        "\nСоздать базу Бухгалтерии (на заглушке платформы) по адресу \
             http://127.0.0.1:{}/uchyot/ можно из другого терминала:\n  \
             KUBECONFIG={kubeconfig} {} база создать Учёт --шаблон БухгалтерияПредприятия-3.0.202.14",
        node.http_port(),
        output::shell_word(&program),
    ))
}

async fn show_result(session: &Session) -> Result<Vec<kubepkg::Row>, Failure> {
    let node = session.node();
    let ports = format!(
        "Порт 80 узла: http://127.0.0.1:{}\nПорт 443 узла: https://127.0.0.1:{}",
        node.http_port(),
        node.https_port()
    );
    let Some(kubeconfig) = node.kubeconfig() else {
        output::note(ports);
        return Ok(Vec::new());
    };
    let rows = session.packages().await?;
    if !rows.is_empty() {
        output::line(format!("{}\n", package_table(Terminal::RUSSIAN, &rows)))?;
    }
    output::line(format!(
        "export KUBECONFIG={}",
        output::shell_word(&kubeconfig)
    ))?;
    output::note(ports);
    Ok(rows)
}
