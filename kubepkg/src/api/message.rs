//! Messages as statuses hold them.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use wording::Message;

use crate::phrases::shorten;

/// Details that take more bytes than this are not stored.
const LARGEST_DETAILS: usize = 32 << 10;

/// The English text, which every client reads, and beside it the code and the arguments.
///
/// Only the text is compared: an older CRD drops the details, and an older controller wrote none,
/// and neither is a reason to write a status again.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
pub(crate) struct StoredMessage {
    #[serde(rename = "message")]
    text: String,
    #[serde(
        rename = "messageDetails",
        default,
        deserialize_with = "if_readable",
        skip_serializing_if = "is_left_out"
    )]
    details: Option<Message>,
}

impl PartialEq for StoredMessage {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

fn if_readable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Message>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(input)?).ok())
}

fn is_left_out(details: &Option<Message>) -> bool {
    let json = details
        .as_ref()
        .and_then(|details| serde_json::to_vec(details).ok());
    json.is_none_or(|json| json.len() > LARGEST_DETAILS)
}

impl StoredMessage {
    /// With at most `limit` bytes of text. Long arguments are cut first, so that the rest can
    /// still be translated.
    pub fn new(mut message: Message, limit: usize) -> Self {
        let mut text = message.to_string();
        if text.len() > limit {
            message = message.map_texts(&|argument| shorten(argument, limit * 3 / 4));
            text = message.to_string();
        }
        let details = (text.len() <= limit).then_some(message);
        Self {
            text: shorten(&text, limit),
            details,
        }
    }

    /// One from two places, such as two annotations.
    pub fn from_parts(text: &str, details: Option<&str>) -> Self {
        let details = details.and_then(|json| serde_json::from_str(json).ok());
        Self {
            text: text.to_owned(),
            details,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn details(&self) -> Option<&Message> {
        self.details
            .as_ref()
            .filter(|_| !is_left_out(&self.details))
    }

    pub fn details_json(&self) -> Option<String> {
        serde_json::to_string(self.details()?).ok()
    }

    /// The details, unless there are none or someone has changed the text alone.
    fn current(&self) -> Option<&Message> {
        (self.details.as_ref()).filter(|details| details.to_string() == self.text)
    }

    /// The text is quoted if it has no details.
    pub fn get(&self) -> Message {
        (self.current().cloned()).unwrap_or_else(|| Message::quote(&self.text))
    }

    // The three questions below go by code and arguments. What the first release stored has only
    // its English, which is searched here and nowhere else.

    /// Whether it is this message and no more.
    pub fn is_only(&self, message: &Message) -> bool {
        match self.current() {
            Some(details) => details == message,
            None => self.text == message.to_string(),
        }
    }

    /// Whether this message is among its parts.
    pub fn includes(&self, part: &Message) -> bool {
        match self.current() {
            Some(details) => details.parts().contains(&part),
            None => self.text.contains(&part.to_string()),
        }
    }

    /// The part that it ends with, if `make` makes such parts from a quotation.
    pub fn ending(&self, make: impl Fn(Message) -> Message) -> Option<Message> {
        let blank = make(Message::quote(""));
        match self.current() {
            Some(details) => {
                let mut parts = details.parts().into_iter();
                parts.find(|part| part.code() == blank.code()).cloned()
            }
            None => {
                let (_, words) = self.text.split_once(&blank.to_string())?;
                Some(make(Message::quote(words)))
            }
        }
    }
}

/// The message of a condition, of a revision's status or of `lastRepair`, given as JSON.
pub fn message_of(holder: &Value) -> Message {
    StoredMessage::deserialize(holder).unwrap_or_default().get()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wording::Language::Russian;
    use wording::message;

    use super::*;

    #[test]
    fn details_that_are_absent_stale_or_damaged_leave_the_english_quoted() {
        let stored = StoredMessage::new(message!("and-more", count = 2), 100);
        let mut json = json!(stored);
        assert_eq!(message_of(&json).render(Russian), "и ещё 2");
        json["message"] = json!("rebooting");
        assert_eq!(message_of(&json).render(Russian), "«rebooting»");
        for json in [
            json!({"message": "and 2 more"}),
            json!({"message": "and 2 more", "messageDetails": 7}),
        ] {
            assert_eq!(message_of(&json).render(Russian), "«and 2 more»");
            assert_eq!(StoredMessage::deserialize(&json).unwrap(), stored);
        }
    }

    #[test]
    fn parts_are_found_by_their_code_and_in_the_first_releases_english() {
        let warns = |warnings: Message| message!("cluster-warns", warnings);
        let of = |release: &str| message!("of-helm-release", release);
        let warning = warns(Message::quote("v1 is old"));
        let both = Message::join([of("a/web2"), warning.clone()], "; ");
        let new = StoredMessage::new(both, 1000);
        let english = "belongs to the Helm release a/web2; the cluster warns: v1 is old";
        for stored in [&new, &StoredMessage::from_parts(english, None)] {
            assert!(stored.includes(&of("a/web2")) && !stored.includes(&of("b/web")));
            assert!(!stored.is_only(&of("a/web2")));
            assert_eq!(stored.ending(warns).as_ref(), Some(&warning));
        }
        assert!(!new.includes(&of("a/web")));
        let applied = message!("version-applied", version = "1.0.0");
        let old = StoredMessage::from_parts("1.0.0 is applied", None);
        assert!(old.is_only(&applied) && old.ending(warns).is_none());
    }

    #[test]
    fn sizes_are_bounded() {
        let long = message!("did-you-mean", name = "я".repeat(100_000));
        let stored = StoredMessage::new(long, 1000);
        assert!(stored.get().render(Russian).starts_with("может быть"));
        assert!(json!(stored).to_string().len() < 3000);
        for (count, limit) in [(5000, 1000), (1000, 100_000)] {
            let many = Message::join(vec![Message::quote("a"); count], "");
            let json = json!(StoredMessage::new(many, limit));
            assert_eq!(json.as_object().unwrap().len(), 1);
            assert!(json["message"].as_str().unwrap().len() <= limit);
        }
    }
}
