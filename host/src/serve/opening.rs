//! Opens the store. On Cassandra that waits for the lease, which may take for ever, so the node stands by meanwhile.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tailrace::server::{Options, standby};
use tailrace::store::location::Kind;
use tailrace::store::{self, Store};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Until then callers wait to be accepted, as at any start.
const USUAL_START: Duration = Duration::from_secs(1);

/// The signals that ask the server to stop. Once this exists, they no longer end the process.
pub struct Stop([Signal; 2]);

impl Stop {
    pub fn new() -> Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn signalled(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select!(_ = terminate.recv() => (), _ = interrupt.recv() => ());
    }
}

/// `None` if the node was asked to stop while it stood by. It sets `stop` if it listens for that.
pub async fn open(
    location: &str,
    listener: &TcpListener,
    options: &Options,
    stop: &mut Option<Stop>,
) -> Result<Option<Arc<dyn Store>>> {
    if Kind::of(location) != Some(Kind::Cassandra) {
        return store::open(location).await.map(Some);
    }
    let stand_by = async {
        tokio::time::sleep(USUAL_START).await;
        standby::refuse_all(listener, options).await
    };
    tokio::select! {
        store = store::open(location) => store.map(Some),
        () = stop.insert(Stop::new()?).signalled() => Ok(None),
        never = stand_by => match never {},
    }
}
