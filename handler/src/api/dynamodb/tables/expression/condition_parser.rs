//! The grammar of conditions. `OR` binds least, then `AND`, then `NOT`.

use std::rc::Rc;

use super::lexer::{Kind, Token};
use super::parser::{Parsed, Parser, UPDATE_FUNCTIONS, too_deep};
use super::{Comparator, Condition, Operand};
use crate::api::dynamodb::tables::value::{Type, Value};

const MAX_IN_OPERANDS: usize = 100;
/// Bounds the depth of a tree. Builders that bracket each `AND` reach 150 within the limit on operators.
const MAX_OPEN: usize = 160;

/// What has begun and waits for its last operand.
enum Open {
    Bracket,
    Not,
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Parser<'_> {
    /// This keeps a stack of its own. Recursion as deep as real conditions go would exhaust a Wasm host's.
    pub fn condition(&mut self) -> Parsed<Condition> {
        let (mut open, mut depth) = (Vec::new(), 0);
        loop {
            while let Some(prefix) = self.prefix()? {
                if depth == MAX_OPEN {
                    return Err(too_deep(MAX_OPEN));
                }
                open.push(prefix);
                depth += 1;
            }
            let mut done = self.test()?;
            // Closes what is open, up to an operator that needs another operand.
            let waiting = loop {
                done = match open.pop() {
                    Some(Open::Not) => {
                        depth -= 1;
                        Condition::Not(Box::new(done))
                    }
                    Some(Open::All(parts)) if self.eat_operator("AND") => break Open::All(with(parts, done)),
                    Some(Open::All(parts)) => Condition::All(with(parts, done)),
                    outer if self.eat_operator("AND") => {
                        open.extend(outer);
                        break Open::All(vec![done]);
                    }
                    Some(Open::Any(parts)) if self.eat_operator("OR") => break Open::Any(with(parts, done)),
                    Some(Open::Any(parts)) => Condition::Any(with(parts, done)),
                    outer if self.eat_operator("OR") => {
                        open.extend(outer);
                        break Open::Any(vec![done]);
                    }
                    Some(Open::Bracket) => {
                        depth -= 1;
                        self.expect(")").map(|()| done)?
                    }
                    None => return Ok(done),
                };
            };
            open.push(waiting);
        }
    }

    /// Takes a `NOT`, or a bracket that opens a condition.
    fn prefix(&mut self) -> Parsed<Option<Open>> {
        if self.eat_operator("NOT") {
            Ok(Some(Open::Not))
        } else if self.peek(0).is("(") && !self.is_compared(0) {
            self.open_bracket().map(|()| Some(Open::Bracket))
        } else {
            Ok(None)
        }
    }

    /// Whether what follows a bracket or a call makes it an operand. Its `(` is `ahead` tokens away.
    fn is_compared(&self, ahead: usize) -> bool {
        self.closing(ahead).is_some_and(|at| compares(self.peek(at + 1)))
    }

    /// A condition that has no other in it.
    fn test(&mut self) -> Parsed<Condition> {
        let Some(name) = self.function().filter(|_| !self.is_compared(1)) else { return self.comparison() };
        let operands = self.call(Self::operand)?;
        Ok(self.predicate(name, operands).unwrap_or(Condition::All(Vec::new())))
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

fn with(mut parts: Vec<Condition>, last: Condition) -> Vec<Condition> {
    parts.push(last);
    parts
}
