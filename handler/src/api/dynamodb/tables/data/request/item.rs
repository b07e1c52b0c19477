//! Reads and writes of items by key: alone, in a batch or in a transaction.

use super::members::{Members, ReturnOnFailure, ReturnValues, storable, valid};
use super::parts::{Part, Parts};
use crate::api::aws::{Constraints, Error};
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::data::collections::Collections;
use crate::api::dynamodb::tables::expression::Projection;
use crate::api::dynamodb::tables::value::Item;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::write::action::{Action, Write};
use crate::base::Env;

/// Keys in one BatchGetItem.
pub const MAX_GETS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Put,
    Update,
    Delete,
    Check,
}

/// A read of one item.
pub struct Get {
    pub table: String,
    pub key: Item,
    pub projection: Option<Projection>,
}

/// What BatchGetItem asks of one table.
pub struct GetMany {
    pub keys: Vec<Item>,
    pub projection: Option<Projection>,
    /// Whether the projection was given as `AttributesToGet`.
    pub is_legacy: bool,
    pub consistent: bool,
}

/// GetItem.
pub struct GetRequest {
    pub get: Get,
    pub consistent: bool,
    pub consumed: Consumed,
}

/// PutItem, UpdateItem or DeleteItem.
pub struct WriteItemRequest {
    pub write: Write,
    pub returned: ReturnValues,
    pub consumed: Consumed,
    pub collections: Collections,
}

impl GetRequest {
    pub fn parse(env: &Env, body: &[u8]) -> Result<Self, Error> {
        let (mut members, mut checks) = (input::parse::<Members>(body)?, Constraints::quoting());
        let table = members.table(&mut checks, env)?;
        let consumed = Consumed::asked(&mut checks, members.return_consumed_capacity.take());
        let consistent = members.consistent_read == Some(true);
        Ok(Self { get: members.into_get(&mut checks, table)?, consistent, consumed })
    }
}

impl WriteItemRequest {
    pub fn parse(env: &Env, body: &[u8], verb: Verb) -> Result<Self, Error> {
        let (mut members, mut checks) = (input::parse::<Members>(body)?, Constraints::quoting());
        let table = members.table(&mut checks, env)?;
        let consumed = Consumed::asked(&mut checks, members.return_consumed_capacity.take());
        let collections = Collections::asked(&mut checks, members.return_item_collection_metrics.take());
        let returned =
            checks.choice("returnValues", members.return_values.take()).unwrap_or(ReturnValues::None);
        let write = members.into_write(&mut checks, table, verb)?;
        if verb != Verb::Update && !matches!(returned, ReturnValues::None | ReturnValues::AllOld) {
            return Err(Error::validation("ReturnValues can only be ALL_OLD or NONE"));
        }
        Ok(Self { write, returned, consumed, collections })
    }
}

impl Members {
    pub fn into_transact_get(mut self, checks: &mut Constraints, env: &Env) -> Result<Get, Error> {
        let table = self.table(checks, env)?;
        self.into_get(checks, table)
    }

    fn into_get(mut self, checks: &mut Constraints, table: String) -> Result<Get, Error> {
        let key = checks.present("key", self.key.take());
        let parts = self.parts(checks, &[Part::Projection])?;
        Ok(Get { table, key: valid(key)?, projection: parts.projection })
    }

    /// What BatchGetItem asks of `table`. `earlier_keys` counts those that it asks of other tables.
    pub fn into_get_many(mut self, table: &str, earlier_keys: usize) -> Result<GetMany, Error> {
        let mut checks = Constraints::unquoted();
        let keys = checks.list(&format!("RequestItems.{table}.member.Keys"), self.keys.take(), 1..=MAX_GETS);
        let is_legacy = self.attributes_to_get.is_some();
        let member = format_args!("RequestItems.{table}.member");
        let projection = checks.within(member, |checks| self.parts(checks, &[Part::Projection]))?.projection;
        if earlier_keys + keys.len() > MAX_GETS {
            return Err(Error::validation("Too many items requested for the BatchGetItem call"));
        }
        let keys = keys.into_iter().map(|key| valid(Some(key))).collect::<Result<_, _>>()?;
        Ok(GetMany { keys, projection, is_legacy, consistent: self.consistent_read == Some(true) })
    }

    /// A write in a transaction, where a check or an update must have its expression.
    pub fn into_transact_write(
        mut self,
        checks: &mut Constraints,
        env: &Env,
        verb: Verb,
    ) -> Result<Write, Error> {
        let table = self.table(checks, env)?;
        match verb {
            Verb::Check => checks.present("conditionExpression", self.condition_expression.as_ref()),
            Verb::Update => checks.present("updateExpression", self.update_expression.as_ref()),
            Verb::Put | Verb::Delete => None,
        };
        self.into_write(checks, table, verb)
    }

    fn into_write(mut self, checks: &mut Constraints, table: String, verb: Verb) -> Result<Write, Error> {
        let keyed = match verb {
            Verb::Put => checks.present("item", self.item.take()),
            _ => checks.present("key", self.key.take()),
        };
        let on_failure = self.return_values_on_condition_check_failure.take();
        let shows_item_on_failure = ReturnOnFailure::asked(checks, on_failure);
        checks.finish()?;
        let keyed = valid(keyed)?;
        let has: &[Part] =
            if verb == Verb::Update { &[Part::Update, Part::Condition] } else { &[Part::Condition] };
        let Parts { update, condition, .. } = self.parts(checks, has)?;
        let action = match verb {
            Verb::Put => Action::Put(storable(keyed)?),
            Verb::Update => Action::Update(keyed, update.unwrap_or_default()),
            Verb::Delete => Action::Delete(keyed),
            Verb::Check => Action::Check(keyed),
        };
        Ok(Write { table, action, condition, shows_item_on_failure })
    }
}
