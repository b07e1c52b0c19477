//! Nothing reaches a client before its sync has ended well, though the guest does not wait for that.

use std::time::Duration;

use serde_json::{Value, json};
use tailrace::store::Error;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::client::{BASIN, Client, RECORDS, S2S};
use super::wire::{Frame, batch};

/// An answer that nothing holds back comes well within this.
const A_WHILE: Duration = Duration::from_millis(300);

#[tokio::test]
async fn an_answer_waits_for_the_sync_and_is_replaced_if_that_fails() {
    let failures = [Error::Failed("the disk".into()), Error::Conflict, Error::Busy("a lock".into())];
    for outcome in failures.map(Err).into_iter().chain([Ok(())]) {
        let client = Client::start().await;
        let sync = client.0.store.stall_next_commit();
        let mut append = Box::pin(client.call("POST", "/streams/s/records", json!({ "records": [{}] })));
        assert!(timeout(A_WHILE, &mut append).await.is_err());
        sync.settle(outcome.clone());
        let answer = append.await;
        let expected = match outcome {
            Ok(()) => (200, Value::Null),
            Err(Error::Busy(_)) => (503, json!("unavailable")),
            Err(_) => (500, json!("storage")),
        };
        assert_eq!((answer.status, answer.json()["code"].take()), expected, "{outcome:?}");
    }
}

#[tokio::test]
async fn a_session_does_not_open_before_the_stream_that_it_creates_is_durable() {
    let client = Client::start().await;
    let sync = client.0.store.stall_next_commit();
    let mut open = Box::pin(client.0.session("POST", RECORDS, &[BASIN, S2S]));
    assert!(timeout(A_WHILE, &mut open).await.is_err());
    sync.settle(Err(Error::Failed("the disk".into())));
    assert_eq!(open.await.status, 500);
}

#[tokio::test]
async fn an_ack_in_an_open_session_waits_for_its_sync() {
    let client = Client::start().await;
    let mut writer = client.append_session().await;
    let sync = client.0.store.stall_next_commit();
    writer.session.send(batch(&["a"], None));
    let mut ack = Box::pin(writer.next());
    assert!(timeout(A_WHILE, &mut ack).await.is_err());
    sync.settle(Ok(()));
    assert_eq!(ack.await, Frame::Ack { start: 0, end: 1, tail: 1 });
}

#[tokio::test]
async fn appends_that_share_a_commit_all_wait_for_its_sync_and_all_hear_how_it_ended() {
    for (outcome, status) in [(Err(Error::Failed("the disk".into())), 500), (Ok(()), 200)] {
        let client = Client::start().await;
        let (sync, mut appends) = (client.0.store.stall_next_commit(), JoinSet::new());
        for stream in ["a", "b", "a", "c"] {
            let (client, path) = (client.clone(), format!("/streams/{stream}/records"));
            appends.spawn(async move { client.call("POST", &path, json!({ "records": [{}] })).await.status });
        }
        assert!(timeout(A_WHILE, appends.join_next()).await.is_err());
        sync.settle(outcome);
        assert_eq!(appends.join_all().await, [status; 4]);
    }
}
