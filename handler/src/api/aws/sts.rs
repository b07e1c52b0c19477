//! STS's GetCallerIdentity, which tools call on connecting to learn the account.

use http::StatusCode;

use super::{Class, Error, door, faults};
use crate::api::http::exchange::{Request, Response};
use crate::base::Env;
use crate::catalog::changes::ACCOUNT_ID;

pub const OPERATION: &str = "GetCallerIdentity";
const NAMESPACE: &str = "https://sts.amazonaws.com/doc/2011-06-15/";

/// Answers a request in the query protocol, which names its operation in a form. Any other is left alone.
pub fn handle(env: &Env, request: &Request, body: &[u8]) -> Option<Response<'static>> {
    if request.headers.contains_key("x-amz-target") || body.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let (_, action) = form_urlencoded::parse(body).find(|(name, _)| name == "Action")?;
    let (status, xml) = match identity(env, request, body, &action) {
        Ok(xml) => (StatusCode::OK, xml),
        Err(error) => refusal(&error),
    };
    Some(Response::whole(status, "text/xml", xml))
}

fn identity(env: &Env, request: &Request, body: &[u8], action: &str) -> Result<String, Error> {
    if action != OPERATION {
        return Err(Error::new(
            Class::UnknownOperation,
            format!("Tailrace does not support the action {action:.64}"),
        ));
    }
    let caller = door::identify(env, request, body, "sts")?;
    door::count(env, "sts", action);
    faults::strike(env, OPERATION, Class::Throttling, Vec::new)?;
    let (user_id, name) = match caller.key {
        Some(grant) => (grant.access_key_id.clone(), format!("user/{}", grant.access_key_id)),
        None => (ACCOUNT_ID.into(), "root".into()),
    };
    Ok(format!(
        "<GetCallerIdentityResponse xmlns=\"{NAMESPACE}\"><GetCallerIdentityResult>\
         <Arn>arn:aws:iam::{ACCOUNT_ID}:{name}</Arn><UserId>{user_id}</UserId><Account>{ACCOUNT_ID}</Account>\
         </GetCallerIdentityResult></GetCallerIdentityResponse>"
    ))
}

fn refusal(error: &Error) -> (StatusCode, String) {
    let (status, code) = match error.class() {
        Class::UnknownOperation => (StatusCode::BAD_REQUEST, "InvalidAction"),
        Class::IncompleteSignature => (StatusCode::BAD_REQUEST, "IncompleteSignature"),
        Class::Throttling => (StatusCode::BAD_REQUEST, "Throttling"),
        Class::MissingAuthenticationToken => (StatusCode::FORBIDDEN, "MissingAuthenticationToken"),
        Class::UnrecognizedClient => (StatusCode::FORBIDDEN, "InvalidClientTokenId"),
        Class::InvalidSignature => (StatusCode::FORBIDDEN, "SignatureDoesNotMatch"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "InternalFailure"),
    };
    let blamed = if status.is_server_error() { "Receiver" } else { "Sender" };
    let message = error
        .message()
        .replace(char::is_control, " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let error =
        format!("<Error><Type>{blamed}</Type><Code>{code}</Code><Message>{message}</Message></Error>");
    (status, format!("<ErrorResponse xmlns=\"{NAMESPACE}\">{error}</ErrorResponse>"))
}
