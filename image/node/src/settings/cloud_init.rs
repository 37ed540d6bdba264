//! The files of a NoCloud disk. Most of cloud-init is about users, packages and scripts, which the
//! node does not have; all that is passed over.

use serde_json::Value;
use wording::{Context, Message, ensure, message};

use super::Reading;

/// In the order in which they are read; a later one has the last word.
pub const FILES: [&str; 4] = ["meta-data", "network-config", "vendor-data", "user-data"];

impl Reading {
    /// Takes one of [`FILES`].
    pub fn read_file(&mut self, name: &str, content: &[u8]) {
        let Some(document) = self.note(Message::verbatim(name), parse(content)) else {
            return;
        };
        match name {
            "meta-data" => self.read_keys("meta-data: ", &document, &["local-hostname"]),
            "network-config" => self.read_network(&document),
            _ => self.read_cloud_config(name, &document),
        }
    }

    /// Each of `keys` is a host name, and the last that is there holds.
    fn read_keys(&mut self, place: &str, document: &Value, keys: &[&str]) {
        let given = keys.iter().filter_map(|key| text(&document[key]));
        self.set_all(within(place), given.map(|name| ("hostname", name)));
    }

    fn read_cloud_config(&mut self, file: &str, document: &Value) {
        let place = format!("{file}: ");
        self.read_keys(&place, document, &["hostname", "fqdn"]);
        let ntp = &document["ntp"];
        let servers = ["servers", "pools"].map(|key| text(&ntp[key]));
        let servers = match ntp["enabled"] == false {
            true => Some(String::new()),
            false => servers.into_iter().flatten().reduce(|a, b| a + "," + &b),
        };
        self.set_all(
            within(&place),
            servers.into_iter().map(|list| ("ntp", list)),
        );

        for (key, section) in document.as_object().into_iter().flatten() {
            match (key.as_str(), section) {
                ("assnetes", Value::Object(section)) => {
                    self.has_own_map = true;
                    let pairs = section.iter();
                    let pairs = pairs.filter_map(|(name, value)| Some((&**name, text(value)?)));
                    self.set_all(within(&format!("{place}assnetes.")), pairs);
                }
                ("assnetes", Value::Null) => {}
                _ if userfiles::nearest(key, ["assnetes"]).is_some() => {
                    let complaint = message!("settings-misspelt-map");
                    self.complaints.push(within(&place)(key).because(complaint));
                }
                _ => {}
            }
        }
    }
}

/// Names a setting by its place in a file.
fn within(place: &str) -> impl Fn(&str) -> Message {
    move |name| Message::verbatim(format!("{place}{name}"))
}

fn parse(content: &[u8]) -> Result<Value, Message> {
    let text = userfiles::decode(content)?;
    ensure!(!text.starts_with("#!"), "settings-script");
    let document: Value = userfiles::yaml::from_str(&text)?;
    let is_map = document.is_object() || document.is_null();
    (is_map.then_some(document)).context(|| message!("settings-not-map"))
}

/// A value as it would be written in a kernel argument.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(Vec::from_iter(items.iter().filter_map(text)).join(",")),
        other => Some(other.to_string()),
    }
}
