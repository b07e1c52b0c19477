//! The first two stages of every request: the API model's constraints, then the members' JSON types.
//!
//! Derived deserialisation would stop at the first ill-typed member, and in words of its own.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::api::aws::{Choice, Constraints, Named};
use crate::api::aws::{Class, Error};

/// An operation's members. Others are ignored.
pub type Shape = &'static [(&'static str, Kind)];

#[derive(Clone, Copy)]
pub enum Kind {
    String,
    Integer,
    Date,
    Structure(Shape),
}

enum Value<'a> {
    String(String),
    /// As written.
    Number(&'a str),
    Structure(Shaped<'a>),
    IllTyped,
}

/// A JSON object, read against a shape. An ill-typed member reads as absent, but meets `has`.
#[derive(Default)]
pub struct Shaped<'a> {
    values: Vec<(&'static str, Value<'a>)>,
    /// The first in body order.
    type_fault: Option<Error>,
}

impl<'a> Shaped<'a> {
    pub fn parse(body: &'a [u8], shape: Shape) -> Result<Self, Error> {
        let mut deserializer = serde_json::Deserializer::from_slice(body);
        let members = deserializer.deserialize_map(ShapeVisitor(shape));
        members.and_then(|members| deserializer.end().map(|()| members)).map_err(|_| serialization(""))
    }

    fn get(&self, name: &str) -> Option<&Value<'a>> {
        self.values.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn string(&self, name: &str) -> Option<&str> {
        if let Value::String(text) = self.get(name)? { Some(text) } else { None }
    }

    pub fn named<T: Choice>(&self, name: &str) -> Option<Named<T>> {
        self.string(name).map(|text| text.to_owned().into())
    }

    pub fn number(&self, name: &str) -> Option<&'a str> {
        if let Value::Number(text) = self.get(name)? { Some(text) } else { None }
    }

    /// Drops any fraction, and saturates.
    pub fn integer(&self, name: &str) -> Option<i32> {
        self.number(name)?.parse::<f64>().ok().map(|number| number as i32)
    }

    pub fn structure(&self, name: &str) -> Option<&Self> {
        if let Value::Structure(members) = self.get(name)? { Some(members) } else { None }
    }

    /// Fails with all the broken constraints, or else with the first ill-typed member.
    pub fn check(&self, mut checks: Constraints) -> Result<(), Error> {
        checks.finish()?;
        self.type_fault.clone().map_or(Ok(()), Err)
    }

    fn set(&mut self, name: &'static str, kind: Kind, json: &'a str) {
        self.values.retain(|(known, _)| *known != name);
        if json == "null" {
            return;
        }
        let value = read(kind, json).unwrap_or_else(|fault| {
            self.type_fault.get_or_insert(fault);
            Value::IllTyped
        });
        if let (Value::Structure(inner), None) = (&value, &self.type_fault) {
            self.type_fault.clone_from(&inner.type_fault);
        }
        self.values.push((name, value));
    }
}

fn read(kind: Kind, json: &str) -> Result<Value<'_>, Error> {
    let token = match (json.as_bytes().first(), kind) {
        (Some(b'"'), Kind::String) => {
            return serde_json::from_str(json).map(Value::String).map_err(|_| serialization(""));
        }
        (Some(b'{'), Kind::Structure(shape)) => {
            return Shaped::parse(json.as_bytes(), shape).map(Value::Structure);
        }
        (Some(b'-' | b'0'..=b'9'), Kind::Integer | Kind::Date) => return Ok(Value::Number(json)),
        (Some(b'{'), _) => return Err(serialization("Start of structure or map found where not expected")),
        (Some(b'['), _) => return Err(serialization("")),
        (Some(b'"'), _) => "STRING_VALUE",
        (Some(b't'), _) => "TRUE_VALUE",
        (Some(b'f'), _) => "FALSE_VALUE",
        _ => "NUMBER_VALUE",
    };
    let wanted = match kind {
        Kind::String => "String",
        Kind::Integer => "Integer",
        Kind::Date => "Date",
        Kind::Structure(_) => return Err(serialization("Unexpected field type")),
    };
    Err(serialization(&format!("{token} cannot be converted to {wanted}")))
}

fn serialization(message: &str) -> Error {
    Error::new(Class::Serialization, message)
}

struct ShapeVisitor(Shape);

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shaped<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Shaped::default();
        while let Some((name, json)) = map.next_entry::<String, &RawValue>()? {
            if let Some(&(name, kind)) = self.0.iter().find(|(known, _)| *known == name) {
                members.set(name, kind, json.get());
            }
        }
        Ok(members)
    }
}

pub fn check_shard_id(checks: &mut Constraints, member: &str, text: Option<&str>) {
    checks.length(member, text, 28..=65);
}

/// Checks the lower bound of `Limit`, and returns it. Each operation words the upper bound its own way.
pub fn check_limit(checks: &mut Constraints, members: &Shaped) -> Option<usize> {
    let limit = members.integer("Limit")?;
    checks.number("limit", Some(limit.into()), 1..=i64::MAX);
    usize::try_from(limit).ok()
}
