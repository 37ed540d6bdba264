//! The published page.

use quick_xml::escape::escape;

use crate::files::Header;

fn page(title: &str, body: &str) -> String {
    let title = escape(title);
    format!(
        r#"<!doctype html>
<html lang="ru">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} — заглушка</title>
<style>
body {{ font: 16px/1.5 sans-serif; max-width: 44em; margin: 2em auto; padding: 0 1em }}
aside {{ background: #fbed9e; padding: .8em 1em }}
li {{ white-space: pre-wrap }}
form {{ margin: 1em 0 }}
</style>
<aside><b>Это заглушка, а не 1С:Предприятие.</b> Вести в ней учёт нельзя. С настоящей платформой
оператор не проверялся.<br>
<span lang="en">This is a stand-in for the 1C platform. The real platform is untested.</span></aside>
<h1>{title}</h1>
{body}
</html>
"#
    )
}

pub fn desktop(
    infobase: &str,
    summary: &Header,
    (server, user): (&str, &str),
    records: &[String],
) -> String {
    let configuration = summary.config.as_ref().map_or("пустая".into(), |config| {
        let [name, version, synonym] = ["Имя", "Версия", "Синоним"].map(|key| config.get(key));
        format!("{synonym} {name} {version}")
    });
    let extensions = Vec::from_iter(summary.extensions.keys().map(String::as_str)).join(", ");
    let facts = [
        ("Конфигурация", configuration.trim()),
        ("Расширения", &extensions),
        ("Пользователь", user),
        ("Рабочий сервер", server),
    ];
    let facts = String::from_iter(
        (facts.iter().filter(|(_, value)| !value.is_empty()))
            .map(|(name, value)| format!("{name}: {}<br>\n", escape(*value))),
    );
    let records = String::from_iter((records.iter()).map(|one| format!("<li>{}\n", escape(one))));
    let body = format!(
        r#"<p>{facts}<h2>Записи в PostgreSQL</h2>
<ol>{records}</ol>
<form method="post"><input name="text" aria-label="Запись" required> <button>Записать</button></form>
<form method="post"><button name="leave" value="1">Завершить сеанс</button></form>"#
    );
    page(infobase, &body)
}

/// Says why there is no session, and offers one.
pub fn entrance(infobase: &str, message: &str) -> String {
    let body = format!(
        r#"<p>{}
<form method="post"><label>Пользователь <input name="user"></label>
<label>Пароль <input name="password" type="password"></label> <button>Войти</button></form>"#,
        escape(message)
    );
    page(infobase, &body)
}
