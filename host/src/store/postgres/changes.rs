//! Hears what other nodes have changed, by LISTEN, and passes that on to watchers and the cache.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Shared;
use super::connection::{Session, run_read};
use crate::store::buffer::Group;
use crate::store::watchers::Watchers;
use crate::store::{Range, Result};

/// `tailrace_notify` names a key by this much of its start.
const ANNOUNCED_BYTES: usize = 48;
/// How often the connection is tried, since one that only listens would never notice a dead server.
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

pub async fn listen(shared: Arc<Shared>) {
    let mut was_listening = true;
    loop {
        let lost = Arc::new(Notify::new());
        match subscribe(&shared, lost.clone()).await {
            Ok(session) => {
                if !std::mem::replace(&mut was_listening, true) {
                    tracing::info!("connected to PostgreSQL again");
                }
                forget_everything(&shared);
                while timeout(HEARTBEAT, lost.notified()).await.is_err()
                    && matches!(timeout(HEARTBEAT, session.client.batch_execute("")).await, Ok(Ok(())))
                {
                }
            }
            Err(error) if std::mem::take(&mut was_listening) => tracing::warn!(%error, "reconnecting"),
            Err(_) => {}
        }
        // Until there is a connection again, this makes watchers poll.
        sleep(RECONNECT_PAUSE).await;
        forget_everything(&shared);
    }
}

async fn subscribe(shared: &Arc<Shared>, lost: Arc<Notify>) -> Result<Session> {
    let hearer = shared.clone();
    let on_message = move |payload: Option<&str>| match payload {
        Some(payload) => hear(&hearer, payload),
        None => lost.notify_one(),
    };
    let session = Session::open(&shared.pool.address, on_message).await?;
    run_read(session.client.batch_execute("LISTEN tailrace")).await?;
    Ok(session)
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
