//! One test in a leaf of a pattern: a literal, or an operator such as `prefix`.

use std::net::IpAddr;
use std::ops::{Bound, RangeBounds};

use serde_json::Value;

#[derive(Debug)]
pub enum Test {
    Exists(bool),
    Equals(Value),
    Text(Text),
    Numeric(Bound<f64>, Bound<f64>),
    /// An address, and how many of its bits count.
    Cidr(IpAddr, u32),
    AnythingBut(Vec<Test>),
}

/// Pieces that must come in order, with anything between them. The first starts the text and the last ends it.
#[derive(Debug)]
pub struct Text {
    pieces: Vec<String>,
    ignores_case: bool,
}

impl Test {
    pub fn of(value: &Value) -> Result<Self, String> {
        let (name, operand) = match value {
            Value::Array(_) => return Err("A list of tests must not hold a list".into()),
            Value::Object(_) => operator(value)?,
            literal => return Ok(Self::Equals(literal.clone())),
        };
        match (name, operand) {
            ("exists", Value::Bool(exists)) => Ok(Self::Exists(*exists)),
            ("numeric", Value::Array(terms)) => numeric(terms).ok_or_else(|| {
                "numeric takes an operator and a number, or a lower and then a higher bound".into()
            }),
            ("cidr", Value::String(block)) => {
                cidr(block).ok_or_else(|| format!("{block} is not a CIDR block"))
            }
            ("anything-but", _) => anything_but(operand).map(Self::AnythingBut),
            _ => Text::of(name, operand).map(Self::Text),
        }
    }

    /// `leaves` are the plain values that the event has at the test's place.
    pub fn passes(&self, leaves: &[&Value]) -> bool {
        leaves.iter().any(|leaf| self.accepts(leaf))
            || (leaves.is_empty() && matches!(self, Self::Exists(false)))
    }

    fn accepts(&self, leaf: &Value) -> bool {
        match self {
            Self::Exists(exists) => *exists,
            Self::Equals(number @ Value::Number(_)) => leaf.as_f64() == number.as_f64(),
            Self::Equals(literal) => leaf == literal,
            Self::Text(text) => leaf.as_str().is_some_and(|leaf| text.matches(leaf)),
            Self::Numeric(low, high) => leaf.as_f64().is_some_and(|number| (*low, *high).contains(&number)),
            Self::Cidr(block, bits) => match (block, leaf.as_str().and_then(|leaf| leaf.parse().ok())) {
                (IpAddr::V4(block), Some(IpAddr::V4(leaf))) => {
                    (block.to_bits() ^ leaf.to_bits()).leading_zeros() >= *bits
                }
                (IpAddr::V6(block), Some(IpAddr::V6(leaf))) => {
                    (block.to_bits() ^ leaf.to_bits()).leading_zeros() >= *bits
                }
                _ => false,
            },
            Self::AnythingBut(tests) => !tests.iter().any(|test| test.accepts(leaf)),
        }
    }
}

fn operator(value: &Value) -> Result<(&str, &Value), String> {
    let only =
        value.as_object().filter(|members| members.len() == 1).and_then(|members| members.iter().next());
    only.map(|(name, operand)| (name.as_str(), operand)).ok_or("A test must have exactly one operator".into())
}

fn numeric(terms: &[Value]) -> Option<Test> {
    use Bound::{Excluded, Included, Unbounded};
    let bounds = |sign: &Value, number: &Value| {
        let number = number.as_f64()?;
        Some(match sign.as_str()? {
            "=" => (Included(number), Included(number)),
            ">" => (Excluded(number), Unbounded),
            ">=" => (Included(number), Unbounded),
            "<" => (Unbounded, Excluded(number)),
            "<=" => (Unbounded, Included(number)),
            _ => return None,
        })
    };
    match terms {
        [sign, number] => bounds(sign, number).map(|(low, high)| Test::Numeric(low, high)),
        [above, least, below, most] if least.as_f64() < most.as_f64() => {
            match (bounds(above, least)?, bounds(below, most)?) {
                ((low, Unbounded), (Unbounded, high)) => Some(Test::Numeric(low, high)),
                _ => None,
            }
        }
        _ => None,
    }
}

fn cidr(block: &str) -> Option<Test> {
    let (address, bits) = block.split_once('/')?;
    let (address, bits): (IpAddr, u32) = (address.parse().ok()?, bits.parse().ok()?);
    (bits <= if address.is_ipv4() { 32 } else { 128 }).then_some(Test::Cidr(address, bits))
}

/// It takes a literal or a test of text, and in either a list of operands too.
fn anything_but(operand: &Value) -> Result<Vec<Test>, String> {
    let (name, operand) = if operand.is_object() {
        operator(operand).map(|(name, operand)| (Some(name), operand))?
    } else {
        (None, operand)
    };
    let operands = operand.as_array().map_or(std::slice::from_ref(operand), Vec::as_slice);
    if operands.is_empty() {
        return Err("Empty arrays are not allowed".into());
    }
    let test = |operand: &Value| match (name, operand) {
        (_, Value::Array(_) | Value::Object(_)) => Err("anything-but does not take this operand".into()),
        (Some(name), _) => Text::of(name, operand).map(Test::Text),
        (None, literal) => Ok(Test::Equals(literal.clone())),
    };
    operands.iter().map(test).collect()
}

impl Text {
    fn of(name: &str, operand: &Value) -> Result<Self, String> {
        let (operand, ignores_case) = match (name, operator(operand)) {
            ("prefix" | "suffix", Ok(("equals-ignore-case", operand))) => (operand, true),
            _ => (operand, name == "equals-ignore-case"),
        };
        let text = || {
            let text = operand.as_str().ok_or_else(|| format!("{name} does not take this operand"))?;
            Ok::<_, String>(if ignores_case { text.to_lowercase() } else { text.into() })
        };
        let pieces = match name {
            "equals-ignore-case" => vec![text()?],
            "prefix" => vec![text()?, String::new()],
            "suffix" => vec![String::new(), text()?],
            "wildcard" => split_at_stars(&text()?)?,
            "exists" | "numeric" | "cidr" => return Err(format!("{name} does not take this operand")),
            _ => return Err(format!("Unrecognized match type {name}")),
        };
        Ok(Self { pieces, ignores_case })
    }

    fn matches(&self, text: &str) -> bool {
        let lowered = self.ignores_case.then(|| text.to_lowercase());
        let text = lowered.as_deref().unwrap_or(text);
        let [first, middle @ .., last] = &self.pieces[..] else { return self.pieces == [text] };
        let between = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        middle.iter().fold(between, |rest, piece| Some(rest?.split_once(piece.as_str())?.1)).is_some()
    }
}

fn split_at_stars(wildcard: &str) -> Result<Vec<String>, String> {
    let (mut pieces, mut piece, mut chars) = (Vec::new(), String::new(), wildcard.chars());
    while let Some(next) = chars.next() {
        match next {
            '*' if piece.is_empty() && !pieces.is_empty() => {
                return Err("Consecutive wildcard characters".into());
            }
            '*' => pieces.push(std::mem::take(&mut piece)),
            '\\' => piece
                .push(chars.next().filter(|c| matches!(c, '*' | '\\')).ok_or("Invalid escape character")?),
            other => piece.push(other),
        }
    }
    pieces.push(piece);
    Ok(pieces)
}
