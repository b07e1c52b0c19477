//! The grammar of the tests in a condition expression.

use std::rc::Rc;

use super::lexer::{Kind, Token};
use super::parser::{Parser, UPDATE_FUNCTIONS};
use super::rules::{self, Parsed};
use super::{Comparator, Condition, Logic, Operand};
use crate::api::dynamodb::tables::value::Value;

impl Logic for Parser<'_> {
    fn connective(&mut self, word: &str) -> bool {
        self.eat_operator(word)
    }

    fn open(&mut self) -> Parsed<bool> {
        if self.peek(0).is("(") && !self.is_compared(0) {
            self.open_bracket().map(|()| true)
        } else {
            Ok(false)
        }
    }

    fn close(&mut self) -> Parsed<()> {
        self.expect(")")
    }

    fn test(&mut self) -> Parsed<Condition> {
        let test = match self.function().filter(|_| !self.is_compared(1)) {
            Some(name) => {
                let operands = self.call(Self::operand)?;
                if rules::is_predicate(name) {
                    rules::predicate(name, operands)
                } else {
                    Err(misplaced(name))
                }
            }
            None => self.comparison()?,
        };
        Ok(self.noted(test).unwrap_or(Condition::All(Vec::new())))
    }
}

impl Parser<'_> {
    /// Whether what follows a bracket or a call makes it an operand. Its `(` is `ahead` tokens away.
    fn is_compared(&self, ahead: usize) -> bool {
        self.closing(ahead).is_some_and(|at| compares(self.peek(at + 1)))
    }

    /// The outer error is one of syntax, and the inner one of meaning.
    fn comparison(&mut self) -> Parsed<Parsed<Condition>> {
        let subject = self.operand()?;
        if self.eat_operator("BETWEEN") {
            let low = self.operand()?;
            self.expect("AND")?;
            return Ok(rules::between(subject, low, self.operand()?));
        }
        if self.eat_operator("IN") {
            self.expect("(")?;
            let choices = self.list(Self::operand)?;
            return self.expect(")").map(|()| rules::one_of(subject, choices));
        }
        let found = Comparator::SYMBOLS.into_iter().find(|(symbol, _)| self.eat_operator(symbol));
        let comparator = found.ok_or_else(|| self.syntax_error())?;
        Ok(rules::comparison(subject, comparator, self.operand()?))
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if let Some(name) = self.function() {
            let operands = self.call(Self::operand)?;
            Ok(self.size(name, operands).unwrap_or(Operand::Value(Rc::new(Value::Null))))
        } else if self.peek(0).is("(") {
            self.bracketed(Self::operand)
        } else if self.peek(0).kind == Kind::Value {
            self.value().map(Operand::Value)
        } else {
            self.path().map(Operand::Path)
        }
    }

    /// A call that stands as an operand. `None` follows a noted fault.
    fn size(&mut self, name: &str, operands: Vec<Operand>) -> Option<Operand> {
        if name != "size" {
            self.note(misplaced(name));
            return None;
        }
        let [operand] = self.exactly(name, operands)?;
        self.noted(rules::check_sized(&operand));
        Some(Operand::Size(Box::new(operand)))
    }
}

fn misplaced(function: &str) -> String {
    let place = match UPDATE_FUNCTIONS.contains(&function) {
        true => "in a condition expression",
        false => "to be used this way in an expression",
    };
    format!("The function is not allowed {place}; function: {function}")
}

fn compares(token: Token) -> bool {
    token.is("BETWEEN") || token.is("IN") || Comparator::SYMBOLS.iter().any(|(symbol, _)| token.is(symbol))
}
