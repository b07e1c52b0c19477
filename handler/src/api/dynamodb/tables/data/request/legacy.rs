//! The parameters that came before expressions, translated into the same trees.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Deserialize;

use crate::api::aws::Error;
use crate::api::dynamodb::tables::expression::{
    Action, Comparator, Condition, Operand, Path, Projection, Term, Update,
};
use crate::api::dynamodb::tables::value::{Input, Type, Value};
use crate::api::dynamodb::tables::wire::input::Checks;

#[rustfmt::skip]
const OPERATORS: [&str; 13] = [
    "IN", "NULL", "BETWEEN", "LT", "NOT_CONTAINS", "EQ", "GT", "NOT_NULL", "NE", "LE", "BEGINS_WITH", "GE",
    "CONTAINS",
];

/// `Expected`, `KeyConditions`, `QueryFilter` or `ScanFilter`.
pub type Tests = BTreeMap<String, Test>;
/// `AttributeUpdates`.
pub type Updates = BTreeMap<String, AttributeUpdate>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Test {
    comparison_operator: Option<String>,
    attribute_value_list: Option<Vec<Input<Value>>>,
    /// Only `Expected` has this member and the next.
    value: Option<Input<Value>>,
    exists: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AttributeUpdate {
    value: Option<Input<Value>>,
    action: Option<String>,
}

pub fn condition(
    checks: &mut Checks,
    member: &str,
    tests: Tests,
    joined_by: Option<&str>,
) -> Result<Option<Condition>, Error> {
    for (name, test) in &tests {
        checks.within(format_args!("{member}.{name}.member"), |checks| {
            let operator = test.comparison_operator.as_deref();
            checks.one_of("comparisonOperator", operator, &OPERATORS);
            if member != "expected" {
                checks.present("comparisonOperator", operator);
            }
        });
    }
    checks.finish()?;
    if tests.is_empty() {
        return match joined_by {
            Some(_) => {
                Err(Error::validation("ConditionalOperator cannot be used without Filter or Expected"))
            }
            None => Ok(None),
        };
    }
    let parts = tests.into_iter().map(|(name, test)| test.translate(name)).collect::<Result<_, _>>()?;
    Ok(Some(if joined_by == Some("OR") { Condition::Any(parts) } else { Condition::All(parts) }))
}

impl Test {
    fn translate(self, name: String) -> Result<Condition, Error> {
        let refuse = |why: &str| Err(Error::invalid_parameter(format!("{why} for Attribute: {name}")));
        let (operator, values) =
            match (self.comparison_operator.as_deref(), self.exists, self.value, self.attribute_value_list) {
                (_, _, Some(_), Some(_)) => {
                    return refuse("Value and AttributeValueList cannot be used together");
                }
                (Some(_), Some(_), ..) => {
                    return refuse("Exists and ComparisonOperator cannot be used together");
                }
                (Some(operator), None, value, list) => {
                    (operator, list.unwrap_or_else(|| Vec::from_iter(value)))
                }
                (None, _, _, Some(_)) => {
                    return refuse("AttributeValueList can only be used with a ComparisonOperator");
                }
                (None, Some(false), Some(_), _) => {
                    return refuse("Value cannot be used when Exists is false");
                }
                (None, Some(false), None, _) => ("NULL", Vec::new()),
                (None, _, Some(value), _) => ("EQ", vec![value]),
                (None, Some(true), None, _) => return refuse("Value must be provided when Exists is true"),
                (None, None, None, _) => return refuse("Value must be provided when Exists is null"),
            };
        let values: Vec<Rc<Value>> = values.into_iter().map(valid).collect::<Result<_, _>>()?;
        let condition = comparison(path(name)?, operator, &values).ok_or_else(|| {
            Error::invalid_parameter(format!(
                "Invalid number of argument(s) for the {operator} ComparisonOperator"
            ))
        })?;
        check_operands(operator, &values).map(|()| condition)
    }
}

/// `None` if the operator does not take that many values.
fn comparison(path: Path, operator: &str, values: &[Rc<Value>]) -> Option<Condition> {
    let (subject, operand) = (Operand::Path(path.clone()), |value: &Rc<Value>| Operand::Value(value.clone()));
    Some(match (operator, values) {
        ("NULL", []) => Condition::NotExists(path),
        ("NOT_NULL", []) => Condition::Exists(path),
        ("IN", [_, ..]) => Condition::In(subject, values.iter().map(operand).collect()),
        ("BETWEEN", [low, high]) => Condition::Between(subject, operand(low), operand(high)),
        ("BEGINS_WITH", [prefix]) => Condition::BeginsWith(subject, operand(prefix)),
        ("CONTAINS", [part]) => Condition::Contains(subject, operand(part)),
        ("NOT_CONTAINS", [part]) => {
            let lacks = Condition::Not(Box::new(Condition::Contains(subject, operand(part))));
            Condition::All(vec![Condition::Exists(path), lacks])
        }
        (_, [value]) => {
            let mut comparators = ["EQ", "NE", "LT", "LE", "GT", "GE"].into_iter().zip(Comparator::SYMBOLS);
            let (_, (_, comparator)) = comparators.find(|(name, _)| *name == operator)?;
            Condition::Compare(subject, comparator, operand(value))
        }
        _ => return None,
    })
}

fn check_operands(operator: &str, values: &[Rc<Value>]) -> Result<(), Error> {
    let takes = |kind: Type| match operator {
        "EQ" | "NE" => true,
        "BEGINS_WITH" => matches!(kind, Type::S | Type::B),
        "CONTAINS" | "NOT_CONTAINS" => kind.is_ordered() || matches!(kind, Type::Bool | Type::Null),
        _ => kind.is_ordered(),
    };
    if let Some(kind) = values.iter().map(|value| value.kind()).find(|kind| !takes(*kind)) {
        return Err(Error::invalid_parameter(format!(
            "ComparisonOperator {operator} is not valid for {kind} AttributeValue type"
        )));
    }
    if values.windows(2).any(|pair| pair[0].kind() != pair[1].kind()) {
        return Err(Error::invalid_parameter(
            "AttributeValues inside AttributeValueList must be of same type",
        ));
    }
    if operator == "BETWEEN" && !values.is_sorted() {
        return Err(Error::validation(
            "The BETWEEN condition was provided a range where the lower bound is greater than the upper bound",
        ));
    }
    Ok(())
}

pub fn update(checks: &mut Checks, updates: Updates) -> Result<Update, Error> {
    for (name, update) in &updates {
        let member = format!("attributeUpdates.{name}.member.action");
        checks.one_of(&member, update.action.as_deref(), &["ADD", "PUT", "DELETE"]);
    }
    checks.finish()?;
    let actions = updates.into_iter().map(|(name, update)| Ok((path(name)?, update.translate()?)));
    actions.collect::<Result<_, _>>().map(Update::new)
}

impl AttributeUpdate {
    fn translate(self) -> Result<Action, Error> {
        let refuse = |why: String| Err(Error::invalid_parameter(why));
        match (self.action.as_deref(), self.value.map(valid).transpose()?) {
            (Some("DELETE"), None) => Ok(Action::Remove),
            (_, None) => refuse("Only DELETE action is allowed when no attribute value is specified".into()),
            (Some("DELETE"), Some(value)) => match value.kind() {
                kind if kind.is_set() => Ok(Action::Delete(value)),
                kind => refuse(format!("DELETE action with value is not supported for the type {kind}")),
            },
            (Some("ADD"), Some(value)) => match value.kind() {
                Type::N | Type::L | Type::Ss | Type::Ns | Type::Bs => Ok(Action::Add(value)),
                kind => refuse(format!("ADD action is not supported for the type {kind}")),
            },
            (_, Some(value)) => Ok(Action::Set(Term::Value(value))),
        }
    }
}

pub fn projection(names: Vec<String>) -> Result<Projection, Error> {
    let mut seen = BTreeSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(Error::invalid_parameter(format!("Duplicate value in attribute name: {name}")));
    }
    names.into_iter().map(path).collect::<Result<_, _>>().map(Projection::new)
}

/// A name here is one attribute's, dots and all.
fn path(name: String) -> Result<Path, Error> {
    if name.is_empty() { Err(Error::invalid_parameter("Empty attribute name")) } else { Ok(Path::to(name)) }
}

fn valid(input: Input<Value>) -> Result<Rc<Value>, Error> {
    input.0.map(Rc::new).map_err(Error::validation)
}
