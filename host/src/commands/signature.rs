//! Signs a call to DynamoDB with AWS Signature Version 4.

use std::time::SystemTime;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::uri::Authority;
use http::{HeaderValue, Request};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use ring::{digest, hmac};

use super::server::ESCAPED;

const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b'/');

pub struct Signer {
    pub access_key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
    pub region: String,
}

impl Signer {
    /// It covers the host and every header that the request has. The request has no query.
    pub fn sign(&self, request: &mut Request<Bytes>, now: SystemTime) -> Result<()> {
        const UNFIT: &str = "the AWS credentials or the region have a character that no header can hold";
        let date = humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "");
        request.headers_mut().insert("x-amz-date", date.parse()?);
        if let Some(token) = &self.session_token {
            request.headers_mut().insert("x-amz-security-token", token.parse().context(UNFIT)?);
        }
        // The client sends the host. As a header too it would be there twice in HTTP/2, which nginx refuses.
        let mut headers = vec![("host", request.uri().authority().map_or("", Authority::as_str))];
        for (name, value) in request.headers() {
            headers.push((name.as_str(), value.to_str().context(UNFIT)?));
        }
        headers.sort_unstable();
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: Vec<_> = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        // The path is encoded already, and is so once more.
        let path = utf8_percent_encode(request.uri().path(), ESCAPED_IN_PATH);
        let (method, body) = (request.method(), sha256(request.body()));
        let canonical = format!("{method}\n{path}\n\n{}\n{names}\n{body}", lines.concat());

        let parts = [&date[..8], &self.region, "dynamodb", "aws4_request"];
        let scope = parts.join("/");
        let summary = format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n{}", sha256(canonical.as_bytes()));
        let key =
            parts.into_iter().fold(format!("AWS4{}", self.secret).into_bytes(), |key, part| mac(&key, part));
        let (id, signature) = (&self.access_key_id, hex::encode(mac(&key, &summary)));
        let value =
            format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
        request.headers_mut().insert("authorization", HeaderValue::try_from(value).context(UNFIT)?);
        Ok(())
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}
