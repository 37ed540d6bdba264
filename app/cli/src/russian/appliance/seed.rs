//! `образ настройки`.

use std::path::PathBuf;

use clap::Args;
use operations::appliance::Seed;

use crate::failure::Failure;
use crate::output;
use crate::russian::settings::SiteFlags;

#[derive(Args)]
pub struct SeedFlags {
    /// Файл компакт-диска
    #[arg(
        long = "выход",
        visible_alias = "out",
        value_name = "ФАЙЛ",
        default_value = "seed.iso"
    )]
    output: PathBuf,
    /// Имя узла в сети
    #[arg(long = "имя", visible_alias = "hostname", value_name = "ИМЯ")]
    name: Option<String>,
    /// Постоянный адрес вместо DHCP: 192.168.1.5/24 или, не для первой карты, eth1:192.168.1.5/24
    #[arg(long = "адрес", visible_alias = "ip", value_name = "АДРЕС/МАСКА")]
    address: Option<String>,
    /// Шлюз для постоянного адреса
    #[arg(
        long = "шлюз",
        visible_alias = "gateway",
        value_name = "АДРЕС",
        requires = "address"
    )]
    gateway: Option<String>,
    /// Сеть за другим шлюзом: 10.5.0.0/16:192.168.1.254; можно повторять
    #[arg(long = "маршрут", visible_alias = "route", value_name = "СЕТЬ:ШЛЮЗ")]
    routes: Vec<String>,
    /// Наибольший размер пакета вместо того, что даёт DHCP, или 1500
    #[arg(long = "размер-пакета", visible_alias = "mtu", value_name = "БАЙТ")]
    mtu: Option<String>,
    /// Внутренние сети узла, если 10.200.0.0/16 или 10.201.0.0/16 заняты в офисе: 172.30.0.0/16,172.31.0.0/16. Их задают до первого включения и повторяют на следующих дисках
    #[arg(
        long = "сети-кластера",
        visible_alias = "cluster-networks",
        value_name = "СЕТЬ,СЕТЬ"
    )]
    cluster_networks: Option<String>,
    /// Сервер имён; можно повторять
    #[arg(long, value_name = "АДРЕС")]
    dns: Vec<String>,
    /// Сервер времени; можно повторять
    #[arg(long, value_name = "СЕРВЕР")]
    ntp: Vec<String>,
    /// Верить часам машины, даже если они отстают от последнего сохранённого времени
    #[arg(long = "верить-часам", visible_alias = "trust-clock")]
    trust_clock: bool,
    #[command(flatten)]
    site: SiteFlags,
    /// Зеркало реестров контейнеров
    #[arg(long = "зеркало", visible_alias = "mirror", value_name = "URL")]
    mirror: Option<String>,
    /// Билет от «узел пригласить» или файл с ним: новая машина станет рабочим узлом
    #[arg(long = "билет", visible_alias = "ticket", value_name = "БИЛЕТ")]
    ticket: Option<String>,
    /// Не записывать ваши открытые ключи: у узла останется прежний администратор
    #[arg(long = "без-ключей", visible_alias = "without-keys")]
    without_keys: bool,
}

pub fn run(flags: SeedFlags) -> Result<(), Failure> {
    let lacks_dns = flags.gateway.is_some() && flags.dns.is_empty();
    let seed = Seed {
        name: flags.name,
        address: flags.address,
        gateway: flags.gateway,
        routes: flags.routes,
        mtu: flags.mtu,
        cluster_networks: flags.cluster_networks,
        dns: flags.dns,
        ntp: flags.ntp,
        trust_clock: flags.trust_clock,
        site: flags.site.change()?,
        mirror: flags.mirror,
        ticket: flags
            .ticket
            .as_deref()
            .map(operations::node::read_ticket)
            .transpose()?,
        with_keys: !flags.without_keys,
    };
    let replaces_settings = seed.write(&flags.output)?;
    output::note(format!(
        "Диск с настройками записан: {}",
        flags.output.display()
    ));
    if !flags.without_keys {
        output::note(format!(
            "  администратором узла станет владелец ключа {}",
            protocol::pki::administrator_key().display()
        ));
    }
    if replaces_settings {
        output::note("  он заменит все прежние настройки узла, и те, что здесь не названы");
    }
    if lacks_dns {
        output::note("  не указан --dns, поэтому внешних имён узел знать не будет");
    }
    output::note("Вставьте его в привод машины и перезагрузите её; узел запомнит настройки.");
    Ok(())
}
