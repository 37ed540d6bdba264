//! `ИнтернетПочтовоеСообщение` as it is sent.

use bsl::{Error, Result, Value};
use lettre::message::{Mailbox, MultiPart, SinglePart};
use lettre::{Address, Message};

use super::record::{MESSAGE, Record, TextType};
use crate::session::{part, string};
use crate::simulation::Letter;

/// A header is one line, whatever users have put into it.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ").trim().to_owned()
}

fn mailbox(address: &Value) -> Result<Mailbox> {
    let written = string(&part(address, "Адрес", "Address"));
    let email: Address = written.trim().parse().map_err(|_| {
        Error::new(format!("«{}» — не почтовый адрес", one_line(&written)))
            .hint("он пишется как admin@example.org")
    })?;
    let name = one_line(&string(&part(address, "ОтображаемоеИмя", "DisplayName")));
    Ok(Mailbox::new(Some(name), email))
}

fn body(text: &Value) -> Result<SinglePart> {
    let words = string(&part(text, "Текст", "Text"));
    Ok(match TextType::of(&part(text, "ТипТекста", "TextType"))? {
        TextType::Plain => SinglePart::plain(words),
        TextType::Html => SinglePart::html(words),
    })
}

/// The message for a server, and the same for a test to read.
pub(super) fn compose(message: &Value) -> Result<(Message, Letter)> {
    let message = Record::of(message, &MESSAGE)?;
    let mut sender = mailbox(&message.value("Отправитель"))?;
    if message.value("ИмяОтправителя").is_filled() {
        sender.name = Some(one_line(&message.text("ИмяОтправителя")));
    }
    let (subject, from) = (one_line(&message.text("Тема")), sender.email.to_string());
    let id = format!("<{}@{}>", uuid::Uuid::new_v4(), sender.email.domain());
    let mut builder = Message::builder()
        .message_id(Some(id))
        .from(sender)
        .subject(&subject);
    for list in ["Получатели", "Копии", "СлепыеКопии", "ОбратныйАдрес"]
    {
        for address in message.items(list) {
            builder = match (list, mailbox(&address)?) {
                ("Получатели", mailbox) => builder.to(mailbox),
                ("Копии", mailbox) => builder.cc(mailbox),
                ("СлепыеКопии", mailbox) => builder.bcc(mailbox),
                (_, mailbox) => builder.reply_to(mailbox),
            };
        }
    }
    let texts = message.items("Тексты");
    let built = match &texts[..] {
        [] => builder.singlepart(SinglePart::plain(String::new())),
        [only] => builder.singlepart(body(only)?),
        [first, others @ ..] => {
            let mut all = MultiPart::alternative().singlepart(body(first)?);
            for text in others {
                all = all.singlepart(body(text)?);
            }
            builder.multipart(all)
        }
    };
    let built = built.map_err(|cause| match cause {
        lettre::error::Error::MissingTo => Error::new("У письма нет получателей"),
        cause => Error::new(format!("Письмо не составлено: {cause}")),
    })?;
    let words = |text| string(&part(text, "Текст", "Text"));
    let letter = Letter {
        from,
        to: Vec::from_iter(built.envelope().to().iter().map(ToString::to_string)),
        subject,
        text: texts.first().map(words).unwrap_or_default(),
    };
    Ok((built, letter))
}
