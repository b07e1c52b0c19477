//! The classes of AWS errors, each with its namespace and status.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde_json::json;

/// What SDKs tell errors apart by. Only after `InternalServerError` may anything have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    AccessDenied,
    BackupNotFound,
    ConditionalCheckFailed,
    DuplicateItem,
    ExpiredIterator,
    ExportNotFound,
    GlobalTableNotFound,
    IdempotentParameterMismatch,
    ImportNotFound,
    IncompleteSignature,
    InternalServerError,
    InvalidParameterValue,
    InvalidSignature,
    LimitExceeded,
    MissingAuthenticationToken,
    PolicyNotFound,
    ProvisionedThroughputExceeded,
    RequestEntityTooLarge,
    RequestTimeout,
    ResourceConflict,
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
            Self::DuplicateItem => (TABLES, "DuplicateItemException"),
            Self::ExpiredIterator => (STREAMS, "ExpiredIteratorException"),
            Self::ExportNotFound => (TABLES, "ExportNotFoundException"),
            Self::GlobalTableNotFound => (TABLES, "GlobalTableNotFoundException"),
            Self::IdempotentParameterMismatch => (TABLES, "IdempotentParameterMismatchException"),
            Self::ImportNotFound => (TABLES, "ImportNotFoundException"),
            Self::IncompleteSignature => (SERVICE, "IncompleteSignatureException"),
            Self::InternalServerError => (TABLES, "InternalServerError"),
            Self::InvalidParameterValue => (SERVICE, "InvalidParameterValueException"),
            Self::InvalidSignature => (SERVICE, "InvalidSignatureException"),
            Self::LimitExceeded => (TABLES, "LimitExceededException"),
            Self::MissingAuthenticationToken => (SERVICE, "MissingAuthenticationTokenException"),
            Self::PolicyNotFound => (TABLES, "PolicyNotFoundException"),
            Self::ProvisionedThroughputExceeded => (TABLES, "ProvisionedThroughputExceededException"),
            Self::RequestEntityTooLarge => (SERVICE, "RequestEntityTooLargeException"),
            Self::RequestTimeout => (SERVICE, "RequestTimeoutException"),
            Self::ResourceConflict => (SERVICE, "ResourceConflictException"),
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
            Self::RequestEntityTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::ServiceUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    /// The error as the Lambda API has it, where the status says more and a header has the name.
    pub fn lambda_response(self, message: &str) -> Response<String> {
        let name = self.wire_type().1;
        let (status, name) = match self {
            Self::AccessDenied
            | Self::InvalidSignature
            | Self::MissingAuthenticationToken
            | Self::UnrecognizedClient => (StatusCode::FORBIDDEN, name),
            Self::InternalServerError => (self.status(), "ServiceException"),
            Self::ResourceConflict => (StatusCode::CONFLICT, name),
            Self::ResourceNotFound | Self::UnknownOperation => (StatusCode::NOT_FOUND, name),
            Self::Throttling => (StatusCode::TOO_MANY_REQUESTS, "TooManyRequestsException"),
            _ => (self.status(), name),
        };
        let blamed = if status.is_server_error() { "Service" } else { "User" };
        // The model spells the member with a capital in these two.
        let member = if matches!(self, Self::InternalServerError | Self::ResourceNotFound) {
            "Message"
        } else {
            "message"
        };
        let mut response = Response::new(json!({ "Type": blamed, member: message }).to_string());
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response.headers_mut().insert("x-amzn-errortype", HeaderValue::from_static(name));
        response
    }
}
