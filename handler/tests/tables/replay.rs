//! The property that ties a table to its stream and its indexes, under concurrent writers.
//!
//! Writers put, update, delete, batch and transact, while items expire and an index comes and goes. A seed
//! decides all of it, the interleaving included. `SEED=7 cargo test --test tables replay` runs one again.

use std::collections::BTreeMap;

use handler::testing::SetClock;
use handler::{Clock, Env, Settings};
use serde_json::{Value, json};

use crate::client::*;
use crate::turns::{Random, interleave};

const SEEDS: u64 = 40;
const WRITERS: usize = 4;
const STEPS: usize = 40;
/// The partition `bank` has this many items, whose balances only transactions change, and which sum to zero.
const ACCOUNTS: u64 = 3;
/// Each index's name and key, and the attributes that it shows besides the table's key.
const INDEXES: [(&str, [&str; 2], &[&str]); 3] = [
    ("global", ["g", "n"], &["g", "n", "v"]),
    ("local", ["pk", "n"], &["n"]),
    ("late", ["v", "sk"], &["g", "n", "v", "exp"]),
];

struct Writer<'a> {
    env: Env<'a>,
    clock: &'a SetClock,
    random: Random,
}

impl Writer<'_> {
    /// Makes a call that may lose its condition, and fail in no other way.
    fn call(&self, operation: &str, body: Value) -> Value {
        call(&self.env, operation, body).unwrap_or_else(|error| {
            let text = describe(&error);
            assert!(text.contains("ConditionalCheckFailed") && !text.contains("Validation"), "{text}");
            Value::Null
        })
    }

    /// Few keys and few values, so that writers collide and many writes change nothing.
    fn key(&mut self, sk: u64) -> Value {
        json!({"pk": self.random.pick(&["a", "b", "c"]), "sk": sk})
    }

    fn item(&mut self, sk: u64) -> Value {
        let expiry = self.clock.wall_ms() / 1000 + self.random.below(4);
        let (g, v) = (self.random.pick(&["x", "y"]), self.random.pick(&["p", "q"]));
        let mut more = json!({"g": g, "n": self.random.below(3), "v": v, "exp": expiry});
        more.as_object_mut().unwrap().retain(|_, _| self.random.below(3) > 0);
        merged(self.key(sk), more)
    }

    /// `Put`, `Update` or `Delete`, and its members.
    fn write(&mut self, sk: u64) -> (&'static str, Value) {
        let verb = self.random.pick(&["Put", "Update", "Update", "Delete"]);
        let updates = [
            "ADD n :1",
            "SET g = :x, v = :p",
            "REMOVE g",
            "REMOVE v, exp",
            "SET n = if_not_exists(n, :1) - :1",
        ];
        let members = match verb {
            "Put" => json!({"Item": self.item(sk)}),
            "Update" => json!({"Key": self.key(sk), "UpdateExpression": self.random.pick(&updates)}),
            _ => json!({"Key": self.key(sk)}),
        };
        let condition = self.random.pick(&[None, None, None, Some("attribute_exists(g)"), Some("n <> :1")]);
        let members = merged(members, json!({"TableName": TABLE, "ConditionExpression": condition}));
        (verb, using(&json!({":1": 1, ":x": "x", ":p": "p"}), members))
    }

    fn step(&mut self) {
        let account = |sk: u64| json!({"TableName": TABLE, "Key": {"pk": "bank", "sk": sk % ACCOUNTS}});
        let sk = self.random.below(3);
        match self.random.below(10) {
            0..5 => {
                let (verb, members) = self.write(sk);
                self.call(&format!("{verb}Item"), members);
            }
            5 => {
                let writes = json!([{"PutRequest": {"Item": self.item(sk)}}, {"DeleteRequest": {"Key": self.key(sk + 1)}}]);
                self.call("BatchWriteItem", json!({"RequestItems": {TABLE: writes}}));
            }
            6 | 7 => {
                let pay = |sk, amount: i32| {
                    let update =
                        json!({"UpdateExpression": "ADD n :n", "ExpressionAttributeValues": {":n": amount}});
                    json!({"Update": merged(account(sk), update)})
                };
                let (verb, members) = self.write(sk);
                self.call(
                    "TransactWriteItems",
                    json!({"TransactItems": [pay(sk, -5), {verb: members}, pay(sk + 1, 5)]}),
                );
            }
            8 => {
                let gets: Value = (0..ACCOUNTS).map(|sk| json!({"Get": account(sk)})).collect();
                let answer = self.call("TransactGetItems", json!({"TransactItems": gets}));
                let balances = answer["Responses"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(|got| got["Item"]["n"].as_i64());
                assert_eq!(balances.sum::<i64>(), 0, "half a transaction was seen: {answer}");
            }
            _ => self.clock.advance(400),
        }
    }

    /// Adds the index `late`, drops it and adds it again, between writes of its own.
    fn reindex(&mut self) {
        let create = json!({"Create": index("late", "v sk", "ALL")});
        for update in [&create, &json!({"Delete": {"IndexName": "late"}}), &create] {
            (0..self.random.below(12)).for_each(|_| self.step());
            self.call(
                "UpdateTable",
                json!({"AttributeDefinitions": attributes("v:S sk:N"), "GlobalSecondaryIndexUpdates": [update]}),
            );
        }
    }
}

/// Runs the writers. Returns the server, and how many commits met a conflict.
fn run(seed: u64) -> (Server, usize) {
    let mut random = Random(seed);
    let server = Server::with_shards(random.pick(&[1, 2, 4]));
    let indexes = json!({
        "AttributeDefinitions": attributes("pk:S sk:N g:S n:N"),
        "GlobalSecondaryIndexes": [index("global", "g n", "v")],
        "LocalSecondaryIndexes": [index("local", "pk n", "KEYS_ONLY")],
    });
    server.ok("CreateTable", definition("pk:S sk:N", indexes));
    // Enough of these spread the written items over several steps of a backfill.
    (0..random.pick(&[0, 0, 200]))
        .for_each(|key| server.put(json!({"pk": key.to_string(), "sk": 0, "v": "p"})));
    server.ok(
        "UpdateTimeToLive",
        json!({"TimeToLiveSpecification": {"Enabled": true, "AttributeName": "exp"}}),
    );

    let clock = &server.0.clock;
    let conflicts = interleave(seed, &server.0.store, WRITERS, |id, store| {
        // Half of them also sweep, before each request.
        let settings = Settings { sweep_on_request: id % 2 == 1, ..Settings::default() };
        let mut writer =
            Writer { env: Env::new(store, clock, &settings), clock, random: Random(seed << 8 | id as u64) };
        if id == 0 { writer.reindex() } else { (0..STEPS).for_each(|_| writer.step()) }
    });
    server.sweep();
    (server, conflicts)
}

/// The items that the stream leads to. Each record must follow from the one before it on its item.
fn replay(shards: &[Vec<Value>]) -> Vec<Value> {
    let (mut items, mut homes) = (BTreeMap::new(), BTreeMap::new());
    for (shard, records) in shards.iter().enumerate() {
        assert!(records.is_sorted_by(
            |a, b| a["dynamodb"]["SequenceNumber"].as_str() < b["dynamodb"]["SequenceNumber"].as_str()
        ));
        for record in records {
            let change = &record["dynamodb"];
            let (key, old, new) =
                (change["Keys"].to_string(), change.get("OldImage"), change.get("NewImage"));
            assert_eq!(*homes.entry(change["Keys"]["pk"].to_string()).or_insert(shard), shard, "{record}");
            assert_eq!(items.remove(&key), old, "{record}");
            assert_ne!(old, new, "{record}");
            let name = old.map_or("INSERT", |_| new.map_or("REMOVE", |_| "MODIFY"));
            assert_eq!(record["eventName"], name, "{record}");
            if record.get("userIdentity").is_some() {
                let expiry = change["OldImage"]["exp"].as_u64().unwrap();
                assert!(
                    new.is_none() && Some(expiry) <= change["ApproximateCreationDateTime"].as_u64(),
                    "{record}"
                );
            }
            items.extend(new.map(|item| (key, item)));
        }
    }
    items.into_values().cloned().collect()
}

fn check(server: &Server) {
    let (table, items) = (server.describe(), sorted(server.all("Scan", json!({"Limit": 50}))));
    assert_eq!(
        sorted(replay(&server.shards(&table["LatestStreamArn"]))),
        items,
        "the stream and the table differ"
    );
    assert_eq!(table["ItemCount"], items.len());
    let now_secs = server.0.clock.wall_ms() / 1000;
    assert!(
        items.iter().all(|item| item["exp"].as_u64().is_none_or(|secs| secs > now_secs)),
        "one has expired"
    );

    let described = ["GlobalSecondaryIndexes", "LocalSecondaryIndexes"]
        .map(|kind| table[kind].as_array().unwrap().clone());
    for (name, key, shown) in INDEXES {
        let mut expected = items.clone();
        expected.retain(|item| key.iter().all(|attribute| item.get(attribute).is_some()));
        for item in &mut expected {
            item.as_object_mut()
                .unwrap()
                .retain(|name, _| name == "pk" || name == "sk" || shown.contains(&&**name));
        }
        let entries = server.all("Scan", json!({"IndexName": name, "Limit": 7}));
        assert!(
            entries.is_sorted_by(|a, b| a[key[0]] != b[key[0]] || a[key[1]].as_i64() <= b[key[1]].as_i64())
        );
        assert_eq!(sorted(entries), sorted(expected.clone()), "the index {name} and the table differ");
        let index = described.iter().flatten().find(|index| index["IndexName"] == name).unwrap();
        assert_eq!(index["ItemCount"], expected.len(), "{name}");
    }
}

#[test]
fn the_stream_rebuilds_the_table_and_every_index_agrees_with_it() {
    let chosen = std::env::var("SEED").ok().map(|seed| seed.parse().expect("SEED is a number"));
    for seed in chosen.map_or(0..SEEDS, |seed| seed..seed + 1) {
        let outcome = std::panic::catch_unwind(|| check(&run(seed).0));
        assert!(outcome.is_ok(), "to run this again, set SEED={seed}");
    }
}

#[test]
fn a_seed_gives_the_same_run_each_time_with_conflicts_and_expiries() {
    let [first, second] = [run(1), run(1)].map(|(server, conflicts)| (server.records(), conflicts));
    assert_eq!(first, second);
    let (records, conflicts) = first;
    assert!(conflicts > 0 && records.iter().any(|record| record.get("userIdentity").is_some()));
}
