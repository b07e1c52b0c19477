//! A guest that traps or runs away fails its own request and no other.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Empty};
use tailrace::runtime::{Options, Peer, Runtime};
use tailrace::store::sqlite::SqliteStore;
use tempfile::TempDir;

static UNRULY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/unruly.cwasm"));

fn start(folder: &TempDir, max_instances: usize) -> Arc<Runtime> {
    let store = Arc::new(SqliteStore::open(&folder.path().join("db")).unwrap());
    let options = Options { max_instances, max_compute: Duration::from_secs(1), ..Options::new(store) };
    Runtime::new(UNRULY, options).unwrap()
}

/// The status, and the body unless it was cut off.
async fn post(runtime: &Runtime, target: &str) -> (u16, Option<String>) {
    let request = Request::post(format!("http://localhost{target}"));
    let peer = Peer::new(([127, 0, 0, 1], 1).into());
    let (parts, body) = runtime.call(request.body(Empty::<Bytes>::new()).unwrap(), peer).await.into_parts();
    let body = body.collect().await.ok().map(|body| String::from_utf8(body.to_bytes().into()).unwrap());
    (parts.status.as_u16(), body)
}

const APPEND: &str = "/v1/streams/s/records";

#[tokio::test]
async fn a_guest_that_fails_gets_an_error_in_the_callers_protocol_and_the_next_request_is_served() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder, 1);
    for how in ["trap", "spin", "hoard", "recurse", "silent"] {
        for (path, error) in [(APPEND, r#""code":"other""#), ("/", "#InternalServerError")] {
            let (status, body) = post(&runtime, &format!("{path}?{how}")).await;
            assert!(status == 500 && body.as_ref().unwrap().contains(error), "{how}: {status} {body:?}");
            assert_eq!(post(&runtime, path).await, (200, Some("fine".into())), "after {how}");
        }
    }
}

#[tokio::test]
async fn a_trap_after_the_headers_cuts_the_body_off_and_no_other_that_is_resumed_with_it() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder, 1);
    let answers =
        tokio::join!(post(&runtime, "/?late"), post(&runtime, "/?trap-late"), post(&runtime, "/?late"));
    let whole = (200, Some("fine still".into()));
    assert_eq!(answers, (whole.clone(), (200, None), whole));
}

#[tokio::test]
async fn appends_that_arrive_together_share_a_call_and_one_that_traps_fails_no_other() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder, 1);
    let [count, trap] = ["count", "trap"].map(|how| format!("{APPEND}?{how}"));
    let in_a_call_of = |size: &str| (200, Some(size.to_owned()));
    let answers = tokio::join!(post(&runtime, &count), post(&runtime, &count), post(&runtime, &count));
    assert_eq!(answers, (in_a_call_of("3"), in_a_call_of("3"), in_a_call_of("3")));
    let (before, trapped, after) =
        tokio::join!(post(&runtime, &count), post(&runtime, &trap), post(&runtime, &count));
    assert_eq!((before, trapped.0, after), (in_a_call_of("1"), 500, in_a_call_of("1")));
}

/// The test has one thread, so the second request is served only if the first is made to give way.
#[tokio::test]
async fn others_are_served_while_a_guest_runs_away() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder, 2);
    tokio::select! {
        biased;
        answer = post(&runtime, "/?spin") => panic!("the runaway ended first: {answer:?}"),
        answer = post(&runtime, "/") => assert_eq!(answer, (200, Some("fine".into()))),
    }
}
