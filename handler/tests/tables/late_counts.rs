//! A store may take seconds to add usage counts. What is deleted meanwhile must still leave no total behind.

use std::sync::Mutex;

use handler::limits::USAGE_SETTLE_MS;
use handler::store::{Entry, Range, Scan, Store, StoreError, Transaction, Value};
use handler::{Env, testing};
use serde_json::json;

use crate::client::{self, Server, attributes, index};

/// The server's store, with counts held back until `settle`.
struct Late {
    server: Server,
    counts: Mutex<Vec<(Vec<u8>, i64)>>,
}

impl Store for Late {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.server.0.store.get_many(keys)
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        self.server.0.store.scan(scan)
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError> {
        self.server.0.store.watch(key, seen, timeout_ms)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        self.server.0.store.begin(conflicts)
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        self.counts.lock().unwrap().extend_from_slice(deltas);
    }

    fn draining(&self) -> bool {
        false
    }
}

impl Late {
    fn new(server: Server) -> Self {
        Self { server, counts: Mutex::default() }
    }

    fn env(&self) -> Env<'_> {
        Env::new(self, &self.server.0.clock, &self.server.0.settings)
    }

    /// Sweeps, lets the counts arrive two seconds later, and sweeps again when the wait for them is over.
    ///
    /// Returns the number of totals, other than the server's own, before and after that wait.
    fn settle(&self) -> [usize; 2] {
        let after_server = [&b"U"[..], &1u64.to_be_bytes()].concat();
        let totals = || self.scan(&Range::new(&after_server[..], &b"V"[..]).first(u32::MAX)).unwrap().len();
        self.server.sweep();
        self.server.pass(2000);
        self.server.0.store.count(&self.counts.lock().unwrap());
        let arrived = totals();
        self.server.pass(USAGE_SETTLE_MS);
        [arrived, totals()]
    }
}

#[test]
fn a_table_deleted_just_after_a_write_leaves_no_totals() {
    let late = Late::new(Server::simple());
    client::call(&late.env(), "PutItem", json!({"Item": {"pk": "a"}})).unwrap();
    late.server.ok("DeleteTable", json!({}));
    assert_eq!(late.settle(), [2, 0]);
}

#[test]
fn a_deleted_index_takes_its_own_totals_and_no_others() {
    // The ids of the first and the last index are 2 and 20, so one total's name starts with another's.
    let indexes: Vec<_> = (0..19).map(|number| index(&format!("by-{number}"), "g", "ALL")).collect();
    let more = json!({"AttributeDefinitions": attributes("pk:S g:S"), "GlobalSecondaryIndexes": indexes});
    let late = Late::new(Server::with_table("pk:S", more));
    client::call(&late.env(), "PutItem", json!({"Item": {"pk": "a", "g": "b"}})).unwrap();
    late.server
        .ok("UpdateTable", json!({"GlobalSecondaryIndexUpdates": [{"Delete": {"IndexName": "by-0"}}]}));
    assert_eq!(late.settle(), [40, 38]);
    let table = late.server.describe();
    assert_eq!(table["ItemCount"], 1);
    assert_eq!(
        client::pluck(table["GlobalSecondaryIndexes"].as_array().unwrap(), "ItemCount"),
        json!(vec![1; 18])
    );
}

#[test]
fn a_basin_deleted_just_after_an_append_leaves_no_totals() {
    let late = Late::new(Server::empty());
    for (method, path, body) in [
        ("POST", "/v1/basins", json!({"basin": "my-basin", "config": {"create_stream_on_append": true}})),
        ("POST", "/v1/streams/s/records", json!({"records": [{"body": "x"}]})),
        ("DELETE", "/v1/basins/my-basin", json!({})),
    ] {
        let request = http::Request::builder().method(method).uri(path).header("s2-basin", "my-basin");
        let request = request.header("content-type", "application/json").body(body.to_string()).unwrap();
        assert!(testing::call(&late.env(), request).status().is_success(), "{method} {path}");
    }
    assert_eq!(late.settle(), [2, 0]);
}
