//! BatchGetItem and BatchWriteItem. What would make either too large is handed back as unprocessed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::collections::{Collections, ReturnMetrics};
use super::request::item::{GetMany, MAX_GETS};
use super::request::members::{Members, excerpt, storable, valid};
use super::request::parts::mixed;
use crate::api::aws::{Constraints, Error, Named};
use crate::api::dynamodb::tables::consumed::{Consumed, ReturnCapacity};
use crate::api::dynamodb::tables::stored::row::{Row, size_bytes};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::{Input, Item};
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::api::dynamodb::tables::write::action::{Action, Write, locate};
use crate::api::dynamodb::tables::write::change::Writer;
use crate::base::keyspace::Key;
use crate::base::{Env, limits};

const MAX_WRITES: usize = 25;
pub const MAX_ANSWER_BYTES: usize = 16 * 1024 * 1024;
pub const DUPLICATES: &str = "Provided list of item keys contains duplicates";

/// What is asked of each table stays unparsed until it has been counted.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request<T> {
    request_items: Option<BTreeMap<String, T>>,
    return_consumed_capacity: Option<Named<ReturnCapacity>>,
    return_item_collection_metrics: Option<Named<ReturnMetrics>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WriteRequest {
    put_request: Option<Keyed>,
    delete_request: Option<Keyed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keyed {
    item: Option<Input<Item>>,
    key: Option<Input<Item>>,
}

fn request_items<T>(
    checks: &mut Constraints,
    operation: &str,
    items: Option<BTreeMap<String, T>>,
    max_tables: usize,
) -> Result<BTreeMap<String, T>, Error> {
    checks.count("requestItems", items.as_ref().map(BTreeMap::len), 0..=max_tables);
    checks.finish()?;
    let lacking = || Error::validation(format!("The requestItems parameter is required for {operation}"));
    items.filter(|items| !items.is_empty()).ok_or_else(lacking)
}

fn check_count(table: &str, requests: &[&RawValue]) -> Result<(), Error> {
    if (1..=MAX_WRITES).contains(&requests.len()) {
        return Ok(());
    }
    let shown = requests.iter().take(MAX_WRITES + 1).map(excerpt).collect::<Vec<_>>().join(", ");
    Err(Error::constraints(vec![format!(
        "Value '{{{table}=[{shown}]}}' at 'requestItems' failed to satisfy constraint: Map value must satisfy \
         constraint: [Member must have length less than or equal to {MAX_WRITES}, Member must have length \
         greater than or equal to 1]"
    )]))
}

pub fn get(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request<&RawValue>>(body)?, Constraints::quoting());
    let mut consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let (mut reads, mut count) = (Vec::new(), 0);
    for (given_name, json) in request_items(&mut checks, "BatchGetItem", request.request_items, MAX_GETS)? {
        let name = input::check_table(&mut checks, env, "requestItems", Some(given_name.clone()));
        checks.finish()?;
        let read = input::parse::<Members>(json.get().as_bytes())?.into_get_many(&given_name, count)?;
        count += read.keys.len();
        if read.keys.iter().collect::<BTreeSet<_>>().len() < read.keys.len() {
            return Err(Error::validation(DUPLICATES));
        }
        reads.push((given_name, name, json, read));
    }
    let projected = reads.iter().filter(|(.., read)| read.projection.is_some());
    if projected.map(|(.., read)| read.is_legacy).collect::<BTreeSet<_>>().len() > 1 {
        return Err(mixed(&["AttributesToGet"], &["ProjectionExpression"]));
    }

    let (mut responses, mut unprocessed, mut answer_bytes) = (Object::default(), BTreeMap::new(), 0);
    for (given_name, name, json, GetMany { keys, projection, consistent, .. }) in reads {
        let table = Table::get_durable(env, &name)?;
        let places = keys.iter().map(|key| Ok(table.item_key(&table.key.place_of_key(key)?)));
        let places: Vec<Key> = places.collect::<Result<_, Error>>()?;
        let (mut items, mut done) = (Array::default(), 0);
        for chunk in places.chunks(limits::TABLE_READ_ITEMS) {
            if answer_bytes >= MAX_ANSWER_BYTES {
                break;
            }
            for value in env.get_many(&chunk.iter().map(|key| &**key).collect::<Vec<_>>())? {
                let row = Row::found(value)?;
                let item = row.as_ref().map(|row| row.projected(projection.as_ref())).transpose()?;
                answer_bytes += item.as_ref().map_or(0, |json| json.len());
                if answer_bytes >= MAX_ANSWER_BYTES {
                    break;
                }
                item.inspect(|json| items.push(json));
                consumed.read(&table, None, size_bytes(row.as_ref()), consistent);
                done += 1;
            }
        }
        responses = responses.with_json(&given_name, Some(items.finish()));
        if done < keys.len() {
            let mut rest: BTreeMap<String, &RawValue> = input::parse(json.get().as_bytes())?;
            rest.remove("Keys");
            let rest = rest.iter().fold(Object::default(), |object, (name, json)| object.with(name, json));
            unprocessed.insert(given_name, rest.with("Keys", &keys[done..]).finish());
        }
    }
    let unprocessed =
        unprocessed.iter().fold(Object::default(), |all, (name, json)| all.with_json(name, Some(json)));
    Ok(Object::default()
        .with_json("Responses", Some(responses.finish()))
        .with_json("UnprocessedKeys", Some(unprocessed.finish()))
        .with_some("ConsumedCapacity", consumed.all())
        .finish())
}

pub fn write(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request<Vec<&RawValue>>>(body)?, Constraints::quoting());
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let collections = Collections::asked(&mut checks, request.return_item_collection_metrics);
    let tables = request_items(&mut checks, "BatchWriteItem", request.request_items, MAX_WRITES)?;
    let (mut writes, mut given) = (Vec::new(), Vec::new());
    for (given_name, requests) in &tables {
        let name = input::check_table(&mut checks, env, "requestItems", Some(given_name.clone()));
        let member = format!("requestItems.{given_name}.member");
        checks.finish()?;
        check_count(given_name, requests)?;
        if writes.len() + requests.len() > MAX_WRITES {
            return Err(Error::validation("Too many items requested for the BatchWriteItem call"));
        }
        for action in checks.each(&member, requests.clone(), action) {
            writes.push(Write {
                table: name.clone(),
                action: action?,
                condition: None,
                shows_item_on_failure: false,
            });
        }
        given.extend(requests.iter().map(|json| (given_name, json)));
    }

    let (done, consumed, collections) = env.transact(|tx| {
        let tables = Table::get_all(tx, writes.iter().map(|write| write.table.as_str()))?;
        // Here a put's key is faulted in the same words as a delete's.
        for write in &writes {
            let key = &tables[write.table.as_str()].key;
            key.place_of_key(&key.pick(write.keyed()?))?;
        }
        let located = locate(tx, &tables, &writes, DUPLICATES)?;
        let (mut consumed, mut collections) = (consumed.clone(), collections.clone());
        let (mut done, mut written_bytes) = (0, 0);
        for (write, table, place) in located {
            if written_bytes >= limits::TABLE_WRITE_BYTES {
                break;
            }
            written_bytes +=
                write.decide(tx, table, place)?.store(tx, table, Writer::Client, &mut consumed)?;
            collections.add(table, write.keyed()?);
            done += 1;
        }
        Ok::<_, Error>((done, consumed, collections))
    })?;

    let mut unprocessed: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (given_name, json) in &given[done..] {
        unprocessed.entry(given_name).or_default().push(json);
    }
    Ok(Object::default()
        .with("UnprocessedItems", unprocessed)
        .with_some("ConsumedCapacity", consumed.all())
        .with_some("ItemCollectionMetrics", collections.all(env))
        .finish())
}

fn action(checks: &mut Constraints, json: &RawValue) -> Result<Action, Error> {
    let mut keyed = |member, input| {
        let input = checks.present(member, input);
        checks.finish().and_then(|()| valid(input))
    };
    match input::parse(json.get().as_bytes())? {
        WriteRequest { put_request: Some(put), delete_request: None } => {
            storable(keyed("putRequest.item", put.item)?).map(Action::Put)
        }
        WriteRequest { put_request: None, delete_request: Some(delete) } => {
            keyed("deleteRequest.key", delete.key).map(Action::Delete)
        }
        _ => {
            Err(Error::validation("A WriteRequest must contain exactly one of PutRequest and DeleteRequest"))
        }
    }
}
