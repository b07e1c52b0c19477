//! DynamoDB's errors: the class of each, its namespace and status, and its body.

use http::StatusCode;
use serde_json::{Map, Value};

use crate::api::http::exchange::BodyError;
use crate::base::store::StoreError;

/// What SDKs tell errors apart by. Only after `InternalServerError` may anything have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    AccessDenied,
    ConditionalCheckFailed,
    ExpiredIterator,
    IdempotentParameterMismatch,
    IncompleteSignature,
    InternalServerError,
    InvalidSignature,
    LimitExceeded,
    MissingAuthenticationToken,
    RequestTimeout,
    ResourceInUse,
    ResourceNotFound,
    Serialization,
    ServiceUnavailable,
    Throttling,
    TransactionCanceled,
    TrimmedDataAccess,
    UnknownOperation,
    UnrecognizedClient,
    Validation,
}

impl Class {
    /// The namespace and the name, which together are `__type`.
    fn wire_type(self) -> (&'static str, &'static str) {
        const SERVICE: &str = "com.amazon.coral.service";
        const STREAMS: &str = "com.amazonaws.dynamodb.streams.v20120810";
        const TABLES: &str = "com.amazonaws.dynamodb.v20120810";
        match self {
            Self::AccessDenied => (SERVICE, "AccessDeniedException"),
            Self::ConditionalCheckFailed => (TABLES, "ConditionalCheckFailedException"),
            Self::ExpiredIterator => (STREAMS, "ExpiredIteratorException"),
            Self::IdempotentParameterMismatch => (TABLES, "IdempotentParameterMismatchException"),
            Self::IncompleteSignature => (SERVICE, "IncompleteSignatureException"),
            Self::InternalServerError => (TABLES, "InternalServerError"),
            Self::InvalidSignature => (SERVICE, "InvalidSignatureException"),
            Self::LimitExceeded => (TABLES, "LimitExceededException"),
            Self::MissingAuthenticationToken => (SERVICE, "MissingAuthenticationTokenException"),
            Self::RequestTimeout => (SERVICE, "RequestTimeoutException"),
            Self::ResourceInUse => (TABLES, "ResourceInUseException"),
            Self::ResourceNotFound => (TABLES, "ResourceNotFoundException"),
            Self::Serialization => (SERVICE, "SerializationException"),
            Self::ServiceUnavailable => (SERVICE, "ServiceUnavailableException"),
            Self::Throttling => (TABLES, "ThrottlingException"),
            Self::TransactionCanceled => (TABLES, "TransactionCanceledException"),
            Self::TrimmedDataAccess => (STREAMS, "TrimmedDataAccessException"),
            Self::UnknownOperation => (SERVICE, "UnknownOperationException"),
            Self::UnrecognizedClient => (SERVICE, "UnrecognizedClientException"),
            Self::Validation => ("com.amazon.coral.validate", "ValidationException"),
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::InternalServerError => StatusCode::INTERNAL_SERVER_ERROR,
            Self::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::ServiceUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        }
    }
}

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

    pub fn into_body(mut self) -> Vec<u8> {
        let (namespace, name) = self.class.wire_type();
        self.members.insert("__type".into(), format!("{namespace}#{name}").into());
        if !self.message.is_empty() {
            self.members.insert("message".into(), self.message.into());
        }
        Value::Object(self.members).to_string().into_bytes()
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
            BodyError::TooLarge { .. } => Class::Validation,
            BodyError::TimedOut | BodyError::Broken => Class::RequestTimeout,
            BodyError::Draining => Class::ServiceUnavailable,
        };
        Self::new(class, error.to_string())
    }
}
