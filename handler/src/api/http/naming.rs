//! Tells our host, for its access log, whose request it was and for which basin. Only the handler can know.

use http::{HeaderMap, HeaderValue};
use tailrace_front::operation::CALLER_HEADER;

use crate::base::Env;

/// The id under which the root token is listed and logged.
pub const ROOT_ID: &str = "root";

/// Names the access token or the access key, once it has passed. A server without a root token checks none.
pub fn token(env: &Env, id: &str) {
    if env.settings.root_token.is_some() {
        add(env, "token", id);
    }
}

pub fn basin(env: &Env, name: &str) {
    add(env, "basin", name);
}

fn add(env: &Env, field: &str, value: &str) {
    if env.settings.name_callers {
        form_urlencoded::Serializer::new(&mut *env.named.borrow_mut()).append_pair(field, value);
    }
}

/// Puts what was taken from `Env::named` on the response that has these headers.
pub fn attach(named: String, headers: &mut HeaderMap) {
    if !named.is_empty()
        && let Ok(named) = HeaderValue::try_from(named)
    {
        headers.insert(CALLER_HEADER, named);
    }
}
