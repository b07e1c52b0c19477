//! The grammar of the tests in a `WHERE` clause.

use std::rc::Rc;

use super::lexer::{Kind, Token, ill_formed};
use super::parser::{Parser, is_arithmetic};
use crate::api::dynamodb::tables::expression::rules::{self, Parsed};
use crate::api::dynamodb::tables::expression::{Comparator, Condition, Logic, Operand};
use crate::api::dynamodb::tables::value::{Type, Value};

/// The names that may follow `IS`, besides `MISSING`.
const TYPES: [(&str, Type); 9] = [
    ("NULL", Type::Null),
    ("BOOL", Type::Bool),
    ("BOOLEAN", Type::Bool),
    ("BLOB", Type::B),
    ("STRING", Type::S),
    ("NUMERIC", Type::N),
    ("STRUCT", Type::M),
    ("TUPLE", Type::M),
    ("LIST", Type::L),
];

impl Logic for Parser<'_> {
    fn connective(&mut self, word: &str) -> bool {
        self.eat_operator(word)
    }

    fn open(&mut self) -> Parsed<bool> {
        Ok(!self.after_brackets(0).is_some_and(follows_operand) && self.eat("("))
    }

    fn close(&mut self) -> Parsed<()> {
        self.expect(")")
    }

    fn test(&mut self) -> Parsed<Condition> {
        if let Some(name) = self.function().filter(|name| rules::is_predicate(name)) {
            let test = rules::predicate(&name, self.call(Self::operand)?)?;
            return self.compared_with_truth(test);
        }
        let (first, subject) = (self.peek(0), self.operand()?);
        if self.eat_operator("IS") {
            let is_negated = self.eat("NOT");
            return self.type_test(first, subject).map(|test| negated_if(is_negated, test));
        }
        if let Some(comparator) = self.comparator() {
            return rules::comparison(subject, comparator, self.operand()?);
        }
        let is_negated = self.eat("NOT");
        let test = if self.eat_operator("BETWEEN") {
            let low = self.operand()?;
            self.expect("AND")?;
            rules::between(subject, low, self.operand()?)
        } else if self.eat_operator("IN") {
            rules::one_of(subject, self.choices()?)
        } else if self.peek(0).is("LIKE") {
            Err(unsupported("LIKE"))
        } else {
            Err("WHERE clause must contain an expression that resolves to a boolean".into())
        };
        test.map(|test| negated_if(is_negated, test))
    }
}

impl Parser<'_> {
    fn comparator(&mut self) -> Option<(&'static str, Comparator)> {
        let mut symbols = Comparator::SYMBOLS.into_iter().chain([("!=", Comparator::NotEqual)]);
        symbols.find(|(symbol, _)| self.eat_operator(symbol))
    }

    /// A predicate may be followed by such as `= true`.
    fn compared_with_truth(&mut self, test: Condition) -> Parsed<Condition> {
        let Some((symbol, by)) = self.comparator() else { return Ok(test) };
        match (by, &*self.value()?) {
            (Comparator::Equal, Value::Bool(truth)) => Ok(negated_if(!truth, test)),
            (Comparator::NotEqual, Value::Bool(truth)) => Ok(negated_if(*truth, test)),
            (_, other) => Err(rules::wrong_type(symbol, other.kind().name())),
        }
    }

    /// What follows `IS` or `IS NOT`. The subject starts with the token `first`.
    fn type_test(&mut self, first: Token, subject: Operand) -> Parsed<Condition> {
        let name = self.advance();
        match (TYPES.iter().find(|(word, _)| name.is(word)), subject) {
            (Some((_, kind)), subject) => {
                Ok(Condition::HasType(subject, Operand::Value(Rc::new(Value::String(kind.name().into())))))
            }
            (None, Operand::Path(path)) if name.is("MISSING") => Ok(Condition::NotExists(path)),
            _ if name.is("MISSING") => Err(rules::path_needed("IS MISSING")),
            _ if name.kind == Kind::Keyword => Err(self.at(
                first,
                &format!(
                    "Unsupported data type for IS operator: {}. Supported data types are [MISSING, NULL, BOOLEAN, \
                     BLOB, STRING, NUMERIC, STRUCT, TUPLE, LIST]",
                    name.text
                ),
            )),
            _ => Err(ill_formed("Expected type name")),
        }
    }

    fn choices(&mut self) -> Parsed<Vec<Operand>> {
        let choices = match self.peek(0).text {
            "[" => self.enclosed("]", Self::operand)?,
            "(" => self.enclosed(")", Self::operand)?,
            "<<" => self.enclosed(">>", Self::operand)?,
            "" => return Err(self.unexpected()),
            _ => Vec::new(),
        };
        if choices.is_empty() {
            return Err(
                "IN operator must have a right hand argument of type Seq with at least one member".into()
            );
        }
        Ok(choices)
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let operand = match self.function().as_deref() {
            Some("size") => {
                let operands = self.call(Self::operand)?;
                let count = operands.len();
                let [operand] = operands.try_into().map_err(|_| rules::wrong_count("size", count))?;
                rules::check_sized(&operand).map(|()| Operand::Size(Box::new(operand)))?
            }
            Some(name) if rules::is_predicate(name) => {
                return Err(format!(
                    "The function is not allowed to be used this way in an expression; function: {name}"
                ));
            }
            Some(name) => return Err(self.unrecognized(name)),
            None if self.peek(0).is("(") => self.bracketed(Self::operand)?,
            None if self.is_value() => Operand::Value(self.value()?),
            None if matches!(self.peek(0).text, "+" | "-") => return Err(unsupported(self.peek(0).text)),
            None => Operand::Path(self.path()?),
        };
        if is_arithmetic(self.peek(0)) { Err(unsupported(self.peek(0).text)) } else { Ok(operand) }
    }
}

/// Whether this token shows that the brackets before it hold an operand.
fn follows_operand(token: Token) -> bool {
    let others = Comparator::SYMBOLS
        .iter()
        .map(|(symbol, _)| *symbol)
        .chain(["!=", "BETWEEN", "IN", "IS", "NOT", "LIKE"]);
    is_arithmetic(token) || others.into_iter().any(|operator| token.is(operator))
}

fn negated_if(is_negated: bool, test: Condition) -> Condition {
    if is_negated { Condition::Not(Box::new(test)) } else { test }
}

fn unsupported(operator: &str) -> String {
    format!("Unsupported operator in Condition Expression. Operator: {operator}")
}
