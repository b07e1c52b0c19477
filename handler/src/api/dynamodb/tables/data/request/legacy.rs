//! The parameters that came before expressions, translated into the same trees.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Deserialize;

use crate::api::aws::{Constraints, Error, Named, choice};
use crate::api::dynamodb::tables::expression::{
    Action, Comparator, Condition, Operand, Path, Projection, Term, Update,
};
use crate::api::dynamodb::tables::value::{Input, Type, Value, check_name};

choice! {
    enum Operator {
        In = "IN",
        Null = "NULL",
        Between = "BETWEEN",
        Lt = "LT",
        NotContains = "NOT_CONTAINS",
        Eq = "EQ",
        Gt = "GT",
        NotNull = "NOT_NULL",
        Ne = "NE",
        Le = "LE",
        BeginsWith = "BEGINS_WITH",
        Ge = "GE",
        Contains = "CONTAINS",
    }
}

choice! {
    pub enum ConditionalOperator {
        And = "AND",
        Or = "OR",
    }
}

choice! {
    enum UpdateAction {
        Add = "ADD",
        Put = "PUT",
        Delete = "DELETE",
    }
}

/// `Expected`, `KeyConditions`, `QueryFilter` or `ScanFilter`.
pub type Tests = BTreeMap<String, Test>;
/// `AttributeUpdates`.
pub type Updates = BTreeMap<String, AttributeUpdate>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Test {
    comparison_operator: Option<Named<Operator>>,
    attribute_value_list: Option<Vec<Input<Value>>>,
    /// Only `Expected` has this member and the next.
    value: Option<Input<Value>>,
    exists: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AttributeUpdate {
    value: Option<Input<Value>>,
    action: Option<Named<UpdateAction>>,
}

pub fn condition(
    checks: &mut Constraints,
    member: &str,
    tests: Tests,
    joined_by: Option<ConditionalOperator>,
) -> Result<Option<Condition>, Error> {
    let check = |(name, mut test): (String, Test)| {
        let operator = checks.within(format_args!("{member}.{name}.member"), |checks| {
            let named = test.comparison_operator.take();
            if member != "expected" {
                checks.present("comparisonOperator", named.as_ref());
            }
            checks.choice("comparisonOperator", named)
        });
        (name, operator, test)
    };
    let tests: Vec<_> = tests.into_iter().map(check).collect();
    checks.finish()?;
    if tests.is_empty() {
        return match joined_by {
            Some(_) => {
                Err(Error::validation("ConditionalOperator cannot be used without Filter or Expected"))
            }
            None => Ok(None),
        };
    }
    if tests.len() == 1 && joined_by.is_some() {
        return Err(Error::validation(
            "ConditionalOperator can only be used when Filter or Expected has two or more elements",
        ));
    }
    let parts = tests
        .into_iter()
        .map(|(name, operator, test)| test.translate(name, operator))
        .collect::<Result<_, _>>()?;
    Ok(Some(if joined_by == Some(ConditionalOperator::Or) {
        Condition::Any(parts)
    } else {
        Condition::All(parts)
    }))
}

impl Test {
    fn translate(self, name: String, operator: Option<Operator>) -> Result<Condition, Error> {
        let refuse = |why: &str| Err(Error::invalid_parameter(format!("{why} for Attribute: {name}")));
        let (operator, values) = match (operator, self.exists, self.value, self.attribute_value_list) {
            (_, _, Some(_), Some(_)) => {
                return refuse("Value and AttributeValueList cannot be used together");
            }
            (Some(_), Some(_), ..) => {
                return refuse("Exists and ComparisonOperator cannot be used together");
            }
            (Some(operator), None, value, list) => (operator, list.unwrap_or_else(|| Vec::from_iter(value))),
            (None, _, _, Some(_)) => {
                return refuse("AttributeValueList can only be used with a ComparisonOperator");
            }
            (None, Some(false), Some(_), _) => {
                return refuse("Value cannot be used when Exists is false");
            }
            (None, Some(false), None, _) => (Operator::Null, Vec::new()),
            (None, _, Some(value), _) => (Operator::Eq, vec![value]),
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
fn comparison(path: Path, operator: Operator, values: &[Rc<Value>]) -> Option<Condition> {
    let (subject, operand) = (Operand::Path(path.clone()), |value: &Rc<Value>| Operand::Value(value.clone()));
    Some(match (operator, values) {
        (Operator::Null, []) => Condition::NotExists(path),
        (Operator::NotNull, []) => Condition::Exists(path),
        (Operator::In, [_, ..]) => Condition::In(subject, values.iter().map(operand).collect()),
        (Operator::Between, [low, high]) => Condition::Between(subject, operand(low), operand(high)),
        (Operator::BeginsWith, [prefix]) => Condition::BeginsWith(subject, operand(prefix)),
        (Operator::Contains, [part]) => Condition::Contains(subject, operand(part)),
        (Operator::NotContains, [part]) => {
            let lacks = Condition::Not(Box::new(Condition::Contains(subject, operand(part))));
            Condition::All(vec![Condition::Exists(path), lacks])
        }
        (Operator::Eq, [value]) => Condition::Compare(subject, Comparator::Equal, operand(value)),
        (Operator::Ne, [value]) => Condition::Compare(subject, Comparator::NotEqual, operand(value)),
        (Operator::Lt, [value]) => Condition::Compare(subject, Comparator::Less, operand(value)),
        (Operator::Le, [value]) => Condition::Compare(subject, Comparator::LessOrEqual, operand(value)),
        (Operator::Gt, [value]) => Condition::Compare(subject, Comparator::Greater, operand(value)),
        (Operator::Ge, [value]) => Condition::Compare(subject, Comparator::GreaterOrEqual, operand(value)),
        _ => return None,
    })
}

fn check_operands(operator: Operator, values: &[Rc<Value>]) -> Result<(), Error> {
    let takes = |kind: Type| match operator {
        Operator::Eq | Operator::Ne => true,
        Operator::BeginsWith => matches!(kind, Type::S | Type::B),
        Operator::Contains | Operator::NotContains => {
            kind.is_ordered() || matches!(kind, Type::Bool | Type::Null)
        }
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
    if operator == Operator::Between && !values.is_sorted() {
        return Err(Error::validation(
            "The BETWEEN condition was provided a range where the lower bound is greater than the upper bound",
        ));
    }
    Ok(())
}

pub fn update(checks: &mut Constraints, updates: Updates) -> Result<Update, Error> {
    let check = |(name, mut update): (String, AttributeUpdate)| {
        let action = checks.choice(&format!("attributeUpdates.{name}.member.action"), update.action.take());
        (name, action, update)
    };
    let updates: Vec<_> = updates.into_iter().map(check).collect();
    checks.finish()?;
    let actions =
        updates.into_iter().map(|(name, action, update)| Ok((path(name)?, update.translate(action)?)));
    actions.collect::<Result<_, _>>().map(Update::new)
}

impl AttributeUpdate {
    fn translate(self, action: Option<UpdateAction>) -> Result<Action, Error> {
        let refuse = |why: String| Err(Error::invalid_parameter(why));
        match (action, self.value.map(valid).transpose()?) {
            (Some(UpdateAction::Delete), None) => Ok(Action::Remove),
            (_, None) => refuse("Only DELETE action is allowed when no attribute value is specified".into()),
            (Some(UpdateAction::Delete), Some(value)) => match value.kind() {
                kind if kind.is_set() => Ok(Action::Delete(value)),
                kind => refuse(format!("DELETE action with value is not supported for the type {kind}")),
            },
            (Some(UpdateAction::Add), Some(value)) => match value.kind() {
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
    check_name(&name).map_err(Error::validation)?;
    if name.is_empty() { Err(Error::invalid_parameter("Empty attribute name")) } else { Ok(Path::to(name)) }
}

fn valid(input: Input<Value>) -> Result<Rc<Value>, Error> {
    input.0.map(Rc::new).map_err(Error::validation)
}
