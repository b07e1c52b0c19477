//! A mapping's tags, which provisioning tools set and read back.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, invalid};
use crate::api::aws::Error;

const MAX_TAGS: usize = 50;

type Tags = BTreeMap<String, String>;

pub fn check(tags: &Tags) -> Result<(), Error> {
    let is_allowed =
        |c: char| c.is_alphanumeric() || (c.is_whitespace() && !c.is_control()) || "_.:/=+-@".contains(c);
    let fits = |text: &str, most| text.chars().count() <= most && text.chars().all(is_allowed);
    let is_valid =
        |key: &str, value| !key.is_empty() && !key.starts_with("aws:") && fits(key, 128) && fits(value, 256);
    match tags.iter().find(|(key, value)| !is_valid(key, value)) {
        Some((key, _)) => {
            Err(invalid(format!("The key or the value of this tag is not allowed: {key:.128}")))
        }
        None if tags.len() > MAX_TAGS => Err(invalid(format!("A mapping can have at most {MAX_TAGS} tags"))),
        None => Ok(()),
    }
}

pub fn list(call: &Call) -> Result<Value, Error> {
    Ok(json!({ "Tags": call.env.transact(|tx| call.mapping(tx))?.tags }))
}

pub fn add(call: &Call) -> Result<Value, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        tags: Tags,
    }
    let Request { tags: added } = call.json()?;
    change(call, |tags| tags.extend(added.clone()))
}

pub fn remove(call: &Call) -> Result<Value, Error> {
    change(call, |tags| call.parameters("tagKeys").for_each(|key| _ = tags.remove(&key)))
}

fn change(call: &Call, edit: impl Fn(&mut Tags)) -> Result<Value, Error> {
    call.env.transact(|tx| {
        let mut mapping = call.mapping(tx)?;
        edit(&mut mapping.tags);
        check(&mapping.tags)?;
        mapping.save(tx)?;
        Ok(Value::Null)
    })
}
