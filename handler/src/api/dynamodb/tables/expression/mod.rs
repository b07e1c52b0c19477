//! Expressions: conditions (which filters and key conditions are too), updates and projections.
//!
//! One lexer and one parser serve all. Placeholders are resolved while parsing, so a tree stands alone.
//! PartiQL makes the same trees, with the same `logic` and under the same `rules`.

mod condition;
mod condition_parser;
mod lexer;
mod logic;
mod parser;
mod path;
mod placeholders;
mod reserved;
pub mod rules;
mod update;
mod update_parser;

pub use condition::{Comparator, Condition, Operand};
pub use logic::Logic;
use parser::{Parser, parse};
pub use path::{Path, Projection, Step, first_clash};
pub use placeholders::{Names, Placeholders, Values};
pub use update::{Action, Term, Update};

use crate::api::aws::Error;

impl Placeholders {
    /// Parses a condition, which errors will call `member`.
    pub fn condition(&mut self, member: &str, text: &str) -> Result<Condition, Error> {
        parse(member, text, self, Parser::condition)
    }

    pub fn update(&mut self, text: &str) -> Result<Update, Error> {
        parse("UpdateExpression", text, self, Parser::update)
    }

    pub fn projection(&mut self, text: &str) -> Result<Projection, Error> {
        parse("ProjectionExpression", text, self, Parser::projection)
    }
}
