//! What a `cassandra://` URL means. No error repeats a part of it that could be a password.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use crate::limits;

const FORM: &str = "cassandra://USER:PASSWORD@HOST:PORT,HOST:PORT/KEYSPACE";
const PORT: u16 = 9042;
/// Cassandra's own limit.
const KEYSPACE_BYTES: usize = 48;

pub struct Address {
    /// Each has its port.
    pub hosts: Vec<String>,
    /// It is safe between double quotes in CQL.
    pub keyspace: String,
    pub login: Option<(String, String)>,
    pub lease: Duration,
    /// Whether the operator accepts a cluster that acknowledges writes before it syncs them.
    pub allows_periodic_sync: bool,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let rest = url.strip_prefix("cassandra://").with_context(|| format!("the URL must be {FORM}"))?;
        let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, keyspace) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = keyspace.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(
            is_name && (1..=KEYSPACE_BYTES).contains(&keyspace.len()),
            "the URL must name a keyspace of up to {KEYSPACE_BYTES} letters, digits and underscores, as in {FORM}"
        );
        let hosts = hosts.split(',').map(with_port).collect::<Option<_>>();
        let mut address = Self {
            hosts: hosts.with_context(|| format!("a host or a port is malformed; the URL must be {FORM}"))?,
            keyspace: keyspace.into(),
            login: login.map(user_and_password).transpose()?,
            lease: limits::CASSANDRA_LEASE,
            allows_periodic_sync: false,
        };
        for option in query.split('&').filter(|option| !option.is_empty()) {
            address.set(option)?;
        }
        Ok(address)
    }

    fn set(&mut self, option: &str) -> Result<()> {
        let longest = limits::CASSANDRA_LONGEST_LEASE.as_secs();
        match option.split_once('=').context("each of the URL's options must be NAME=VALUE")? {
            ("lease_secs", secs) => {
                let secs = secs.parse().ok().filter(|secs| (1..=longest).contains(secs));
                self.lease = Duration::from_secs(
                    secs.with_context(|| format!("`lease_secs` must be 1 to {longest}"))?,
                );
            }
            ("commitlog_sync", "periodic") => self.allows_periodic_sync = true,
            ("commitlog_sync", _) => bail!("the URL's `commitlog_sync` can only be `periodic`"),
            ("ssl" | "sslmode" | "tls", _) => {
                bail!("TLS to Cassandra is not supported; use a private network")
            }
            (name, _) => bail!("the URL's option `{name:.40}` is not `lease_secs` or `commitlog_sync`"),
        }
        Ok(())
    }
}

fn with_port(host: &str) -> Option<String> {
    let (name, port) = match host.rsplit_once(':') {
        Some((name, port)) if !host.ends_with(']') => (name, port.parse().ok()?),
        _ => (host, PORT),
    };
    let is_whole = !name.is_empty() && (name.starts_with('[') || !name.contains(':'));
    is_whole.then(|| format!("{name}:{port}"))
}

fn user_and_password(login: &str) -> Result<(String, String)> {
    let (user, password) = login.split_once(':').context("the URL has a user but no password")?;
    let decode =
        |text| percent_decode_str(text).decode_utf8().context("the user or the password is not UTF-8");
    Ok((decode(user)?.into(), decode(password)?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_hosts_a_keyspace_a_login_and_options() {
        let url =
            "cassandra://me:p%40ss/w@rd?@a,b:1,[::1],[::1]:2/Streams_1?lease_secs=3&commitlog_sync=periodic";
        let address = Address::parse(url).unwrap();
        assert_eq!(address.hosts, ["a:9042", "b:1", "[::1]:9042", "[::1]:2"]);
        assert_eq!((address.keyspace.as_str(), address.lease.as_secs()), ("Streams_1", 3));
        assert_eq!(address.login, Some(("me".into(), "p@ss/w@rd?".into())));
        assert!(address.allows_periodic_sync);
    }

    #[test]
    fn a_mistake_is_named_and_the_password_is_not() {
        for (url, words) in [
            ("cassandra://me:hunter2@db", "must name a keyspace"),
            ("cassandra://me:hunter2@db/a\"b", "must name a keyspace"),
            ("cassandra://me:hunter2/x", "a host or a port"),
            ("cassandra://me:hunter2@/x", "a host or a port"),
            ("cassandra://hunter2@db/x", "no password"),
            ("cassandra://me:hunter2%ff@db/x", "not UTF-8"),
            ("cassandra://db/x?password=hunter2", "`password` is not"),
            ("cassandra://db/x?hunter2", "NAME=VALUE"),
            ("cassandra://db/x?lease_secs=0", "must be 1 to"),
            ("cassandra://db/x?tls=true", "TLS"),
        ] {
            let error = format!("{:#}", Address::parse(url).err().expect(url));
            assert!(error.contains(words) && !error.contains("hunter2"), "{url}: {error}");
        }
    }
}
