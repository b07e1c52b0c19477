//! Tells other nodes what this one has changed, and passes on what they tell to watchers and the cache.
//!
//! Both go over one connection, by NOTIFY and LISTEN, after the commit. So a notification may be lost, and nothing
//! depends on one: watchers look again from time to time, and the database checks what is read from the cache.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_postgres::Statement;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::connector::Session;
use super::errors::run_read;
use crate::limits;
use crate::store::buffer::Group;
use crate::store::watchers::Watchers;
use crate::store::{Range, Result};

/// `tailrace_notify` names a key by this much of its start.
const ANNOUNCED_BYTES: usize = 48;
/// How often the server is asked whether it is still the primary, and how long it has to answer.
const HEARTBEAT: Duration = Duration::from_secs(5);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

/// The name under which the watchers of a key wait.
pub fn announced(key: &[u8]) -> &[u8] {
    &key[..key.len().min(ANNOUNCED_BYTES)]
}

/// Wakes the watchers of what this node has written.
pub fn wake(watchers: &Watchers, group: &Group) {
    if group.range_deletes.is_empty() {
        watchers.wake_keys(group.writes.keys().map(|key| announced(key)));
    } else {
        watchers.wake_all();
    }
}

/// What this node has written since its last notification.
#[derive(Default)]
pub struct Unannounced {
    changes: Mutex<Changes>,
    added: Notify,
}

#[derive(Default)]
struct Changes {
    keys: BTreeSet<Vec<u8>>,
    /// Any key may have changed.
    anything: bool,
}

impl Unannounced {
    pub fn add(&self, group: &Group) {
        let mut changes = self.changes.lock();
        changes.anything |= !group.range_deletes.is_empty()
            || changes.keys.len() + group.writes.len() > limits::POSTGRES_UNANNOUNCED_KEYS;
        if changes.anything {
            changes.keys.clear();
        } else {
            changes.keys.extend(group.writes.keys().map(|key| announced(key).to_vec()));
        }
        self.added.notify_one();
    }
}

/// Runs until `written` says that this node will commit no more.
pub async fn exchange(shared: Arc<Shared>, written: CancellationToken) {
    let mut was_listening = true;
    while let Some(channel) = written.run_until_cancelled(Channel::open(&shared)).await {
        match channel {
            Ok(channel) => {
                if !std::mem::replace(&mut was_listening, true) {
                    tracing::info!("connected to PostgreSQL again");
                }
                forget_everything(&shared);
                channel.run(&shared, &written).await;
            }
            Err(error) if std::mem::take(&mut was_listening) => tracing::warn!(%error, "reconnecting"),
            Err(_) => {}
        }
        // Until there is a connection again, this makes watchers poll.
        written.run_until_cancelled(sleep(RECONNECT_PAUSE)).await;
        forget_everything(&shared);
    }
}

struct Channel {
    session: Session,
    notify: Statement,
    lost: Arc<Notify>,
}

impl Channel {
    async fn open(shared: &Arc<Shared>) -> Result<Self> {
        let (hearer, lost) = (shared.clone(), Arc::new(Notify::new()));
        let loser = lost.clone();
        let on_message = move |payload: Option<&str>| match payload {
            Some(payload) => hear(&hearer, payload),
            None => loser.notify_one(),
        };
        let session = shared.pool.connector.open_with(Arc::new(on_message)).await?;
        run_read(session.client.batch_execute("SELECT tailrace_listen()")).await?;
        let notify = run_read(session.client.prepare("SELECT FROM tailrace_notify($1, $2, $3)")).await?;
        Ok(Self { session, notify, lost })
    }

    /// Returns when the connection is of no more use, or the last commit has been announced.
    async fn run(self, shared: &Shared, written: &CancellationToken) {
        let mut heartbeats = interval(HEARTBEAT);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let outcome = tokio::select! {
                () = self.lost.notified() => return,
                () = written.cancelled() => break,
                () = shared.unannounced.added.notified() => timeout(HEARTBEAT, self.announce(shared)).await,
                _ = heartbeats.tick() => timeout(HEARTBEAT, shared.pool.connector.confirm(&self.session)).await,
            };
            if !matches!(outcome, Ok(Ok(()))) {
                return;
            }
        }
        _ = timeout(HEARTBEAT, self.announce(shared)).await;
    }

    async fn announce(&self, shared: &Shared) -> Result<()> {
        let Changes { keys, anything } = std::mem::take(&mut *shared.unannounced.changes.lock());
        if anything || !keys.is_empty() {
            let keys = Vec::from_iter(keys);
            run_read(self.session.client.execute(&self.notify, &[&shared.node, &keys, &anything])).await?;
        }
        Ok(())
    }
}

fn hear(shared: &Shared, payload: &str) {
    let (writer, keys) = payload.split_once(' ').unwrap_or_default();
    if writer.parse() == Ok(shared.node) {
        return;
    }
    let Some(keys) = keys.split(',').map(from_hex).collect::<Option<Vec<_>>>() else {
        return forget_everything(shared);
    };
    let with_this_start = |key: &Vec<u8>| Range { start: key.clone(), end: [key, &[0xFF; 8][..]].concat() };
    let mut stale = Group::default();
    stale.range_deletes.extend(keys.iter().filter(|key| key.len() == ANNOUNCED_BYTES).map(with_this_start));
    {
        let cache = &mut shared.state.lock().pending.cache;
        cache.apply(&stale);
        keys.iter().for_each(|key| _ = cache.remove(key));
    }
    shared.watchers.wake_keys(keys.iter().map(Vec::as_slice));
}

fn forget_everything(shared: &Shared) {
    let cache = std::mem::take(&mut shared.state.lock().pending.cache);
    shared.watchers.wake_all();
    drop(cache);
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok()).collect()
}
