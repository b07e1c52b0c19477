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
