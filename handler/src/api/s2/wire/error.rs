//! The errors of the S2 API, and the one table that gives each its status.

use http::StatusCode;
use serde_json::json;
use tailrace_front::Protocol;

use crate::api::http::exchange::Response;
use crate::base::store::StoreError;
use crate::catalog::streams::DeletionPending;
use crate::catalog::streams::names::{Address, BasinName};
use crate::log::{Position, ReadError};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Problem(Code, String),
    /// Carries the stream's token, not the client's.
    FencingTokenMismatch(String),
    /// Carries the number that the first record would have got.
    SeqNumMismatch(u64),
    /// A read starts where there is nothing to give it. Carries the tail.
    Unwritten(Position),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    BadHeader,
    BadPath,
    BadQuery,
    BadJson,
    BadProto,
    BadFrame,
    DecryptionFailed,
    Authn,
    PermissionDenied,
    NoRoute,
    BasinNotFound,
    StreamNotFound,
    AccessTokenNotFound,
    MethodNotAllowed,
    RequestTimeout,
    AlreadyExists,
    BasinDeletionPending,
    StreamDeletionPending,
    Invalid,
    ClientHangup,
    Other,
    Storage,
    NotImplemented,
    ServerDraining,
    Unavailable,
}

impl Code {
    fn status_and_name(self) -> (u16, &'static str) {
        match self {
            // Clients take these to promise that no record was written, and may send the batch again.
            Self::BadHeader => (400, "bad_header"),
            Self::BadPath => (400, "bad_path"),
            Self::BadQuery => (400, "bad_query"),
            Self::BadJson => (400, "bad_json"),
            Self::BadProto => (400, "bad_proto"),
            Self::BadFrame => (400, "bad_frame"),
            Self::DecryptionFailed => (400, "decryption_failed"),
            Self::Authn => (401, "authn"),
            Self::PermissionDenied => (403, "permission_denied"),
            Self::NoRoute => (404, "not_found"),
            Self::BasinNotFound => (404, "basin_not_found"),
            Self::StreamNotFound => (404, "stream_not_found"),
            Self::AccessTokenNotFound => (404, "access_token_not_found"),
            Self::MethodNotAllowed => (405, "method_not_allowed"),
            Self::AlreadyExists => (409, "resource_already_exists"),
            Self::BasinDeletionPending => (409, "basin_deletion_pending"),
            Self::StreamDeletionPending => (409, "stream_deletion_pending"),
            Self::Invalid => (422, "invalid"),
            Self::NotImplemented => (501, "not_implemented"),
            Self::ServerDraining => (503, "server_draining"),
            // These promise nothing, so only they may follow a write that may have committed.
            Self::RequestTimeout => (408, "request_timeout"),
            Self::ClientHangup => (499, "client_hangup"),
            Self::Other => (500, "other"),
            Self::Storage => (500, "storage"),
            Self::Unavailable => (503, "unavailable"),
        }
    }

    pub fn with(self, message: impl ToString) -> Error {
        Error::Problem(self, message.to_string())
    }
}

impl Error {
    pub fn bad_header(name: &str, reason: impl std::fmt::Display) -> Self {
        Code::BadHeader.with(format!("Invalid header `{name}`: {reason}"))
    }

    pub fn basin_not_found(basin: &BasinName) -> Self {
        Code::BasinNotFound.with(format!("basin `{basin}` not found"))
    }

    pub fn stream_not_found(address: &Address) -> Self {
        Code::StreamNotFound.with(format!("{address} not found"))
    }

    pub fn basin_deletion_pending(basin: &BasinName) -> Self {
        Code::BasinDeletionPending.with(format!("basin `{basin}` is being deleted"))
    }

    pub fn stream_deletion_pending() -> Self {
        Code::StreamDeletionPending.with("stream deletion pending")
    }

    pub fn draining() -> Self {
        Code::ServerDraining.with("the server must end this request; connect again to go on")
    }

    pub fn status(&self) -> u16 {
        match self {
            Self::Problem(code, _) => code.status_and_name().0,
            Self::FencingTokenMismatch(_) | Self::SeqNumMismatch(_) => 412,
            Self::Unwritten(_) => 416,
        }
    }

    /// The JSON that a response, a terminal frame and an SSE `error` event all carry.
    pub fn body(&self) -> String {
        match self {
            Self::Problem(code, message) => {
                Protocol::S2.error_body(code.status_and_name().1, message, Default::default())
            }
            Self::FencingTokenMismatch(token) => json!({ "fencing_token_mismatch": token }).to_string(),
            Self::SeqNumMismatch(seq_num) => json!({ "seq_num_mismatch": seq_num }).to_string(),
            Self::Unwritten(tail) => json!({ "tail": tail }).to_string(),
        }
    }

    pub fn response(&self) -> Response<'static> {
        let status = StatusCode::from_u16(self.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let response = Response::whole(status, "application/json", self.body());
        match self {
            Self::Problem(Code::Unavailable, _) => response.with_static("retry-after-ms", "500"),
            Self::Problem(Code::Authn, _) => response.with_static("www-authenticate", "Bearer"),
            _ => response,
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict | StoreError::Busy(_) => Code::Unavailable.with(error),
            StoreError::Failed(_) => Code::Storage.with(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Code::BadJson.with(error)
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Deleted => Self::stream_deletion_pending(),
            ReadError::Store(error) => error.into(),
        }
    }
}

impl From<DeletionPending> for Error {
    fn from(DeletionPending: DeletionPending) -> Self {
        Self::stream_deletion_pending()
    }
}
