//! What bootstrap says, in each program's language and with its flags.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use kubepkg::Controller;
use pricelist::image::ImageRef;

use crate::shop::Language;

const DOCKER_CONFIG: &str = r#"{"auths": {"HOST": {"username": "…", "password": "…"}}}"#;

pub enum Say<'a> {
    NotAdministrator,
    Newer(&'a str),
    TwoWays,
    NoNode(&'a BTreeSet<String>),
    NoDefaultStorage,
    Foreign(&'a Controller),
    UnpairedKeys,
    NotServed(&'a str),
    AnotherKey {
        name: &'a str,
        file: &'a Path,
    },
    NoPassword(&'a str),
    NoPullLogin(&'a str),
    SharedLogin(&'a str, &'a str),
    EmptyPullConfig(&'a Path),
    Pushing(&'a ImageRef),
    Publishing(&'a ImageRef),
    LeftOut(&'a str, &'a dyn Display),
    Installing(&'a str),
    Subscribing(&'a str, &'a str),
    Waiting(&'a str),
    Done {
        group: &'a str,
        has_controller: bool,
        is_subscribed: bool,
    },
    NothingChanged,
    NoPodForOptions,
    ToBePurged {
        packages: &'a [String],
        repositories: &'a [String],
    },
    NothingToRemove,
    NotOursToRemove(&'a Controller),
    Removed {
        purged: bool,
    },
}

impl Say<'_> {
    pub fn said_in(self, language: Language) -> String {
        match language {
            Language::English => english(self),
            Language::Russian => russian(self),
        }
    }
}

fn holder<'a>(controller: &'a Controller, appliance: &'a str) -> &'a str {
    match controller {
        Controller::Other(name) => name,
        _ => appliance,
    }
}

fn listed(platforms: &BTreeSet<String>, none: &str) -> String {
    Some(Vec::from_iter(platforms.iter().cloned()).join(", "))
        .filter(|all| !all.is_empty())
        .unwrap_or(none.to_owned())
}

fn names(all: &[String]) -> String {
    crate::shop::listings::cell(&all.join(", "))
}

fn english(what: Say) -> String {
    match what {
        Say::NotAdministrator => "only a cluster's administrator can do this; use a kubeconfig with the role cluster-admin".into(),
        Say::Newer(version) => format!("the cluster's controller is version {version}, newer than this program; update kubepkg"),
        Say::TwoWays => "the controller needs an image. Either give a registry that the nodes can pull from,\n\
            and the image and the price list are put there:\n  \
            kubepkg bootstrap --registry registry.example/team\n\
            or name an image and price lists that exist:\n  \
            kubepkg bootstrap --image IMAGE --price-list URL --key FILE\n\
            To run the controller on this machine instead, pass --no-controller, then run `kubepkg operator`."
            .into(),
        Say::NoNode(found) => format!(
            "the controller needs a linux/amd64 node, and the cluster has {}; add one, or pass --no-controller \
             and run `kubepkg operator` elsewhere",
            listed(found, "no nodes")
        ),
        Say::NoDefaultStorage => "warning: there is no default StorageClass, so volumes will wait; the package local-path-default has one".into(),
        Say::Foreign(controller) => format!("the cluster already has a controller ({}), so no second is installed", holder(controller, "the appliance's own")),
        Say::UnpairedKeys => "give one --key for each --price-list, in the same order".into(),
        Say::NotServed(folder) => format!("the controller cannot read the folder {folder}; serve it over HTTP, or publish to a registry"),
        Say::AnotherKey { name, file } => format!(
            "the cluster's subscription {name} trusts another key than {}, so nothing was changed. Bring the key that \
             it was set up with, or, to trust this one instead, run `kubepkg repo remove {name}` and choose a new registry path",
            file.display()
        ),
        Say::NoPassword(host) => format!("nodes cannot pull with the identity token for {host}; log in there with a user and a password"),
        Say::NoPullLogin(host) => format!("note: packages do not get your login for {host}; if the nodes cannot pull there without one, pass --pull-config FILE with a login that only pulls"),
        Say::SharedLogin(host, user) => format!("warning: packages pull from {host} as {user}, as you do; if that login can push, replace it with --pull-config FILE"),
        Say::EmptyPullConfig(file) => format!("{} holds no login; write it as {DOCKER_CONFIG}", file.display()),
        Say::Pushing(image) => format!("building and pushing {image}"),
        Say::Publishing(registry) => format!("publishing the price list to oci://{registry}"),
        Say::LeftOut(package, cause) => format!("warning: {package} is left out: {cause}"),
        Say::Installing(group) => format!("installing the controller for {group}"),
        Say::Subscribing(name, url) => format!("subscribing to {url} as {name}"),
        Say::Waiting(cause) => format!("waiting: {cause}"),
        Say::Done { group, has_controller: false, .. } => format!("The kinds of {group} are installed. Run the controller with:\n  kubepkg operator"),
        Say::Done { is_subscribed: false, .. } => "The package manager runs. Subscribe to a price list with:\n  kubepkg repo add NAME URL --public-key FILE".into(),
        Say::Done { .. } => "The package manager runs. Next:\n  kubepkg search\n  kubepkg install PACKAGE".into(),
        Say::NothingChanged => "a dry run: nothing was changed".into(),
        Say::NoPodForOptions => "the controller's options are for the pod that bootstrap installs, and it installs none here; pass them to `kubepkg operator`".into(),
        Say::ToBePurged { packages, repositories } => format!(
            "These are erased for good, and the workloads stay:\n  \
             Packages, with their values and history: {}\n  \
             subscriptions, with their keys: {}\n  \
             the namespace kubepkg-system with all that is in it, such as logins and Secrets with values",
            names(packages),
            names(repositories)
        ),
        Say::NothingToRemove => "The cluster has no package manager.".into(),
        Say::NotOursToRemove(controller) => format!("bootstrap did not install this controller ({}); stop it the way it was started", holder(controller, "the appliance's own")),
        Say::Removed { purged: false } => "The controller is removed. Workloads and records stay, and bootstrap takes them up again.".into(),
        Say::Removed { purged: true } => "The package manager is removed. Workloads stay; `helm list -A` shows those that Helm can take over.".into(),
    }
}

fn russian(what: Say) -> String {
    match what {
        Say::NotAdministrator => "это может только администратор кластера; возьмите kubeconfig с ролью cluster-admin".into(),
        Say::Newer(version) => format!("в кластере контроллер версии {version}, новее этой программы; обновите 1sctl"),
        Say::TwoWays => "контроллеру нужен образ. Либо укажите реестр, доступный узлам,\n\
            и туда лягут образ и прайс-лист:\n  \
            1sctl ввод-начальных-остатков --реестр registry.example/buh\n\
            либо назовите готовые образ и прайс-листы:\n  \
            1sctl ввод-начальных-остатков --образ ОБРАЗ --прайс-лист АДРЕС --ключ ФАЙЛ\n\
            Посмотреть всё без своего кластера: 1sctl демо"
            .into(),
        Say::NoNode(found) => format!(
            "контроллеру нужен узел linux/amd64, а в кластере {}; добавьте такой узел или укажите --без-контроллера \
             и запустите «1sctl пакеты оператор» на другой машине",
            listed(found, "узлов нет")
        ),
        Say::NoDefaultStorage => "Внимание: нет класса хранения по умолчанию, и тома будут ждать; он есть в пакете local-path-default".into(),
        Say::Foreign(controller) => format!("В кластере уже есть контроллер ({}), второй не ставится", holder(controller, "встроенный в образ узла")),
        Say::UnpairedKeys => "к каждому --прайс-лист нужен свой --ключ, в том же порядке".into(),
        Say::NotServed(folder) => format!("папку {folder} контроллер не прочтёт; раздайте её по HTTP или опубликуйте в реестр"),
        Say::AnotherKey { name, file } => format!(
            "подписка {name} в кластере доверяет не ключу {}, поэтому ничего не изменено. Принесите ключ, с которым \
             её заводили, или, чтобы довериться этому, выполните «kubepkg repo remove {name}» и выберите новый путь в реестре",
            file.display()
        ),
        Say::NoPassword(host) => format!("с маркером входа в {host} узлы образ не получат; войдите туда по имени и паролю"),
        Say::NoPullLogin(host) => format!("Ваш пароль к {host} пакетам не передаётся; если без пароля узлы образов не получат, укажите --пароли-загрузки ФАЙЛ с учётной записью только для чтения"),
        Say::SharedLogin(host, user) => format!("Внимание: пакеты входят в {host} под именем {user}, как и вы; если у него есть право записи, замените его через --пароли-загрузки ФАЙЛ"),
        Say::EmptyPullConfig(file) => format!("в {} нет ни одного пароля; запишите его так: {DOCKER_CONFIG}", file.display()),
        Say::Pushing(image) => format!("Собирается и отправляется образ {image}"),
        Say::Publishing(registry) => format!("Публикуется прайс-лист в oci://{registry}"),
        Say::LeftOut(package, cause) => format!("Пакет {package} недоступен, обойдёмся без него: {cause}"),
        Say::Installing(group) => format!("Ставится контроллер для {group}"),
        Say::Subscribing(name, url) => format!("Оформляется подписка {name} на {url}"),
        Say::Waiting(cause) => format!("Ожидание: {cause}"),
        Say::Done { group, has_controller: false, .. } => format!("Виды {group} установлены. Запустите контроллер:\n  1sctl пакеты оператор"),
        Say::Done { is_subscribed: false, .. } => "Пакетный менеджер работает. Подпишитесь на прайс-лист:\n  1sctl ввод-начальных-остатков --прайс-лист АДРЕС --ключ ФАЙЛ".into(),
        Say::Done { .. } => "Начальные остатки введены. Дальше:\n  1sctl прайс\n  1sctl закупить ПАКЕТ".into(),
        Say::NothingChanged => "Пробный запуск: ничего не изменено".into(),
        Say::NoPodForOptions => "параметры контроллера нужны поду, который ставит эта команда, а здесь она его не ставит; укажите их в «1sctl пакеты оператор»".into(),
        Say::ToBePurged { packages, repositories } => format!(
            "Приложения останутся, а безвозвратно стираются:\n  \
             пакеты со значениями и историей: {}\n  \
             подписки с ключами: {}\n  \
             подразделение kubepkg-system со всем содержимым, включая пароли и секреты со значениями",
            names(packages),
            names(repositories)
        ),
        Say::NothingToRemove => "В кластере нет пакетного менеджера.".into(),
        Say::NotOursToRemove(controller) => format!("этот контроллер ({}) ставили не мы; остановите его так же, как запускали", holder(controller, "встроенный в образ узла")),
        Say::Removed { purged: false } => "Контроллер снят. Приложения и учёт остались; ввод начальных остатков подхватит их снова.".into(),
        Say::Removed { purged: true } => "Пакетный менеджер снят. Приложения остались; какие из них примет Helm, покажет «helm list -A».".into(),
    }
}
