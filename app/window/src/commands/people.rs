//! Colleagues and their roles.

use operations::people::{Password, People, Person, Role};
use wording::{Context, ensure, message};

use super::said;
use crate::dialog::{Control, Dialog};
use crate::jobs::{Done, Job, Outcome, done};

pub async fn add_person(job: &Job) -> Done {
    const NAME: &str = "Имя";
    const ROLE: &str = "Роль";
    const NAMESPACE: &str = "Подразделение";
    job.title("Новый пользователь");
    let roles = |namespace| {
        [
            Role::Observer,
            Role::BaseOperator { namespace },
            Role::ChiefAccountant,
            Role::Administrator,
        ]
    };
    let names = roles(String::new()).map(|role| presentation::role(&role)[0].to_owned());
    let mut namespaces = job.namespaces(&job.everywhere().await?).await;
    namespaces.insert(0, Default::default());
    let intro = match job.served() {
        Some(_) => "Человек получит пароль для этого окна.",
        None => "Человек получит файл доступа. Пароль для окна на узле можно выдать потом.",
    };
    let dialog = Dialog::new("Добавить", intro)
        .input(NAME, Control::Text, "Под ним его увидят в документах")
        .required()
        .input(
            ROLE,
            Control::choice(&names.each_ref().map(String::as_str)),
            "",
        )
        .input(
            NAMESPACE,
            Control::Choice(namespaces),
            "Только для оператора баз; прочие роли действуют везде",
        );
    let answers = job.ask(dialog).await?;
    let (field, text) = (ROLE, answers.exact(ROLE));
    let role = roles(answers.exact(NAMESPACE))
        .into_iter()
        .find(|role| presentation::role(role)[0] == text);
    let role = role.context(|| message!("bad-value", field, text))?;
    match (&role, answers.text(NAMESPACE)) {
        (Role::BaseOperator { .. }, None) => return Err(message!("not-filled", field = NAMESPACE)),
        (Role::BaseOperator { .. }, _) | (_, None) => {}
        (_, Some(_)) => return Err(message!("role-is-everywhere")),
    }
    let person = Person::new(&answers.exact(NAME), role)?;
    if job.served().is_some() {
        let (people, password) = (People::of(job.client().await?), Password::random());
        people.add_with_password(&person, &password).await?;
        return shown(
            format!("Пользователь «{}» добавлен.", person.name),
            &password,
        );
    }
    let (client, endpoint) = job.cluster()?.connect().await?;
    let slot = job.slot(&format!("{}.kubeconfig", manifest::api_name(&person.name)))?;
    People::of(client)
        .add(&person, &endpoint, &slot.path, job)
        .await?;
    job.hand_over(
        format!(
            "Пользователь «{}» добавлен. Передайте ему этот файл лично.",
            person.name
        ),
        slot,
    )
}

fn shown(text: String, password: &Password) -> Done {
    let advice = "Передайте его лично. Сменить его человек сможет сам, в меню «Сервис»";
    let facts = vec![
        ("Пароль", password.reveal().to_owned()),
        ("Что дальше", advice.to_owned()),
    ];
    Ok(Outcome {
        facts,
        ..done(text)?
    }
    .with_secret())
}

pub async fn reset_password(job: &Job) -> Done {
    let (people, password) = (People::of(job.client().await?), Password::random());
    let person = people.named(job.selected_name()?).await?;
    let name = &person.name;
    job.title(format!("Новый пароль: {name}"));
    // The page that shows the new one would end with the session.
    ensure!(person.account() != job.visitor.account(), "own-password");
    let loss = said(format!(
        "прежний пароль перестанет действовать, и «{name}» выйдет из окна"
    ));
    job.confirm("Выдать пароль", "Вот что произойдёт:", &[loss])
        .await?;
    people.set_password(&person, &password).await?;
    shown(format!("Пользователю «{name}» выдан пароль."), &password)
}

pub async fn change_password(job: &Job) -> Done {
    const OLD: &str = "Нынешний пароль";
    let (served, person) = job.served().context(|| message!("no-view"))?;
    job.title("Смена пароля");
    let dialog = Dialog::new(
        "Сменить",
        "После этого окно попросит войти с новым паролем.",
    );
    let dialog = dialog.input(OLD, Control::OwnPassword, "").required();
    let answers = job.ask(dialog.with_new_password()).await?;
    let (old, new) = (
        Password::typed(&answers.exact(OLD)),
        answers.new_password()?,
    );
    let login = served.log_in(&person.name, &old, &job.caller).await?;
    served.people.set_password(&login.person, &new).await?;
    done("Пароль изменён.")
}

pub async fn update_roles(job: &Job) -> Done {
    job.title("Обновление ролей");
    People::of(job.client().await?).install_roles().await?;
    done("Роли получили права, которые знает эта версия.")
}

pub async fn remove_person(job: &Job) -> Done {
    let name = job.selected_name()?;
    job.title(format!("Удаление пользователя: {name}"));
    job.confirm(
        "Удалить",
        "Это нельзя отменить:",
        &[said(format!(
            "пароль и файл доступа, которые получил «{name}», перестанут действовать"
        ))],
    )
    .await?;
    People::of(job.client().await?).remove(name).await?;
    done(format!("Пользователь «{name}» удалён."))
}
