//! A client of the DynamoDB API and its Streams API.

use std::time::SystemTime;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::Request;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::{Client, has_code};
use super::server::{Endpoint, Server, root_token, variable};
use super::signature::Signer;
use crate::progress::Tally;

const STRANGER: [&str; 2] = ["InvalidSignatureException", "UnrecognizedClientException"];

pub struct DynamoDb {
    pub client: Client,
    endpoint: Endpoint,
    signer: Signer,
    /// Says where the credentials came from, for when they are refused.
    hint: &'static str,
}

impl DynamoDb {
    pub fn new(server: &Server, tally: &Tally) -> Result<Self> {
        let (access_key_id, secret, session_token, hint) = match (
            variable("AWS_ACCESS_KEY_ID"),
            variable("AWS_SECRET_ACCESS_KEY"),
        ) {
            (Some(id), Some(secret)) => {
                (id, secret, variable("AWS_SESSION_TOKEN"), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
            }
            (None, None) => match root_token()? {
                Some(token) => ("tailrace".into(), token, None, "TAILRACE_ROOT_TOKEN"),
                None => {
                    let hint =
                        "no secret; set TAILRACE_ROOT_TOKEN, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
                    ("tailrace".into(), String::new(), None, hint)
                }
            },
            _ => bail!("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither"),
        };
        let signer = Signer { access_key_id, secret, session_token, region: server.region() };
        let endpoint = Endpoint::parse(&server.url(&["AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL"]))?;
        Ok(Self { client: Client::new(tally)?, endpoint, signer, hint })
    }

    /// `input` is JSON, as text so that items pass through unchanged.
    pub fn tables<T: DeserializeOwned>(&self, operation: &str, input: String) -> Result<T> {
        self.call(&format!("DynamoDB_20120810.{operation}"), input.into())
    }

    pub fn streams<T: DeserializeOwned>(&self, operation: &str, input: &Value) -> Result<T> {
        self.call(&format!("DynamoDBStreams_20120810.{operation}"), input.to_string().into())
    }

    fn call<T: DeserializeOwned>(&self, target: &str, body: Bytes) -> Result<T> {
        let outcome = self.client.call(|| {
            let mut request = Request::post(format!("{}/", self.endpoint))
                .header("content-type", "application/x-amz-json-1.0")
                .header("x-amz-target", target)
                .body(body.clone())?;
            self.signer.sign(&mut request, SystemTime::now())?;
            Ok(request)
        });
        outcome.map_err(|error| match has_code(&error, &STRANGER) {
            true => {
                error.context(format!("the call was signed for {} with {}", self.signer.region, self.hint))
            }
            false => error,
        })
    }
}
