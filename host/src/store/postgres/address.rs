//! What a `postgres://` URL asks for: which hosts to try, and what kind of server will do.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::LoadBalanceHosts;

use super::settings::Settings;
use super::tls::Tls;
use crate::limits;

const DEFAULT_PORT: u16 = 5432;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A node, which must see every commit and so needs the primary.
    Write,
    /// A check, or the source of a copy.
    Read,
}

/// A value of `target_session_attrs`.
#[derive(Clone, Copy)]
pub enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

pub struct Host {
    /// A name, an address, or the folder of a Unix socket.
    pub name: String,
    /// Where the name is to be found, in place of a look-up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }
}

pub struct Address {
    pub purpose: Purpose,
    /// There is at least one.
    pub hosts: Vec<Host>,
    /// Every host is tried for the first of these, and then for the next.
    pub targets: &'static [Target],
    /// How long one server has to let us in.
    pub patience: Duration,
    /// All that the hosts have in common.
    pub config: Config,
    pub tls: Tls,
}

impl Address {
    /// No error repeats the URL, which may hold a password.
    pub fn parse(url: &str, purpose: Purpose) -> Result<Self> {
        let mut settings = Settings::read(url)?;
        let mut hosts = hosts(&mut settings)?;
        let targets = targets(settings.take("target_session_attrs")?.as_deref(), purpose, hosts.len())?;
        let tls = Tls::new(settings.take("sslmode")?.as_deref(), settings.take("sslrootcert")?)?;
        let password = settings.take_password();
        let mut config: Config = settings.rest().parse()?;
        if let Some(password) = password {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("tailrace");
        }
        if config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            let random = RandomState::new();
            hosts.sort_by_key(|host| random.hash_one((&host.name, host.port)));
        }
        let timeout = config.get_connect_timeout().copied();
        config.connect_timeout(timeout.unwrap_or(limits::POSTGRES_CONNECT));
        // A lone host that has taken the connection may be waking up, and there is no other to turn to.
        let patience = if hosts.len() == 1 { limits::POSTGRES_CALL } else { limits::POSTGRES_CONNECT };
        Ok(Self { purpose, hosts, targets, patience: timeout.unwrap_or(patience), config, tls })
    }
}

fn hosts(settings: &mut Settings) -> Result<Vec<Host>> {
    let (names, addresses) = (settings.take_list("host")?, settings.take_list("hostaddr")?);
    let (ports, count) = (settings.take_list("port")?, names.len().max(addresses.len()));
    ensure!(count > 0, "the URL names no host, and PGHOST is not set");
    ensure!(
        [names.len(), addresses.len()].iter().all(|length| [0, count].contains(length)),
        "`hostaddr` must have one address for each host"
    );
    ensure!(ports.len() <= 1 || ports.len() == count, "there must be one port, or one for each host");
    let host = |place: usize| {
        let given = |list: &[String]| list.get(place).filter(|item| !item.is_empty()).cloned();
        let port = if let [port] = &ports[..] { Some(port.clone()) } else { given(&ports) };
        let address = given(&addresses).map(|address| address.parse()).transpose();
        Ok(Host {
            name: given(&names).or_else(|| given(&addresses)).context("a host in the URL is empty")?,
            address: address.context("`hostaddr` must be an IP address")?,
            port: port
                .map_or(Ok(DEFAULT_PORT), |port| port.parse())
                .context("a port must be from 1 to 65535")?,
        })
    };
    (0..count).map(host).collect()
}

fn targets(setting: Option<&str>, purpose: Purpose, hosts: usize) -> Result<&'static [Target]> {
    Ok(match (setting, purpose) {
        (Some("read-write"), _) | (None | Some("any"), Purpose::Write) => &[Target::ReadWrite],
        (None, Purpose::Read) if hosts == 1 => &[Target::Any],
        (Some("primary"), _) | (None, Purpose::Read) => &[Target::Primary],
        (Some("any"), Purpose::Read) => &[Target::Any],
        (Some("read-only"), Purpose::Read) => &[Target::ReadOnly],
        (Some("standby"), Purpose::Read) => &[Target::Standby],
        (Some("prefer-standby"), Purpose::Read) => &[Target::Standby, Target::Any],
        (Some(name @ ("read-only" | "standby" | "prefer-standby")), Purpose::Write) => {
            bail!("`target_session_attrs={name}` will not do here, since only the primary takes writes")
        }
        _ => bail!(
            "`target_session_attrs` must be read-write, primary, any, read-only, standby or prefer-standby"
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_it_is_typed() {
        for (url, user, password, hosts, database) in [
            ("u:p@a:1,[::1]:2,c/d", "u", "p", "a:1 ::1:2 c:5432", "d"),
            ("u:p@/d?host=a,b&port=1", "u", "p", "a:1 b:1", "d"),
            ("u:p@a/d?host=%2Frun&host=b&port=1&port=2", "u", "p", "/run:1 b:2", "d"),
            ("u:p@:1/d?hostaddr=127.0.0.1", "u", "p", "127.0.0.1:1", "d"),
            ("u%27%5C:p%40%2F+@a:1/d%20e\r\n", r"u'\", "p@/+", "a:1", "d e"),
            ("u:p/a?s=s#@a:1/d?sslmode=disable", "u", "p/a?s=s#", "a:1", "d"),
            ("u@org:p@s/s@a:1/d", "u@org", "p@s/s", "a:1", "d"),
            ("u:p@a:1/d@e", "u", "p", "a:1", "d@e"),
            ("a:1/d?sslmode=disable&user=u@org&password=p@ss", "u@org", "p@ss", "a:1", "d"),
        ] {
            let address = Address::parse(&format!("postgres://{url}"), Purpose::Write).unwrap();
            let found: Vec<_> =
                address.hosts.iter().map(|host| format!("{}:{}", host.name, host.port)).collect();
            let config = &address.config;
            assert_eq!(
                (config.get_user(), config.get_password(), found.join(" "), config.get_dbname()),
                (Some(user), Some(password.as_bytes()), hosts.to_owned(), Some(database)),
            );
        }
    }

    #[test]
    fn a_mistake_is_named_and_the_password_is_not() {
        for (url, words) in [
            ("u:hunter2/d", "a port must be"),
            ("u:hunter2@a,,b/d", "is empty"),
            ("u:hunter2@[::1/d", "malformed"),
            ("u:hunter2@a,b,c/d?port=1,2", "one for each host"),
            ("u:hunter2@a,b/d?hostaddr=127.0.0.1", "one address for each host"),
            ("a/d?password=x&hunter2", "has no `=`"),
            ("a/d?password=x&hunter2=y", "malformed"),
            ("u:hunter2@a/d?sslcert=client.pem", "`sslcert` is not supported"),
            ("u:hunter2@a/d?sslmode=maybe", "`sslmode` must be"),
            ("u:hunter2@a/d?connect_timeout=soon", "`connect_timeout`"),
            ("u:hunter2@a/d?target_session_attrs=standby", "only the primary"),
            ("u:hunter2@a/d?target_session_attrs=master", "`target_session_attrs` must be"),
        ] {
            let error = Address::parse(&format!("postgres://{url}"), Purpose::Write).err().unwrap();
            let error = format!("{error:#}");
            assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
        }
    }
}
