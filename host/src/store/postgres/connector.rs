//! Finds the primary among the hosts of the URL, and keeps all of a node's connections on that one server.

use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::ensure;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, SimpleQueryMessage};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::address::{Address, Host, Purpose, Target};
use super::errors::{Answer, SILENT, not_connected, run_read, tls_error};
use crate::store::{Error, Result};

/// A node's commits are large, but it makes one at a time, and its other connections take hardly any lock.
const FOR_WRITING: &str = "SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning; SET tailrace.lock_shares = 4";
const FOR_READING: &str = "SET default_transaction_isolation = 'read committed';
    SET default_transaction_read_only = on; SET tailrace.reads_standby = on";
const STATUS: &str = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::boolean,
    extract(epoch FROM pg_postmaster_start_time()), pg_backend_pid()";
/// The function of PostgreSQL that warns when a commit's wait for its standby is cancelled.
const REPLICATION_WAIT: &str = "SyncRepWaitForLSN";

/// Gets the payload of each notification, and `None` when the connection has ended.
pub type OnMessage = Arc<dyn Fn(Option<&str>) + Send + Sync>;

/// A connection that knows nothing of the schema. Dropping it closes the socket.
pub struct Session {
    pub client: Client,
    unreplicated: Arc<AtomicBool>,
    _driver: AbortOnDropHandle<()>,
}

#[derive(PartialEq)]
struct Status {
    is_standby: bool,
    is_read_only: bool,
    /// Tells one server from another, even behind one name or a proxy.
    started: String,
    process: String,
}

impl Session {
    /// Whether a commit has been reported as done although no standby has confirmed it.
    pub fn has_unreplicated_commit(&self) -> bool {
        self.unreplicated.load(Ordering::SeqCst)
    }

    /// This prepares no statement, so it works through any pooler.
    async fn status(&self) -> Result<Status> {
        let status = |message: &SimpleQueryMessage| {
            let SimpleQueryMessage::Row(row) = message else { return None };
            let column = |place: usize| row.try_get(place).ok().flatten();
            let (is_standby, is_read_only) = (column(0)? == "t", column(1)? == "t");
            Some(Status { is_standby, is_read_only, started: column(2)?.into(), process: column(3)?.into() })
        };
        let messages = run_read(self.client.simple_query(STATUS)).await?;
        messages.iter().find_map(status).ok_or_else(|| Error::Failed("PostgreSQL gave no status".into()))
    }
}

impl Status {
    fn check(&self, target: Target) -> Result<()> {
        let objection = match target {
            Target::ReadWrite | Target::Primary if self.is_standby => {
                "the server is a standby, not the primary"
            }
            Target::ReadWrite if self.is_read_only => "the server is read-only",
            Target::ReadOnly if !self.is_read_only => "the server is not read-only",
            Target::Standby if !self.is_standby => "the server is not a standby",
            _ => return Ok(()),
        };
        Err(Error::Busy(objection.into()))
    }
}

pub struct Connector {
    address: Address,
    current: Mutex<Server>,
}

/// The server that last let us in. It is tried first, so a dead host delays only one connection.
#[derive(Default)]
struct Server {
    host: usize,
    ip: Option<IpAddr>,
    started: Option<String>,
    /// Ends the connections to it, which would otherwise show stale entries or wait in vain.
    left: CancellationToken,
}

impl Connector {
    /// Refuses a pooler that gives a connection now one session and now another, before any is changed.
    pub async fn new(url: &str, purpose: Purpose) -> anyhow::Result<Self> {
        let connector = Self { address: Address::parse(url, purpose)?, current: Mutex::default() };
        let deaf: OnMessage = Arc::new(|_| ());
        let (one, other) = (connector.find(&deaf).await?, connector.find(&deaf).await?);
        let process = async |session: &Session| session.status().await.map(|now| (now.started, now.process));
        let (first, between, again) = (process(&one).await?, process(&other).await?, process(&one).await?);
        ensure!(
            first == again && first != between,
            "a pooler is sharing sessions between connections; set its `pool_mode` to `session`, or connect directly"
        );
        Ok(connector)
    }

    pub async fn open(&self) -> Result<Session> {
        self.open_with(Arc::new(|_| ())).await
    }

    pub async fn open_with(&self, on_message: OnMessage) -> Result<Session> {
        let session = self.find(&on_message).await?;
        let settings = if self.address.purpose == Purpose::Write { FOR_WRITING } else { FOR_READING };
        run_read(session.client.batch_execute(settings)).await?;
        Ok(session)
    }

    /// Checks that the session's server is still the primary. If it is not, every connection to it is ended.
    pub async fn confirm(&self, session: &Session) -> Result<()> {
        let status = session.status().await?;
        self.address.targets.iter().try_for_each(|target| status.check(*target)).inspect_err(|_| {
            let mut current = self.current.lock();
            if current.started.as_ref() == Some(&status.started) {
                std::mem::take(&mut current.left).cancel();
            }
        })
    }

    /// Errors name a host by its place, since clients see them, and a mistyped URL has the password anywhere.
    async fn find(&self, on_message: &OnMessage) -> Result<Session> {
        let (hosts, first) = (&self.address.hosts, self.current.lock().host);
        let mut failures = Vec::new();
        for target in self.address.targets {
            failures.clear();
            for place in (first..hosts.len()).chain(0..first) {
                match self.try_host(place, *target, on_message).await {
                    Ok(session) => return Ok(session),
                    Err(error) if hosts.len() == 1 => failures.push((String::new(), error)),
                    Err(error) => failures.push((format!("host {}: ", place + 1), error)),
                }
            }
        }
        Err(combine(failures))
    }

    async fn try_host(&self, place: usize, target: Target, on_message: &OnMessage) -> Result<Session> {
        let (host, patience) = (&self.address.hosts[place], self.address.patience);
        let silent = || Error::Busy(SILENT.into());
        let mut ips = timeout(patience, look_up(host)).await.map_err(|_| silent())??;
        let last = self.current.lock().ip;
        ips.sort_by_key(|ip| *ip != last);
        let mut failures = Vec::new();
        for ip in ips {
            let attempt = async {
                let (session, adopt) = self.log_in(host, ip, on_message).await?;
                let status = session.status().await?;
                status.check(target)?;
                _ = adopt.send(self.settle_on(place, ip, status.started));
                Ok(session)
            };
            match timeout(patience, attempt).await.unwrap_or_else(|_| Err(silent())) {
                Ok(session) => return Ok(session),
                Err(error) => failures.push((String::new(), error)),
            }
        }
        Err(combine(failures))
    }

    /// Returns the token that is cancelled when the node leaves this server.
    fn settle_on(&self, host: usize, ip: Option<IpAddr>, started: String) -> CancellationToken {
        let mut current = self.current.lock();
        if current.started.as_ref().is_some_and(|old| *old != started)
            && self.address.purpose == Purpose::Write
        {
            tracing::info!(host = host + 1, "PostgreSQL has failed over or restarted");
            std::mem::take(&mut current.left).cancel();
        }
        (current.host, current.ip, current.started) = (host, ip, Some(started));
        current.left.clone()
    }

    /// With or without TLS, in the order that `sslmode` gives.
    async fn log_in(
        &self,
        host: &Host,
        ip: Option<IpAddr>,
        on_message: &OnMessage,
    ) -> Result<(Session, Adopt)> {
        let modes = if host.is_socket() { &[SslMode::Disable] } else { self.address.tls.modes };
        let mut failures = Vec::new();
        for mode in modes {
            let error = match self.connect(host, ip, *mode, on_message.clone()).await {
                Ok(connected) => {
                    if let (SslMode::Disable, Some((_, error))) = (mode, failures.first()) {
                        tracing::warn!(%error, "connected to PostgreSQL without TLS, as `sslmode=prefer` allows");
                    }
                    return Ok(connected);
                }
                Err(error) => error,
            };
            // The second is how a pooler refuses.
            let refusals = [SqlState::INVALID_AUTHORIZATION_SPECIFICATION, SqlState::PROTOCOL_VIOLATION];
            let is_refused =
                tls_error(&error).is_some() || error.code().is_some_and(|code| refusals.contains(code));
            failures.push((String::new(), not_connected(error)));
            if !is_refused {
                break;
            }
        }
        Err(combine(failures))
    }

    async fn connect(
        &self,
        host: &Host,
        ip: Option<IpAddr>,
        mode: SslMode,
        on_message: OnMessage,
    ) -> Answer<(Session, Adopt)> {
        let mut config = self.address.config.clone();
        config.host(&host.name).port(host.port).ssl_mode(mode);
        if let Some(ip) = ip {
            config.hostaddr(ip);
        }
        let (client, mut socket) = config.connect(self.address.tls.connector.clone()).await?;
        let (adopt, adopted) = tokio::sync::oneshot::channel::<CancellationToken>();
        let unreplicated = Arc::new(AtomicBool::new(false));
        let warned = unreplicated.clone();
        let driver = tokio::spawn(async move {
            let drive = async {
                while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                    match message {
                        AsyncMessage::Notification(notification) => on_message(Some(notification.payload())),
                        AsyncMessage::Notice(notice) if notice.routine() == Some(REPLICATION_WAIT) => {
                            warned.store(true, Ordering::SeqCst);
                        }
                        _ => {}
                    }
                }
            };
            let leave = async {
                if let Ok(left) = adopted.await {
                    left.cancelled().await;
                }
            };
            tokio::select!(() = drive => (), () = leave => ());
            on_message(None);
        });
        Ok((Session { client, unreplicated, _driver: AbortOnDropHandle::new(driver) }, adopt))
    }
}

/// Ties a new session to its server's token, once it is known which server that is.
type Adopt = tokio::sync::oneshot::Sender<CancellationToken>;

/// A name may stand for several servers. A Unix socket has no address.
async fn look_up(host: &Host) -> Result<Vec<Option<IpAddr>>> {
    if host.is_socket() || host.address.is_some() {
        return Ok(vec![host.address]);
    }
    let found = tokio::net::lookup_host((host.name.as_str(), host.port)).await;
    let found = found.map_err(|error| Error::Busy(format!("PostgreSQL's host cannot be found: {error}")))?;
    Ok(found.map(|address| Some(address.ip())).collect())
}

/// One error that tells of them all, each after its label. It is lasting if any of them is.
fn combine(failures: Vec<(String, Error)>) -> Error {
    let mut texts: Vec<_> = failures.iter().map(|(label, error)| format!("{label}{error}")).collect();
    texts.dedup();
    let is_lasting = failures.iter().any(|(_, error)| matches!(error, Error::Failed(_)));
    if is_lasting { Error::Failed(texts.join("; ")) } else { Error::Busy(texts.join("; ")) }
}
