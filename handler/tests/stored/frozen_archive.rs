//! A database and its archive, as format 2 wrote them, still read whole and are still cleaned up.

use std::collections::BTreeMap;

use handler::limits;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::bucket::{Bucket, Node};
use crate::client::{DAY_MS, Server, verify};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/component/formats/2.archive.json");
const READ: &str = "GET /v1/streams/a/records?seq_num=0";

/// Keys and values are in hex.
#[derive(Serialize, Deserialize)]
struct Frozen {
    now_ms: u64,
    entries: BTreeMap<String, String>,
    objects: BTreeMap<String, String>,
    answer: Value,
}

#[test]
fn the_frozen_archive_reads_as_it_did_and_its_objects_are_still_known() {
    let frozen: Frozen = serde_json::from_slice(&std::fs::read(FILE).unwrap()).unwrap();
    let bytes = |text: &String| hex::decode(text).unwrap();
    let entries = frozen.entries.iter().map(|(key, value)| (bytes(key), bytes(value)));
    let (server, bucket) = (Server::holding(&entries.collect(), frozen.now_ms), Bucket::default());
    bucket
        .objects
        .replace(frozen.objects.iter().map(|(name, object)| (name.clone(), bytes(object))).collect());
    let node = Node::new(&server, &bucket, "frozen", "own");
    assert_eq!((node.call(READ), verify(&node.env()).0), ((200, frozen.answer), vec![]));
    assert!(!bucket.reads.borrow().is_empty());
    server.ok("DELETE /v1/streams/a", Value::Null);
    node.pass(DAY_MS);
    assert_eq!(bucket.names(), [""; 0]);
}

#[test]
#[ignore = "run once for a new format, with a new name for the file"]
fn freeze_an_archive() {
    let (server, bucket, mut rng) = (Server::new(), Bucket::default(), fastrand::Rng::with_seed(0));
    let node = Node::new(&server, &bucket, "frozen", "own");
    server.create("a", json!({ "infinite": {} }));
    server.append("a", &[0; 4].map(|_| String::from_iter((0..500).map(|_| rng.alphanumeric()))));
    [limits::COLD_MS, limits::COLD_MS, 3 * DAY_MS].into_iter().for_each(|wait_ms| node.pass(wait_ms));
    assert_eq!(bucket.names().len(), 1);
    let frozen = Frozen {
        now_ms: server.now_ms(),
        entries: server
            .entries(b"")
            .iter()
            .map(|(key, value)| (hex::encode(key), hex::encode(value)))
            .collect(),
        objects: bucket
            .objects
            .borrow()
            .iter()
            .map(|(name, object)| (name.clone(), hex::encode(object)))
            .collect(),
        answer: node.call(READ).1,
    };
    serde_json::to_writer_pretty(std::fs::File::create_new(FILE).unwrap(), &frozen).unwrap();
}
