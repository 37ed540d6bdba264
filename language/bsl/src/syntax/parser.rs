//! Walking along tokens, and the outline of a module.

use super::lexer::{Keyword, Kind, Token};
use super::{Annotation, Literal, Module, Parameter, Routine};
use crate::{Error, Name, Place, Result, Source, fold};

/// How deeply blocks and brackets may nest.
pub(super) const MAX_NESTING: usize = 100;

pub(super) struct Parser<'a> {
    source: &'a Source,
    module: u32,
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Source, module: u32, tokens: Vec<Token<'a>>) -> Self {
        Self {
            source,
            module,
            tokens,
            position: 0,
            depth: 0,
        }
    }

    pub fn ahead(&self, count: usize) -> &Kind<'a> {
        self.tokens
            .get(self.position + count)
            .map_or(&Kind::End, |token| &token.kind)
    }

    pub fn peek(&self) -> &Kind<'a> {
        self.ahead(0)
    }

    pub fn at(&self) -> u32 {
        self.tokens[self.position].at
    }

    pub fn advance(&mut self) {
        self.position = (self.position + 1).min(self.tokens.len() - 1);
    }

    fn eat(&mut self, kind: &Kind<'_>) -> bool {
        let found = self.peek() == kind;
        if found {
            self.advance();
        }
        found
    }

    pub fn sign(&mut self, sign: &'static str) -> bool {
        self.eat(&Kind::Sign(sign))
    }

    pub fn keyword(&mut self, keyword: Keyword) -> bool {
        self.eat(&Kind::Keyword(keyword))
    }

    /// Whether the next token is one of these words, which are keywords only where they are asked for.
    pub fn sees_word(&self, words: &[&str]) -> bool {
        matches!(self.peek(), Kind::Word(word) if words.iter().any(|known| known.len() == word.len() && *known == fold(word)))
    }

    pub fn error_at(&self, at: u32, message: impl Into<String>) -> Error {
        Error::new(message).at(self.source, at)
    }

    /// The error for a missing token. If the next one is on another line, it points past the last one.
    pub fn expected(&self, what: &str) -> Error {
        let previous = self.tokens[..self.position]
            .last()
            .map_or(self.at(), |token| token.end);
        let new_line = self.source.text()[previous as usize..self.at() as usize].contains('\n');
        self.error_at(
            if new_line { previous } else { self.at() },
            format!("Ожидается {what}"),
        )
    }

    pub fn expect_sign(&mut self, sign: &'static str) -> Result<()> {
        if self.sign(sign) {
            Ok(())
        } else {
            Err(self.expected(&format!("«{sign}»")))
        }
    }

    pub fn expect_keyword(&mut self, keyword: Keyword) -> Result<()> {
        if self.keyword(keyword) {
            Ok(())
        } else {
            Err(self.expected(&format!("ключевое слово {}", keyword.name())))
        }
    }

    fn placed(&self, text: &str) -> Name {
        Name::placed(
            text,
            Some(Place {
                module: self.module,
                offset: self.at(),
            }),
        )
    }

    pub fn name(&mut self) -> Result<Name> {
        let name = match self.peek() {
            Kind::Word(word) => self.placed(word),
            Kind::Keyword(keyword) => {
                return Err(self.expected(&format!("имя, а {} — ключевое слово", keyword.name())));
            }
            _ => return Err(self.expected("имя")),
        };
        self.advance();
        Ok(name)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(
                Error::limit(format!("Превышен предел вложенности: {MAX_NESTING}"))
                    .at(self.source, self.at()),
            );
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items between commas, after an opening bracket and up to the closing one.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.sign(")") {
            if !items.is_empty() && !self.sign(",") {
                return Err(self.expected("«)» или «,»"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn literal(&mut self) -> Option<Literal> {
        let literal = match self.peek() {
            Kind::Number(digits) => Literal::Number((*digits).to_owned()),
            Kind::Text(text) => Literal::Text(self.placed(text)),
            Kind::Date(date) => Literal::Date(*date),
            Kind::Keyword(Keyword::True) => Literal::Bool(true),
            Kind::Keyword(Keyword::False) => Literal::Bool(false),
            Kind::Keyword(Keyword::Undefined) => Literal::Undefined,
            Kind::Keyword(Keyword::Null) => Literal::Null,
            _ => return None,
        };
        self.advance();
        Some(literal)
    }

    fn constant(&mut self) -> Result<Literal> {
        let negative = !self.sign("+") && self.sign("-");
        match self.literal() {
            Some(Literal::Number(digits)) if negative => Ok(Literal::Number(format!("-{digits}"))),
            Some(literal) if !negative => Ok(literal),
            _ => {
                Err(self.expected("константа: число, строка, дата, Истина, Ложь или Неопределено"))
            }
        }
    }

    pub fn module(mut self) -> Result<Module> {
        let mut module = Module::default();
        loop {
            let annotations = self.annotations()?;
            if self.sees_word(&["асинх", "async"]) && matches!(self.ahead(1), Kind::Keyword(_))
            {
                self.advance();
            }
            match self.peek() {
                Kind::Keyword(Keyword::Procedure | Keyword::Function) => {
                    module.routines.push(self.routine(annotations)?)
                }
                Kind::Keyword(Keyword::Var) => module.variables.extend(self.variables()?),
                _ if !annotations.is_empty() => {
                    return Err(self.expected("процедура, функция или Перем после аннотации"));
                }
                Kind::End => return Ok(module),
                Kind::Sign(";") => self.advance(),
                _ => module.body.push(self.statement()?),
            }
        }
    }

    /// `Перем А, Б Экспорт`: each name and whether it is exported.
    pub fn variables(&mut self) -> Result<Vec<(Name, bool)>> {
        self.advance();
        let mut variables = vec![(self.name()?, self.keyword(Keyword::Export))];
        while self.sign(",") {
            variables.push((self.name()?, self.keyword(Keyword::Export)));
        }
        Ok(variables)
    }

    fn annotations(&mut self) -> Result<Vec<Annotation>> {
        let mut annotations = Vec::new();
        while self.sign("&") {
            let name = self.name()?;
            let arguments = if self.sign("(") {
                self.list(Self::annotation_argument)?
            } else {
                Vec::new()
            };
            annotations.push(Annotation { name, arguments });
        }
        Ok(annotations)
    }

    fn annotation_argument(&mut self) -> Result<(Option<Name>, Literal)> {
        if !matches!(self.peek(), Kind::Word(_)) {
            return Ok((None, self.constant()?));
        }
        let name = self.name()?;
        Ok((
            Some(name),
            if self.sign("=") {
                self.constant()?
            } else {
                Literal::Undefined
            },
        ))
    }

    fn routine(&mut self, annotations: Vec<Annotation>) -> Result<Routine> {
        let is_function = !self.keyword(Keyword::Procedure) && self.keyword(Keyword::Function);
        let name = self.name()?;
        self.expect_sign("(")?;
        let parameters = self.list(|parser| {
            parser.annotations()?;
            let (by_value, name) = (parser.keyword(Keyword::Val), parser.name()?);
            let default = if parser.sign("=") {
                parser.constant()?
            } else {
                Literal::Undefined
            };
            Ok(Parameter {
                name,
                by_value,
                default,
            })
        })?;
        let exported = self.keyword(Keyword::Export);
        let body = self.block_until(if is_function {
            Keyword::EndFunction
        } else {
            Keyword::EndProcedure
        })?;
        Ok(Routine {
            name,
            is_function,
            exported,
            annotations,
            parameters,
            body,
        })
    }
}
