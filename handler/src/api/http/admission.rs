//! Who is served at all. With a root token, each protocol checks its own credentials.

use std::net::{IpAddr, SocketAddr};

use super::cors;
use super::exchange::Request;
use super::loopback::{is_local_authority, is_loopback};
use crate::base::Settings;

/// Without a root token or `no_auth`, admits only requests from this machine. A refusal says what to change.
///
/// A loopback peer is not enough: a page from elsewhere can make a local browser call, under its own
/// origin or under a name that it has pointed at 127.0.0.1.
pub fn admit(settings: &Settings, request: &Request) -> Result<(), String> {
    if settings.root_token.is_some() || settings.no_auth {
        return Ok(());
    }
    let refusal = if !peer(request).is_some_and(is_loopback) {
        "this server only serves its own machine"
    } else if !is_local_authority(&request.authority) {
        "this server only answers to `localhost` and loopback addresses"
    } else if request.headers.contains_key("origin") && cors::admitted_origin(settings, request).is_none() {
        return Err(cors::REFUSAL.into());
    } else {
        return Ok(());
    };
    Err(format!("{refusal}; to serve others, set `root_token` (or `no_auth`, to serve everyone)"))
}

/// The host appends this header, so only the last one is its word and not the client's.
fn peer(request: &Request) -> Option<IpAddr> {
    let value = request.headers.get_all("spin-client-addr").iter().next_back()?.to_str().ok()?;
    value.parse::<SocketAddr>().map(|address| address.ip()).or_else(|_| value.parse()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(authority: &str, headers: &[(&'static str, &str)]) -> Request {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Request::new(http::Method::GET, authority.into(), "/", headers.collect())
    }

    #[test]
    fn without_a_token_only_this_machine_is_admitted() {
        const PEER: &str = "spin-client-addr";
        let local = (PEER, "127.0.0.1:5");
        for (authority, headers, admitted) in [
            ("localhost:3000", &[local][..], true),
            ("my-basin.localhost", &[(PEER, "[::ffff:127.0.0.1]:5")], true),
            ("[::1]:3000", &[(PEER, "[::1]:5")], true),
            ("127.0.0.1", &[local, ("origin", "http://localhost:5173")], true),
            ("localhost", &[], false),
            ("localhost", &[local, (PEER, "192.0.2.1:5")], false),
            ("localhost.example.com", &[local], false),
            ("example.com@localhost", &[local], false),
            ("localhost", &[local, ("origin", "https://example.com")], false),
            ("localhost", &[local, ("origin", "null")], false),
        ] {
            let outcome = admit(&Settings::default(), &request(authority, headers));
            assert_eq!(outcome.is_ok(), admitted, "{authority} {headers:?}");
        }
    }
}
