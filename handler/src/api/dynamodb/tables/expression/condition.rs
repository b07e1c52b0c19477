//! Conditions, and whether they hold for an item.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::rc::Rc;

use super::Path;
use crate::api::dynamodb::tables::value::{Item, Value};

#[derive(Clone, Debug)]
pub enum Condition {
    Compare(Operand, Comparator, Operand),
    Between(Operand, Operand, Operand),
    In(Operand, Vec<Operand>),
    Exists(Path),
    NotExists(Path),
    HasType(Operand, Operand),
    BeginsWith(Operand, Operand),
    Contains(Operand, Operand),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Clone, Debug)]
pub enum Operand {
    Path(Path),
    Value(Rc<Value>),
    Size(Box<Operand>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparator {
    pub const SYMBOLS: [(&str, Self); 6] = [
        ("=", Self::Equal),
        ("<>", Self::NotEqual),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
    ];

    /// The comparator that says the same with the operands swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    pub fn holds(self, left: &Value, right: &Value) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left.order(right).is_some_and(Ordering::is_lt),
            Self::LessOrEqual => left.order(right).is_some_and(Ordering::is_le),
            Self::Greater => left.order(right).is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => left.order(right).is_some_and(Ordering::is_ge),
        }
    }
}

impl Operand {
    fn find<'a>(&'a self, item: &'a Item) -> Option<Cow<'a, Value>> {
        match self {
            Self::Path(path) => path.find(item).map(Cow::Borrowed),
            Self::Value(value) => Some(Cow::Borrowed(value)),
            Self::Size(operand) => {
                let size = match &*operand.find(item)? {
                    Value::String(text) => text.encode_utf16().count(),
                    Value::Binary(bytes) => bytes.len(),
                    Value::Set(_, values) | Value::List(values) => values.len(),
                    Value::Map(members) => members.len(),
                    Value::Number(_) | Value::Bool(_) | Value::Null => return None,
                };
                Some(Cow::Owned(Value::Number(size.into())))
            }
        }
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Value(_) => None,
            Self::Size(operand) => operand.path(),
        }
    }
}

impl Condition {
    /// A missing item is evaluated as one with no attributes.
    pub fn holds(&self, item: &Item) -> bool {
        let both = |left: &Operand, right: &Operand, test: &dyn Fn(&Value, &Value) -> bool| {
            left.find(item).zip(right.find(item)).is_some_and(|(left, right)| test(&left, &right))
        };
        let compare = |left, by: Comparator, right| both(left, right, &|left, right| by.holds(left, right));
        match self {
            // What is missing differs from everything.
            Self::Compare(left, Comparator::NotEqual, right) => !compare(left, Comparator::Equal, right),
            Self::Compare(left, by, right) => compare(left, *by, right),
            Self::Between(subject, low, high) => {
                compare(low, Comparator::LessOrEqual, subject)
                    && compare(subject, Comparator::LessOrEqual, high)
            }
            Self::In(subject, choices) => choices.iter().any(|one| compare(subject, Comparator::Equal, one)),
            Self::Exists(path) => path.find(item).is_some(),
            Self::NotExists(path) => path.find(item).is_none(),
            Self::HasType(subject, name) => both(subject, name, &has_type),
            Self::BeginsWith(subject, prefix) => both(subject, prefix, &begins_with),
            Self::Contains(whole, part) => both(whole, part, &contains),
            Self::Not(condition) => !condition.holds(item),
            Self::All(conditions) => conditions.iter().all(|condition| condition.holds(item)),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.holds(item)),
        }
    }

    /// The parts that must all hold, however they are bracketed.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }

    /// Every path that the condition looks at.
    pub fn paths(&self) -> Vec<&Path> {
        let operands = match self {
            Self::Exists(path) | Self::NotExists(path) => return vec![path],
            Self::Not(condition) => return condition.paths(),
            Self::All(parts) | Self::Any(parts) => return parts.iter().flat_map(Self::paths).collect(),
            Self::Compare(a, _, b) | Self::HasType(a, b) | Self::BeginsWith(a, b) | Self::Contains(a, b) => {
                vec![a, b]
            }
            Self::Between(subject, low, high) => vec![subject, low, high],
            Self::In(subject, choices) => std::iter::once(subject).chain(choices).collect(),
        };
        operands.into_iter().filter_map(Operand::path).collect()
    }
}

fn has_type(subject: &Value, name: &Value) -> bool {
    matches!(name, Value::String(name) if name == subject.kind().name())
}

fn begins_with(subject: &Value, prefix: &Value) -> bool {
    subject.kind() == prefix.kind()
        && subject.bytes().zip(prefix.bytes()).is_some_and(|(subject, prefix)| subject.starts_with(prefix))
}

fn contains(whole: &Value, part: &Value) -> bool {
    // Bytes are searched as text, one character for each, because that search takes linear time.
    let as_text = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(part.as_str()),
        (Value::Binary(whole), Value::Binary(part)) => {
            part.len() <= whole.len() && as_text(whole).contains(&as_text(part))
        }
        (Value::Set(_, values) | Value::List(values), _) => values.contains(part),
        _ => false,
    }
}
