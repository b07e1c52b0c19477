//! Bearer tokens, and whether one is the root token.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::exchange::Request;
use crate::base::Settings;

/// The token in `Authorization: Bearer <token>`.
pub fn token_of(request: &Request) -> Option<&str> {
    let (scheme, token) = request.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Whether the request may do everything: it bears the root token, or there is none.
pub fn is_root(settings: &Settings, request: &Request) -> bool {
    settings.root_token.is_none() || token_of(request).is_some_and(|token| is_root_token(settings, token))
}

pub fn is_root_token(settings: &Settings, token: &str) -> bool {
    // Digests are compared, so that the time taken does not depend on the length either.
    let is_same = |root| Sha256::digest(root).as_slice().ct_eq(Sha256::digest(token).as_slice()).into();
    settings.root_token.as_ref().is_some_and(is_same)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(authorization: Option<&str>) -> Request {
        let headers = authorization.map(|value| (http::header::AUTHORIZATION, value.parse().unwrap()));
        Request::new(http::Method::GET, "x".into(), "/", headers.into_iter().collect())
    }

    #[test]
    fn only_the_whole_root_token_is_root() {
        let settings = Settings::parse([("root_token", "secret")]).unwrap();
        for (value, root) in [("Bearer secret", true), ("Bearer secre", false), ("Basic secret", false)] {
            assert_eq!(is_root(&settings, &request(Some(value))), root, "{value}");
        }
        assert!(!is_root(&settings, &request(None)));
    }
}
