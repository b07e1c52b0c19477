//! What every AWS request and answer passes: the check of the caller, and the headers that SDKs look for.

use http::{HeaderName, HeaderValue};

use super::access_key::AccessKey;
use super::sigv4::{self, Claim};
use super::{Class, Error};
use crate::api::http::exchange::{Content, Request, Response};
use crate::api::http::naming;
use crate::base::caller::Caller;
use crate::base::usage::{self, Tally};
use crate::base::{Env, is_region, random};

/// The access key id whose secret is the root token.
pub const ROOT_KEY_ID: &str = "tailrace";

/// Tells who makes a request, which with a root token must be signed for `service`.
pub fn identify(env: &Env, request: &Request, body: &[u8], service: &str) -> Result<Caller, Error> {
    let authority = request.authority.clone();
    let Some(root_token) = &env.settings.root_token else {
        let region = sigv4::claimed_region(request).filter(|region| is_region(region)).map(Into::into);
        return Ok(Caller { region, authority, key: None });
    };
    let claim = Claim::parse(request)?;
    let key = match claim.access_key_id {
        ROOT_KEY_ID => None,
        id => Some(AccessKey::find(env, id)?.ok_or_else(|| unrecognized("invalid"))?),
    };
    let secret = key.as_ref().map_or(root_token, |key| &key.secret);
    // Clients sign with the real time, however far ahead the test clock is.
    claim.verify(request, body, secret, [&env.settings.region, service], env.clock.wall_ms())?;
    if key.as_ref().is_some_and(|key| key.has_expired(env.now_ms())) {
        return Err(unrecognized("expired"));
    }
    naming::token(env, key.as_ref().map_or(naming::ROOT_ID, |key| &key.id));
    Ok(Caller { region: None, authority, key: key.map(|key| key.grant) })
}

fn unrecognized(state: &str) -> Error {
    Error::new(Class::UnrecognizedClient, format!("The security token included in the request is {state}."))
}

pub fn count(env: &Env, api: &str, operation: &str) {
    let mut tally = Tally::default();
    tally.add_total(usage::SERVER, &format!("requests/{api}/{operation}"), 1);
    env.add_usage(tally);
}

/// Adds the headers that every answer has: a request id, and the checksum of its body as that is sent.
pub fn stamp(mut response: Response<'static>) -> Response<'static> {
    if let Content::Whole(body) = &response.content {
        response.headers.insert("x-amz-crc32", HeaderValue::from(crc32fast::hash(body)));
    }
    response.headers.extend(request_id().map(|id| (HeaderName::from_static("x-amzn-requestid"), id)));
    response
}

fn request_id() -> Option<HeaderValue> {
    HeaderValue::try_from(random::text::<52>().ok()?).ok()
}
