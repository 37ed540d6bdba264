//! Expressions.

use super::lexer::{Keyword, Kind};
use super::parser::Parser;
use super::{Arguments, Arithmetic, Comparison, Expr, ExprKind, Operator, Step};
use crate::Result;

/// How tightly operators bind, loosest first.
const OR: u8 = 0;
const AND: u8 = 1;
const COMPARISON: u8 = 2;
const SUM: u8 = 3;
const PRODUCT: u8 = 4;
const SIGN: u8 = 5;

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.binding(OR))
    }

    fn operator(&self) -> Option<(u8, Operator)> {
        let Kind::Sign(sign) = self.peek() else {
            return None;
        };
        Some(match *sign {
            "=" => (COMPARISON, Operator::Comparison(Comparison::Equal)),
            "<>" => (COMPARISON, Operator::Comparison(Comparison::Unequal)),
            "<" => (COMPARISON, Operator::Comparison(Comparison::Less)),
            "<=" => (COMPARISON, Operator::Comparison(Comparison::AtMost)),
            ">" => (COMPARISON, Operator::Comparison(Comparison::Greater)),
            ">=" => (COMPARISON, Operator::Comparison(Comparison::AtLeast)),
            "+" => (SUM, Operator::Arithmetic(Arithmetic::Add)),
            "-" => (SUM, Operator::Arithmetic(Arithmetic::Subtract)),
            "*" => (PRODUCT, Operator::Arithmetic(Arithmetic::Multiply)),
            "/" => (PRODUCT, Operator::Arithmetic(Arithmetic::Divide)),
            "%" => (PRODUCT, Operator::Arithmetic(Arithmetic::Remainder)),
            _ => return None,
        })
    }

    /// An expression of the operators that bind at least as tightly as `least`.
    fn binding(&mut self, least: u8) -> Result<Expr> {
        let at = self.at();
        let mut left = self.unary()?;
        let mut rest = Vec::new();
        while let Some((level, operator)) = self.operator().filter(|(level, _)| *level >= least) {
            let at = self.at();
            self.advance();
            rest.push((operator, at, self.binding(level + 1)?));
        }
        if !rest.is_empty() {
            left = Expr {
                at,
                kind: ExprKind::Operations(Box::new(left), rest),
            };
        }
        for (level, keyword) in [(AND, Keyword::And), (OR, Keyword::Or)] {
            if level >= least && *self.peek() == Kind::Keyword(keyword) {
                let mut operands = vec![left];
                while self.keyword(keyword) {
                    operands.push(self.binding(level + 1)?);
                }
                left = Expr {
                    at,
                    kind: ExprKind::Logical {
                        stop_at: level == OR,
                        operands,
                    },
                };
            }
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        let at = self.at();
        let kind = if self.keyword(Keyword::Not) {
            ExprKind::Not(Box::new(self.nested(|parser| parser.binding(COMPARISON))?))
        } else if let Kind::Sign(sign @ ("-" | "+")) = *self.peek() {
            self.advance();
            ExprKind::Sign {
                negative: sign == "-",
                operand: Box::new(self.nested(|parser| parser.binding(SIGN))?),
            }
        } else if self.sees_word(&["ждать", "await"]) && matches!(self.ahead(1), Kind::Word(_))
        {
            self.advance();
            self.access()?;
            ExprKind::Unsupported("Ждать")
        } else {
            return self.access();
        };
        Ok(Expr { at, kind })
    }

    pub fn access(&mut self) -> Result<Expr> {
        let base = self.primary()?;
        let mut steps = Vec::new();
        loop {
            if self.sign(".") {
                let name = self.name()?;
                steps.push(if self.sign("(") {
                    Step::Method(name, self.arguments()?)
                } else {
                    Step::Property(name)
                });
            } else if self.sign("[") {
                steps.push(Step::Index(self.expression()?));
                self.expect_sign("]")?;
            } else if steps.is_empty() {
                return Ok(base);
            } else {
                return Ok(Expr {
                    at: base.at,
                    kind: ExprKind::Access(Box::new(base), steps),
                });
            }
        }
    }

    pub fn arguments(&mut self) -> Result<Arguments> {
        self.list(|parser| match parser.peek() {
            Kind::Sign("," | ")") => Ok(None),
            _ => parser.expression().map(Some),
        })
    }

    fn primary(&mut self) -> Result<Expr> {
        let at = self.at();
        let kind =
            if let Some(literal) = self.literal() {
                ExprKind::Literal(literal)
            } else if self.sign("(") {
                let inner = self.expression()?;
                self.expect_sign(")")?;
                // As an argument, a variable in brackets is a value and cannot be assigned to.
                ExprKind::Operations(Box::new(inner), Vec::new())
            } else if self.sign("?") {
                self.expect_sign("(")?;
                let parts = self.list(Self::expression)?.try_into();
                ExprKind::Choice(parts.map_err(|_| {
                    self.error_at(at, "У ?(условие, если да, если нет) три параметра")
                })?)
            } else if self.keyword(Keyword::New) {
                let name = if *self.peek() == Kind::Sign("(") {
                    None
                } else {
                    Some(self.name()?)
                };
                ExprKind::New(
                    name,
                    if self.sign("(") {
                        self.arguments()?
                    } else {
                        Vec::new()
                    },
                )
            } else if matches!(self.peek(), Kind::Word(_)) {
                let name = self.name()?;
                if self.sign("(") {
                    ExprKind::Call(name, self.arguments()?)
                } else {
                    ExprKind::Variable(name)
                }
            } else {
                return Err(self.expected("выражение"));
            };
        Ok(Expr { at, kind })
    }
}
