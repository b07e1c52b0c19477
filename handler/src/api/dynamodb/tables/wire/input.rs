//! Reading a request: its JSON, the table that it names, and the features that it may not use.

use serde::Deserialize;

use super::local_path;
use crate::api::aws::{Class, Constraints, Error};
use crate::base::Env;

pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    // Serde would also fill a struct from an array.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Error::new(Class::Serialization, ""));
    }
    serde_json::from_slice(json).map_err(|error| Error::new(Class::Serialization, error.to_string()))
}

/// Refuses the first of these features that the request uses.
pub fn refuse_unsupported(features: &[(&str, bool)]) -> Result<(), Error> {
    match features.iter().find(|(_, is_used)| *is_used) {
        Some((name, _)) => Err(Error::validation(format!("Tailrace does not support {name}"))),
        None => Ok(()),
    }
}

/// Checks a table's name or ARN, and gives the name. An ARN from elsewhere stays, and names no table.
pub fn check_table(checks: &mut Constraints, env: &Env, member: &str, name: Option<String>) -> String {
    match name {
        Some(arn) if arn.starts_with("arn:") => match local_path(env, &arn) {
            Some(name) => checks.required_name(member, Some(name.into())),
            None => checks.text(member, Some(arn), 1..=400),
        },
        name => checks.required_name(member, name),
    }
}
