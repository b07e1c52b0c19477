//! What a test must meet before any item is seen, in whichever language it was written.

use super::{Comparator, Condition, Operand, Path, Term};
use crate::api::dynamodb::tables::value::{MAX_LEVELS, Type, Value};

pub const MAX_OPERATORS: usize = 300;
/// Bounds the recursion, which is that of calls and brackets within one operand.
pub const MAX_DEPTH: usize = 32;
const MAX_IN_OPERANDS: usize = 100;

/// The error is a message.
pub type Parsed<T> = Result<T, String>;

pub fn too_deep(maximum: usize) -> String {
    format!("The expression has too many nesting levels; maximum: {maximum}")
}

pub fn wrong_type(operator: &str, kind: &str) -> String {
    format!(
        "Incorrect operand type for operator or function; operator or function: {operator}, operand type: {kind}"
    )
}

pub fn wrong_count(function: &str, count: usize) -> String {
    format!(
        "Incorrect number of operands for operator or function; operator or function: {function}, number of \
         operands: {count}"
    )
}

pub fn path_needed(function: &str) -> String {
    format!("Operator or function requires a document path; operator or function: {function}")
}

pub fn check_operators(count: usize) -> Parsed<()> {
    require(count <= MAX_OPERATORS, || {
        format!("The expression contains too many operators; operator count: {count}")
    })
}

pub fn check_path(path: &Path) -> Parsed<()> {
    let levels = path.steps.len() + 1;
    require(levels <= MAX_LEVELS, || {
        format!("The document path has too many nesting levels; nesting levels: {levels}")
    })
}

/// Checks the operand of `size`.
pub fn check_sized(operand: &Operand) -> Parsed<()> {
    require_types("size", &[operand], |kind| !matches!(kind, Type::N | Type::Bool | Type::Null))
}

/// Checks that those of an operator's terms that are values have this type.
pub fn check_terms(operator: &str, terms: &[Term; 2], kind: Type) -> Parsed<()> {
    terms.iter().try_for_each(|term| match term {
        Term::Value(value) => require(value.kind() == kind, || wrong_type(operator, value.kind().name())),
        _ => Ok(()),
    })
}

/// The test that a function stands for, whose name is that of a predicate.
pub fn predicate(name: &str, operands: Vec<Operand>) -> Parsed<Condition> {
    let count = operands.len();
    if let "attribute_exists" | "attribute_not_exists" = name {
        let [operand] = operands.try_into().map_err(|_| wrong_count(name, count))?;
        let Operand::Path(path) = operand else { return Err(path_needed(name)) };
        return Ok(if name == "attribute_exists" {
            Condition::Exists(path)
        } else {
            Condition::NotExists(path)
        });
    }
    let [subject, other] = operands.try_into().map_err(|_| wrong_count(name, count))?;
    require_distinct(name, &subject, &other)?;
    match name {
        "attribute_type" => require_type_name(&other).map(|()| Condition::HasType(subject, other)),
        "begins_with" => {
            require_types(name, &[&subject, &other], |kind| matches!(kind, Type::S | Type::B))?;
            Ok(Condition::BeginsWith(subject, other))
        }
        _ => Ok(Condition::Contains(subject, other)),
    }
}

pub fn is_predicate(name: &str) -> bool {
    ["attribute_exists", "attribute_not_exists", "attribute_type", "begins_with", "contains"].contains(&name)
}

pub fn comparison(subject: Operand, (symbol, by): (&str, Comparator), other: Operand) -> Parsed<Condition> {
    require_distinct(symbol, &subject, &other)?;
    if !matches!(by, Comparator::Equal | Comparator::NotEqual) {
        require_types(symbol, &[&subject, &other], Type::is_ordered)?;
    }
    Ok(Condition::Compare(subject, by, other))
}

pub fn between(subject: Operand, low: Operand, high: Operand) -> Parsed<Condition> {
    require_types("BETWEEN", &[&subject, &low, &high], Type::is_ordered)?;
    require_bounds(&low, &high).map(|()| Condition::Between(subject, low, high))
}

pub fn one_of(subject: Operand, choices: Vec<Operand>) -> Parsed<Condition> {
    let count = choices.len();
    let too_many =
        || format!("The IN operator is provided with too many operands; number of operands: {count}");
    require(count <= MAX_IN_OPERANDS, too_many).map(|()| Condition::In(subject, choices))
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Parsed<()> {
    if holds { Ok(()) } else { Err(fault()) }
}

/// Checks the operands whose type is known before any item is seen.
fn require_types(operator: &str, operands: &[&Operand], allowed: fn(Type) -> bool) -> Parsed<()> {
    let mut kinds = operands.iter().filter_map(|operand| match operand {
        Operand::Path(_) => None,
        Operand::Value(value) => Some(value.kind()),
        Operand::Size(_) => Some(Type::N),
    });
    kinds.try_for_each(|kind| require(allowed(kind), || wrong_type(operator, kind.name())))
}

fn require_distinct(operator: &str, first: &Operand, second: &Operand) -> Parsed<()> {
    match (first, second) {
        (Operand::Path(first), Operand::Path(second)) if first == second => Err(format!(
            "The first operand must be distinct from the remaining operands for this operator or function; \
             operator: {operator}, first operand: {first}"
        )),
        _ => Ok(()),
    }
}

fn require_bounds(low: &Operand, high: &Operand) -> Parsed<()> {
    let (Operand::Value(low), Operand::Value(high)) = (low, high) else { return Ok(()) };
    let rule = match low.order(high) {
        None => "same data type for lower and upper bounds",
        Some(order) if order.is_gt() => "upper bound to be greater than or equal to lower bound",
        Some(_) => return Ok(()),
    };
    let [low, high] =
        [low, high].map(|bound| format!("AttributeValue: {{{}:{}}}", bound.kind(), bound.text()));
    Err(format!(
        "The BETWEEN operator requires {rule}; lower bound operand: {low}, upper bound operand: {high}"
    ))
}

fn require_type_name(operand: &Operand) -> Parsed<()> {
    require_types("attribute_type", &[operand], |kind| kind == Type::S)?;
    let Operand::Value(value) = operand else {
        return Err(wrong_type("attribute_type", "{S,SS,N,NS,B,BS,BOOL,NULL,L,M}"));
    };
    match &**value {
        Value::String(name) if Type::named(name).is_none() => Err(format!(
            "Invalid attribute type name found; type: {name}, valid types: {{ B,NULL,SS,BOOL,L,BS,N,NS,S,M }}"
        )),
        _ => Ok(()),
    }
}
