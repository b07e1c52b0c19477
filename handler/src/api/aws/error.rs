//! An AWS error: its class, its message and any other members of its body.

use serde_json::{Map, Value};
pub use tailrace_front::Class;
use tailrace_front::Protocol;

use crate::api::http::exchange::BodyError;
use crate::base::store::StoreError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}: {message}", class.wire_type().1)]
pub struct Error {
    class: Class,
    message: String,
    members: Map<String, Value>,
}

impl Error {
    /// An empty message is left out of the body.
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), members: Map::new() }
    }

    pub fn validation(message: impl Into<String>) -> Self {
        Self::new(Class::Validation, message)
    }

    pub fn invalid_parameter(message: impl Into<String>) -> Self {
        Self::validation(format!("One or more parameter values were invalid: {}", message.into()))
    }

    pub(crate) fn expired_iterator() -> Self {
        Self::new(Class::ExpiredIterator, "Shard iterator has expired")
    }

    pub(crate) fn trimmed() -> Self {
        Self::new(Class::TrimmedDataAccess, "The data you are trying to access has been trimmed")
    }

    /// The API model's constraints that a request broke, a clause for each.
    pub fn constraints(clauses: Vec<String>) -> Self {
        let plural = if clauses.len() == 1 { "" } else { "s" };
        Self::validation(format!(
            "{} validation error{plural} detected: {}",
            clauses.len(),
            clauses.join("; ")
        ))
    }

    /// Adds a member to the body, such as `CancellationReasons`.
    pub fn with_member(mut self, name: &str, value: Value) -> Self {
        self.members.insert(name.into(), value);
        self
    }

    pub fn member(&self, name: &str) -> Option<&Value> {
        self.members.get(name)
    }

    pub fn class(&self) -> Class {
        self.class
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn into_body(self) -> Vec<u8> {
        Protocol::Aws.error_body(&self.class.code(), &self.message, self.members).into_bytes()
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict | StoreError::Busy(_) => Self::new(Class::Throttling, error.to_string()),
            StoreError::Failed(_) => Self::new(Class::InternalServerError, error.to_string()),
        }
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        let class = match error {
            BodyError::TooLarge { .. } => Class::RequestEntityTooLarge,
            BodyError::TimedOut | BodyError::Broken => Class::RequestTimeout,
            BodyError::Draining => Class::ServiceUnavailable,
        };
        Self::new(class, error.to_string())
    }
}
