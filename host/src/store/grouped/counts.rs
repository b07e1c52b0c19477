//! Usage counts: they add up in memory, and are written now and then by an ordinary transaction.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Node;
use super::transaction::GroupedTransaction;
use crate::limits;
use crate::store::{Entry, Error, Result, Transaction, Value, Writes};

/// Enough for the transaction to be given a turn alone.
const ATTEMPTS: u32 = 8;

pub fn add(node: &Node, deltas: Vec<(Vec<u8>, i64)>) {
    let mut counts = node.counts.lock();
    for (key, delta) in deltas {
        let count = counts.entry(key).or_default();
        *count = count.saturating_add(delta);
    }
}

pub async fn write_until(node: &Arc<Node>, stop: &CancellationToken) {
    loop {
        let stopped = stop.run_until_cancelled(tokio::time::sleep(limits::COUNT_FLUSH)).await.is_none();
        let counts: Vec<_> = std::mem::take(&mut *node.counts.lock()).into_iter().collect();
        match write(node, &counts).await {
            Ok(()) => {}
            Err(Error::Busy(_) | Error::Conflict) if !stopped => add(node, counts),
            Err(error) => tracing::warn!(%error, "usage counts may have been lost"),
        }
        if stopped {
            return;
        }
    }
}

async fn write(node: &Arc<Node>, counts: &[(Vec<u8>, i64)]) -> Result<()> {
    for conflicts in 0..ATTEMPTS {
        let mut transaction = Box::new(GroupedTransaction::new(node.clone(), conflicts));
        let totals = transaction.get(counts.iter().map(|(key, _)| key.clone()).collect()).await?;
        let sum = |((key, delta), total): (&(Vec<u8>, i64), Value)| {
            let total = total.and_then(|digits| str::from_utf8(&digits).ok()?.parse::<i64>().ok());
            Entry { key: key.clone(), value: total.unwrap_or(0).saturating_add(*delta).to_string().into() }
        };
        let puts = counts.iter().zip(totals).map(sum).collect();
        match transaction.commit(Writes { puts, ..Writes::default() }).await {
            Err(Error::Conflict) => {}
            outcome => return outcome,
        }
    }
    Err(Error::Conflict)
}
