//! `образ запустить`: a node in the foreground, from power-on to a clean shutdown.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::bail;
use builder::{Launch, Running};
use clap::{Args, ValueEnum};
use node::console::Event;

use super::interrupts::Interrupts;
use crate::commands::package_table;
use crate::{connect, output};

/// After so long with no news, the user is told what the packages wait for.
const QUIET: Duration = Duration::from_secs(15);
/// How long a node may take to shut down before its power is cut.
const SHUTDOWN: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, ValueEnum)]
enum Runtime {
    /// Виртуальная машина QEMU с UEFI
    #[value(name = "вм", alias = "vm")]
    Vm,
    /// Пространства имён Linux: запускается за секунды, но не ограничивает ресурсы подов
    #[value(name = "песочница", alias = "sandbox")]
    Sandbox,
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
    /// Папка с данными узла; по умолчанию своя для каждого образа
    #[arg(long = "состояние", visible_alias = "state", value_name = "ПАПКА")]
    state: Option<PathBuf>,
    /// Диск с настройками: от «образ настройки» или любой cloud-init NoCloud
    #[arg(long = "настройки", visible_alias = "seed", value_name = "ФАЙЛ")]
    seed: Option<PathBuf>,
    /// Дать узлу выход в сеть этой машины
    #[arg(long = "сеть", visible_alias = "network")]
    network: bool,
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
    /// Порт на 127.0.0.1 для «1sctl узел»; по умолчанию любой свободный
    #[arg(long = "порт-узла", visible_alias = "node-port", value_name = "ПОРТ")]
    node_port: Option<u16>,
}

impl BootFlags {
    pub fn runtime(&self) -> builder::Runtime {
        match self.runtime {
            Runtime::Vm => builder::Runtime::Vm,
            Runtime::Sandbox => builder::Runtime::Sandbox,
        }
    }
}

struct Session {
    node: Running,
    started: Instant,
    /// What each package that is not ready waits for.
    waiting: BTreeMap<String, String>,
    /// The same, as last shown.
    explained: BTreeMap<String, String>,
    has_packages: bool,
}

pub async fn run(image: PathBuf, flags: BootFlags) -> anyhow::Result<()> {
    let mut launch = Launch::new(image, flags.runtime());
    launch.state = flags.state;
    launch.seed = flags.seed;
    launch.network = flags.network;
    launch.memory = flags.memory.unwrap_or(launch.memory);
    launch.api_port = flags.api_port;
    launch.http_port = flags.http_port;
    launch.node_port = flags.node_port;
    let mut interrupts = Interrupts::catch()?;
    let mut session = Session {
        started: Instant::now(),
        node: launch.start().await?,
        waiting: BTreeMap::new(),
        explained: BTreeMap::new(),
        has_packages: false,
    };
    output::note(format!(
        "Узел включён. Его данные: {}",
        session.node.state().display()
    ));
    if session.node.is_emulated() {
        output::note("KVM недоступен, процессор эмулируется: загрузка займёт несколько минут.");
    }
    let limit = Duration::from_secs(u64::from(flags.minutes) * 60);
    let ending = tokio::select! {
        outcome = session.follow(flags.and_exit) => Some(outcome),
        () = interrupts.next() => (!flags.and_exit).then_some(Ok(())),
        () = tokio::time::sleep(limit), if flags.and_exit => None,
    };
    let outcome = ending.unwrap_or_else(|| session.unfinished());
    let stopped = tokio::select! {
        stopped = session.shut_down() => stopped,
        () = interrupts.another() => Err(anyhow::anyhow!("узел обесточен, не закончив выключение")),
        () = tokio::time::sleep(SHUTDOWN) => Err(anyhow::anyhow!("узел не выключился сам и обесточен")),
    };
    outcome.and(stopped)
}

impl Session {
    async fn follow(&mut self, and_exit: bool) -> anyhow::Result<()> {
        let mut announced = false;
        loop {
            let Ok(event) = tokio::time::timeout(QUIET, self.node.next()).await else {
                self.explain_the_wait();
                continue;
            };
            let Some(event) = event? else { break };
            self.show(&event)?;
            if event == Event::Ready && !std::mem::replace(&mut announced, true) {
                let bought = self.show_result().await?;
                if and_exit {
                    return if self.waiting.is_empty() {
                        Ok(())
                    } else {
                        self.unfinished()
                    };
                }
                let next = self.first_step(&bought).unwrap_or_default();
                output::note(format!(
                    "Узел работает. Ctrl-C выключит его; данные сохранятся.{next}"
                ));
            }
        }
        if announced { Ok(()) } else { self.unfinished() }
    }

    fn explain_the_wait(&mut self) {
        for (name, cause) in &self.waiting {
            if self.explained.insert(name.clone(), cause.clone()).as_ref() != Some(cause) {
                self.say(format!("{name} ждёт: {cause}"));
            }
        }
    }

    fn say(&self, text: String) {
        output::note(format!("{:4} с  {text}", self.started.elapsed().as_secs()));
    }

    fn unfinished(&self) -> anyhow::Result<()> {
        let causes = self
            .waiting
            .iter()
            .map(|(name, cause)| format!("\n  {name}: {cause}"));
        let console = self.node.state().join("console.log");
        bail!(
            "закупка не закончена; журнал узла: {}{}",
            console.display(),
            String::from_iter(causes)
        )
    }

    fn show(&mut self, event: &Event) -> anyhow::Result<()> {
        let text = match event {
            Event::Booting(distro) => format!("загружается дистрибутив {distro}"),
            Event::Version(text) => format!("версия {text}"),
            Event::Address(address) => format!("получен адрес {address}"),
            Event::Started(service) if service == "kube-apiserver" => "запускается API".to_owned(),
            Event::ApiReady => match self.node.kubeconfig() {
                Some(file) => format!("API отвечает, kubeconfig: {}", file.display()),
                None => "API отвечает; у узла чужой администратор, см. «1sctl образ настройки»"
                    .to_owned(),
            },
            Event::NodeReady => "узел готов запускать поды".to_owned(),
            Event::OfflineOnly => {
                "у прайс-листа нет адреса: узел покупает только из образа".to_owned()
            }
            Event::Package { name, waiting } => {
                self.has_packages = true;
                match waiting {
                    Some(cause) => {
                        // A cause is shown only if it lasts; the console has them all.
                        if self.waiting.insert(name.clone(), cause.clone()).is_some() {
                            return Ok(());
                        }
                        format!("{name} заказан")
                    }
                    None => {
                        self.waiting.remove(name);
                        format!("{name} проведён")
                    }
                }
            }
            Event::Warning(text) => format!("внимание: {text}"),
            Event::Failed(text) => bail!("узел не загрузился: {text}"),
            Event::Stopping => "узел выключается; подам даётся до 30 с".to_owned(),
            Event::Stopped => "узел выключен".to_owned(),
            Event::Rebooting => "узел перезагружается".to_owned(),
            Event::Removed(name) => {
                self.waiting.remove(name);
                format!("{name} удалён")
            }
            _ => return Ok(()),
        };
        self.say(text);
        Ok(())
    }

    /// The one command that makes a working infobase, on a node that has bought what it needs.
    fn first_step(&self, bought: &[kubepkg::Row]) -> Option<String> {
        let is_accounting = |row: &&kubepkg::Row| row.ready && row.name == "1c-buhgalteriya";
        bought.iter().find(is_accounting)?;
        let kubeconfig = output::shell_word(&self.node.kubeconfig()?);
        // As it was typed if the shell found it, since `cargo xtask demo` installs nothing.
        let typed = PathBuf::from(std::env::args_os().next()?);
        let program = match typed.components().count() {
            1 => typed,
            _ => std::env::current_exe().ok()?,
        };
        Some(format!(
            "\nСоздать базу Бухгалтерии (на заглушке платформы) по адресу \
             http://127.0.0.1:{}/buh/ можно из другого терминала:\n  \
             KUBECONFIG={kubeconfig} {} провести --пример бухгалтерия",
            self.node.http_port(),
            output::shell_word(&program),
        ))
    }

    async fn show_result(&self) -> anyhow::Result<Vec<kubepkg::Row>> {
        let mut rows = Vec::new();
        let Some(kubeconfig) = self.node.kubeconfig() else {
            return Ok(rows);
        };
        if self.has_packages {
            let (patience, language) = (Default::default(), wording::Language::Russian);
            let client = connect::client(Some(&kubeconfig), None, None, patience, language).await?;
            rows = kubepkg::Manager::find(client, None).await?.list().await?;
            output::line(format!(
                "{}\n",
                package_table(crate::terminal::Terminal::RUSSIAN, &rows)
            ))?;
        }
        output::line(format!(
            "export KUBECONFIG={}",
            output::shell_word(&kubeconfig)
        ))?;
        output::note(format!(
            "Порт 80 узла: http://127.0.0.1:{}",
            self.node.http_port()
        ));
        Ok(rows)
    }

    async fn shut_down(&mut self) -> anyhow::Result<()> {
        let mut presses = tokio::time::interval(Duration::from_secs(1));
        while self.node.can_shut_down() {
            tokio::select! {
                _ = presses.tick() => self.node.press_power_button().await,
                event = self.node.next() => match event? {
                    Some(event) => self.show(&event)?,
                    None => break,
                },
            }
        }
        Ok(())
    }
}
