//! A query's key condition, as the range of stored keys that it selects.

use std::collections::BTreeMap;

use crate::api::aws::Error;
use crate::api::dynamodb::tables::expression::{Comparator, Condition, Operand, Path};
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, KeySchema};
use crate::api::dynamodb::tables::stored::keys::{self, Place};
use crate::api::dynamodb::tables::value::Value;
use crate::base::store::Range;

/// Tests, each on an attribute of its own.
pub struct KeyCondition<'a>(BTreeMap<&'a str, Test<'a>>);

/// A test of one key attribute, which a range of keys can stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Test<'a> {
    Compare(Comparator, &'a Value),
    Between(&'a Value, &'a Value),
    BeginsWith(&'a Value),
}

/// The keys of one partition, and those of them that pass the test on the sort key.
pub struct Selected {
    pub partition: Range,
    pub range: Range,
}

impl<'a> Test<'a> {
    /// The path that a condition tests, and how. Or else why it is no key condition.
    pub fn of(condition: &'a Condition) -> Result<(&'a Path, Self), Error> {
        use Operand::{Path, Size, Value};
        let refuse = |operator| {
            Err(Error::validation(format!("Invalid operator used in KeyConditionExpression: {operator}")))
        };
        match condition {
            Condition::All(_) => refuse("AND"),
            Condition::Any(_) => refuse("OR"),
            Condition::Not(_) => refuse("NOT"),
            Condition::In(..) => refuse("IN"),
            Condition::Exists(_) => refuse("attribute_exists"),
            Condition::NotExists(_) => refuse("attribute_not_exists"),
            Condition::HasType(..) => refuse("attribute_type"),
            Condition::Contains(..) => refuse("contains"),
            Condition::Compare(_, Comparator::NotEqual, _) => refuse("<>"),
            Condition::Compare(Size(_), ..) | Condition::Compare(.., Size(_)) => refuse("size"),
            Condition::Compare(Path(path), by, Value(value)) => Ok((path, Self::Compare(*by, value))),
            Condition::Compare(Value(value), by, Path(path)) => {
                Ok((path, Self::Compare(by.mirrored(), value)))
            }
            Condition::Between(Path(path), Value(low), Value(high)) => Ok((path, Self::Between(low, high))),
            Condition::BeginsWith(Path(path), Value(prefix)) => Ok((path, Self::BeginsWith(prefix))),
            Condition::Compare(..) | Condition::Between(..) | Condition::BeginsWith(..) => {
                Err(Error::validation(
                    "Invalid condition in KeyConditionExpression: Each condition must compare one key attribute with values",
                ))
            }
        }
    }

    /// The one value that passes, if this is an equality.
    pub fn equals(self) -> Option<&'a Value> {
        if let Self::Compare(Comparator::Equal, value) = self { Some(value) } else { None }
    }

    /// Checks that the test's values could be those of `attribute`.
    pub fn check(
        self,
        key: &KeySchema,
        attribute: &Attribute,
        wrong_type: impl Fn() -> Error,
    ) -> Result<(), Error> {
        let values = match self {
            Self::Compare(_, value) | Self::BeginsWith(value) => [value, value],
            Self::Between(low, high) => [low, high],
        };
        values.into_iter().try_for_each(|value| key.check(attribute, value, &wrong_type))
    }

    /// The keys in a partition of `id` whose sort key starts with `leading`, and whose next value passes.
    pub fn range(self, id: u64, partition: &[&Value], leading: &[&Value]) -> Range {
        let all = keys_with(id, partition, leading);
        let at = |value: &Value| keys_with(id, partition, &[leading, &[value]].concat());
        match self {
            Self::Compare(Comparator::Less, value) => all.before(&at(value).start),
            Self::Compare(Comparator::LessOrEqual, value) => all.before(&at(value).end),
            Self::Compare(Comparator::Greater, value) => all.from(&at(value).end),
            Self::Compare(Comparator::GreaterOrEqual, value) => all.from(&at(value).start),
            Self::Compare(_, value) => at(value),
            Self::Between(low, high) => Range::new(at(low).start, at(high).end),
            Self::BeginsWith(prefix) => {
                let from_prefix = all.from(&at(prefix).start);
                // Nothing is above all that begins with 0xFF bytes alone.
                match Range::prefixed(prefix.bytes().unwrap_or_default().to_vec()).end {
                    above if above.is_empty() => from_prefix,
                    above => from_prefix.before(&at(&Value::Binary(above)).start),
                }
            }
        }
    }
}

/// The keys in a partition of the table or index `id` whose sort key starts with these values.
pub fn keys_with(id: u64, partition: &[&Value], sort: &[&Value]) -> Range {
    keys::rows(id).bytes(Place::new(partition, sort)).range()
}

impl<'a> KeyCondition<'a> {
    pub fn new(condition: &'a Condition) -> Result<Self, Error> {
        let mut tests = BTreeMap::new();
        for part in condition.conjuncts() {
            let (path, test) = Test::of(part)?;
            if !path.steps.is_empty() {
                return Err(Error::validation(
                    "KeyConditionExpressions cannot have conditions on nested attributes",
                ));
            }
            if tests.insert(path.attribute.as_str(), test).is_some() {
                return Err(Error::validation(
                    "Invalid KeyConditionExpression: KeyConditionExpressions must only contain one condition per key",
                ));
            }
        }
        Ok(Self(tests))
    }

    /// What the condition selects of the table or index `id`, whose key is `key`.
    pub fn select(&self, id: u64, key: &KeySchema) -> Result<Selected, Error> {
        let (count, max_count) = (self.0.len(), key.attributes().count());
        if count > max_count {
            return Err(Error::validation(format!(
                "The number of query conditions ({count}) exceeds the number of key attributes defined in the \
                 schema ({max_count})"
            )));
        }
        let partition_values = self.partition(key)?;
        let partition = keys_with(id, &partition_values, &[]);
        let last =
            key.sort().iter().enumerate().rev().find_map(|(at, last)| Some((at, last, self.on(last)?)));
        let (range, sort_count) = match last {
            None => (partition.clone(), 0),
            Some((at, last, test)) => {
                let leading = self.equalities(&key.sort()[..at]).map_err(|lacking| {
                    Error::validation(format!(
                        "RANGE key attributes {lacking} must have equality conditions specified in the query \
                         because a condition is present on key attribute {}",
                        last.name
                    ))
                })?;
                self.check(key, key.sort())?;
                (test.range(id, &partition_values, &leading), at + 1)
            }
        };
        // What is left over tests an attribute that is not part of the key.
        match key.sort().get(sort_count).filter(|_| partition_values.len() + sort_count < count) {
            Some(_) if key.is_composite() => Err(unsupported()),
            Some(untested) => Err(missed(untested)),
            None => Ok(Selected { partition, range }),
        }
    }

    fn partition(&self, key: &KeySchema) -> Result<Vec<&'a Value>, Error> {
        let first = &key.partition()[0];
        match self.equalities(key.partition()) {
            Ok(values) => self.check(key, key.partition()).map(|()| values),
            Err(lacking) if key.is_composite() => Err(Error::validation(format!(
                "HASH key attributes {lacking} must have equality conditions specified in the query"
            ))),
            Err(_) if self.on(first).is_none() => Err(missed(first)),
            Err(_) => self.check(key, key.partition()).and(Err(unsupported())),
        }
    }

    fn on(&self, attribute: &Attribute) -> Option<Test<'a>> {
        self.0.get(attribute.name.as_str()).copied()
    }

    /// The value that each attribute must equal, or else the names of those that have none.
    fn equalities(&self, attributes: &[Attribute]) -> Result<Vec<&'a Value>, String> {
        let value = |attribute: &Attribute| self.on(attribute)?.equals();
        attributes.iter().map(value).collect::<Option<_>>().ok_or_else(|| {
            let lacking = attributes.iter().filter(|attribute| value(attribute).is_none());
            lacking.map(|attribute| attribute.name.as_str()).collect::<Vec<_>>().join(", ")
        })
    }

    fn check(&self, key: &KeySchema, attributes: &[Attribute]) -> Result<(), Error> {
        let wrong_type = || Error::invalid_parameter("Condition parameter type does not match schema type");
        let mut tested = attributes.iter().filter_map(|attribute| Some((attribute, self.on(attribute)?)));
        tested.try_for_each(|(attribute, test)| test.check(key, attribute, wrong_type))
    }
}

fn unsupported() -> Error {
    Error::validation("Query key condition not supported")
}

fn missed(attribute: &Attribute) -> Error {
    Error::validation(format!("Query condition missed key schema element: {}", attribute.name))
}
