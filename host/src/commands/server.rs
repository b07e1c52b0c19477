//! Where a command finds its server and its credentials: in its flags, or in the variables of the official clients.

use std::net::IpAddr;
use std::{env, fmt, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;
use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// What is percent-encoded in a part of a URL.
pub const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Args)]
pub struct Server {
    /// The server's URL [default: S2_BASIN_ENDPOINT or AWS_ENDPOINT_URL, else where `tailrace serve` listens].
    /// Credentials come from S2_ACCESS_TOKEN, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, else
    /// TAILRACE_ROOT_TOKEN or TAILRACE_ROOT_TOKEN_FILE.
    #[arg(long, env = "TAILRACE_ENDPOINT", hide_env_values = true, value_name = "URL")]
    endpoint: Option<String>,
    /// The region to sign for [default: AWS_REGION, else us-east-1].
    #[arg(long, env = "TAILRACE_REGION")]
    region: Option<String>,
}

/// A server's URL, which may have a path.
pub struct Endpoint {
    scheme: String,
    /// Without a default port, which only some versions of HTTP would send, though a signature covers it.
    authority: String,
    /// Without a final slash.
    path: String,
    pub is_loopback: bool,
}

impl Server {
    /// `names` are the variables that the API's own clients read.
    pub fn url(&self, names: &[&str]) -> String {
        self.endpoint.clone().or_else(|| first_of(names)).unwrap_or_else(own_url)
    }

    pub fn region(&self) -> String {
        let given = self.region.clone().filter(|region| !region.is_empty());
        given
            .or_else(|| first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"]))
            .unwrap_or_else(|| "us-east-1".into())
    }
}

/// An empty variable is one that is not set.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn first_of(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| variable(name))
}

pub fn root_token() -> Result<Option<String>> {
    let (None, Some(path)) = (variable("TAILRACE_ROOT_TOKEN"), variable("TAILRACE_ROOT_TOKEN_FILE")) else {
        return Ok(variable("TAILRACE_ROOT_TOKEN"));
    };
    let text =
        fs::read_to_string(path).context("cannot read the file that TAILRACE_ROOT_TOKEN_FILE names")?;
    Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned()))
}

/// Where `tailrace serve` would be reached, if it had the same variables.
pub fn own_url() -> String {
    let listen = variable("TAILRACE_LISTEN").unwrap_or_else(|| "127.0.0.1:3000".into());
    let scheme = if variable("TAILRACE_TLS_CERT").is_some() { "https" } else { "http" };
    match listen.rsplit_once(':') {
        Some(("0.0.0.0", port)) => format!("{scheme}://127.0.0.1:{port}"),
        Some(("[::]", port)) => format!("{scheme}://[::1]:{port}"),
        _ => format!("{scheme}://{listen}"),
    }
}

impl Endpoint {
    /// No message quotes the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        const FORM: &str =
            "the endpoint must be a URL such as http://127.0.0.1:3000 or https://example.com/tailrace";
        let uri: Uri = text.parse().context(FORM)?;
        let scheme = uri.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https")).context(FORM)?;
        let authority = uri.authority().context(FORM)?;
        ensure!(!authority.as_str().contains('@') && uri.query().is_none(), "{FORM}, with no user or query");
        let host = authority.host().trim_matches(['[', ']']);
        // The HTTP client would take a port that it cannot read for the default one.
        ensure!(
            authority.port().is_some() || authority.as_str() == authority.host(),
            "{FORM}; its port is not one"
        );
        let is_default = matches!((scheme, authority.port_u16()), ("http", Some(80)) | ("https", Some(443)));
        Ok(Self {
            scheme: scheme.into(),
            authority: if is_default { authority.host() } else { authority.as_str() }.into(),
            path: uri.path().trim_end_matches('/').into(),
            is_loopback: host == "localhost"
                || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}://{}{}", self.scheme, self.authority, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::Endpoint;

    #[test]
    fn a_default_port_and_a_final_slash_are_left_out() {
        for (text, url) in [
            ("https://example.com:443/a/", "https://example.com/a"),
            ("http://[::1]:80", "http://[::1]"),
            ("http://example.com:443", "http://example.com:443"),
        ] {
            assert_eq!(Endpoint::parse(text).unwrap().to_string(), url);
        }
    }
}
