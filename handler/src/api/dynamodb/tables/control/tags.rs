//! TagResource, UntagResource and ListTagsOfResource.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::target::Resource;
use crate::api::aws::{Class, Constraints, Error};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::base::Env;
use crate::base::store::{StoreError, Tx};

const MAX_TAGS: usize = 50;
const MAX_TAGS_BYTES: usize = 10 * 1024;
const KEY_CHARS: RangeInclusive<usize> = 1..=128;
const VALUE_CHARS: RangeInclusive<usize> = 0..=256;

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

pub fn check(given: Vec<Tag>) -> Result<Tags, Error> {
    let mut tags = Tags::new();
    for Tag { key, value } in given {
        let (key, value) = (check_key(key.as_deref())?, check_text("Value", value.as_deref(), VALUE_CHARS)?);
        if tags.insert(key.to_owned(), value.to_owned()).is_some() {
            return Err(Error::validation(format!(
                "Duplicate Tag Keys provided as input: Duplicate Tag Key found {key}"
            )));
        }
    }
    check_size(&tags).map(|()| tags)
}

fn check_key(key: Option<&str>) -> Result<&str, Error> {
    let key = check_text("Key", key, KEY_CHARS)?;
    if key.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("aws:")) {
        return Err(Error::validation(format!("Tag Key cannot be prefixed with aws:, Key: {key}")));
    }
    Ok(key)
}

/// A tag has letters, digits and spaces of any script, and a few signs.
fn check_text<'a>(part: &str, text: Option<&'a str>, chars: RangeInclusive<usize>) -> Result<&'a str, Error> {
    let is_allowed =
        |c: char| c.is_alphanumeric() || (c.is_whitespace() && !c.is_control()) || "+-=._:/@".contains(c);
    text.filter(|text| chars.contains(&text.encode_utf16().count()) && text.chars().all(is_allowed))
        .ok_or_else(|| {
            let text = text.unwrap_or("null");
            Error::validation(format!("The Tag {part} provided is invalid, {part}: {text:.1024}"))
        })
}

fn check_count(count: usize) -> Result<(), Error> {
    if count > MAX_TAGS {
        return Err(Error::validation(
            "Number of Tags exceed the current limit for the provided ResourceArn",
        ));
    }
    Ok(())
}

fn check_size(tags: &Tags) -> Result<(), Error> {
    check_count(tags.len())?;
    match tags.iter().map(|(key, value)| key.len() + value.len()).sum() {
        ..=MAX_TAGS_BYTES => Ok(()),
        bytes => Err(Error::validation(format!(
            "Tag set size {bytes} bytes is above max size limit of {MAX_TAGS_BYTES} bytes"
        ))),
    }
}

pub fn add(tx: &mut Tx, table: &Table, added: &Tags) -> Result<(), Error> {
    let mut tags = read(tx, table)?;
    tags.extend(added.clone());
    check_size(&tags)?;
    Ok(tx.put_json(keys::tags(table.id), &tags)?)
}

pub(super) fn read(tx: &mut Tx, table: &Table) -> Result<Tags, StoreError> {
    Ok(tx.get_json(&keys::tags(table.id))?.unwrap_or_default())
}

pub fn tag(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let tags = checks.required("tags", request.tags);
    let resource = Resource::check(env, checks, request.resource_arn)?;
    input::refuse_unsupported(&[("tags on streams", resource.stream.is_some())])?;
    if tags.is_empty() {
        return Err(Error::validation("Atleast one Tag needs to be provided as Input."));
    }
    let tags = check(tags)?;
    on_table(env, &resource, |tx, table| add(tx, table, &tags).map(|()| Object::default()))
}

pub fn untag(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let unwanted = checks.required("tagKeys", request.tag_keys);
    let resource = Resource::check(env, checks, request.resource_arn)?;
    input::refuse_unsupported(&[("tags on streams", resource.stream.is_some())])?;
    if unwanted.is_empty() {
        return Err(Error::validation("Atleast one Tag Key needs to be provided as Input."));
    }
    check_count(unwanted.len())?;
    on_table(env, &resource, |tx, table| {
        let mut tags = read(tx, table)?;
        // A stored key can be removed even if it could not be added now.
        for key in unwanted.iter().filter(|key| !tags.contains_key(*key)) {
            check_key(Some(key))?;
        }
        tags.retain(|key, _| !unwanted.contains(key));
        tx.put_json(keys::tags(table.id), &tags)?;
        Ok(Object::default())
    })
}

/// All the tags fit in one page. A stream has none.
pub fn list(env: &Env, body: &[u8]) -> Answer {
    let resource = Resource::check(env, Constraints::quoting(), input::parse::<Request>(body)?.resource_arn)?;
    on_table(env, &resource, |tx, table| {
        resource.check_stream(env)?;
        let tags = if resource.stream.is_some() { Tags::new() } else { read(tx, table)? };
        let tags = tags.into_iter().map(|(key, value)| Tag { key: Some(key), value: Some(value) });
        Ok(Object::default().with("Tags", tags.collect::<Vec<_>>()))
    })
}

fn on_table(
    env: &Env,
    resource: &Resource,
    work: impl Fn(&mut Tx, &Table) -> Result<Object, Error>,
) -> Answer {
    env.transact(|tx| {
        let table = Table::look_up(tx, &resource.table)?.ok_or_else(|| {
            let message = format!("Requested resource not found: ResourceArn: {} not found", resource.arn);
            Error::new(Class::ResourceNotFound, message)
        })?;
        work(tx, &table).map(Object::finish)
    })
}
