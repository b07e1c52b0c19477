//! The `tables` of an init file: CreateTable's members, with the items that each table is to have.
//!
//! An item is put only if there is none with its key, so a restart never undoes what a client wrote.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Deserialize;
use serde_json::value::RawValue;
use tailrace_front::near_miss;

use super::consumed::Consumed;
use super::control::ensure::{Outcome, Wanted};
use super::control::ttl;
use super::data::storable;
use super::stored::keys::Place;
use super::stored::row::Row;
use super::stored::table::Table;
use super::value::{Input, Item};
use super::wire::output::Object;
use super::wire::value_count;
use super::write::action::{Action, Write};
use super::write::change::{Change, Writer};
use crate::api::aws::{Class, Error};
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, limits};

/// The API passes over a member that it does not know, but in a file that is a slip of the hand.
const MEMBERS: &str = "TableName, KeySchema, AttributeDefinitions, BillingMode, ProvisionedThroughput, \
    OnDemandThroughput, WarmThroughput, GlobalSecondaryIndexes, LocalSecondaryIndexes, StreamSpecification, \
    SSESpecification, TableClass, DeletionProtectionEnabled, Tags, TimeToLiveSpecification, Items";

/// Tables and items that have been checked.
pub struct Seed<'a> {
    file: &'a [u8],
    tables: Vec<Listed<'a>>,
}

/// How many tables were created, were changed or given items, and were left as they were.
pub struct Counts {
    pub created: usize,
    pub updated: usize,
    pub unchanged: usize,
}

struct Listed<'a> {
    json: &'a RawValue,
    wanted: Wanted,
    /// They are parsed again to be put, since a parsed item takes many times its size.
    items: Vec<&'a RawValue>,
}

/// Checks `tables`, which are borrowed from `file`, and holds them against what exists. It changes nothing.
pub fn check<'a>(env: &Env, file: &'a [u8], tables: &[&'a RawValue]) -> Result<Seed<'a>, Error> {
    let (mut listed, mut numbers) = (Vec::new(), BTreeMap::new());
    for (json, number) in tables.iter().zip(1usize..) {
        let locate = |error| located(error, file, json, title(json, number));
        let table = Listed::parse(env, json).map_err(locate)?;
        if let Some(first) = numbers.insert(table.wanted.name().to_owned(), number) {
            return Err(locate(Error::validation(format!("table {first} has the same name"))));
        }
        table.check_items(file, &rehearse(env, &table.wanted).map_err(locate)?)?;
        listed.push(table);
    }
    Ok(Seed { file, tables: listed })
}

impl Seed<'_> {
    /// If it is cut off, applying it again finishes it.
    pub fn apply(&self, env: &Env) -> Result<Counts, Error> {
        let mut counts = Counts { created: 0, updated: 0, unchanged: 0 };
        for (listed, number) in self.tables.iter().zip(1usize..) {
            let locate = |error| located(error, self.file, listed.json, title(listed.json, number));
            match listed.apply(env).map_err(locate)? {
                Outcome::Created => counts.created += 1,
                Outcome::Updated => counts.updated += 1,
                Outcome::Unchanged => counts.unchanged += 1,
            }
        }
        Ok(counts)
    }
}

impl<'a> Listed<'a> {
    fn parse(env: &Env, json: &'a RawValue) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Additions<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
            time_to_live_specification: Option<ttl::Specification>,
        }
        let mut body = Object::default();
        for (name, value) in parse::<BTreeMap<String, &RawValue>>(json)? {
            check_member(&name)?;
            body = body.with_json(&name, (name != "Items").then(|| value.get()));
        }
        let (body, additions) = (body.finish(), parse::<Additions>(json)?);
        value_count::check(&body, limits::TABLE_DEFINITION_VALUES)?;
        let wanted = Wanted::parse(env, &body, additions.time_to_live_specification)?;
        Ok(Self { json, wanted, items: additions.items.unwrap_or_default() })
    }

    fn check_items(&self, file: &[u8], table: &Table) -> Result<(), Error> {
        let mut numbers = BTreeMap::new();
        for (json, number) in self.items.iter().zip(1usize..) {
            let locate =
                |error| located(error, file, json, format_args!("table `{}`, item {number}", table.name));
            let (place, _) = item(table, json).map_err(locate)?;
            if let Some(first) = numbers.insert(table.item_key(&place), number) {
                return Err(locate(Error::validation(format!("item {first} has the same key"))));
            }
        }
        Ok(())
    }

    /// A small table and its items are one commit.
    fn apply(&self, env: &Env) -> Result<Outcome, Error> {
        let (mut rest, mut outcome) = (&self.items[..], Outcome::Unchanged);
        loop {
            let (step, visited) = env.transact(|tx| {
                let (table, step) = self.wanted.ensure(env, tx)?;
                let (visited, has_put) = put_missing(tx, &table, rest)?;
                Ok::<_, Error>((
                    if has_put && step == Outcome::Unchanged { Outcome::Updated } else { step },
                    visited,
                ))
            })?;
            if outcome == Outcome::Unchanged {
                outcome = step;
            }
            rest = &rest[visited..];
            if rest.is_empty() {
                return Ok(outcome);
            }
        }
    }
}

fn check_member(name: &str) -> Result<(), Error> {
    if MEMBERS.split(", ").any(|known| known == name) {
        return Ok(());
    }
    Err(Error::validation(match near_miss(name, MEMBERS.split(", ")) {
        Some(meant) => format!("unknown member `{name}`; did you mean `{meant}`?"),
        None => format!("unknown member `{name:.255}`, expected one of {MEMBERS}"),
    }))
}

/// The table as it would be, from a transaction whose writes are dropped.
fn rehearse(env: &Env, wanted: &Wanted) -> Result<Table, Error> {
    enum Dropped {
        Done(Box<Table>),
        Failed(Error),
    }
    impl From<StoreError> for Dropped {
        fn from(error: StoreError) -> Self {
            Self::Failed(error.into())
        }
    }
    let Err(dropped) = env.transact::<std::convert::Infallible, _>(|tx| {
        Err(wanted.ensure(env, tx).map_or_else(Dropped::Failed, |(table, _)| Dropped::Done(table.into())))
    });
    match dropped {
        Dropped::Done(table) => Ok(*table),
        Dropped::Failed(error) => Err(error),
    }
}

/// Takes as many of `items` as one step of a backfill would. Returns how many that was, and whether it put any.
fn put_missing(tx: &mut Tx, table: &Table, items: &[&RawValue]) -> Result<(usize, bool), Error> {
    let group = items.iter().take(limits::SWEEP_TASK_ITEMS as usize).map(|json| item(table, json));
    let group = group.collect::<Result<Vec<_>, _>>()?;
    let keys: Vec<_> = group.iter().map(|(place, _)| table.item_key(place)).collect();
    tx.prefetch(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;
    let (mut visited, mut written_bytes) = (0, 0);
    for ((place, row), key) in group.into_iter().zip(&keys) {
        if written_bytes >= limits::TABLE_WRITE_BYTES {
            break;
        }
        if tx.get(key)?.is_none() {
            let change = Change { place, old: None, new: Some(Cow::Owned(row)) };
            written_bytes += change.store(tx, table, Writer::Client, &mut Consumed::default())?;
        }
        visited += 1;
    }
    Ok((visited, written_bytes > 0))
}

/// Checks an item as PutItem does.
fn item(table: &Table, json: &RawValue) -> Result<(Place, Row), Error> {
    value_count::check(json.get().as_bytes(), limits::TABLE_ITEMS_VALUES)?;
    let row = storable(parse::<Input<Item>>(json)?.0.map_err(Error::validation)?)?;
    let action = Action::Put(row.clone());
    let write = Write { table: table.name.clone(), action, condition: None, shows_item_on_failure: false };
    Ok((write.place(table)?, row))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, Error> {
    serde_json::from_str(json.get()).map_err(|error| Error::new(Class::Serialization, error.to_string()))
}

/// A table by its name, or by its number if it has none.
fn title(json: &RawValue, number: usize) -> String {
    let members = parse::<BTreeMap<String, &RawValue>>(json).unwrap_or_default();
    match members.get("TableName").and_then(|name| parse::<String>(name).ok()) {
        Some(name) => format!("table `{name:.255}`"),
        None => format!("table {number}"),
    }
}

/// Adds to a fault of the file what it is in, and the line on which that `part` starts.
fn located(error: Error, file: &[u8], part: &RawValue, what: impl Display) -> Error {
    let why = match error.class() {
        Class::InternalServerError | Class::Throttling => return error,
        // The parser's own position is within the part.
        Class::Serialization => {
            error.message().rsplit_once(" at line ").map_or(error.message(), |(why, _)| why)
        }
        _ => error.message(),
    };
    let offset = part.get().as_ptr().addr().saturating_sub(file.as_ptr().addr());
    let line = file.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1;
    Error::validation(format!("{what} at line {line}: {why}"))
}
