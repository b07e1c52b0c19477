//! Expressions: conditions (which filters and key conditions are too), updates and projections.
//!
//! One lexer and one parser serve all. Placeholders are resolved while parsing, so a tree stands alone.

mod condition;
mod condition_parser;
mod lexer;
mod parser;
mod path;
mod placeholders;
mod reserved;
mod update;
mod update_parser;

pub use condition::{Comparator, Condition, Operand};
pub use path::{Path, Projection};
pub use placeholders::{Names, Placeholders, Values};
pub use update::{Action, Term, Update};

use super::value::{Input, Item};

/// For fuzzing: parses `bytes` as each kind of expression, and evaluates what parses on a sample item.
///
/// The item has the attributes `s`, `n`, `b`, `t`, `z`, `ss`, `ns`, `bs`, `l` and `m`, and each is also a
/// `#name` and a `:value`. Returns how many kinds parsed. Panics if an update's result does not read back.
pub fn exercise(bytes: &[u8]) -> usize {
    const SAMPLE: &[u8] = br#"{"s":{"S":"S"},"n":{"N":"9.5e125"},"b":{"B":"AP8="},"t":{"BOOL":true},
        "z":{"NULL":true},"ss":{"SS":["S","x"]},"ns":{"NS":["1","2"]},"bs":{"BS":["AP8="]},
        "l":{"L":[{"N":"1"},{"L":[{"S":"S"}]},{"M":{}}]},"m":{"M":{"n":{"N":"-1e-130"},"l":{"L":[]}}}}"#;
    let read = |json: &[u8]| serde_json::from_slice::<Input<Item>>(json).ok().and_then(|item| item.0.ok());
    let (Ok(text), Some(item)) = (str::from_utf8(bytes), read(SAMPLE)) else { return 0 };
    let names = item.keys().map(|name| (format!("#{name}"), name.clone())).collect();
    let values = item.iter().map(|(name, value)| (format!(":{name}"), Input(Ok(value.clone())))).collect();
    let Ok(mut placeholders) = Placeholders::new(Some(names), Some(values)) else { return 0 };

    let holds = placeholders.condition("ConditionExpression", text).map(|condition| condition.holds(&item));
    let projected = placeholders.projection(text).map(|projection| projection.apply(&item));
    let updated = placeholders.update(text).map(|update| update.apply(&item));
    if let Ok(Ok(updated)) = &updated {
        assert_eq!(serde_json::to_vec(updated).ok().and_then(|json| read(&json)).as_ref(), Some(updated));
    }
    [holds.is_ok(), projected.is_ok(), updated.is_ok()].into_iter().filter(|parsed| *parsed).count()
}
