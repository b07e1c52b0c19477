//! The classes of AWS errors, each with its namespace and status.

use http::StatusCode;

/// What SDKs tell errors apart by. Only after `InternalServerError` may anything have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    AccessDenied,
    BackupNotFound,
    ConditionalCheckFailed,
    ExpiredIterator,
    ExportNotFound,
    GlobalTableNotFound,
    IdempotentParameterMismatch,
    ImportNotFound,
    IncompleteSignature,
    InternalServerError,
    InvalidSignature,
    LimitExceeded,
    MissingAuthenticationToken,
    PolicyNotFound,
    RequestTimeout,
    ResourceInUse,
    ResourceNotFound,
    Serialization,
    ServiceUnavailable,
    TableNotFound,
    Throttling,
    TransactionCanceled,
    TrimmedDataAccess,
    UnknownOperation,
    UnrecognizedClient,
    Validation,
}

impl Class {
    /// The namespace and the name, which together are `__type`.
    pub fn wire_type(self) -> (&'static str, &'static str) {
        const SERVICE: &str = "com.amazon.coral.service";
        const STREAMS: &str = "com.amazonaws.dynamodb.streams.v20120810";
        const TABLES: &str = "com.amazonaws.dynamodb.v20120810";
        match self {
            Self::AccessDenied => (SERVICE, "AccessDeniedException"),
            Self::BackupNotFound => (TABLES, "BackupNotFoundException"),
            Self::ConditionalCheckFailed => (TABLES, "ConditionalCheckFailedException"),
            Self::ExpiredIterator => (STREAMS, "ExpiredIteratorException"),
            Self::ExportNotFound => (TABLES, "ExportNotFoundException"),
            Self::GlobalTableNotFound => (TABLES, "GlobalTableNotFoundException"),
            Self::IdempotentParameterMismatch => (TABLES, "IdempotentParameterMismatchException"),
            Self::ImportNotFound => (TABLES, "ImportNotFoundException"),
            Self::IncompleteSignature => (SERVICE, "IncompleteSignatureException"),
            Self::InternalServerError => (TABLES, "InternalServerError"),
            Self::InvalidSignature => (SERVICE, "InvalidSignatureException"),
            Self::LimitExceeded => (TABLES, "LimitExceededException"),
            Self::MissingAuthenticationToken => (SERVICE, "MissingAuthenticationTokenException"),
            Self::PolicyNotFound => (TABLES, "PolicyNotFoundException"),
            Self::RequestTimeout => (SERVICE, "RequestTimeoutException"),
            Self::ResourceInUse => (TABLES, "ResourceInUseException"),
            Self::ResourceNotFound => (TABLES, "ResourceNotFoundException"),
            Self::Serialization => (SERVICE, "SerializationException"),
            Self::ServiceUnavailable => (SERVICE, "ServiceUnavailableException"),
            Self::TableNotFound => (TABLES, "TableNotFoundException"),
            Self::Throttling => (TABLES, "ThrottlingException"),
            Self::TransactionCanceled => (TABLES, "TransactionCanceledException"),
            Self::TrimmedDataAccess => (STREAMS, "TrimmedDataAccessException"),
            Self::UnknownOperation => (SERVICE, "UnknownOperationException"),
            Self::UnrecognizedClient => (SERVICE, "UnrecognizedClientException"),
            Self::Validation => ("com.amazon.coral.validate", "ValidationException"),
        }
    }

    /// The value of `__type`.
    pub fn code(self) -> String {
        let (namespace, name) = self.wire_type();
        format!("{namespace}#{name}")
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
