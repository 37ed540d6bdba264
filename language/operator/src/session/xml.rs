//! `ЧтениеXML`. It expands no entities but XML's own five, and a document that is cut short is an error.

use std::cell::RefCell;
use std::collections::VecDeque;

use bsl::{Args, Charge, Error, Name, Object, Result, Value};
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::method;
use crate::spelled;

const NODE_TYPES: [&str; 4] = [
    "Ничего None",
    "НачалоЭлемента StartElement",
    "КонецЭлемента EndElement",
    "Текст Text",
];

/// `ТипУзлаXML`
pub(super) struct NodeTypes;

impl Object for NodeTypes {
    fn type_name(&self) -> &str {
        "ПеречислениеТипУзлаXML"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        spelled(name.as_str(), &NODE_TYPES).map(|name| Value::object(NodeType(name)))
    }
}

struct NodeType(&'static str);

impl Object for NodeType {
    fn type_name(&self) -> &str {
        "ТипУзлаXML"
    }

    fn present(&self) -> String {
        self.0.to_owned()
    }

    fn identity(&self) -> Option<&str> {
        Some(self.0)
    }
}

#[derive(Default)]
enum Node {
    #[default]
    Nothing,
    Start(String, Vec<(String, String)>),
    End(String),
    Text(String),
}

type Failure = Box<dyn std::error::Error>;

fn start(element: &BytesStart<'_>) -> Result<Node, Failure> {
    let mut attributes = Vec::new();
    for attribute in element.attributes() {
        let attribute = attribute?;
        attributes.push((
            attribute.key.to_string(),
            attribute
                .normalized_value(XmlVersion::Implicit1_0)?
                .into_owned(),
        ));
    }
    Ok(Node::Start(element.local_name().to_string(), attributes))
}

fn parse(document: &str, nodes: &mut VecDeque<Node>, charge: &Charge) -> Result<(), Failure> {
    let mut reader = quick_xml::Reader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let (mut text, mut depth) = (String::new(), 0_usize);
    loop {
        let node = match reader.read_event()? {
            Event::Start(element) => Some(start(&element)?),
            Event::End(element) => Some(Node::End(element.local_name().to_string())),
            Event::Eof => None,
            other => {
                match other {
                    Event::Text(part) => text += &part.xml10_content(),
                    Event::CData(part) => text += &part.xml10_content(),
                    Event::GeneralRef(name) => {
                        text +=
                            &quick_xml::escape::unescape(&format!("&{};", name.xml10_content()))?
                    }
                    _ => {}
                }
                continue;
            }
        };
        match std::mem::take(&mut text) {
            text if text.trim().is_empty() => {}
            _ if depth == 0 => return Err("текст вне корневого элемента".into()),
            text => nodes.push_back(Node::Text(text)),
        }
        match node {
            Some(Node::Start(..)) => depth += 1,
            Some(_) => depth = depth.saturating_sub(1),
            None if depth > 0 || nodes.is_empty() => return Err("документ оборван".into()),
            None => return Ok(()),
        }
        nodes.extend(node);
        charge.add(4 * size_of::<Node>());
        Charge::check(0).map_err(|error| error.message().to_owned())?;
    }
}

#[derive(Default)]
struct State {
    current: Node,
    ahead: VecDeque<Node>,
    /// Raised when the reading comes to it.
    fault: Option<String>,
    _charge: Charge,
}

#[derive(Default)]
pub(super) struct Reader(RefCell<State>);

impl Object for Reader {
    fn type_name(&self) -> &str {
        "ЧтениеXML"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        let state = self.0.borrow();
        let (node_type, element, text) = match &state.current {
            Node::Nothing => ("Ничего", "", ""),
            Node::Start(element, _) => ("НачалоЭлемента", &**element, ""),
            Node::End(element) => ("КонецЭлемента", &**element, ""),
            Node::Text(text) => ("Текст", "#text", &**text),
        };
        Some(
            match spelled(
                name.as_str(),
                &[
                    "ТипУзла NodeType",
                    "Имя Name ЛокальноеИмя LocalName",
                    "Значение Value",
                ],
            )? {
                "ТипУзла" => Value::object(NodeType(node_type)),
                "Имя" => element.into(),
                _ => text.into(),
            },
        )
    }

    fn call(&self, name: &Name, args: &mut Args<'_>) -> Result<Value> {
        let mut state = self.0.borrow_mut();
        match method(
            name,
            &[
                "Прочитать Read",
                "ЗначениеАтрибута AttributeValue ПолучитьАтрибут GetAttribute",
                "УстановитьСтроку SetString",
                "Закрыть Close",
            ],
        )? {
            "Прочитать" => {
                let [] = args.take(0)?;
                state.current = state.ahead.pop_front().unwrap_or_default();
                match (&state.current, &state.fault) {
                    (Node::Nothing, Some(fault)) => {
                        Err(Error::new(format!("Ошибка разбора XML: {fault}")))
                    }
                    (node, _) => Ok((!matches!(node, Node::Nothing)).into()),
                }
            }
            "ЗначениеАтрибута" => {
                let wanted = args.take::<1>(1)?[0].to_string();
                let Node::Start(_, attributes) = &state.current else {
                    return Ok(Value::Undefined);
                };
                Ok(attributes
                    .iter()
                    .find(|(name, _)| *name == wanted)
                    .map(|(_, value)| value.as_str().into())
                    .unwrap_or_default())
            }
            "УстановитьСтроку" => {
                let document = args.take::<1>(1)?[0].to_text();
                let (mut ahead, charge) = (VecDeque::new(), Charge::new(document.len()));
                let fault = parse(document.trim_start_matches('\u{feff}'), &mut ahead, &charge)
                    .err()
                    .map(|fault| fault.to_string());
                *state = State {
                    current: Node::Nothing,
                    ahead,
                    fault,
                    _charge: charge,
                };
                Ok(Value::Undefined)
            }
            _ => {
                *state = State::default();
                args.take(0).map(|[]| Value::Undefined)
            }
        }
    }
}
