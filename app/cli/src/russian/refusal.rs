//! The API's errors in the words of the 1C platform.

use kube::core::Status;
use serde_json::Value;

const NO_SERVER: &str = "Ошибка соединения с сервером 1С:Предприятия 8.3: Сервер 1С:Предприятия не обнаружен. Позвоните 1С-нику";
const UNREADABLE: [&str; 5] = [
    "failed to create typed patch object",
    "quantities must match",
    "illegal base64",
    "cannot be handled as",
    "parsing time",
];
const FAILED: &str = "Ошибка при выполнении операции с информационной базой";

/// If the API is behind a command's failure, prints that, and leaves only the outermost message.
pub fn announce(error: anyhow::Error) -> anyhow::Error {
    let Some(depth) = error.chain().position(|cause| cause.is::<kube::Error>()) else {
        return error;
    };
    crate::output::note(
        error
            .chain()
            .find_map(|cause| cause.downcast_ref())
            .map(describe)
            .unwrap_or_default(),
    );
    if depth == 0 {
        anyhow::anyhow!("команда не выполнена")
    } else {
        anyhow::anyhow!("{error}")
    }
}

/// `✗`, what the platform would say, and below that what the API said.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => of_status(status),
        other => {
            let words = match other {
                kube::Error::Auth(_) => "Идентификация пользователя не выполнена",
                kube::Error::Service(_) | kube::Error::HyperError(_) => NO_SERVER,
                _ => FAILED,
            };
            let cause = anyhow::Chain::new(other)
                .next_back()
                .map(ToString::to_string)
                .unwrap_or_default();
            format!("✗ {words}\n  {cause}")
        }
    }
}

/// Where a field does not match its pattern, puts its description from `definition`, a
/// CustomResourceDefinition, in the place of the regular expression.
pub fn with_descriptions(mut error: kube::Error, definition: &Value) -> kube::Error {
    let kube::Error::Api(status) = &mut error else {
        return error;
    };
    let root = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let (mut lines, mut is_reworded) = (Vec::new(), false);
    for cause in status.details.iter().flat_map(|details| &details.causes) {
        let schema =
            (cause.field.split('.')).fold(root, |schema, field| &schema["properties"][field]);
        let field = cause.field.trim_start_matches("spec.");
        let given = cause.message.strip_prefix("Invalid value: ");
        let given = given
            .and_then(|rest| rest.split_once(&format!(": {} in body should match", cause.field)));
        lines.push(match given.zip(schema["description"].as_str()) {
            Some(((given, _), description)) => {
                is_reworded = true;
                format!("Поле {field}: {given} не подходит. {description}")
            }
            None => format!("Поле {field}: {}", cause.message),
        });
    }
    if is_reworded {
        status.message = lines.join("\n  ");
    }
    error
}

fn of_status(
    Status {
        code,
        reason,
        message,
        ..
    }: &Status,
) -> String {
    let denial = message
        .split_once(" denied the request: ")
        .or_else(|| message.split_once(" denied request: "));
    let words = match (code, reason.as_str(), denial) {
        (.., Some((_, why))) => return format!("✗ Отказ в проведении. {why}"),
        (_, "AlreadyExists", _) => "Попытка вставки неуникального значения в уникальный индекс",
        (409, ..) => "Данные были изменены или удалены другим пользователем (сеансом)!",
        (403, ..) if message.contains("exceeded quota") => {
            "Нет свободной лицензии. Лимит по статье исчерпан — приходите в следующем квартале"
        }
        (403, ..) if message.contains("being terminated") => "Подразделение удаляется",
        (403, ..) => "Нарушение прав доступа!",
        (401, ..) => "Идентификация пользователя не выполнена",
        (404, ..) => "Объект не найден",
        (422, ..) => "Проверка заполнения не пройдена",
        _ if message.contains("failed calling webhook") => {
            "Проверка перед записью не отвечает, а без неё сервер не записывает"
        }
        // The API answers with 500 or 400 to a value that it cannot read.
        _ if UNREADABLE.iter().any(|words| message.contains(words)) => {
            "Проверка заполнения не пройдена"
        }
        (408 | 504, ..) | (_, "Timeout" | "ServerTimeout", _) => {
            "Конфликт блокировок при выполнении транзакции: превышено время ожидания"
        }
        (429 | 502 | 503, ..) => {
            "Сервер ответил, что сейчас не может этого сделать. Повторите позже"
        }
        _ => FAILED,
    };
    format!("✗ {words}\n  {message}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_answer_of_the_api_has_the_platforms_words() {
        for (code, reason, message, expected) in [
            (
                403,
                "",
                "admission webhook \"x\" denied the request: Выходной.",
                "✗ Отказ в проведении. Выходной.",
            ),
            (
                409,
                "Conflict",
                "modified",
                "✗ Данные были изменены или удалены другим пользователем (сеансом)!\n  modified",
            ),
            (409, "AlreadyExists", "", "✗ Попытка вставки неуникального"),
            (
                403,
                "Forbidden",
                "exceeded quota: q",
                "✗ Нет свободной лицензии.",
            ),
            (403, "Forbidden", "", "✗ Нарушение прав доступа!"),
            (401, "Unauthorized", "", "✗ Идентификация пользователя"),
            (500, "ServerTimeout", "", "✗ Конфликт блокировок"),
            (503, "", "", "✗ Сервер ответил"),
            (
                500,
                "",
                "quantities must match the regular expression",
                "✗ Проверка заполнения",
            ),
            (
                500,
                "InternalError",
                "failed calling webhook \"x\"",
                "✗ Проверка перед записью",
            ),
            (500, "", "", "✗ Ошибка при выполнении операции"),
            (418, "", "", "✗ Ошибка при выполнении операции"),
        ] {
            let words = of_status(&Status {
                code,
                reason: reason.into(),
                message: message.into(),
                ..Status::default()
            });
            assert!(words.starts_with(expected), "{words}");
        }
    }
}
