//! Statements.

use super::lexer::{Keyword, Kind, keyword_names};
use super::parser::Parser;
use super::{Expr, ExprKind, Statement, StatementKind, Step};
use crate::Result;

impl Parser<'_> {
    fn at_block_end(&self) -> bool {
        use Keyword::{
            ElsIf, Else, EndDo, EndFunction, EndIf, EndProcedure, EndTry, Except, Function,
            Procedure,
        };
        matches!(
            self.peek(),
            Kind::End
                | Kind::Sign("&")
                | Kind::Keyword(
                    ElsIf
                        | Else
                        | EndIf
                        | EndDo
                        | Except
                        | EndTry
                        | EndProcedure
                        | EndFunction
                        | Procedure
                        | Function
                )
        )
    }

    fn at_statement_end(&self) -> bool {
        *self.peek() == Kind::Sign(";") || self.at_block_end()
    }

    fn block(&mut self) -> Result<Vec<Statement>> {
        self.nested(|parser| {
            let mut statements = Vec::new();
            while !parser.at_block_end() {
                if !parser.sign(";") {
                    statements.push(parser.statement()?);
                }
            }
            Ok(statements)
        })
    }

    pub fn block_until(&mut self, end: Keyword) -> Result<Vec<Statement>> {
        let statements = self.block()?;
        self.expect_keyword(end)?;
        Ok(statements)
    }

    pub fn statement(&mut self) -> Result<Statement> {
        let at = self.at();
        if self.sign("~") {
            let label = self.name()?;
            self.expect_sign(":")?;
            return Ok(Statement {
                at,
                kind: StatementKind::Label(label),
            });
        }
        let kind = match *self.peek() {
            Kind::Keyword(Keyword::Var) => self.variables().map(|names| {
                StatementKind::Declare(names.into_iter().map(|(name, _)| name).collect())
            }),
            Kind::Keyword(Keyword::If) => self.conditional(),
            Kind::Keyword(Keyword::For) => self.for_loop(),
            Kind::Keyword(Keyword::While) => self.while_loop(),
            Kind::Keyword(Keyword::Try) => self.attempt(),
            Kind::Keyword(keyword) => self.jump(keyword),
            _ => self.simple(),
        }?;
        if !self.at_statement_end() {
            return Err(self.expected("«;»"));
        }
        Ok(Statement { at, kind })
    }

    fn conditional(&mut self) -> Result<StatementKind> {
        self.advance();
        let mut branches = Vec::new();
        while branches.is_empty() || self.keyword(Keyword::ElsIf) {
            let condition = self.expression()?;
            self.expect_keyword(Keyword::Then)?;
            branches.push((condition, self.block()?));
        }
        let otherwise = if self.keyword(Keyword::Else) {
            self.block()?
        } else {
            Vec::new()
        };
        self.expect_keyword(Keyword::EndIf)?;
        Ok(StatementKind::If(branches, otherwise))
    }

    fn loop_body(&mut self) -> Result<Vec<Statement>> {
        self.expect_keyword(Keyword::Do)?;
        self.block_until(Keyword::EndDo)
    }

    fn while_loop(&mut self) -> Result<StatementKind> {
        self.advance();
        Ok(StatementKind::While(self.expression()?, self.loop_body()?))
    }

    fn for_loop(&mut self) -> Result<StatementKind> {
        self.advance();
        let (each, variable) = (self.keyword(Keyword::Each), self.name()?);
        if each {
            self.expect_keyword(Keyword::In)?;
            return Ok(StatementKind::ForEach(
                variable,
                self.expression()?,
                self.loop_body()?,
            ));
        }
        self.expect_sign("=")?;
        let first = self.expression()?;
        self.expect_keyword(Keyword::To)?;
        Ok(StatementKind::For(
            variable,
            first,
            self.expression()?,
            self.loop_body()?,
        ))
    }

    fn attempt(&mut self) -> Result<StatementKind> {
        self.advance();
        Ok(StatementKind::Try(
            self.block_until(Keyword::Except)?,
            self.block_until(Keyword::EndTry)?,
        ))
    }

    fn optional_expression(&mut self) -> Result<Option<Expr>> {
        if self.at_statement_end() {
            Ok(None)
        } else {
            self.expression().map(Some)
        }
    }

    fn jump(&mut self, keyword: Keyword) -> Result<StatementKind> {
        let at = self.at();
        self.advance();
        Ok(match keyword {
            Keyword::Return => StatementKind::Return(self.optional_expression()?),
            Keyword::Break => StatementKind::Break,
            Keyword::Continue => StatementKind::Continue,
            Keyword::Goto => {
                self.expect_sign("~")?;
                StatementKind::Goto(self.name()?)
            }
            // The long form also has a category, a code and details; only the text is kept.
            Keyword::Raise if self.sees_several_arguments() => {
                self.advance();
                StatementKind::Raise(self.arguments()?.into_iter().next().flatten())
            }
            Keyword::Raise => StatementKind::Raise(self.optional_expression()?),
            _ => {
                return Err(self.error_at(
                    at,
                    format!("Ключевое слово {} здесь неуместно", keyword.name()),
                ));
            }
        })
    }

    fn sees_several_arguments(&self) -> bool {
        let mut depth = 0;
        for ahead in 0.. {
            match self.ahead(ahead) {
                Kind::Sign("(") => depth += 1,
                Kind::Sign(")") => depth -= 1,
                Kind::Sign(",") if depth == 1 => return true,
                Kind::End => break,
                _ => {}
            }
            if depth <= 0 {
                break;
            }
        }
        false
    }

    fn simple(&mut self) -> Result<StatementKind> {
        if matches!(self.ahead(1), Kind::Word(_) | Kind::Text(_)) {
            let elsewhere = [
                ("Выполнить", ["выполнить", "execute"]),
                ("Ждать", ["ждать", "await"]),
                ("ДобавитьОбработчик", ["добавитьобработчик", "addhandler"]),
                ("УдалитьОбработчик", ["удалитьобработчик", "removehandler"]),
            ];
            if let Some((name, _)) = elsewhere.iter().find(|(_, words)| self.sees_word(words)) {
                self.advance();
                self.expression()?;
                if self.sign(",") {
                    self.expression()?;
                }
                return Ok(StatementKind::Unsupported(name));
            }
        }
        let target = self.access()?;
        let (assignable, callable) = match &target.kind {
            ExprKind::Variable(_) => (true, false),
            ExprKind::Call(..) => (false, true),
            ExprKind::Access(_, steps) => {
                let is_call = matches!(steps.last(), Some(Step::Method(..)));
                (!is_call, is_call)
            }
            _ => (false, false),
        };
        if assignable && self.sign("=") {
            return Ok(StatementKind::Assign(target, self.expression()?));
        }
        if callable {
            return Ok(StatementKind::Call(target));
        }
        let error = self.error_at(
            target.at,
            "Неопознанный оператор: ожидается присваивание или вызов",
        );
        let ExprKind::Variable(word) = &target.kind else {
            return Err(error);
        };
        Err(error.suggest(
            word.as_str(),
            keyword_names().flat_map(|names| names.split(' ')),
        ))
    }
}
