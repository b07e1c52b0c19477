//! PartiQL. A statement is compiled to the conditions, updates, writes and ranges of the other operations.
//!
//! | Module | Job |
//! |---|---|
//! | `execute`, `batch`, `transaction` | the three operations |
//! | `request` | the members that they share |
//! | `select`, `plan` | a page of a `SELECT`, and the ranges of keys that it reads |
//! | `single` | a statement about one item |
//! | `grammar` | from text to a `statement` |

pub mod batch;
pub mod execute;
mod grammar;
mod plan;
mod request;
mod select;
mod single;
mod statement;
pub mod transaction;

pub use request::table_names;
