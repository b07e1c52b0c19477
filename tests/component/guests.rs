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
async fn get(runtime: &Runtime, path: &str, header: &str) -> (u16, Option<String>) {
    let request = Request::get(format!("http://localhost{path}")).header(header, "x");
    let peer = Peer::new(([127, 0, 0, 1], 1).into());
    let (parts, body) = runtime.call(request.body(Empty::<Bytes>::new()).unwrap(), peer).await.into_parts();
    let body = body.collect().await.ok().map(|body| String::from_utf8(body.to_bytes().into()).unwrap());
    (parts.status.as_u16(), body)
}

#[tokio::test]
async fn a_guest_that_fails_gets_an_error_in_the_callers_protocol_and_the_next_request_is_served() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder, 1);
    for path in ["/trap", "/spin", "/hoard", "/recurse", "/silent"] {
        for (header, error) in [("s2-basin", r#""code":"other""#), ("x-amz-target", "#InternalServerError")] {
            let (status, body) = get(&runtime, path, header).await;
            assert!(status == 500 && body.as_ref().unwrap().contains(error), "{path}: {status} {body:?}");
            assert_eq!(get(&runtime, "/", header).await, (200, Some("fine".into())), "after {path}");
        }
    }
}

#[tokio::test]
async fn a_trap_after_the_headers_cuts_the_body_off() {
    let folder = TempDir::new().unwrap();
    assert_eq!(get(&start(&folder, 1), "/trap-late", "s2-basin").await, (200, None));
}

/// The test has one thread, so the second request is served only if the first is made to give way.
#[tokio::test]
async fn others_are_served_while_a_guest_runs_away() {
    let folder = TempDir::new().unwrap();
    let runtime = start(&folder, 2);
    tokio::select! {
        biased;
        answer = get(&runtime, "/spin", "s2-basin") => panic!("the runaway ended first: {answer:?}"),
        answer = get(&runtime, "/", "s2-basin") => assert_eq!(answer, (200, Some("fine".into()))),
    }
}
