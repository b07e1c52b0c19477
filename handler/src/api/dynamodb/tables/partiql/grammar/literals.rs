//! Values: parameters, and literals of every type but binary, which has none.

use std::rc::Rc;

use super::lexer::{Kind, ill_formed};
use super::parser::Parser;
use crate::api::dynamodb::tables::expression::rules::Parsed;
use crate::api::dynamodb::tables::value::{Item, MAX_LEVELS, NumberError, TOO_DEEP, Type, Value};

/// What errors call the outermost value.
const ROOT: &str = "root";

impl Parser<'_> {
    /// Whether a value comes next.
    pub fn is_value(&self) -> bool {
        let token = self.peek(0);
        self.is_number()
            || token.kind == Kind::Text
            || ["?", "[", "{", "<<", "TRUE", "FALSE", "NULL", "MISSING"].iter().any(|start| token.is(start))
    }

    fn is_number(&self) -> bool {
        self.peek(usize::from(matches!(self.peek(0).text, "+" | "-"))).kind == Kind::Number
    }

    /// Only a whole value can be a parameter, and not a part of a literal.
    pub fn value(&mut self) -> Parsed<Rc<Value>> {
        if !self.eat("?") {
            return self.literal(ROOT, 1).map(Rc::new);
        }
        self.parameters
            .next()
            .cloned()
            .ok_or_else(|| "Number of parameters in request and statement don't match.".into())
    }

    /// What `INSERT` puts.
    pub fn item(&mut self) -> Parsed<Item> {
        if !self.peek(0).is("{") {
            return Err(self.at(self.peek(0), "The value of an INSERT must be a tuple, such as {'id': ?}"));
        }
        self.members(|parser, _| parser.value().map(Rc::unwrap_or_clone))
    }

    /// A literal at `place` in the outermost one, which is at `level` 1.
    fn literal(&mut self, place: &str, level: usize) -> Parsed<Value> {
        let token = self.peek(0);
        if level > MAX_LEVELS {
            return Err(TOO_DEEP.into());
        }
        let unsupported =
            |kind: &str| Err(self.at(token, &format!("Unsupported data type: {kind} under key {place}")));
        match token.text {
            "?" => unsupported("Parameter"),
            "[" | "(" => {
                let mut index = 0;
                let element = |parser: &mut Self| {
                    index += 1;
                    parser.literal(&format!("{place}[{}]", index - 1), level + 1)
                };
                // Round brackets make a list of several values, and only group a single one.
                match self.enclosed(if token.is("[") { "]" } else { ")" }, element)? {
                    mut one if one.len() == 1 && token.is("(") => Ok(one.remove(0)),
                    elements => Ok(Value::List(elements)),
                }
            }
            "{" => self
                .members(|parser, name| parser.literal(&format!("{place}.{name}"), level + 1))
                .map(Value::Map),
            "<<" => self.set(place),
            _ if self.is_number() => self.number(place),
            _ if token.kind == Kind::Text => Ok(Value::String(self.advance().content())),
            _ if token.is("TRUE") || token.is("FALSE") => Ok(Value::Bool(self.advance().is("TRUE"))),
            _ if token.is("MISSING") => unsupported("MISSING"),
            _ if self.function().is_some() => unsupported(token.text),
            _ if token.is_name() => unsupported("Id"),
            _ => self.eat("NULL").then_some(Value::Null).ok_or_else(|| self.unexpected()),
        }
    }

    fn number(&mut self, place: &str) -> Parsed<Value> {
        let sign = if self.peek(0).kind == Kind::Number { "" } else { self.advance().text };
        format!("{sign}{}", self.advance().text).parse().map(Value::Number).map_err(|error| match error {
            NumberError::Malformed(_) => ill_formed(""),
            error => format!("{error} under {place}"),
        })
    }

    fn members(&mut self, mut value: impl FnMut(&mut Self, &str) -> Parsed<Value>) -> Parsed<Item> {
        let mut members = Item::new();
        self.enclosed("}", |parser| {
            let token = parser.advance();
            if token.kind != Kind::Text {
                return Err(parser.at(token, "Tuple keys must be strings in single quotes"));
            }
            let name = token.content();
            parser.expect(":")?;
            if members.contains_key(&name) {
                return Err(parser.at(token, &format!("Duplicate keys in tuple: {name}")));
            }
            value(parser, &name).map(|value| drop(members.insert(name, value)))
        })?;
        Ok(members)
    }

    fn set(&mut self, place: &str) -> Parsed<Value> {
        let given = self.enclosed(">>", |parser| match parser.peek(0) {
            _ if parser.is_number() => parser.number(place),
            token if token.kind == Kind::Text => Ok(Value::String(parser.advance().content())),
            token => Err(parser.at(
                token,
                "Unsupported data type in Bag. DynamoDB only supports either numbers or strings in bags",
            )),
        })?;
        let kind = given.first().ok_or("Empty bags are not supported")?.kind();
        if given.iter().any(|member| member.kind() != kind) {
            return Err("A bag must hold either numbers or strings, and not both".into());
        }
        let mut members = given.clone();
        members.sort_unstable();
        members.dedup();
        if members.len() < given.len() {
            let listed = given.iter().map(Value::text).collect::<Vec<_>>().join(", ");
            return Err(format!(
                "One or more parameter values were invalid: Input collection [{listed}] contains duplicates."
            ));
        }
        Ok(Value::Set(if kind == Type::N { Type::Ns } else { Type::Ss }, members))
    }
}
