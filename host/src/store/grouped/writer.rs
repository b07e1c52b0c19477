//! The one task that commits: it gives the database a batch, and only then tells anyone.

use std::sync::Arc;
use std::time::Instant;

use super::Node;
use crate::metrics::METRICS;
use crate::store::pending::{Batch, Commit};

/// Ends once the store is closing and all is written.
pub async fn run(node: Arc<Node>) {
    let mut was_failing = false;
    loop {
        let next = {
            let mut state = node.state.lock();
            if state.pending.is_empty() && state.closing {
                return;
            }
            (!state.pending.is_empty()).then(|| state.pending.start())
        };
        let Some((batch, commits)) = next else {
            node.work.notified().await;
            continue;
        };
        let started = Instant::now();
        let outcome = node.database.commit(&batch, node.turns.is_taken()).await;
        let is_first_failure = !std::mem::replace(&mut was_failing, outcome.is_err());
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
