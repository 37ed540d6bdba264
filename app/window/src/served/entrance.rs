//! The ways in: a password, the administrator's key, and the claim of a node that has no owner.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use operations::node::Ownership;
use operations::people::{Login, Password, People, Person, Role};
use protocol::pki::Authority;
use serde_json::json;
use wording::{Context, Message, bail, message};

use super::Served;
use crate::access::{CALLER, header, token};
use crate::dialog::{Control, Dialog, KEY, key_in, new_password_in};
use crate::guard::Refused;
use crate::params::Params;
use crate::threads::apart;
use crate::{App, Home};

const NAME: &str = "Пользователь";
const PASSWORD: &str = "Пароль";
const CODE: &str = "Код с экрана узла";
/// The API server looks for a new owner's authority at least once a minute.
const RECOGNITION: Duration = Duration::from_secs(120);

pub async fn answer(
    State(app): State<Arc<App>>,
    Path(step): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refused> {
    let work = async move || {
        let Home::Served(served) = &app.home else {
            bail!("no-view");
        };
        let fields = Params::parse_at_most(10, &[&body])?;
        let caller = header(&headers, CALLER).unwrap_or_default();
        let (login, next) = match step.as_str() {
            "form" => {
                let form = form(&app, served.ownership().await, fields.has("by-key"));
                return Ok(Html(form.into_string()).into_response());
            }
            "new-key" => return Ok(Authority::generate_administrators()?.into_response()),
            "leave" => {
                served.sessions.end(token(&headers).unwrap_or_default());
                return Ok(().into_response());
            }
            "password" => {
                let password = Password::typed(fields.get(PASSWORD));
                (
                    served.log_in(fields.get(NAME), &password, caller).await?,
                    None,
                )
            }
            "key" => by_key(served, &fields).await?,
            _ => bail!("no-view"),
        };
        let account = login.person.account().to_owned();
        let token = served.sessions.begin(login, Instant::now());
        Ok(Json(json!({"token": token, "account": account, "next": next})).into_response())
    };
    Ok(apart(work).await?)
}

/// Sets a person's password, after claiming the node and making them an administrator if need be.
/// The first person is then led through the setup. The key is not kept.
async fn by_key(
    served: &Served,
    fields: &Params,
) -> Result<(Login, Option<&'static str>), Message> {
    let newcomer = Person::new(fields.get(NAME), Role::Administrator)?;
    let password = new_password_in(fields)?;
    let key = key_in(fields)?.context(|| message!("not-filled", field = KEY))?;
    let ownership = (served.ownership().await).context(|| message!("no-appliance"))?;
    let node = served.node_with(key)?;
    if ownership == Ownership::Unowned {
        node.claim(fields.get(CODE)).await?;
    }
    let (client, _) = cluster::connect::issued(&node.kubeconfig(None).await?).await?;
    let (people, started) = (People::of(client), Instant::now());
    let is_first = loop {
        match people.list().await {
            Err(_) if started.elapsed() < RECOGNITION => {}
            all => break all?.is_empty(),
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    match people.find(&newcomer.name).await? {
        Some(person) => {
            // An earlier attempt may have been cut off half way.
            people.grant(&person).await?;
            people.set_password(&person, &password).await?;
        }
        None => people.add_with_password(&newcomer, &password).await?,
    }
    println!("{:?} has entered by the administrator's key", newcomer.name);
    let login = served.people.log_in(&newcomer.name, &password).await?;
    let login = login.context(|| message!("wrong-password"))?;
    Ok((login, is_first.then_some("/setup")))
}

fn form(app: &App, ownership: Option<Ownership>, by_key: bool) -> Markup {
    let inputs = |dialog: Dialog| dialog.inputs(&Params::default(), &app.files);
    let keyed = |dialog: Dialog, about_key, about_name| {
        let dialog = dialog.input(KEY, Control::Key, about_key).required();
        let dialog = dialog.input(NAME, Control::UserName, about_name).required();
        inputs(dialog.with_new_password())
    };
    let back = html! { button type="button" data-turn="" { "Войти по паролю" } };
    let (title, step, body, button, other) = match (ownership, by_key) {
        (Some(Ownership::Unowned), _) => {
            let code = Dialog::default().input(CODE, Control::Text, "12 цифр из строки «Код»");
            let body = html! {
                p { "У этого узла ещё нет владельца. Им станете вы." }
                h2 { "1. Сохраните ключ восстановления" }
                p { "Им открываются резервные копии и заменяется забытый пароль. Узел его не хранит, и второго не будет. "
                    "Запишите его на флешку и никому не давайте. Если вы заменяете прежний узел, возьмите его ключ." }
                p { button type="button" data-new-key="ключ-восстановления.pem" { "Сохранить новый ключ" } }
                h2 { "2. Представьтесь" }
                (keyed(code.required(), "Выберите сохранённый файл: так мы убедимся, что он у вас есть", "Ваше имя, под которым вас увидят в документах"))
            };
            (
                "Первый запуск",
                "key",
                body,
                "Стать администратором",
                html! {},
            )
        }
        (Some(Ownership::Owned), true) => {
            let about_key =
                "Сохранён при первом запуске; или administrator-ca.pem, с которым собран образ";
            let body = html! {
                p { "Новый пароль выдаст любой администратор. Если администратор вы, понадобится ключ." }
                (keyed(Dialog::default(), about_key, "Если такого ещё нет, он станет администратором"))
            };
            ("Вход по ключу", "key", body, "Задать пароль и войти", back)
        }
        (None, true) => {
            let body = html! { p { "Пароль выдаёт администратор кластера: в окне или командой «1sctl пользователь пароль ИМЯ»." } };
            ("Нет пароля", "", body, "", back)
        }
        (_, false) => {
            let dialog = Dialog::default()
                .input(NAME, Control::UserName, "")
                .required();
            let body = inputs(dialog.input(PASSWORD, Control::OwnPassword, "").required());
            let other =
                html! { button type="button" data-turn="1" { "Первый вход или забыли пароль" } };
            ("1Ж:Предприятие", "password", body, "Войти", other)
        }
    };
    html! {
        form data-step=(step) {
            .heading { span.badge { "1Ж" } h1 { (title) } }
            (body)
            p.failure role="alert" hidden {}
            .toolbar { @if !button.is_empty() { button.default { (button) } } (other) progress aria-label="Выполняется" hidden {} }
        }
    }
}
