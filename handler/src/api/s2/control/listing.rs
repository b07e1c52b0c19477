//! One page of a list of basins, streams or tokens, in the byte order of their names.

use crate::api::s2::access::Resources;
use crate::api::s2::wire::error::Result;
use crate::api::s2::wire::query::{self, Query};
use crate::base::Env;
use crate::base::keyspace::Key;
use crate::base::store::{Range, StoreError};
use crate::catalog::streams::names::Rule;

const MAX_LIMIT: usize = 1000;

/// The names that a request asks for and that its caller may see.
pub struct Page {
    pub prefix: String,
    pub start_after: String,
    /// The only name that the caller may see, if its scope is an exact one.
    only: Option<String>,
    limit: usize,
}

impl Page {
    /// `auto_prefix` goes in front of the names that the caller gave.
    pub fn parse(query: &Query, rule: Rule, scope: &Resources, auto_prefix: &str) -> Result<Self> {
        let name = |parameter| -> Result<&str> {
            let text = query.text(parameter)?.unwrap_or_default();
            rule.check_prefix(text).map_err(|reason| query::bad(parameter, reason))?;
            Ok(text)
        };
        let (mut prefix, start_after) = ([auto_prefix, name("prefix")?].concat(), name("start_after")?);
        let start_after =
            if start_after.is_empty() { String::new() } else { [auto_prefix, start_after].concat() };
        let only = match scope {
            Resources::Exact(name) => Some(name.clone()),
            Resources::Prefix(scope) if prefix.starts_with(scope) => None,
            Resources::Prefix(scope) if scope.starts_with(&prefix) => {
                prefix.clone_from(scope);
                None
            }
            // No name is empty.
            Resources::Prefix(_) => Some(String::new()),
        };
        let limit = query.get::<u64>("limit")?.filter(|limit| (1..MAX_LIMIT as u64).contains(limit));
        Ok(Self { prefix, start_after, only, limit: limit.map_or(MAX_LIMIT, |limit| limit as usize) })
    }

    pub fn only(&self) -> Option<&str> {
        self.only.as_deref()
    }

    pub fn admits(&self, name: &str) -> bool {
        name.starts_with(&self.prefix)
            && name > &*self.start_after
            && self.only().is_none_or(|only| only == name)
    }

    /// One more than the page holds, which tells whether there are more.
    pub fn wanted(&self) -> u32 {
        self.limit as u32 + 1
    }

    /// The names and values of the entries whose keys are `base` and then a name.
    pub fn scan<T>(
        &self,
        env: &Env,
        base: Key,
        decode: impl Fn(&[u8]) -> Result<T, StoreError>,
    ) -> Result<Vec<(String, T)>> {
        let key = |name: &str| base.clone().bytes(name);
        let range = match self.only() {
            Some(name) if self.admits(name) => Range::new(key(name), key(name).bytes([0])),
            Some(_) => return Ok(Vec::new()),
            None => key(&self.prefix).range().after(&key(&self.start_after)),
        };
        let entries = env.list(range, self.wanted())?;
        let name = |key: &[u8]| String::from_utf8_lossy(&key[base.len()..]).into_owned();
        entries.iter().map(|entry| Ok((name(&entry.key), decode(&entry.value)?))).collect()
    }

    /// Adds something that is not stored to what `scan` found, if it belongs on this page.
    pub fn insert<T>(&self, found: &mut Vec<(String, T)>, name: &str, value: T) {
        if self.admits(name) {
            found.insert(found.partition_point(|(other, _)| other.as_str() < name), (name.into(), value));
        }
    }

    /// Cuts what was found down to the page, and says whether there is more.
    pub fn cut<T>(&self, found: &mut Vec<T>) -> bool {
        let has_more = found.len() > self.limit;
        found.truncate(self.limit);
        has_more
    }
}
