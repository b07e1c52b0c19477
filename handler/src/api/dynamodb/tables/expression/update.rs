//! Updates, and what they make of an item.

use std::borrow::Cow;
use std::rc::Rc;

use super::path::Slot;
use super::{Path, Projection};
use crate::api::dynamodb::tables::value::{
    Item, MAX_ITEM_BYTES, MAX_LEVELS, TOO_DEEP, TOO_LARGE_TO_UPDATE, Value, item_size_bytes,
};

const MISSING: &str = "The provided expression refers to an attribute that does not exist in the item";
const WRONG_TYPE: &str = "An operand in the update expression has an incorrect data type";
const BAD_PATH: &str = "The document path provided in the update expression is invalid for update";

/// Actions, in the order of their paths, of which no two clash.
#[derive(Clone, Debug, Default)]
pub struct Update(Vec<(Path, Action)>);

#[derive(Clone, Debug)]
pub enum Action {
    Set(Term),
    Remove,
    Add(Rc<Value>),
    Delete(Rc<Value>),
}

#[derive(Clone, Debug)]
pub enum Term {
    Path(Path),
    Value(Rc<Value>),
    IfNotExists(Path, Box<Term>),
    ListAppend(Box<[Term; 2]>),
    Sum(Box<[Term; 2]>),
    Difference(Box<[Term; 2]>),
}

impl Update {
    pub fn new(mut actions: Vec<(Path, Action)>) -> Self {
        actions.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        Self(actions)
    }

    pub fn touches(&self, attribute: &str) -> bool {
        self.0.iter().any(|(path, _)| path.attribute == attribute)
    }

    /// Whether the update makes an item where there is none. One that only takes away does not.
    pub fn creates(&self) -> bool {
        self.0.is_empty()
            || self.0.iter().any(|(_, action)| matches!(action, Action::Set(_) | Action::Add(_)))
    }

    /// The paths that the update changes.
    pub fn changed(&self) -> Projection {
        Projection::new(self.0.iter().map(|(path, _)| path.clone()).collect())
    }

    /// The item after the update, or why there is none. Every operand and list index refers to `old`.
    pub fn apply(&self, old: &Item) -> Result<Item, String> {
        let mut new = old.clone();
        let (mut removals, mut written_bytes) = (Vec::new(), 0);
        for (path, action) in &self.0 {
            let current = path.find(old);
            let value = action.result(current, old)?;
            let slot = path.slot(&mut new).ok_or(BAD_PATH)?;
            let Some(value) = value else {
                removals.extend(current.map(|_| path));
                continue;
            };
            written_bytes += value.size_bytes();
            if written_bytes > MAX_ITEM_BYTES {
                return Err(TOO_LARGE_TO_UPDATE.into());
            }
            if path.steps.len() + value.levels() > MAX_LEVELS {
                return Err(TOO_DEEP.into());
            }
            match slot {
                Slot::Member(members, name) => drop(members.insert(name.into(), value)),
                Slot::Element(elements, index) => match elements.get_mut(index).filter(|_| current.is_some())
                {
                    Some(element) => *element = value,
                    None => elements.push(value),
                },
            }
        }
        // Last first, so that no removal shifts the element that another means.
        for path in removals.into_iter().rev() {
            match path.slot(&mut new) {
                Some(Slot::Member(members, name)) => drop(members.remove(name)),
                Some(Slot::Element(elements, index)) if index < elements.len() => {
                    drop(elements.remove(index))
                }
                _ => return Err(BAD_PATH.into()),
            }
        }
        if item_size_bytes(&new) > MAX_ITEM_BYTES { Err(TOO_LARGE_TO_UPDATE.into()) } else { Ok(new) }
    }
}

impl Action {
    /// What is to stand in place of `current`.
    fn result(&self, current: Option<&Value>, item: &Item) -> Result<Option<Value>, String> {
        Ok(match (self, current) {
            (Self::Set(term), _) => Some(term.evaluate(item)?.into_owned()),
            (Self::Remove, _) | (Self::Delete(_), None) => None,
            (Self::Add(value), None) => Some(Value::clone(value)),
            (Self::Add(value), Some(current)) => Some(add(current, value)?),
            (Self::Delete(value), Some(current)) => without(current, value)?,
        })
    }
}

fn add(current: &Value, more: &Value) -> Result<Value, String> {
    match (current, more) {
        (Value::Number(a), Value::Number(b)) => {
            a.plus(*b).map(Value::Number).map_err(|error| error.to_string())
        }
        (Value::Set(kind, a), Value::Set(other, b)) if kind == other => {
            let mut members = [&a[..], b].concat();
            members.sort_unstable();
            members.dedup();
            Ok(Value::Set(*kind, members))
        }
        // Only `AttributeUpdates` can add a list.
        (Value::List(a), Value::List(b)) => Ok(Value::List([&a[..], b].concat())),
        _ => Err(WRONG_TYPE.into()),
    }
}

fn without(current: &Value, unwanted: &Value) -> Result<Option<Value>, String> {
    match (current, unwanted) {
        (Value::Set(kind, a), Value::Set(other, b)) if kind == other => {
            let left: Vec<Value> =
                a.iter().filter(|member| b.binary_search(member).is_err()).cloned().collect();
            Ok((!left.is_empty()).then_some(Value::Set(*kind, left)))
        }
        _ => Err(WRONG_TYPE.into()),
    }
}

impl Term {
    fn evaluate<'a>(&'a self, item: &'a Item) -> Result<Cow<'a, Value>, String> {
        let [left, right] = match self {
            Self::Value(value) => return Ok(Cow::Borrowed(value)),
            Self::Path(path) => return path.find(item).map(Cow::Borrowed).ok_or_else(|| MISSING.into()),
            Self::IfNotExists(path, fallback) => {
                return path
                    .find(item)
                    .map_or_else(|| fallback.evaluate(item), |value| Ok(Cow::Borrowed(value)));
            }
            Self::ListAppend(terms) | Self::Sum(terms) | Self::Difference(terms) => &**terms,
        };
        let (left, right) = (left.evaluate(item)?, right.evaluate(item)?);
        let number = match (self, &*left, &*right) {
            (Self::Sum(_), Value::Number(a), Value::Number(b)) => a.plus(*b),
            (Self::Difference(_), Value::Number(a), Value::Number(b)) => a.minus(*b),
            (Self::ListAppend(_), Value::List(a), Value::List(b)) => {
                // Checked at each step, or nested appends could build a list of any size first.
                let list = Value::List([&a[..], b].concat());
                return if list.size_bytes() > MAX_ITEM_BYTES {
                    Err(TOO_LARGE_TO_UPDATE.into())
                } else {
                    Ok(Cow::Owned(list))
                };
            }
            _ => return Err(WRONG_TYPE.into()),
        };
        number.map(|number| Cow::Owned(Value::Number(number))).map_err(|error| error.to_string())
    }
}
