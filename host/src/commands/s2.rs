//! A client of one basin in the S2 API. Records cross in JSON, as base64.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use percent_encoding::utf8_percent_encode;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Client, Refused, has_code, unless};
use super::server::{ESCAPED, Endpoint, Server, root_token, variable};
use crate::progress::Tally;

/// The most records in a batch.
pub const BATCH_RECORDS: usize = 1000;

pub struct Basin {
    client: Client,
    endpoint: Endpoint,
    headers: HeaderMap,
}

#[derive(Deserialize, Serialize)]
pub struct Record {
    #[serde(default, skip_serializing)]
    pub seq_num: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<u64>,
    #[serde(default)]
    pub headers: Vec<[String; 2]>,
    #[serde(default)]
    pub body: String,
}

pub enum Appended {
    /// The timestamp that the last record got.
    At(u64),
    /// Nothing was written, since the stream's tail is here.
    Elsewhere(u64),
}

#[derive(Deserialize)]
pub struct Listing {
    pub streams: Vec<Listed>,
    pub has_more: bool,
}

#[derive(Deserialize)]
pub struct Listed {
    pub name: String,
}

impl Basin {
    pub fn new(server: &Server, name: &str, tally: &Tally) -> Result<Self> {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        ensure!(is_plain, "{name:?} is not a basin's name, which has only a-z, 0-9 and hyphens");
        let url = server.url(&["S2_BASIN_ENDPOINT"]);
        let mut headers = HeaderMap::new();
        headers.insert("s2-format", HeaderValue::from_static("base64"));
        // The official clients take such an endpoint without a scheme too.
        let url = match (url.starts_with("{basin}."), url.contains("{basin}")) {
            (true, _) => format!("https://{url}"),
            (_, true) => url,
            _ => {
                headers.insert("s2-basin", name.parse()?);
                url
            }
        };
        let endpoint = Endpoint::parse(&url.replace("{basin}", name))?;
        // A bearer token is shown to the server, and one that is elsewhere may be somebody else's.
        let token = match variable("S2_ACCESS_TOKEN") {
            None if endpoint.is_loopback => root_token()?,
            token => token,
        };
        let token = token.map(|token| format!("Bearer {token}"));
        for (header, value) in
            [("authorization", token), ("s2-encryption-key", variable("S2_ENCRYPTION_KEY"))]
        {
            if let Some(value) = value {
                headers.insert(header, value.parse().with_context(|| format!("cannot send `{header}`"))?);
            }
        }
        Ok(Self { client: Client::new(tally)?, endpoint, headers })
    }

    pub fn list(&self, prefix: &str, start_after: &str) -> Result<Listing> {
        let route = format!("?prefix={}&start_after={}", escape(prefix), escape(start_after));
        self.call(Method::GET, &route, Bytes::new())
    }

    /// Returns whether it was made. It is not if it exists, or if the token may not.
    pub fn create(&self, stream: &str, config: Option<&Value>) -> Result<bool> {
        let body = json!({ "stream": stream, "config": config }).to_string();
        let outcome = self.call::<IgnoredAny>(Method::POST, "", body.into());
        Ok(unless(outcome, &["resource_already_exists", "permission_denied"])?.is_some())
    }

    /// `None` if the token may not see it.
    pub fn config(&self, stream: &str) -> Result<Option<Value>> {
        unless(self.call(Method::GET, &format!("/{}", escape(stream)), Bytes::new()), &["permission_denied"])
    }

    pub fn set_timestamping(&self, stream: &str, mode: &str) -> Result<()> {
        let body = json!({ "timestamping": { "mode": mode } }).to_string();
        self.call::<IgnoredAny>(Method::PATCH, &format!("/{}", escape(stream)), body.into()).map(drop)
    }

    /// The next sequence number. A read at the tail tells it, and needs no permission but `read`.
    pub fn tail(&self, stream: &str) -> Result<u64> {
        let route = format!("/{}/records?seq_num={}", escape(stream), i64::MAX);
        let Err(error) = self.call::<IgnoredAny>(Method::GET, &route, Bytes::new()) else {
            bail!("the server did not say where the stream ends");
        };
        told(&error, StatusCode::RANGE_NOT_SATISFIABLE, "/tail/seq_num").ok_or(error)
    }

    /// One batch of the records in `from..to`, in order. It is empty if none of them is left.
    pub fn read(&self, stream: &str, from: u64, to: u64) -> Result<Vec<Record>> {
        #[derive(Deserialize)]
        struct Batch {
            records: Vec<Record>,
        }

        let count = (to - from).min(BATCH_RECORDS as u64);
        let route = format!("/{}/records?seq_num={from}&count={count}", escape(stream));
        let Batch { mut records } = self.call(Method::GET, &route, Bytes::new())?;
        records.retain(|record| (from..to).contains(&record.seq_num));
        Ok(records)
    }

    /// Appends only at `seq_num`, so that a retry cannot write twice.
    pub fn append(&self, stream: &str, seq_num: u64, records: &[&Record]) -> Result<Appended> {
        let body = format!(r#"{{"match_seq_num":{seq_num},"records":{}}}"#, serde_json::to_string(records)?);
        match self.call::<Value>(Method::POST, &format!("/{}/records", escape(stream)), body.into()) {
            Ok(ack) => ack["end"]["timestamp"].as_u64().map(Appended::At).context("the answer is not an ack"),
            Err(error) => told(&error, StatusCode::PRECONDITION_FAILED, "/seq_num_mismatch")
                .map(Appended::Elsewhere)
                .ok_or(error),
        }
    }

    fn call<T: DeserializeOwned>(&self, method: Method, route: &str, body: Bytes) -> Result<T> {
        let outcome = self.client.call(|| {
            let url = format!("{}/v1/streams{route}", self.endpoint);
            let mut request = Request::builder().method(&method).uri(url).body(body.clone())?;
            request.headers_mut().clone_from(&self.headers);
            if !body.is_empty() {
                request.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
            }
            Ok(request)
        });
        outcome.map_err(|error| {
            let lacks = |header| !self.headers.contains_key(header);
            if has_code(&error, &["authn"]) && lacks("authorization") {
                error.context(
                    "set S2_ACCESS_TOKEN, or for a server on this machine TAILRACE_ROOT_TOKEN or \
                     TAILRACE_ROOT_TOKEN_FILE",
                )
            } else if has_code(&error, &["bad_header"]) && error.to_string().contains("encryption key") {
                error.context("set S2_ENCRYPTION_KEY to the stream's key")
            } else {
                error
            }
        })
    }
}

fn escape(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, ESCAPED)
}

/// The number in the body of a refusal with this status.
fn told(error: &anyhow::Error, status: StatusCode, pointer: &str) -> Option<u64> {
    error
        .downcast_ref::<Refused>()
        .filter(|refused| refused.status == status)?
        .body
        .pointer(pointer)?
        .as_u64()
}
