//! Parsing into a flat list of nodes, which keeps a large index small in memory.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag};
use wording::{Message, message};

use super::scalar::{Scalar, resolve};
use super::{Error, MAX_ALIAS_BYTES, MAX_ANCHORS, MAX_DEPTH, MAX_NODES};

/// What one expanded node is taken to cost, beside its text.
const NODE_BYTES: usize = 64;
const MAX_REREAD_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    /// A scalar whose type depends on how it looks.
    Plain,
    /// A scalar that is text however it looks.
    Text,
    List,
    Map,
    Alias,
}

/// For a scalar, `start..end` is its text in the pool. For a list or map, `end` is the slot after
/// its last descendant. For an alias, `start` is the slot that it repeats.
#[derive(Debug, Clone, Copy)]
struct Slot {
    kind: Kind,
    line: u32,
    start: u32,
    end: u32,
}

/// The size of a node with its aliases expanded.
#[derive(Clone, Copy)]
struct Extent {
    slot: usize,
    bytes: usize,
    height: usize,
}

/// A parsed text: any number of documents.
#[derive(Debug)]
pub struct Stream {
    slots: Vec<Slot>,
    pool: String,
    roots: Vec<usize>,
}

impl Stream {
    /// Parses a text, checking its syntax and the limits.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self::parse_draining(text, None, &|_, _| ())?.0)
    }

    /// The same for a text with one large map under the top-level key `large`. Each key and value
    /// of that map is `read` as soon as it is parsed, and is not kept. From the first anchor or
    /// merge on they stay in the stream, since later ones may refer to them.
    pub fn parse_draining<T>(
        text: &str,
        large: Option<&str>,
        read: &dyn Fn(Node, Node) -> T,
    ) -> Result<(Self, Vec<T>), Error> {
        // kubectl takes the bare dash of `[tar, -f, -]`, which the parser does not: each is put
        // in quotes when the parser stops at it.
        let mut text = Cow::Borrowed(text.strip_prefix('\u{feff}').unwrap_or(text));
        let mut reread = 0;
        loop {
            let mut dash = None;
            let outcome = Self::parse_once(&text, &mut dash, large, read);
            match dash.and_then(|position| text.char_indices().nth(position)) {
                Some((at, '-')) if reread < MAX_REREAD_BYTES => {
                    reread += at;
                    text.to_mut().replace_range(at..=at, "'-'");
                }
                _ => return outcome,
            }
        }
    }

    fn parse_once<T>(
        text: &str,
        dash: &mut Option<usize>,
        large: Option<&str>,
        read: &dyn Fn(Node, Node) -> T,
    ) -> Result<(Self, Vec<T>), Error> {
        if text.len() > 1 << 30 {
            return Err(Error::at(1, message!("yaml-too-large")));
        }
        // Slot 0 is the null that an empty text stands for.
        let null = Slot {
            kind: Kind::Plain,
            line: 1,
            start: 0,
            end: 0,
        };
        let mut stream = Self {
            slots: vec![null],
            pool: String::new(),
            roots: Vec::new(),
        };
        let options = granit_parser::options! { block_scalar_eof_without_line_feed: true, emit_comments: false };
        let mut open: Vec<(usize, Extent)> = Vec::new();
        let mut anchors: HashMap<usize, Extent> = HashMap::new();
        let (mut expanded, max_nodes) = (0, (text.len() / 5).clamp(1_000_000, MAX_NODES));
        let (mut drained, mut drained_nodes) = (Vec::new(), 0);
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|e| {
                if matches!(e.kind(), ErrorKind::PlainScalarStartsWithDashFlowIndicator) {
                    *dash = Some(e.marker().index());
                }
                syntax_error(text, e.marker().line(), syntax_problem(&e))
            })?;
            let (line, slot) = (span.start.line(), stream.slots.len());
            if slot + drained_nodes > max_nodes {
                return Err(Error::at(line, message!("yaml-too-many-values", max_nodes)));
            }
            let too_deep = || Error::at(line, message!("yaml-too-deep", limit = MAX_DEPTH));
            let mut push = |kind, start: usize, end: usize| {
                stream.slots.push(Slot {
                    kind,
                    line: line as u32,
                    start: start as u32,
                    end: end as u32,
                });
            };
            let (anchor, extent) = match event {
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let start = stream.pool.len();
                    let kind = store(&mut stream.pool, &value, style, tag.as_deref())
                        .map_err(|e| Error::at(line, e))?;
                    push(kind, start, stream.pool.len());
                    (
                        anchor_id,
                        Extent {
                            slot,
                            bytes: NODE_BYTES + value.len(),
                            height: 0,
                        },
                    )
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    if open.len() == MAX_DEPTH {
                        return Err(too_deep());
                    }
                    let is_map = matches!(event, Event::MappingStart { .. });
                    push(if is_map { Kind::Map } else { Kind::List }, 0, 0);
                    open.push((
                        anchor_id,
                        Extent {
                            slot,
                            bytes: NODE_BYTES,
                            height: 1,
                        },
                    ));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let Some((anchor, extent)) = open.pop() else {
                        continue;
                    };
                    stream.slots[extent.slot].end = slot as u32;
                    (anchor, extent)
                }
                Event::Alias { anchor_id, .. } => {
                    let target = *anchors
                        .get(&anchor_id)
                        .ok_or_else(|| Error::at(line, message!("yaml-alias-in-anchor")))?;
                    expanded += target.bytes;
                    if expanded > MAX_ALIAS_BYTES {
                        let limit = MAX_ALIAS_BYTES >> 20;
                        return Err(Error::at(line, message!("yaml-aliases-too-large", limit)));
                    }
                    if open.len() + target.height > MAX_DEPTH {
                        return Err(too_deep());
                    }
                    push(Kind::Alias, target.slot, 0);
                    (0, Extent { slot, ..target })
                }
                _ => continue,
            };
            if anchor != 0 {
                if anchors.len() == MAX_ANCHORS {
                    return Err(Error::at(
                        line,
                        message!("yaml-too-many-anchors", limit = MAX_ANCHORS),
                    ));
                }
                anchors.insert(anchor, extent);
            }
            match open.last_mut() {
                Some((_, parent)) => {
                    parent.bytes += extent.bytes;
                    parent.height = parent.height.max(extent.height + 1);
                }
                None => stream.roots.push(extent.slot),
            }
            if let (Some(large), [(0, _), (0, map)], true) = (large, &open[..], anchors.is_empty())
                && stream.is_first_value(extent.slot, map.slot, large)
            {
                let key = map.slot + 1;
                drained.push(read(stream.node(key), stream.node(extent.slot)));
                drained_nodes += stream.slots.len() - key;
                stream.pool.truncate(stream.slots[key].start as usize);
                stream.slots.truncate(key);
            }
        }
        Ok((stream, drained))
    }

    /// Whether `slot` is the first value of `map`, under an ordinary key, and `map` has this name.
    fn is_first_value(&self, slot: usize, map: usize, name: &str) -> bool {
        slot == map + 2
            && self.slots[map].kind == Kind::Map
            && self.node(map - 1).text() == Some(name)
            && self.node(map + 1).text().is_some_and(|key| key != "<<")
    }

    /// The documents that are not empty, in order.
    pub fn documents(&self) -> impl Iterator<Item = Node<'_>> {
        self.roots
            .iter()
            .map(|&slot| self.node(slot))
            .filter(|node| !node.is_null())
    }

    /// The only document, or `null` if there is none. A second one is an error.
    pub fn only(&self) -> Result<Node<'_>, Error> {
        let mut documents = self.documents();
        let first = documents.next().unwrap_or(self.node(0));
        match documents.next() {
            Some(second) => Err(second.error(message!("yaml-second-document"))),
            None => Ok(first),
        }
    }

    fn node(&self, slot: usize) -> Node<'_> {
        let Slot { kind, start, .. } = self.slots[slot];
        Node {
            stream: self,
            slot: if kind == Kind::Alias {
                start as usize
            } else {
                slot
            },
        }
    }
}

/// English keeps the parser's words; Russian explains the slips that people make.
fn syntax_problem(error: &ScanError) -> Message {
    use ErrorKind as E;
    let kind = match error.kind() {
        E::UnclosedQuotedScalar | E::DocumentIndicatorInQuotedScalar => "quote",
        E::InvalidTrailingSingleQuotedScalar | E::InvalidTrailingDoubleQuotedScalar => "trailing",
        E::UnknownQuotedScalarEscape | E::InvalidQuotedScalarHexEscape => "backslash",
        E::MappingValueNotAllowed | E::InvalidColonPlacement => "colon",
        E::SimpleKeyExpected | E::InvalidMappingValueWhitespace => "key",
        E::UnknownAnchor | E::MissingAnchorOrAliasName => "anchor",
        E::TabNotAllowed | E::TabInBlockIndentation | E::TabInIndentation => "tab",
        E::TabInPlainScalar | E::TabAtBlockScalarStart => "tab",
        E::InvalidIndentation | E::InvalidBlockScalarIndent => "indent",
        E::ExpectedBlockMappingKey | E::ExpectedBlockSequenceEntry => "indent",
        E::BlockSequenceEntryNotAllowed | E::InvalidQuotedScalarIndent => "indent",
        E::UnclosedFlowCollection { .. } | E::MismatchedFlowCollectionEnd { .. } => "bracket",
        E::ExpectedFlowMappingSeparator | E::ExpectedFlowSequenceSeparator => "bracket",
        E::MisplacedFlowCollectionEnd => "bracket",
        _ => "other",
    };
    message!("yaml-syntax", kind, words = error.info().to_string())
}

/// The start of a text, in quotes.
pub(super) fn excerpt(text: &str) -> String {
    format!("{:?}", String::from_iter(text.chars().take(60)))
}

/// A no-break space, as copied from a web page, cannot be seen, and often shows a line later.
fn syntax_error(text: &str, line: usize, problem: Message) -> Error {
    let mut nearby = (1..)
        .zip(text.lines())
        .take(line)
        .skip(line.saturating_sub(2));
    match nearby.find(|(_, text)| text.contains('\u{a0}')) {
        Some((at, _)) => Error::at(line, message!("yaml-no-break-space", problem, at)),
        None => Error::at(line, problem),
    }
}

fn store(
    pool: &mut String,
    value: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
) -> Result<Kind, Message> {
    let kind = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if matches!(style, ScalarStyle::Plain { .. }) => Kind::Plain,
        Some(Some(tag)) if tag == "binary" => {
            let packed: String = value.split_whitespace().collect();
            let bytes = base64::engine::general_purpose::STANDARD
                .decode(packed)
                .map_err(|_| message!("yaml-not-base64"))?;
            pool.push_str(&String::from_utf8_lossy(&bytes));
            return Ok(Kind::Text);
        }
        Some(Some(tag)) => match (&*tag, resolve(value)) {
            ("null", Scalar::Null)
            | ("bool", Scalar::Bool(_))
            | ("int" | "float", Scalar::Int(_) | Scalar::Uint(_))
            | ("float", Scalar::Float(_))
            | ("merge", _) => Kind::Plain,
            ("null" | "bool" | "int" | "float", _) => {
                return Err(message!(
                    "yaml-wrong-tag",
                    value = format!("{value:?}"),
                    tag
                ));
            }
            _ => Kind::Text,
        },
        _ => Kind::Text,
    };
    pool.push_str(value);
    Ok(kind)
}

/// One value of a [`Stream`], which knows its line.
#[derive(Debug, Clone, Copy)]
pub struct Node<'a> {
    stream: &'a Stream,
    slot: usize,
}

impl<'a> Node<'a> {
    fn slot(self) -> Slot {
        self.stream.slots[self.slot]
    }

    /// The line where the value begins, from 1.
    pub fn line(self) -> usize {
        self.slot().line as usize
    }

    /// An error at this value's line.
    pub fn error(self, message: Message) -> Error {
        Error::at(self.line(), message)
    }

    /// A scalar as it was typed, whatever its type. `None` for a list or map.
    pub fn text(self) -> Option<&'a str> {
        let Slot {
            kind, start, end, ..
        } = self.slot();
        matches!(kind, Kind::Plain | Kind::Text)
            .then(|| &self.stream.pool[start as usize..end as usize])
    }

    /// The value under a key, if this is a map that has it.
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        let entries = self.entries().ok()?;
        entries
            .into_iter()
            .rev()
            .find(|(name, _)| name.text() == Some(key))
            .map(|(_, value)| value)
    }

    /// The items of a list. `null` is an empty list.
    pub fn items(self) -> Result<impl Iterator<Item = Node<'a>>, Error> {
        if self.is_list() || self.is_null() {
            Ok(self.children())
        } else {
            Err(self.unexpected(message!("yaml-list")))
        }
    }

    /// The keys and values of a map in order, with `<<` merged in. `null` is an empty map.
    pub fn entries(self) -> Result<Vec<(Node<'a>, Node<'a>)>, Error> {
        if self.slot().kind != Kind::Map && !self.is_null() {
            return Err(self.unexpected(message!("yaml-map")));
        }
        let (mut own, mut merged) = (Vec::new(), Vec::new());
        let mut children = self.children();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            match key.text() {
                None => return Err(key.unexpected(message!("yaml-text-key"))),
                Some("<<") if key.slot().kind == Kind::Plain && value.is_list() => {
                    for map in value.children() {
                        merged.extend(map.entries()?);
                    }
                }
                Some("<<") if key.slot().kind == Kind::Plain => merged.extend(value.entries()?),
                Some(_) => own.push((key, value)),
            }
        }
        if !merged.is_empty() {
            let mut seen: std::collections::HashSet<_> =
                own.iter().map(|(key, _)| key.text()).collect();
            own.extend(
                merged
                    .into_iter()
                    .filter(|(key, _)| seen.insert(key.text())),
            );
        }
        Ok(own)
    }

    pub(super) fn scalar(self) -> Option<Scalar> {
        self.text().map(|text| {
            if self.slot().kind == Kind::Plain {
                resolve(text)
            } else {
                Scalar::Text
            }
        })
    }

    pub(super) fn is_null(self) -> bool {
        self.slot().kind == Kind::Plain
            && matches!(self.text(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    pub(super) fn is_list(self) -> bool {
        self.slot().kind == Kind::List
    }

    pub(super) fn unexpected(self, wanted: Message) -> Error {
        let found = match self.text() {
            Some(text) => Message::verbatim(excerpt(text)),
            None if self.is_list() => message!("yaml-list"),
            None => message!("yaml-map"),
        };
        self.error(message!("yaml-expected", wanted, found))
    }

    fn children(self) -> impl Iterator<Item = Node<'a>> {
        let end = if self.text().is_some() {
            0
        } else {
            self.slot().end as usize
        };
        let mut next = self.slot + 1;
        std::iter::from_fn(move || {
            let current = (next < end).then_some(next)?;
            let slot = self.stream.slots[current];
            next = if matches!(slot.kind, Kind::List | Kind::Map) {
                slot.end as usize
            } else {
                current + 1
            };
            Some(self.stream.node(current))
        })
    }
}
