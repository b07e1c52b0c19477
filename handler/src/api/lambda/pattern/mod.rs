//! Filter patterns, in EventBridge's language. A pattern has the shape of the event, with lists of tests as its leaves.

mod leaf;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

use self::leaf::Test;

/// It matches if all of its clauses do.
#[derive(Debug)]
pub struct Pattern(Vec<Clause>);

#[derive(Debug)]
enum Clause {
    /// `$or`.
    Any(Vec<Pattern>),
    Member(String, Expectation),
}

#[derive(Debug)]
enum Expectation {
    Nested(Pattern),
    /// One of them must pass.
    Tests(Vec<Test>),
}

impl Pattern {
    /// An error says what is wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        match serde_json::from_str(text).map_err(|error| format!("It is not JSON: {error}"))? {
            Value::Object(members) => Self::of(&members),
            _ => Err("It must be a JSON object".into()),
        }
    }

    fn of(members: &Map<String, Value>) -> Result<Self, String> {
        if members.is_empty() {
            return Err("Empty objects are not allowed".into());
        }
        members.iter().map(|(name, value)| Clause::of(name, value)).collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, event: &Value) -> bool {
        self.holds(Some(event))
    }

    /// Where the event has a list, one element must match the whole pattern.
    fn holds(&self, value: Option<&Value>) -> bool {
        match value {
            Some(Value::Array(elements)) if !elements.is_empty() => {
                elements.iter().any(|element| self.holds(Some(element)))
            }
            _ => self.0.iter().all(|clause| match clause {
                Clause::Any(patterns) => patterns.iter().any(|pattern| pattern.holds(value)),
                Clause::Member(path, expectation) => expectation.is_met(&follow(value, path)),
            }),
        }
    }
}

impl Clause {
    fn of(name: &str, value: &Value) -> Result<Self, String> {
        let expectation = match value {
            Value::Array(choices) if name == "$or" => {
                let patterns: Option<Vec<_>> = choices.iter().map(Value::as_object).collect();
                let patterns = patterns
                    .filter(|patterns| patterns.len() >= 2)
                    .ok_or("$or needs two or more patterns")?;
                return patterns.into_iter().map(Pattern::of).collect::<Result<_, _>>().map(Self::Any);
            }
            Value::Array(tests) if tests.is_empty() => return Err("Empty arrays are not allowed".into()),
            Value::Array(tests) => Expectation::Tests(tests.iter().map(Test::of).collect::<Result<_, _>>()?),
            Value::Object(members) => Expectation::Nested(Pattern::of(members)?),
            _ => return Err(format!("\"{name}\" must be an object or an array")),
        };
        Ok(Self::Member(name.into(), expectation))
    }
}

impl Expectation {
    fn is_met(&self, values: &[&Value]) -> bool {
        match self {
            Self::Nested(pattern) if values.is_empty() => pattern.holds(None),
            Self::Nested(pattern) => values.iter().any(|value| pattern.holds(Some(value))),
            Self::Tests(tests) => {
                let mut leaves = Vec::new();
                values.iter().for_each(|value| gather_leaves(value, &mut leaves));
                tests.iter().any(|test| test.passes(&leaves))
            }
        }
    }
}

/// The values at a name, in which a dot may also stand for a step down.
fn follow<'a>(value: Option<&'a Value>, path: &str) -> Vec<&'a Value> {
    match value {
        Some(Value::Array(elements)) => {
            elements.iter().flat_map(|element| follow(Some(element), path)).collect()
        }
        Some(Value::Object(members)) => {
            let below =
                path.match_indices('.').flat_map(|(at, _)| follow(members.get(&path[..at]), &path[at + 1..]));
            members.get(path).into_iter().chain(below).collect()
        }
        _ => Vec::new(),
    }
}

fn gather_leaves<'a>(value: &'a Value, leaves: &mut Vec<&'a Value>) {
    match value {
        Value::Array(elements) => elements.iter().for_each(|element| gather_leaves(element, leaves)),
        Value::Object(_) => {}
        leaf => leaves.push(leaf),
    }
}
