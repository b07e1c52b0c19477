//! One request to the S2 API, and the parsing of its path, headers and body.

use http::uri::Authority;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::access::Caller;
use super::browser::InQuery;
use super::wire::cipher::KeyText;
use super::wire::compression::Codec;
use super::wire::config::PartialConfig;
use super::wire::error::{Code, Error, Result};
use super::wire::json::{self, Format};
use super::wire::query::Query;
use crate::api::http::exchange::{Body, BodyError, Request, read_body};
use crate::api::http::naming;
use crate::base::{Env, limits};
use crate::catalog::streams::names::{Address, BasinName, TokenId};

const MAX_REQUEST_TOKEN_BYTES: usize = 36;

pub struct Call<'a> {
    pub env: &'a Env<'a>,
    pub request: &'a Request,
    pub caller: Caller,
    pub segments: Segments<'a>,
    pub in_query: InQuery,
}

/// The segments of a path that stand for names, still percent-encoded.
#[derive(Clone, Copy, Default)]
pub struct Segments<'a> {
    pub basin: Option<&'a str>,
    pub stream: &'a str,
    pub id: &'a str,
}

/// The first media type in `Content-Type` or `Accept`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Media {
    Absent,
    Json,
    Protobuf,
    Session,
    EventStream,
    Other,
}

/// The headers that appends and reads share.
pub struct RecordHeaders {
    /// `s2-stream-config`: what to create the stream with, if this request is the one to create it.
    pub config: PartialConfig,
    pub key: Option<KeyText>,
}

impl<'a> Call<'a> {
    /// Parses the first value of a header.
    pub fn header<T>(
        &self,
        name: &'static str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(value) = self.request.headers.get(name) else { return Ok(None) };
        let text = value.to_str().map_err(|_| "not UTF-8".to_owned());
        text.and_then(parse).map(Some).map_err(|reason| Error::bad_header(name, reason))
    }

    pub fn record_headers(&self) -> Result<RecordHeaders> {
        Ok(RecordHeaders {
            config: self.header("s2-stream-config", PartialConfig::from_header)?.unwrap_or_default(),
            key: self.header("s2-encryption-key", KeyText::from_header)?,
        })
    }

    /// How JSON carries bytes. Other encodings do not look at this header.
    pub fn format(&self) -> Result<Format> {
        Ok(self.header("s2-format", Format::from_header)?.unwrap_or_default())
    }

    pub fn request_token(&self) -> Result<Option<&'a str>> {
        self.header("s2-request-token", |token| match token.len() {
            ..=MAX_REQUEST_TOKEN_BYTES => Ok(token),
            _ => Err(format!("request token must not exceed {MAX_REQUEST_TOKEN_BYTES} bytes in length")),
        })
    }

    pub fn media(&self, header: &'static str) -> Media {
        let Some(value) = self.request.headers.get(header) else { return Media::Absent };
        let first = value.as_bytes().split(|byte| b",;".contains(byte)).next().unwrap_or_default();
        match &first.trim_ascii().to_ascii_lowercase()[..] {
            b"application/json" => Media::Json,
            b"application/protobuf" | b"application/x-protobuf" => Media::Protobuf,
            b"s2s/proto" => Media::Session,
            b"text/event-stream" => Media::EventStream,
            other if other.starts_with(b"application/") && other.ends_with(b"+json") => Media::Json,
            _ => Media::Other,
        }
    }

    pub fn query(&self) -> Query<'a> {
        Query::parse(&self.request.query)
    }

    /// The basin in the path, else in `s2-basin`, a read's query or the host name. It is in the caller's scope.
    pub fn basin(&self) -> Result<BasinName> {
        let basin = if let Some(segment) = self.segments.basin {
            decode(segment)?.try_into().map_err(bad_path)?
        } else if let Some(basin) = self.header("s2-basin", |name| name.to_owned().try_into())? {
            basin
        } else {
            let basin = self.in_query.basin()?.or_else(|| basin_of_host(&self.request.authority));
            basin.ok_or_else(|| Code::BadHeader.with("Missing header `s2-basin`"))?
        };
        naming::basin(self.env, &basin);
        self.caller.basin(basin)
    }

    /// The stream in the path, under its full name. It is in the caller's scope.
    pub fn address(&self) -> Result<Address> {
        let stream = decode(self.segments.stream)?.try_into().map_err(bad_path)?;
        Ok(Address { basin: self.basin()?, stream: self.caller.stream(stream, Code::BadPath)? })
    }

    pub fn token_id(&self) -> Result<TokenId> {
        decode(self.segments.id)?.try_into().map_err(bad_path)
    }

    /// The whole body, decompressed. One that cannot be had is refused with `code`.
    pub fn bytes(&self, body: &mut dyn Body, code: Code) -> Result<Vec<u8>> {
        let codec = self.header("content-encoding", Codec::from_header)?.flatten();
        let bytes = read_body(self.env, body, limits::S2_BODY_BYTES).map_err(|error| refusal(error, code))?;
        // A client may hold its body back until its token has been revoked.
        self.caller.check_still_valid(self.env)?;
        match codec.filter(|_| !bytes.is_empty()) {
            Some(codec) => codec.expand(&bytes, limits::S2_BODY_BYTES).map_err(|error| code.with(error)),
            None => Ok(bytes),
        }
    }

    /// The text of a body that must be labelled as JSON.
    pub fn json_text(&self, body: &mut dyn Body) -> Result<Vec<u8>> {
        if self.media("content-type") != Media::Json {
            return Err(Code::BadJson.with("Expected request with `Content-Type: application/json`"));
        }
        self.bytes(body, Code::BadJson)
    }

    pub fn json<T: DeserializeOwned>(&self, body: &mut dyn Body) -> Result<T> {
        Ok(json::object(&self.json_text(body)?)?)
    }

    /// The body of a PUT, which may have none.
    pub fn optional_json<T: DeserializeOwned + Default>(&self, body: &mut dyn Body) -> Result<T> {
        if self.media("content-type") == Media::Absent {
            return Ok(T::default());
        }
        let text = self.json_text(body)?;
        Ok(if text.is_empty() { T::default() } else { json::object(&text)? })
    }
}

/// The answer to a body that could not be read. `code` is for one that is too large.
pub fn refusal(error: BodyError, code: Code) -> Error {
    match error {
        BodyError::TooLarge { .. } => code.with(error),
        BodyError::TimedOut => Code::RequestTimeout.with(error),
        BodyError::Broken => Code::ClientHangup.with(error),
        BodyError::Draining => Error::draining(),
    }
}

fn basin_of_host(authority: &str) -> Option<BasinName> {
    Authority::try_from(authority).ok()?.host().split_once('.')?.0.to_owned().try_into().ok()
}

fn decode(segment: &str) -> Result<String> {
    let name = percent_decode_str(segment).decode_utf8();
    Ok(name.map_err(|_| bad_path("a name in the path is not UTF-8".into()))?.into_owned())
}

fn bad_path(reason: String) -> Error {
    Code::BadPath.with(format!("Invalid URL: {reason}"))
}
