//! A second simulation in the same world: shards roll and split under writers, consumers and a mapping's workers.
//!
//! Each write adds one to its item's count, so a key's changes must come as 1, 2, 3 and so on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use fastrand::Rng;
use handler::jobs::{self, Outcome, Reply, Worker};
use handler::{Env, Settings, limits, testing};
use serde_json::{Value, json};

use crate::store::Seat;
use crate::world::World;

const KEYS: u32 = 6;
const STEPS: usize = 50;

/// The highest count of each key.
type Counts = BTreeMap<String, u64>;

struct Actor<'a> {
    seat: Seat<'a>,
    rng: Rng,
    settings: Settings,
}

impl<'a> Actor<'a> {
    fn new(world: &'a World, index: usize) -> Self {
        let settings = [
            ("sweep_on_request", "false"),
            ("test_mode", "true"),
            ("shard_roll_secs", "60"),
            ("stream_shards", "2"),
            ("lambda_endpoint", "http://127.0.0.1:9"),
        ];
        Self {
            seat: Seat { world, index },
            rng: world.state().rng.fork(),
            settings: Settings::parse(settings).unwrap(),
        }
    }

    fn env(&self) -> Env<'_> {
        Env::new(&self.seat, &self.seat, &self.settings)
    }

    /// `route` is a path, or an operation. There is no answer only if the store has failed.
    fn call(&self, route: &str, body: Value) -> Option<Value> {
        let request = if route.starts_with('/') {
            http::Request::post(route)
        } else {
            http::Request::post("/").header("x-amz-target", route)
        };
        self.seat.world.state().call(self.seat.index).met_fault = false;
        let response = testing::call(&self.env(), request.body(body.to_string()).unwrap());
        let answer: Value = serde_json::from_slice(response.body()).unwrap();
        let is_excused =
            response.status().is_server_error() && self.seat.world.state().call(self.seat.index).met_fault;
        assert!(
            response.status().is_success() || is_excused || response.status() == 422,
            "{route} {body}: {answer}"
        );
        response.status().is_success().then_some(answer)
    }

    fn write(&mut self) {
        let key = json!({"k": {"S": self.rng.u32(..KEYS).to_string()}});
        let add = json!({"n": {"Action": "ADD", "Value": {"N": "1"}}});
        self.call(
            "DynamoDB_20120810.UpdateItem",
            json!({"TableName": "table", "Key": key, "AttributeUpdates": add}),
        );
    }

    fn meddle(&mut self) {
        match self.rng.u32(..25) {
            0 => _ = self.call("/_tailrace/shards", json!({"table": "table", "action": "split"})),
            1..3 => _ = self.call("/_tailrace/shards", json!({"table": "table", "action": "roll"})),
            3..5 => _ = self.call("/_tailrace/sweep", Value::Null),
            choice => {
                let mut state = self.seat.world.state();
                let wall_ms = match choice {
                    5..9 => state.wall_ms - self.rng.u64(..20_000),
                    9 => state.wall_ms + 150_000,
                    _ => state.wall_ms + self.rng.u64(..15_000),
                };
                state.set_clock(wall_ms);
            }
        }
        (0..9).for_each(|_| self.seat.world.pause(self.seat.index));
    }
}

fn key_and_count(item: &Value) -> (String, u64) {
    (item["k"]["S"].as_str().unwrap().into(), item["n"]["N"].as_str().unwrap().parse().unwrap())
}

/// Reads shards in any order that puts parents first.
#[derive(Default)]
struct Consumer {
    shards: BTreeMap<String, Value>,
    checkpoints: BTreeMap<String, Value>,
    ended: BTreeSet<String>,
    counts: Counts,
}

impl Consumer {
    fn list(&mut self, actor: &Actor, arn: &Value) {
        let mut after = Value::Null;
        let request = |after: &Value| json!({"StreamArn": arn, "ExclusiveStartShardId": after});
        while let Some(mut page) = actor.call("DynamoDBStreams_20120810.DescribeStream", request(&after)) {
            for shard in page["StreamDescription"]["Shards"].as_array().unwrap() {
                let known = self.shards.insert(shard["ShardId"].as_str().unwrap().into(), shard.clone());
                let was_closed =
                    |known: &Value| known["SequenceNumberRange"]["EndingSequenceNumber"].is_string();
                assert!(
                    known.filter(was_closed).is_none_or(|known| known == *shard),
                    "a closed shard changed to {shard}"
                );
            }
            after = page["StreamDescription"]["LastEvaluatedShardId"].take();
            if after.is_null() {
                return;
            }
        }
    }

    fn readable(&self) -> Vec<String> {
        let is_ready =
            |shard: &Value| shard["ParentShardId"].as_str().is_none_or(|parent| self.ended.contains(parent));
        self.shards
            .iter()
            .filter(|(id, shard)| !self.ended.contains(*id) && is_ready(shard))
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// Reads a page, and returns whether that got anywhere. It keeps no iterator, which the clock could expire.
    fn read(&mut self, actor: &mut Actor, arn: &Value, id: &str) -> Option<bool> {
        let after = self.checkpoints.get(id);
        let kind = if after.is_some() { "AFTER_SEQUENCE_NUMBER" } else { "TRIM_HORIZON" };
        let start =
            json!({"StreamArn": arn, "ShardId": id, "ShardIteratorType": kind, "SequenceNumber": after});
        let mut request = actor.call("DynamoDBStreams_20120810.GetShardIterator", start)?;
        request["Limit"] = actor.rng.u32(1..6).into();
        let page = actor.call("DynamoDBStreams_20120810.GetRecords", request)?;
        for record in page["Records"].as_array().unwrap() {
            let (key, count) = key_and_count(&record["dynamodb"]["NewImage"]);
            assert_eq!(self.counts.insert(key, count).unwrap_or(0) + 1, count, "in {id}: {record}");
            self.checkpoints.insert(id.into(), record["dynamodb"]["SequenceNumber"].clone());
        }
        let has_ended = page["NextShardIterator"].is_null() && self.ended.insert(id.into());
        Some(has_ended || page["Records"] != json!([]))
    }
}

/// Takes a turn, and ends its invocations. Returns whether the mapping has more to do at once.
fn work(actor: &mut Actor, uuid: &str, worker: &mut Worker, delivered: &Mutex<Counts>) -> bool {
    let Ok(turn) = jobs::turn(&actor.env(), uuid, worker) else { return true };
    let (turn, world) = (turn.unwrap(), actor.seat.world);
    worker.outcomes.clear();
    for invocation in turn.invocations {
        world.pause(actor.seat.index);
        let event: Value = serde_json::from_slice(&invocation.body).unwrap();
        let has_failed = world.state().fault(6);
        for record in event["Records"].as_array().unwrap().iter().filter(|_| !has_failed) {
            let ((key, count), mut delivered) =
                (key_and_count(&record["dynamodb"]["NewImage"]), delivered.lock().unwrap());
            let highest = delivered.entry(key).or_default();
            assert!(count <= *highest + 1, "a function got {record} after {highest}");
            world.state().count(if count > *highest { "change delivered" } else { "change delivered again" });
            *highest = count.max(*highest);
        }
        let reply = if has_failed {
            Reply::Overran
        } else {
            Reply::Answered { status: 200, headers: Default::default(), body: Vec::new() }
        };
        worker.outcomes.push(Outcome { ticket: invocation.ticket, reply });
    }
    if world.state().fault(15) {
        // It crashes, and starts again as another.
        *worker = Worker { id: actor.rng.u64(..), ..Worker::default() };
    }
    !worker.outcomes.is_empty() || turn.timeout_ms == 0
}

fn simulate(seed: u64) -> BTreeMap<&'static str, u64> {
    let world = World::new(seed);
    let mut first = Actor::new(&world, 0);
    let table = json!({
        "TableName": "table",
        "KeySchema": [{"AttributeName": "k", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "k", "AttributeType": "S"}],
        "BillingMode": "PAY_PER_REQUEST",
        "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "NEW_IMAGE"},
    });
    let arn =
        first.call("DynamoDB_20120810.CreateTable", table).unwrap()["TableDescription"]["LatestStreamArn"]
            .take();
    let mapping = json!({
        "EventSourceArn": arn,
        "FunctionName": "f",
        "StartingPosition": "TRIM_HORIZON",
        "BatchSize": 3,
        "ParallelizationFactor": first.rng.u8(1..4),
        "BisectBatchOnFunctionError": first.rng.bool(),
    });
    let mapping = first.call("/2015-03-31/event-source-mappings", mapping).unwrap();
    let (uuid, delivered, consumers) =
        (mapping["UUID"].as_str().unwrap(), Mutex::default(), Mutex::new(Vec::new()));

    world.run(7, |seat| {
        let (mut actor, mut consumer) = (Actor::new(&world, seat), Consumer::default());
        let mut worker = Worker { id: seat as u64, ..Worker::default() };
        for _ in 0..STEPS {
            match (seat, actor.rng.choice(consumer.readable())) {
                (0 | 1, _) => actor.write(),
                (2, _) => actor.meddle(),
                (3 | 4, Some(id)) if actor.rng.u32(..6) > 0 => _ = consumer.read(&mut actor, &arn, &id),
                (3 | 4, _) => consumer.list(&actor, &arn),
                _ => _ = work(&mut actor, uuid, &mut worker, &delivered),
            }
        }
        consumers.lock().unwrap().extend((!consumer.shards.is_empty()).then_some(consumer));
    });

    let later_ms = world.state().peak_wall_ms + limits::INVOCATION_RETRY_MAX_MS;
    world.state().set_clock(later_ms);
    let items = first.call("DynamoDB_20120810.Scan", json!({"TableName": "table"})).unwrap();
    let written: Counts = items["Items"].as_array().unwrap().iter().map(key_and_count).collect();
    for mut consumer in consumers.into_inner().unwrap() {
        consumer.list(&first, &arn);
        while consumer.readable().iter().filter(|id| consumer.read(&mut first, &arn, id).unwrap()).count() > 0
        {
        }
        assert_eq!(consumer.counts, written);
        consumer.ended.iter().for_each(|_| world.state().count("shard read to its end"));
    }
    let mut worker = Worker::default();
    while work(&mut first, uuid, &mut worker, &delivered) {}
    assert_eq!(delivered.into_inner().unwrap(), written);
    world.into_state().events
}

#[test]
fn parents_before_children_gives_every_change_in_order_and_a_consumer_each_once() {
    let (seeds, mut events) = (crate::seeds(), BTreeSet::new());
    for seed in seeds.clone() {
        let outcome = std::panic::catch_unwind(|| simulate(seed));
        events
            .extend(outcome.unwrap_or_else(|_| panic!("to replay it: SIMULATION_SEEDS={seed}")).into_keys());
    }
    let wanted = [
        "change delivered again",
        "clock stepped back",
        "commit failed and was applied",
        "conflict",
        "shard read to its end",
    ];
    assert!(
        seeds.count() < crate::QUICK_SEEDS.count() || wanted.iter().all(|event| events.contains(event)),
        "{events:?}"
    );
}
