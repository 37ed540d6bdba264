use std::io;

use crate::Language::{English, Russian};
use crate::internal::Catalogue;
use crate::{Context, Message, ToArgument, message};

const SECONDS: &str = "
count-seconds =
    .en = { $count } { $count ->
        [one] second
       *[other] seconds
    }
    .ru = { $count } { $count ->
        [one] секунда
        [few] секунды
       *[many] секунд
    }
";

inventory::submit!(Catalogue::new("tests", &[SECONDS]));

fn seconds(count: u64) -> Message {
    crate::internal::message("tests.count-seconds", vec![("count", count.to_argument())])
}

#[test]
fn plurals_follow_each_language() {
    for (count, english, russian) in [
        (1, "1 second", "1 секунда"),
        (3, "3 seconds", "3 секунды"),
        (11, "11 seconds", "11 секунд"),
        (21, "21 seconds", "21 секунда"),
    ] {
        assert_eq!(seconds(count).to_string(), english);
        assert_eq!(seconds(count).render(Russian), russian);
    }
    let largest = seconds(u64::MAX);
    assert_eq!(largest.to_string(), "18446744073709551615 seconds");
}

#[test]
fn our_causes_are_translated_and_others_are_quoted() {
    let full = Err::<(), _>(io::Error::from(io::ErrorKind::StorageFull));
    let full = full
        .context(|| Message::verbatim("D:\\{ $копии }"))
        .unwrap_err();
    assert_eq!(full.render(Russian), "D:\\{ $копии }: на диске нет места");
    let foreign = message!("verbatim", text = "".parse::<u8>().unwrap_err());
    assert_eq!(
        foreign.render(English),
        "cannot parse integer from empty string"
    );
    assert_eq!(foreign.render(Russian), format!("«{foreign}»"));
    let both = Message::join([&full, &foreign], "; ").render(Russian);
    assert!(both.contains("места; «cannot"), "{both}");
}

#[test]
fn a_message_is_sent_without_a_language_and_an_unknown_one_is_quoted() {
    let cause = seconds(2);
    let sent = message!("because", what = vec!["a", "b"], cause);
    let json = serde_json::to_string(&sent).unwrap();
    let received: Message = serde_json::from_str(&json).unwrap();
    assert_eq!(received, sent);
    assert_eq!(received.render(Russian), "a, b: 2 секунды");
    for (known, unknown) in [("count-seconds", "newer"), ("\"count\"", "\"number\"")] {
        let received: Message = serde_json::from_str(&json.replace(known, unknown)).unwrap();
        assert_eq!(received.render(Russian), "a, b: «2 seconds»");
    }
}

#[test]
fn a_hidden_text_is_in_neither_language_nor_in_the_json() {
    let cause = Message::join([seconds(9876)], "");
    let sent = Message::quote("pin 9876").because(cause);
    let received: Message = serde_json::from_str(&serde_json::to_string(&sent).unwrap()).unwrap();
    let parts = received.parts();
    assert!(parts.contains(&&seconds(9876)) && !parts.contains(&&seconds(987)));
    let newer = serde_json::from_str(r#"{"code": "newer", "text": "9876"}"#).unwrap();
    for (message, russian) in [(received, "«pin ***»: *** секунд"), (newer, "«***»")] {
        let hidden = message.map_texts(&|text| text.replace("9876", "***"));
        assert_eq!(hidden.render(Russian), russian);
        assert!(!serde_json::to_string(&hidden).unwrap().contains("9876"));
    }
}
