//! Accepts connections up to a limit, until the runtime drains.

mod connection;
mod counted;
pub mod own_requests;
mod report;
pub mod standby;
pub mod tls;

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use self::connection::Connection;
pub use self::report::ACCESS_LOG;
use self::tls::Tls;
use crate::limits;
use crate::metrics::{Limit, METRICS};
use crate::runtime::{Peer, Runtime};

pub struct Options {
    pub tls: Option<Arc<Tls>>,
    pub max_connections: usize,
    pub idle: Duration,
    /// It names callers only if the handler has the setting `name_callers`.
    pub has_access_log: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tls: None,
            max_connections: limits::CONNECTIONS,
            idle: Duration::from_secs(limits::IDLE_SECS),
            has_access_log: false,
        }
    }
}

/// Serves until `runtime.draining()` is cancelled, and then waits for what was accepted to be answered.
pub async fn serve(listener: TcpListener, runtime: Arc<Runtime>, options: Options) {
    let admitted = Arc::new(Semaphore::new(options.max_connections.min(Semaphore::MAX_PERMITS)));
    let refused = Arc::new(Semaphore::new(limits::REFUSED_CONNECTIONS));
    let connections = TaskTracker::new();
    while let Some(accepted) = runtime.draining().run_until_cancelled(listener.accept()).await {
        let (stream, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let (permit, is_admitted) = match admitted.clone().try_acquire_owned() {
            Ok(permit) => (permit, true),
            Err(_) => match refused.clone().try_acquire_owned() {
                Ok(permit) => (permit, false),
                Err(_) => {
                    METRICS.count_refusals(Limit::Connections, 1);
                    continue;
                }
            },
        };
        let connection = Connection {
            runtime: runtime.clone(),
            peer: Peer::new(address),
            is_admitted,
            idle: options.idle,
            has_access_log: options.has_access_log,
        };
        let tls = options.tls.as_deref().map(Tls::acceptor);
        connections.spawn(async move {
            if let Err(error) = connection.serve(stream, tls).await {
                tracing::debug!(%address, error = format!("{error:#}"), "a connection ended badly");
            }
            drop(permit);
        });
    }
    drop(listener);
    connections.close();
    let finished = async {
        connections.wait().await;
        runtime.finished().await;
    };
    if tokio::time::timeout(limits::DRAIN, finished).await.is_err() {
        tracing::warn!(connections = connections.len(), "some requests did not finish in time");
    }
}
