//! How tests are joined into a condition, in either language. `OR` binds least, then `AND`, then `NOT`.

use super::Condition;
use super::rules::{Parsed, too_deep};

/// Bounds the depth of a tree. Builders that bracket each `AND` reach 150 within the limit on operators.
const MAX_OPEN: usize = 160;

/// What a parser supplies, to be given `condition`.
pub trait Logic {
    /// Takes `AND`, `OR` or `NOT`, if it comes next.
    fn connective(&mut self, word: &str) -> bool;

    /// Takes a bracket that opens a condition, rather than an operand, if one comes next.
    fn open(&mut self) -> Parsed<bool>;

    fn close(&mut self) -> Parsed<()>;

    /// A condition that has no other in it.
    fn test(&mut self) -> Parsed<Condition>;

    /// This keeps a stack of its own. Recursion as deep as real conditions go would exhaust a Wasm host's.
    fn condition(&mut self) -> Parsed<Condition> {
        let (mut open, mut depth) = (Vec::new(), 0);
        loop {
            loop {
                match self.connective("NOT") {
                    true => open.push(Open::Not),
                    false if self.open()? => open.push(Open::Bracket),
                    false => break,
                }
                depth += 1;
                if depth > MAX_OPEN {
                    return Err(too_deep(MAX_OPEN));
                }
            }
            let mut done = self.test()?;
            // Closes what is open, up to an operator that needs another operand.
            let waiting = loop {
                done = match open.pop() {
                    Some(Open::Not) => {
                        depth -= 1;
                        Condition::Not(Box::new(done))
                    }
                    Some(Open::All(parts)) if self.connective("AND") => break Open::All(with(parts, done)),
                    Some(Open::All(parts)) => Condition::All(with(parts, done)),
                    outer if self.connective("AND") => {
                        open.extend(outer);
                        break Open::All(vec![done]);
                    }
                    Some(Open::Any(parts)) if self.connective("OR") => break Open::Any(with(parts, done)),
                    Some(Open::Any(parts)) => Condition::Any(with(parts, done)),
                    outer if self.connective("OR") => {
                        open.extend(outer);
                        break Open::Any(vec![done]);
                    }
                    Some(Open::Bracket) => {
                        depth -= 1;
                        self.close().map(|()| done)?
                    }
                    None => return Ok(done),
                };
            };
            open.push(waiting);
        }
    }
}

/// What has begun and waits for its last operand.
enum Open {
    Bracket,
    Not,
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

fn with(mut parts: Vec<Condition>, last: Condition) -> Vec<Condition> {
    parts.push(last);
    parts
}
