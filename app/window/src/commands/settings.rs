//! The site's time zone, proxy, authorities and image policy.

use cluster::settings::ImagePolicy;
use operations::settings::{self, Change, Proxy};

use super::said;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, done};

const USER: &str = "Имя для входа";
const PASSWORD: &str = "Пароль";

async fn change(job: &Job, change: Change) -> Done {
    change.apply(job.client().await?).await?;
    done("Настройка записана.")
}

pub async fn set_time_zone(job: &Job) -> Done {
    const ZONE: &str = "Часовой пояс";
    /// From west to east.
    const RUSSIA: [(&str, &str); 11] = [
        ("Europe/Kaliningrad", "Калининград"),
        ("Europe/Moscow", "Москва"),
        ("Europe/Samara", "Самара"),
        ("Asia/Yekaterinburg", "Екатеринбург"),
        ("Asia/Omsk", "Омск"),
        ("Asia/Krasnoyarsk", "Красноярск"),
        ("Asia/Irkutsk", "Иркутск"),
        ("Asia/Yakutsk", "Якутск"),
        ("Asia/Vladivostok", "Владивосток"),
        ("Asia/Magadan", "Магадан"),
        ("Asia/Kamchatka", "Камчатка"),
    ];
    job.title(ZONE);
    let mut zones = Vec::from(RUSSIA.map(|(name, city)| (name.to_owned(), city.to_owned())));
    let others = jiff::tz::db().available().map(|name| name.to_string());
    zones.extend(
        others
            .filter(|name| RUSSIA.iter().all(|(own, _)| own != name))
            .map(|name| (name.clone(), name)),
    );
    let present = settings::show(job.client().await?, job).await?.time_zone;
    let intro = match job.served() {
        Some(_) => {
            "По нему идут все расписания. Время в самом окне перейдёт на него за пять минут."
        }
        None => "По нему идут все расписания.",
    };
    let dialog = Dialog::new("Записать", intro)
        .input(ZONE, Control::Choice(zones), "")
        .required();
    let time_zone = job.ask(dialog.initially(present)).await?.text(ZONE);
    change(
        job,
        Change {
            time_zone,
            ..Change::default()
        },
    )
    .await
}

pub async fn set_proxy(job: &Job) -> Done {
    const ADDRESS: &str = "Прокси";
    const DIRECT: &str = "Без прокси";
    job.title(ADDRESS);
    let present = settings::show(job.client().await?, job).await?;
    let proxy = present.proxy.and_then(|it| url::Url::parse(&it).ok());
    let user = proxy
        .as_ref()
        .map(|it| percent_encoding::percent_decode_str(it.username()).decode_utf8_lossy());
    let dialog = Dialog::new(
        "Записать",
        "Через него узел ходит в интернет. Пустой адрес отключает прокси.",
    )
    .input(ADDRESS, Control::Text, "http://сервер:порт")
    .initially(
        proxy
            .as_ref()
            .map(|it| it.origin().ascii_serialization())
            .unwrap_or_default(),
    )
    .input(USER, Control::Text, "")
    .initially(user.unwrap_or_default())
    .input(PASSWORD, Control::Password, "")
    .input(DIRECT, Control::Text, "Имена, домены и сети через запятую")
    .initially(present.no_proxy.join(", "));
    let answers = job.ask(dialog).await?;
    let (user, password) = (answers.text(USER), answers.exact(PASSWORD));
    let proxy = answers.text(ADDRESS).map(|address| {
        Proxy::parse(&address)?.with_login(user.as_deref().map(|user| (user, &*password)))
    });
    let proxy = Some(proxy.transpose()?.unwrap_or_default());
    change(
        job,
        Change {
            proxy,
            no_proxy: Some(answers.list(DIRECT)),
            ..Change::default()
        },
    )
    .await
}

pub async fn set_authority(job: &Job) -> Done {
    const FILE: &str = "Сертификат центра";
    job.title("Свой удостоверяющий центр");
    let present = settings::show(job.client().await?, job).await?.authorities;
    let losses = Vec::from_iter(
        present
            .iter()
            .map(|name| said(format!("узел перестанет доверять центру {name}"))),
    );
    let dialog = Dialog::new(
        "Записать",
        "Файл заменяет прежние. Без файла узел доверяет только общеизвестным центрам.",
    );
    let answers = job
        .ask(
            dialog
                .consequences(&losses)
                .input(FILE, Control::File(""), ""),
        )
        .await?;
    change(
        job,
        Change {
            authority_files: Some(Vec::from_iter(answers.small_file(FILE)?)),
            ..Change::default()
        },
    )
    .await
}

pub async fn set_image_policy(job: &Job) -> Done {
    const POLICY: &str = "Политика образов";
    job.title(POLICY);
    let present = settings::show(job.client().await?, job).await?.image_policy;
    let modes = ImagePolicy::ALL.map(|mode| (mode.to_string(), mode.russian().to_owned()));
    let intro = "Что делать, если в подразделении закупленного пакета запускают программу, которой нет в подписанном прайс-листе. Баз и сайтов в ваших подразделениях это не касается.";
    let dialog = Dialog::new("Записать", intro)
        .input(POLICY, Control::Choice(modes.into()), "")
        .required();
    let chosen = job
        .ask(dialog.initially(present.to_string()))
        .await?
        .text(POLICY);
    let image_policy = chosen.as_deref().map(str::parse).transpose()?;
    change(
        job,
        Change {
            image_policy,
            ..Change::default()
        },
    )
    .await
}
