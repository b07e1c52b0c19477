//! The settings of a connection, by libpq's names: those in the URL, and then those in the environment.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use tailrace_schema::Url;

/// Each setting, and the variable that gives it if the URL does not.
const KNOWN: [(&str, Option<&str>); 20] = [
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("dbname", Some("PGDATABASE")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("application_name", Some("PGAPPNAME")),
    ("options", Some("PGOPTIONS")),
    ("tcp_user_timeout", None),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_retries", None),
];

/// Variables that libpq would heed. They may be set for another program, so they bring only a warning.
const UNSUPPORTED_VARIABLES: [&str; 7] =
    ["PGSERVICE", "PGPASSFILE", "PGSSLCERT", "PGSSLKEY", "PGSSLCRL", "PGSSLCRLDIR", "PGREQUIREAUTH"];

/// Values are bytes, as a password need not be text. An empty value is an absent one.
pub struct Settings(BTreeMap<&'static str, Vec<u8>>);

impl Settings {
    /// No error repeats a value, which may be a misplaced piece of the password.
    pub fn read(url: &str) -> Result<Self> {
        let url = Url::split(url).map_err(|reason| anyhow!(reason))?;
        let decode = |text: &str| percent_decode_str(text).collect::<Vec<u8>>();
        let mut values = BTreeMap::<_, Vec<u8>>::new();
        for (name, value) in &url.parameters {
            let Some((name, _)) = KNOWN.iter().find(|(known, _)| known == name) else {
                ensure!(
                    name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_'),
                    "the URL is malformed"
                );
                bail!("the parameter `{name}` is not supported");
            };
            match values.get_mut(name) {
                Some(list) if ["host", "hostaddr", "port"].contains(name) => {
                    list.push(b',');
                    list.extend(decode(value));
                }
                _ => _ = values.insert(*name, decode(value)),
            }
        }
        let places = url.hosts.split(',').map(split_port).collect::<Option<Vec<_>>>();
        let (hosts, ports): (Vec<_>, Vec<_>) =
            places.context("a host in the URL is malformed")?.into_iter().unzip();
        let ports = if ports.concat().is_empty() { String::new() } else { ports.join(",") };
        for (name, value) in [
            ("user", url.user),
            ("password", url.password),
            ("host", &hosts.join(",")),
            ("port", &ports),
            ("dbname", url.database),
        ] {
            values.entry(name).or_insert_with(|| decode(value));
        }
        values.retain(|_, value| !value.is_empty());
        for (name, variable) in KNOWN {
            if let Some(value) = variable.and_then(std::env::var_os).filter(|value| !value.is_empty()) {
                values.entry(name).or_insert(value.into_encoded_bytes());
            }
        }
        for variable in UNSUPPORTED_VARIABLES.into_iter().filter(|name| std::env::var_os(name).is_some()) {
            tracing::warn!("{variable} is set, but Tailrace does not support it");
        }
        Ok(Self(values))
    }

    pub fn take_password(&mut self) -> Option<Vec<u8>> {
        self.0.remove("password")
    }

    pub fn take(&mut self, name: &str) -> Result<Option<String>> {
        self.0.remove(name).map(String::from_utf8).transpose().map_err(|_| anyhow!("`{name}` is not UTF-8"))
    }

    /// The items of a setting that has one for each host.
    pub fn take_list(&mut self, name: &str) -> Result<Vec<String>> {
        Ok(self.take(name)?.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect())
    }

    /// What has not been taken, in the form `name='value'` that the client library parses.
    pub fn rest(self) -> String {
        let quote = |value: &[u8]| String::from_utf8_lossy(value).replace('\\', r"\\").replace('\'', r"\'");
        self.0.iter().map(|(name, value)| format!("{name}='{}' ", quote(value))).collect()
    }
}

/// An IPv6 address stands in brackets.
fn split_port(place: &str) -> Option<(&str, &str)> {
    let Some(rest) = place.strip_prefix('[') else {
        return Some(place.split_once(':').unwrap_or((place, "")));
    };
    let (host, rest) = rest.split_once(']')?;
    Some((host, if rest.is_empty() { rest } else { rest.strip_prefix(':')? }))
}
