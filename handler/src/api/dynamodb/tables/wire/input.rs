//! Reading a request: its JSON, and the API model's constraints on its members.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::api::aws::{Class, Error};
use crate::api::dynamodb::tables::stored::table;
use crate::base::Env;

/// How many broken constraints one error lists, and how much of a value it quotes.
const MAX_CLAUSES: usize = 10;
const MAX_QUOTED_CHARS: usize = 1100;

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

/// Gathers the constraints that a request breaks, since the service reports them together.
pub struct Checks<'a> {
    region: &'a str,
    /// What the paths of the members being checked start with.
    within: String,
    clauses: Vec<String>,
}

impl<'a> Checks<'a> {
    pub fn new(env: &Env<'a>) -> Self {
        Self { region: &env.settings.region, within: String::new(), clauses: Vec::new() }
    }

    /// Fails if anything checked so far is wrong. Only then may the values that checks gave be relied on.
    pub fn finish(&mut self) -> Result<(), Error> {
        let clauses = std::mem::take(&mut self.clauses);
        if clauses.is_empty() { Ok(()) } else { Err(Error::constraints(clauses)) }
    }

    /// Checks the members of a member.
    pub fn within<T>(&mut self, member: impl Display, check: impl FnOnce(&mut Self) -> T) -> T {
        let inner = format!("{}{member}.", self.within);
        let outer = std::mem::replace(&mut self.within, inner);
        let checked = check(self);
        self.within = outer;
        checked
    }

    /// Checks the members of each element of a list.
    pub fn each<T, U>(
        &mut self,
        member: &str,
        list: Vec<T>,
        mut check: impl FnMut(&mut Self, T) -> U,
    ) -> Vec<U> {
        let check =
            |(element, number)| self.within(format_args!("{member}.{number}.member"), |c| check(c, element));
        list.into_iter().zip(1usize..).map(check).collect()
    }

    fn fail(&mut self, member: &str, value: &str, rule: impl Display) {
        if self.clauses.len() < MAX_CLAUSES {
            let within = &self.within;
            self.clauses.push(format!(
                "Value {value}at '{within}{member}' failed to satisfy constraint: Member must {rule}"
            ));
        }
    }

    fn fail_quoting(&mut self, member: &str, value: impl Display, rule: impl Display) {
        self.fail(member, &format!("'{value:.MAX_QUOTED_CHARS$}' "), rule);
    }

    pub fn present<T>(&mut self, member: &str, value: Option<T>) -> Option<T> {
        if value.is_none() {
            self.fail(member, "null ", "not be null");
        }
        value
    }

    pub fn required<T: Default>(&mut self, member: &str, value: Option<T>) -> T {
        self.present(member, value).unwrap_or_default()
    }

    pub fn number(&mut self, member: &str, value: Option<i64>, range: RangeInclusive<i64>) {
        if let Some(value) = value
            && let Some(rule) = broken_bound(value, range)
        {
            self.fail_quoting(member, value, format_args!("have value {rule}"));
        }
    }

    /// Checks the length of a list or a map.
    pub fn count(&mut self, member: &str, len: Option<usize>, range: RangeInclusive<usize>) {
        if let Some(rule) = len.and_then(|len| broken_bound(len, range)) {
            self.fail(member, if len == Some(0) { "'[]' " } else { "" }, format_args!("have length {rule}"));
        }
    }

    pub fn list<T>(&mut self, member: &str, list: Option<Vec<T>>, range: RangeInclusive<usize>) -> Vec<T> {
        self.count(member, list.as_ref().map(Vec::len), range);
        self.required(member, list)
    }

    /// Checks a string that is required.
    pub fn text(&mut self, member: &str, text: Option<String>, range: RangeInclusive<usize>) -> String {
        let Some(text) = self.present(member, text) else { return String::new() };
        if let Some(rule) = broken_bound(text.chars().count(), range) {
            self.fail_quoting(member, &text, format_args!("have length {rule}"));
        }
        text
    }

    pub fn one_of(&mut self, member: &str, text: Option<&str>, choices: &[&str]) {
        if let Some(text) = text.filter(|text| !choices.contains(text)) {
            self.fail_quoting(member, text, format_args!("satisfy enum value set: [{}]", choices.join(", ")));
        }
    }

    /// Checks the name of a table or an index.
    pub fn name(&mut self, member: &str, name: Option<String>) -> String {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        if let Some(name) = name.as_ref().filter(|name| name.is_empty() || !name.bytes().all(is_allowed)) {
            self.fail_quoting(member, name, "satisfy regular expression pattern: [a-zA-Z0-9_.-]+");
        }
        self.text(member, name, 3..=255)
    }

    /// Checks a table's name or ARN, and gives the name. An ARN from elsewhere stays, and names no table.
    pub fn table(&mut self, member: &str, name: Option<String>) -> String {
        match name {
            Some(arn) if arn.starts_with("arn:") => match arn.strip_prefix(&table::arn(self.region, "")) {
                Some(name) => self.name(member, Some(name.into())),
                None => self.text(member, Some(arn), 1..=400),
            },
            name => self.name(member, name),
        }
    }
}

fn broken_bound<T: PartialOrd + Display>(value: T, range: RangeInclusive<T>) -> Option<String> {
    if value < *range.start() {
        Some(format!("greater than or equal to {}", range.start()))
    } else {
        (value > *range.end()).then(|| format!("less than or equal to {}", range.end()))
    }
}

/// Reads a request whose only member is `TableName`.
pub fn table_name(env: &Env, body: &[u8]) -> Result<String, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
    }
    let mut checks = Checks::new(env);
    let name = checks.table("tableName", parse::<Request>(body)?.table_name);
    checks.finish().map(|()| name)
}
