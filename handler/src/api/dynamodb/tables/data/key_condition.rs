//! A query's key condition, as the range of stored keys that it selects.

use crate::api::aws::Error;
use crate::api::dynamodb::tables::expression::{Comparator, Condition, Operand, Path};
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, KeySchema};
use crate::api::dynamodb::tables::stored::keys::{self, Place};
use crate::api::dynamodb::tables::value::Value;
use crate::base::store::Range;

/// One or two tests, each on an attribute of its own.
pub struct KeyCondition<'a>(Vec<(&'a str, Test<'a>)>);

#[derive(Clone, Copy)]
enum Test<'a> {
    Compare(Comparator, &'a Value),
    Between(&'a Value, &'a Value),
    BeginsWith(&'a Value),
}

/// The keys of one partition, and those of them that pass the test on the sort key.
pub struct Selected {
    pub partition: Range,
    pub range: Range,
}

impl<'a> KeyCondition<'a> {
    pub fn new(condition: &'a Condition) -> Result<Self, Error> {
        let mut tests = Self(Vec::new());
        tests.gather(condition)?;
        if tests.0.len() > 2 {
            Err(Error::validation("Conditions can be of length 1 or 2 only"))
        } else {
            Ok(tests)
        }
    }

    fn gather(&mut self, condition: &'a Condition) -> Result<(), Error> {
        use Operand::{Path, Size, Value};
        let refuse = |operator| {
            Err(Error::validation(format!("Invalid operator used in KeyConditionExpression: {operator}")))
        };
        match condition {
            Condition::All(parts) => parts.iter().try_for_each(|part| self.gather(part)),
            Condition::Any(_) => refuse("OR"),
            Condition::Not(_) => refuse("NOT"),
            Condition::In(..) => refuse("IN"),
            Condition::Exists(_) => refuse("attribute_exists"),
            Condition::NotExists(_) => refuse("attribute_not_exists"),
            Condition::HasType(..) => refuse("attribute_type"),
            Condition::Contains(..) => refuse("contains"),
            Condition::Compare(_, Comparator::NotEqual, _) => refuse("<>"),
            Condition::Compare(Size(_), ..) | Condition::Compare(.., Size(_)) => refuse("size"),
            Condition::Compare(Path(path), by, Value(value)) => self.add(path, Test::Compare(*by, value)),
            Condition::Compare(Value(value), by, Path(path)) => {
                self.add(path, Test::Compare(by.mirrored(), value))
            }
            Condition::Between(Path(path), Value(low), Value(high)) => {
                self.add(path, Test::Between(low, high))
            }
            Condition::BeginsWith(Path(path), Value(prefix)) => self.add(path, Test::BeginsWith(prefix)),
            Condition::Compare(..) | Condition::Between(..) | Condition::BeginsWith(..) => {
                Err(Error::validation(
                    "Invalid condition in KeyConditionExpression: Each condition must compare one key attribute with values",
                ))
            }
        }
    }

    fn add(&mut self, path: &'a Path, test: Test<'a>) -> Result<(), Error> {
        if !path.steps.is_empty() {
            return Err(Error::validation(
                "KeyConditionExpressions cannot have conditions on nested attributes",
            ));
        }
        // A third test is refused in any case, so there is no need to look further back.
        if self.0.iter().take(2).any(|(name, _)| *name == path.attribute) {
            return Err(Error::validation("KeyConditionExpressions must only contain one condition per key"));
        }
        self.0.push((&path.attribute, test));
        Ok(())
    }

    /// What the condition selects of the table or index `id`, whose key is `key`.
    pub fn select(&self, id: u64, key: &KeySchema) -> Result<Selected, Error> {
        let unsupported = || Error::validation("Query key condition not supported");
        let Test::Compare(Comparator::Equal, partition_key) = self.test_on(key, &key.partition)? else {
            return Err(unsupported());
        };
        let at = |sort: Option<&Value>| keys::rows(id).bytes(Place::new(partition_key, sort)).range();
        let partition = at(None);
        if self.0.len() == 1 {
            return Ok(Selected { range: partition.clone(), partition });
        }
        let all = partition.clone();
        let range = match self.test_on(key, key.sort.as_ref().ok_or_else(unsupported)?)? {
            Test::Compare(Comparator::Less, value) => all.before(&at(Some(value)).start),
            Test::Compare(Comparator::LessOrEqual, value) => all.before(&at(Some(value)).end),
            Test::Compare(Comparator::Greater, value) => all.from(&at(Some(value)).end),
            Test::Compare(Comparator::GreaterOrEqual, value) => all.from(&at(Some(value)).start),
            Test::Compare(_, value) => at(Some(value)),
            Test::Between(low, high) => Range::new(at(Some(low)).start, at(Some(high)).end),
            Test::BeginsWith(prefix) => {
                let from_prefix = all.from(&at(Some(prefix)).start);
                // Nothing is above all that begins with 0xFF bytes alone.
                match Range::prefixed(prefix.bytes().unwrap_or_default().to_vec()).end {
                    above if above.is_empty() => from_prefix,
                    above => from_prefix.before(&at(Some(&Value::Binary(above))).start),
                }
            }
        };
        Ok(Selected { partition, range })
    }

    fn test_on(&self, key: &KeySchema, attribute: &Attribute) -> Result<Test<'a>, Error> {
        let Some(&(_, test)) = self.0.iter().find(|(name, _)| *name == attribute.name) else {
            return Err(Error::validation(format!(
                "Query condition missed key schema element: {}",
                attribute.name
            )));
        };
        let values = match test {
            Test::Compare(_, value) | Test::BeginsWith(value) => [value, value],
            Test::Between(low, high) => [low, high],
        };
        let wrong_type = || Error::invalid_parameter("Condition parameter type does not match schema type");
        values.into_iter().try_for_each(|value| key.check(attribute, value, wrong_type)).map(|()| test)
    }
}
