//! A member's kubeconfig. On the hub it must name no program and no file, so only known fields pass.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::object::{list, text};
use serde_json::{Value, json};
use wording::{Message, bail, ensure, message};

const INLINE: [&str; 13] = [
    "server",
    "certificate-authority-data",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
    "token",
    "client-certificate-data",
    "client-key-data",
    "username",
    "password",
    "as",
    "as-groups",
];
const FILES: [&str; 3] = ["certificate-authority", "client-certificate", "client-key"];

/// One context of it, by default the current one. The files that it names are read from `folder`,
/// and are refused if there is none.
pub fn reduce(
    whole: &Value,
    context: Option<&str>,
    folder: Option<&Path>,
) -> Result<Value, Message> {
    let find = |what: &str, name: &str| {
        let found = list(&whole[format!("{what}s")])
            .iter()
            .find(|one| one["name"] == name);
        found
            .map(|one| &one[what])
            .ok_or_else(|| message!("member-kubeconfig-lacks", what, name))
    };
    let context = find(
        "context",
        context.unwrap_or(text(&whole["current-context"])),
    )?;
    let user = match text(&context["user"]) {
        "" => json!({}),
        name => inline(find("user", name)?, folder)?,
    };
    let cluster = inline(find("cluster", text(&context["cluster"]))?, folder)?;
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "member",
        "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
        "clusters": [{"name": "member", "cluster": cluster}],
        "users": [{"name": "member", "user": user}],
    }))
}

fn inline(part: &Value, folder: Option<&Path>) -> Result<Value, Message> {
    let mut kept = json!({});
    for (field, value) in part.as_object().into_iter().flatten() {
        let (field, file) = (
            field.as_str(),
            folder.map(|folder| folder.join(text(value))),
        );
        match file {
            _ if field == "extensions" || value.is_null() || value == "" => {}
            _ if INLINE.contains(&field) => kept[field] = value.clone(),
            Some(file) if FILES.contains(&field) => {
                kept[format!("{field}-data")] = BASE64_STANDARD.encode(fs_err::read(file)?).into();
            }
            Some(file) if field == "tokenFile" => {
                kept["token"] = userfiles::read_text(file)?.into()
            }
            _ => bail!("member-kubeconfig-not-inline", field),
        }
    }
    if let Value::String(token) = &kept["token"] {
        ensure!(
            !token.trim().contains(char::is_control),
            "member-kubeconfig-unusable"
        );
        kept["token"] = token.trim().into();
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_only_on_the_way_in_and_programs_never_pass() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("secret"), "abc").unwrap();
        let user = |user: Value, folder| {
            let whole = json!({
                "current-context": "a",
                "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
                "clusters": [{"name": "a", "cluster": {"server": "https://a"}}],
                "users": [{"name": "other", "user": {"token": "x"}}, {"name": "a", "user": user}],
            });
            reduce(&whole, None, folder).map(|one| one["users"].clone())
        };
        for field in [
            "exec",
            "auth-provider",
            "tokenFile",
            "client-key",
            "client-certificate",
        ] {
            let refusal = user(json!({field: "secret"}), None)
                .unwrap_err()
                .to_string();
            assert!(refusal.contains(field), "{refusal}");
        }
        assert!(user(json!({"token": "a\nb"}), None).is_err());
        assert_eq!(
            user(json!({"token": "a\n"}), None).unwrap()[0]["user"]["token"],
            "a"
        );
        assert!(user(json!({"exec": {"command": "sh"}}), Some(folder.path())).is_err());
        assert_eq!(
            user(
                json!({"tokenFile": "secret", "client-key": "secret"}),
                Some(folder.path())
            )
            .unwrap(),
            json!([{"name": "member", "user": {"token": "abc", "client-key-data": "YWJj"}}])
        );
    }
}
