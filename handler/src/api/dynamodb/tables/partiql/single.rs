//! A statement about one item, whose `WHERE` clause must give its whole key.

use super::plan::{check_source, wrong_key_type};
use super::statement::{Edit, Select, Verb};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::data::key_condition::Test;
use crate::api::dynamodb::tables::data::source::check_paths;
use crate::api::dynamodb::tables::expression::{Condition, Operand, Path};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::{Item, Value};
use crate::api::dynamodb::tables::write::action::{Action, Write};

/// The key that a clause gives, and whether it tests anything else.
struct Named {
    key: Item,
    tests_more: bool,
}

impl Named {
    /// `None` unless each attribute of the table's key must equal a value.
    fn by(filter: Option<&Condition>, table: &Table) -> Result<Option<Self>, Error> {
        check_paths(table, filter)?;
        let mut named = Self { key: Item::new(), tests_more: false };
        for part in filter.into_iter().flat_map(Condition::conjuncts) {
            let Some((Path { attribute, .. }, value)) =
                equality(part).filter(|(path, _)| table.key.has(&path.attribute))
            else {
                named.tests_more = true;
                continue;
            };
            if named.key.insert(attribute.clone(), value.clone()).is_some_and(|other| other != *value) {
                return Err(Error::validation(format!(
                    "Multiple conditions on same key {attribute}. Only single item Update/Insert/Delete are supported"
                )));
            }
        }
        Ok(Some(named).filter(|named| named.key.len() == table.key.attributes().count()))
    }
}

fn equality(condition: &Condition) -> Option<(&Path, &Value)> {
    if let Condition::In(Operand::Path(path), choices) = condition
        && let [Operand::Value(only)] = &choices[..]
    {
        return Some((path, only));
    }
    Test::of(condition).ok().and_then(|(path, test)| Some((path, test.equals()?)))
}

/// Refuses a key of the wrong type in PartiQL's words, which transactions do not use.
pub fn check_types(table: &Table, key: &Item) -> Result<(), Error> {
    let mut attributes = table.key.sort().iter().chain(table.key.partition());
    let wrong = attributes.find(|attribute| {
        key.get(&attribute.name).is_some_and(|value| value.kind() != attribute.kind.into())
    });
    wrong.map_or(Ok(()), |attribute| Err(wrong_key_type(attribute)))
}

impl Select {
    /// The key of the one item that is read as part of `operation`.
    pub fn key(&self, table: &Table, operation: &str) -> Result<Item, Error> {
        check_source(table, self)?;
        let named =
            Named::by(self.filter.as_ref(), table)?.filter(|named| !named.tests_more && self.index.is_none());
        named.map(|named| named.key).ok_or_else(|| {
            Error::validation(format!(
                "Select statements within {operation} must specify the primary key in the where clause."
            ))
        })
    }
}

impl Edit {
    /// The write that the statement comes to. The whole clause is its condition, so the item must exist.
    pub fn write(&self, table: &Table, shows_item_on_failure: bool) -> Result<Write, Error> {
        let named = || Named::by(self.filter.as_ref(), table);
        let key = || {
            named()?.map(|named| named.key).ok_or_else(|| {
                Error::validation("Where clause does not contain a mandatory equality on all key attributes")
            })
        };
        let mut condition = self.filter.clone();
        let action = match &self.verb {
            Verb::Insert(row) => Action::Insert(row.clone()),
            Verb::Update(update) => Action::Update(key()?, update.clone()),
            Verb::Delete => {
                // To delete what is not there succeeds, whatever the clause asks of it.
                let is_missing = Condition::NotExists(Path::to(table.key.partition()[0].name.clone()));
                condition = condition.map(|clause| Condition::Any(vec![is_missing, clause]));
                Action::Delete(key()?)
            }
            Verb::Exists => Action::Check(
                named()?.filter(|named| named.tests_more).map(|named| named.key).ok_or_else(|| {
                    Error::validation("EXISTS() must contain a single item read with additional condition")
                })?,
            ),
        };
        let shows_item_on_failure = shows_item_on_failure && !matches!(self.verb, Verb::Exists);
        Ok(Write { table: self.table.clone(), action, condition, shows_item_on_failure })
    }

    /// As `write`, outside a transaction.
    pub fn write_alone(&self, table: &Table, shows_item_on_failure: bool) -> Result<Write, Error> {
        if let Verb::Exists = self.verb {
            return Err(Error::validation("EXISTS can only be used in ExecuteTransaction write requests."));
        }
        let write = self.write(table, shows_item_on_failure)?;
        if let Action::Update(key, _) | Action::Delete(key) = &write.action {
            check_types(table, key)?;
        }
        Ok(write)
    }
}
