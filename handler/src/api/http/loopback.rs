//! Which addresses and host names can only mean this machine.

use std::net::IpAddr;

use http::uri::Authority;

pub fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// `authority` is `host[:port]`. One that names a user is not what a browser or an SDK sends.
pub fn is_local_authority(authority: &str) -> bool {
    Authority::try_from(authority).ok().filter(|_| !authority.contains('@')).is_some_and(|authority| {
        let host = authority.host();
        host.rsplit('.').next().is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
            || host.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    })
}
