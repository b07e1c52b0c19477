//! The one task that commits: it gives the database a batch, and only then tells anyone.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::timeout;

use super::Node;
use crate::limits;
use crate::metrics::METRICS;
use crate::store::Error;
use crate::store::pending::{Batch, Commit};

/// Ends once the store is closing and all is written.
pub async fn run(node: Arc<Node>) {
    let mut was_failing = false;
    // A batch whose outcome is unknown may become durable at any time until a later one has, with nothing to say so.
    let mut is_in_doubt = false;
    loop {
        let next = {
            let mut state = node.state.lock();
            if state.pending.is_empty() && state.closing {
                return;
            }
            (!state.pending.is_empty()).then(|| state.pending.start())
        };
        let Some((batch, commits)) = next else {
            if !is_in_doubt {
                node.work.notified().await;
            } else if timeout(limits::DOUBT_RECHECK, node.work.notified()).await.is_err() {
                node.watchers.wake_all();
            }
            continue;
        };
        let started = Instant::now();
        let outcome = node.database.commit(&batch, node.turns.is_taken()).await;
        let is_first_failure = !std::mem::replace(&mut was_failing, outcome.is_err());
        let has_written =
            outcome.as_ref().is_ok_and(|stale| stale.is_empty()) && !batch.group.writes.is_empty();
        if is_in_doubt {
            node.watchers.wake_all();
        }
        is_in_doubt = (is_in_doubt && !has_written) || matches!(outcome, Err(Error::Failed(_)));
        match outcome {
            Ok(stale) if stale.is_empty() => succeed(&node, &batch, commits, started),
            Ok(stale) => _ = node.state.lock().pending.contended(commits, stale),
            Err(error) => {
                if is_first_failure {
                    tracing::error!(%error, commits = commits.len(), "a group of commits failed");
                }
                METRICS.count_group(commits.len(), false);
                node.state.lock().pending.failed(commits, &error);
                node.watchers.wake_all();
            }
        }
    }
}

fn succeed(node: &Node, batch: &Batch, commits: Vec<Commit>, started: Instant) {
    node.state.lock().pending.written(batch);
    let writers = commits.iter().filter(|commit| !commit.writes.is_empty()).count();
    for commit in commits {
        _ = commit.outcome.send(Ok(()));
    }
    if writers > 0 {
        METRICS.time_sync(started.elapsed());
        METRICS.count_group(writers, true);
        node.watchers.wake(&batch.group);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use async_trait::async_trait;
    use parking_lot::Mutex;

    use super::*;
    use crate::store::grouped::{Database, GroupedStore, Stale};
    use crate::store::{Entry, Result, Scan, Value, Writes};

    /// Has one key, and never knows what became of a commit.
    struct Doubtful(Arc<Mutex<Value>>);

    #[async_trait]
    impl Database for Doubtful {
        async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
            Ok(vec![self.0.lock().clone(); keys.len()])
        }

        async fn scan(&self, _: &Scan) -> Result<Vec<Entry>> {
            unreachable!()
        }

        async fn commit(&self, _: &Batch, _: bool) -> Result<Stale> {
            Err(Error::Failed("unknown".into()))
        }

        async fn attend(&self, _: &Node) {}

        async fn identity(&self) -> Result<String> {
            unreachable!()
        }

        async fn close(&self) {}
    }

    #[tokio::test]
    async fn a_watcher_sees_a_commit_that_becomes_durable_after_it_has_failed() {
        let durable = Arc::new(Mutex::new(None));
        let store = GroupedStore::start(Doubtful(durable.clone()));
        let puts = vec![Entry { key: vec![1], value: vec![2] }];
        store.begin(0).commit(Writes { puts, ..Writes::default() }).await.unwrap_err();
        let late = async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            *durable.lock() = Some(vec![2]);
        };
        let (seen, ()) = tokio::join!(timeout(Duration::from_secs(60), store.watch(&[1], None)), late);
        assert_eq!(seen, Ok(Ok(Some(vec![2]))));
    }
}
