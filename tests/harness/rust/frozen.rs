//! Compares an answer with one that an earlier release gave.

use serde_json::Value;

/// Whether `actual` repeats `frozen`. It may have gained members.
pub fn contains(actual: &Value, frozen: &Value) -> bool {
    match (actual, frozen) {
        (Value::Object(actual), Value::Object(frozen)) => {
            frozen.iter().all(|(name, value)| actual.get(name).is_some_and(|actual| contains(actual, value)))
        }
        (Value::Array(actual), Value::Array(frozen)) => {
            actual.len() == frozen.len() && actual.iter().zip(frozen).all(|(a, b)| contains(a, b))
        }
        _ => actual == frozen,
    }
}
