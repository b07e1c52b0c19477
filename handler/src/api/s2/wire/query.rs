//! The parameters of a query string. Those that nobody asks for are ignored.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use super::error::{Code, Error, Result};

pub struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Query<'a> {
    pub fn parse(query: &'a str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).collect())
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        let mut values = self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_ref());
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(bad(name, "given more than once")),
        }
    }

    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.text(name)?.map(|text| text.parse().map_err(|error| bad(name, error))).transpose()
    }
}

pub fn bad(name: &str, reason: impl Display) -> Error {
    Code::BadQuery.with(format!("Failed to deserialize query string: {name}: {reason}"))
}
