//! TagResource, UntagResource and ListTagsOfResource.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::aws::{Class, Constraints, Error};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::api::dynamodb::tables::wire::{input, table_arn};
use crate::base::Env;
use crate::base::store::{StoreError, Tx};

const MAX_TAGS: usize = 50;

pub type Tags = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Tag {
    key: Option<String>,
    value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    resource_arn: Option<String>,
    tags: Option<Vec<Tag>>,
    tag_keys: Option<Vec<String>>,
}

pub fn check(checks: &mut Constraints, tags: Vec<Tag>) -> Tags {
    let check = |checks: &mut Constraints, tag: Tag| {
        (checks.text("key", tag.key, 1..=128), checks.text("value", tag.value, 0..=256))
    };
    checks.each("tags", tags, check).into_iter().collect()
}

pub fn add(tx: &mut Tx, table: &Table, added: &Tags) -> Result<(), Error> {
    let mut tags = read(tx, table)?;
    tags.extend(added.clone());
    if tags.len() > MAX_TAGS {
        return Err(Error::invalid_parameter(format!(
            "Number of Tags exceed the current limit of {MAX_TAGS}"
        )));
    }
    Ok(tx.put_json(keys::tags(table.id), &tags)?)
}

fn read(tx: &mut Tx, table: &Table) -> Result<Tags, StoreError> {
    Ok(tx.get_json(&keys::tags(table.id))?.unwrap_or_default())
}

pub fn tag(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let tags = checks.required("tags", request.tags);
    let tags = check(&mut checks, tags);
    on_table(env, checks, request.resource_arn, |tx, table| add(tx, table, &tags).map(|()| Object::default()))
}

pub fn untag(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let unwanted = checks.required("tagKeys", request.tag_keys);
    on_table(env, checks, request.resource_arn, |tx, table| {
        let mut tags = read(tx, table)?;
        tags.retain(|key, _| !unwanted.contains(key));
        tx.put_json(keys::tags(table.id), &tags)?;
        Ok(Object::default())
    })
}

/// All the tags fit in one page.
pub fn list(env: &Env, body: &[u8]) -> Answer {
    on_table(env, Constraints::quoting(), input::parse::<Request>(body)?.resource_arn, |tx, table| {
        let tags =
            read(tx, table)?.into_iter().map(|(key, value)| Tag { key: Some(key), value: Some(value) });
        Ok(Object::default().with("Tags", tags.collect::<Vec<_>>()))
    })
}

/// Finishes the checks, and runs `work` on the table that the ARN names.
fn on_table(
    env: &Env,
    mut checks: Constraints,
    arn: Option<String>,
    work: impl Fn(&mut Tx, &Table) -> Result<Object, Error>,
) -> Answer {
    let arn = checks.text("resourceArn", arn, 1..=1283);
    checks.finish()?;
    if !arn.starts_with("arn:") || !arn.contains(":table/") {
        return Err(Error::validation(format!(
            "Invalid TableArn: Invalid ResourceArn provided as input {arn}"
        )));
    }
    input::refuse_unsupported(&[("tags on streams or indexes", arn.matches('/').count() > 1)])?;
    let not_found = || {
        Error::new(
            Class::ResourceNotFound,
            format!("Requested resource not found: ResourceArn: {arn} not found"),
        )
    };
    let name = arn.strip_prefix(&table_arn(&env.settings.region, "")).filter(|name| name.len() <= 255);
    let name = name.ok_or_else(not_found)?;
    env.transact(|tx| {
        let table = Table::find(tx, name)?.ok_or_else(not_found)?;
        work(tx, &table).map(Object::finish)
    })
}
