//! The grammar of conditions. `OR` binds least, then `AND`, then `NOT`.

use std::rc::Rc;

use super::lexer::{Kind, Token};
use super::parser::{Parsed, Parser, UPDATE_FUNCTIONS};
use super::{Comparator, Condition, Operand};
use crate::dynamodb::tables::value::{Type, Value};

const MAX_IN_OPERANDS: usize = 100;

impl Parser<'_> {
    pub fn condition(&mut self) -> Parsed<Condition> {
        self.joined("OR", |parser| parser.joined("AND", Self::negation, Condition::All), Condition::Any)
    }

    fn joined(
        &mut self,
        keyword: &str,
        rule: fn(&mut Self) -> Parsed<Condition>,
        join: fn(Vec<Condition>) -> Condition,
    ) -> Parsed<Condition> {
        let first = rule(self)?;
        if !self.peek(0).is(keyword) {
            return Ok(first);
        }
        let mut parts = vec![first];
        while self.eat_operator(keyword) {
            parts.push(rule(self)?);
        }
        Ok(join(parts))
    }

    fn negation(&mut self) -> Parsed<Condition> {
        // Brackets and calls are conditions, unless what follows them makes them operands.
        let ends_here =
            |parser: &Self, open| parser.closing(open).is_none_or(|at| !compares(parser.peek(at + 1)));
        if self.eat_operator("NOT") {
            Ok(Condition::Not(Box::new(self.nested(Self::negation)?)))
        } else if self.peek(0).is("(") && ends_here(self, 0) {
            self.bracketed(Self::condition)
        } else if let Some(name) = self.function().filter(|_| ends_here(self, 1)) {
            let operands = self.call(Self::operand)?;
            Ok(self.predicate(name, operands).unwrap_or(Condition::All(Vec::new())))
        } else {
            self.comparison()
        }
    }

    fn comparison(&mut self) -> Parsed<Condition> {
        let subject = self.operand()?;
        if self.eat_operator("BETWEEN") {
            let low = self.operand()?;
            self.expect("AND")?;
            let high = self.operand()?;
            self.require_types("BETWEEN", &[&subject, &low, &high], Type::is_ordered);
            self.require_bounds(&low, &high);
            return Ok(Condition::Between(subject, low, high));
        }
        if self.eat_operator("IN") {
            self.expect("(")?;
            let choices = self.list(Self::operand)?;
            self.expect(")")?;
            let count = choices.len();
            if count > MAX_IN_OPERANDS {
                self.note(format!(
                    "The IN operator is provided with too many operands; number of operands: {count}"
                ));
            }
            return Ok(Condition::In(subject, choices));
        }
        let found = Comparator::SYMBOLS.into_iter().find(|(symbol, _)| self.eat_operator(symbol));
        let (symbol, comparator) = found.ok_or_else(|| self.syntax_error())?;
        let other = self.operand()?;
        self.require_distinct(symbol, &subject, &other);
        if !matches!(comparator, Comparator::Equal | Comparator::NotEqual) {
            self.require_types(symbol, &[&subject, &other], Type::is_ordered);
        }
        Ok(Condition::Compare(subject, comparator, other))
    }

    /// A call that stands as a condition. `None` follows a noted fault.
    fn predicate(&mut self, name: &str, operands: Vec<Operand>) -> Option<Condition> {
        if let "attribute_exists" | "attribute_not_exists" = name {
            let [Operand::Path(path)] = self.exactly(name, operands)? else {
                self.note_path_needed(name);
                return None;
            };
            return Some(if name == "attribute_exists" {
                Condition::Exists(path)
            } else {
                Condition::NotExists(path)
            });
        }
        if !["attribute_type", "begins_with", "contains"].contains(&name) {
            self.note_misplaced(name);
            return None;
        }
        let [subject, other] = self.exactly(name, operands)?;
        self.require_distinct(name, &subject, &other);
        Some(match name {
            "attribute_type" => {
                self.require_types(name, &[&other], |kind| kind == Type::S);
                self.require_type_name(&other);
                Condition::HasType(subject, other)
            }
            "begins_with" => {
                self.require_types(name, &[&subject, &other], |kind| matches!(kind, Type::S | Type::B));
                Condition::BeginsWith(subject, other)
            }
            _ => Condition::Contains(subject, other),
        })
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
            self.note_misplaced(name);
            return None;
        }
        let [operand] = self.exactly(name, operands)?;
        self.require_types(name, &[&operand], |kind| !matches!(kind, Type::N | Type::Bool | Type::Null));
        Some(Operand::Size(Box::new(operand)))
    }

    fn note_misplaced(&mut self, function: &str) {
        let place = match UPDATE_FUNCTIONS.contains(&function) {
            true => "in a condition expression",
            false => "to be used this way in an expression",
        };
        self.note(format!("The function is not allowed {place}; function: {function}"));
    }

    /// Checks the operands whose type is known before any item is seen.
    fn require_types(&mut self, operator: &str, operands: &[&Operand], allowed: fn(Type) -> bool) {
        for operand in operands {
            let kind = match operand {
                Operand::Path(_) => continue,
                Operand::Value(value) => value.kind(),
                Operand::Size(_) => Type::N,
            };
            if !allowed(kind) {
                self.note_operand_type(operator, kind);
            }
        }
    }

    fn require_distinct(&mut self, operator: &str, first: &Operand, second: &Operand) {
        if let (Operand::Path(first), Operand::Path(second)) = (first, second)
            && first == second
        {
            self.note(format!(
                "The first operand must be distinct from the remaining operands for this operator or function; \
                 operator: {operator}, first operand: {first}"
            ));
        }
    }

    fn require_bounds(&mut self, low: &Operand, high: &Operand) {
        let (Operand::Value(low), Operand::Value(high)) = (low, high) else { return };
        let rule = match low.order(high) {
            None => "same data type for lower and upper bounds",
            Some(order) if order.is_gt() => "upper bound to be greater than or equal to lower bound",
            Some(_) => return,
        };
        let [low, high] =
            [low, high].map(|bound| format!("AttributeValue: {{{}:{}}}", bound.kind(), bound.text()));
        self.note(format!(
            "The BETWEEN operator requires {rule}; lower bound operand: {low}, upper bound operand: {high}"
        ));
    }

    fn require_type_name(&mut self, operand: &Operand) {
        if let Operand::Value(value) = operand
            && let Value::String(name) = &**value
            && Type::named(name).is_none()
        {
            self.note(format!(
                "Invalid attribute type name found; type: {name}, valid types: {{ B,NULL,SS,BOOL,L,BS,N,NS,S,M }}"
            ));
        }
    }
}

fn compares(token: Token) -> bool {
    token.is("BETWEEN") || token.is("IN") || Comparator::SYMBOLS.iter().any(|(symbol, _)| token.is(symbol))
}
