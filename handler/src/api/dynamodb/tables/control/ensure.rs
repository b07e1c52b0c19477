//! Makes a table what an init file says, whether it exists or not. Nothing that the file leaves out is removed.

use super::capacity::{self, Owner};
use super::create_table::{self, NewTable};
use super::{tags, ttl, update_table};
use crate::api::aws::{Constraints, Error};
use crate::api::dynamodb::tables::stored::key_schema::KeySchema;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::stored::throughput::Throughput;
use crate::api::dynamodb::tables::wire::output;
use crate::base::Env;
use crate::base::store::Tx;

pub struct Wanted {
    new: NewTable,
    /// The attribute by which items expire, or that there is to be none, if the file says.
    ttl: Option<Option<String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
}

impl Wanted {
    /// `body` is one of CreateTable.
    pub fn parse(env: &Env, body: &[u8], ttl: Option<ttl::Specification>) -> Result<Self, Error> {
        let (new, mut checks) = (create_table::parse(env, body)?, Constraints::quoting());
        let ttl = ttl.map(|ttl| ttl.check(&mut checks)).map(|(enabled, name)| enabled.then_some(name));
        checks.finish().map(|()| Self { new, ttl })
    }

    pub fn name(&self) -> &str {
        &self.new.name
    }

    pub fn ensure(&self, env: &Env, tx: &mut Tx) -> Result<(Table, Outcome), Error> {
        let (mut table, mut outcome) = match Table::find(tx, self.name())? {
            Some(table) => (table, Outcome::Unchanged),
            None => (self.new.create(env, tx)?, Outcome::Created),
        };
        let (before, tags) = (output::json(&table), tags::read(tx, &table)?);
        self.follow_indexes(tx, &mut table)?;
        self.follow_settings(env, tx, &mut table)?;
        if output::json(&table) != before
            || self.new.tags.iter().any(|(key, value)| tags.get(key) != Some(value))
        {
            tags::add(tx, &table, &self.new.tags)?;
            table.save(tx)?;
            if outcome == Outcome::Unchanged {
                outcome = Outcome::Updated;
            }
        }
        Ok((table, outcome))
    }

    /// Also the billing mode, which the table and its global indexes change together.
    fn follow_indexes(&self, tx: &mut Tx, table: &mut Table) -> Result<(), Error> {
        let (wanted, on_demand) = (self.new.build(tx.now_ms())?, self.new.on_demand);
        if !is_same_key(&table.key, &wanted.key) {
            return Err(cannot_change("another key"));
        }
        let switches = std::mem::replace(&mut table.on_demand, on_demand) != on_demand;
        if switches && on_demand {
            table.on_demand_at_ms = Some(tx.now_ms());
        }
        follow_capacity(&mut table.capacity, wanted.capacity, on_demand);
        for kept in table.indexes.iter_mut().filter(|kept| switches && !kept.local) {
            if wanted.indexes.iter().all(|index| index.name != kept.name) {
                capacity::update(
                    Owner::Index(&kept.name),
                    &mut kept.capacity,
                    Throughput::default(),
                    on_demand,
                )?;
            }
        }
        for (index, definition) in wanted.indexes.iter().zip(&self.new.indexes) {
            let name = &index.name;
            match table.indexes.iter_mut().find(|kept| kept.name == *name) {
                Some(kept) if kept.local != index.local || !is_same_key(&kept.key, &index.key) => {
                    return Err(cannot_change(&format!("another key for the index `{name}`")));
                }
                Some(kept) if kept.projected != index.projected => {
                    return Err(cannot_change(&format!("another projection for the index `{name}`")));
                }
                Some(kept) if !kept.local => follow_capacity(&mut kept.capacity, index.capacity, on_demand),
                Some(_) => {}
                None if index.local => return Err(cannot_change(&format!("no local index `{name}`"))),
                None => update_table::create_index(tx, table, definition, &wanted.attributes)?,
            }
        }
        Ok(())
    }

    fn follow_settings(&self, env: &Env, tx: &mut Tx, table: &mut Table) -> Result<(), Error> {
        let present = table.stream().map(|stream| stream.view_type);
        if let Some(view_type) = self.new.stream.filter(|view_type| *view_type != present) {
            for step in [present.map(|_| None), view_type.map(Some)].into_iter().flatten() {
                update_table::switch_stream(env, tx, table, step)?;
            }
        }
        if let Some(attribute) = &self.ttl
            && attribute.as_ref() != table.ttl.as_ref().map(|ttl| &ttl.attribute)
        {
            ttl::switch(tx, table, attribute.as_ref())?;
        }
        if let Some(key) = &self.new.kms_key {
            table.kms_key.clone_from(key);
        }
        table.class = self.new.class.or(table.class);
        table.deletion_protection = self.new.deletion_protection.unwrap_or(table.deletion_protection);
        Ok(())
    }
}

fn is_same_key(a: &KeySchema, b: &KeySchema) -> bool {
    a.partition() == b.partition() && a.sort() == b.sort()
}

/// Leaves what is kept as it is, unless a description would differ.
fn follow_capacity(kept: &mut Throughput, given: Throughput, on_demand: bool) {
    let shown =
        |capacity: &Throughput| (capacity.provisioned(), capacity.maximums_in_force(), capacity.warm());
    let mut updated = *kept;
    updated.update(given, on_demand);
    if shown(&updated) != shown(kept) {
        *kept = updated;
    }
}

fn cannot_change(what: &str) -> Error {
    Error::validation(format!("the table exists and has {what}; delete it, or change the file"))
}
