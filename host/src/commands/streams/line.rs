//! A line of a file of streams: a stream's config, or one of its records.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commands::s2::Record;

/// A misspelt member would otherwise be data that is dropped.
#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct StreamLine {
    pub stream: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq_num: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Format>,
    #[serde(skip_serializing_if = "Option::is_none")]
    headers: Option<Vec<[String; 2]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
}

/// How the bytes of the headers and the body are written, as in the header `s2-format`.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Raw,
    Base64,
}

pub enum Content {
    Config(Value),
    Record(Record),
}

impl StreamLine {
    pub fn of_config(stream: &str, config: Value) -> Self {
        Self { stream: Some(stream.into()), config: Some(config), ..Self::default() }
    }

    /// A record is written as text if all of it is.
    pub fn of_record(stream: &str, Record { seq_num, timestamp, headers, body }: Record) -> Self {
        let as_text = |base64: &str| Ok(String::from_utf8(BASE64_STANDARD.decode(base64)?)?);
        let (format, (headers, body)) = match recode(&headers, &body, as_text) {
            Ok(text) => (None, text),
            Err(_) => (Some(Format::Base64), (headers, body)),
        };
        let (stream, headers) = (Some(stream.into()), Some(headers).filter(|headers| !headers.is_empty()));
        Self { stream, config: None, seq_num: Some(seq_num), timestamp, format, headers, body: Some(body) }
    }

    pub fn content(self) -> Result<Content> {
        let Self { config, seq_num, timestamp, format, headers, body, .. } = self;
        let has_record = seq_num.is_some() || timestamp.is_some() || headers.is_some() || body.is_some();
        if let Some(config) = config {
            ensure!(!has_record, "a line has a `config` or a record, but not both");
            return Ok(Content::Config(config));
        }
        ensure!(has_record, "it has neither a `config` nor a record's `body`");
        let as_base64 = |text: &str| match format {
            Some(Format::Base64) => {
                BASE64_STANDARD.decode(text).map(|_| text.into()).context("invalid base64")
            }
            _ => Ok(BASE64_STANDARD.encode(text)),
        };
        let (headers, mut body) = recode(&headers.unwrap_or_default(), &body.unwrap_or_default(), as_base64)?;
        // The file holds only what a trim left. Its number is the old stream's, and here would hide live records.
        if matches!(&headers[..], [[name, value]] if name.is_empty() && *value == BASE64_STANDARD.encode("trim"))
        {
            body = BASE64_STANDARD.encode(0u64.to_be_bytes());
        }
        Ok(Content::Record(Record { seq_num: 0, timestamp, headers, body }))
    }
}

fn recode(
    headers: &[[String; 2]],
    body: &str,
    convert: impl Fn(&str) -> Result<String>,
) -> Result<(Vec<[String; 2]>, String)> {
    let headers = headers.iter().map(|[name, value]| Ok([convert(name)?, convert(value)?]));
    Ok((headers.collect::<Result<_>>()?, convert(body)?))
}
