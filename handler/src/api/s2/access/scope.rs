//! A token's scope: the resources that it reaches, and the operations that it may do on them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::op::{Level, Mode, Op, Ops};
use crate::catalog::streams::names::{self, Rule};

pub static EVERYTHING: Resources = Resources::Prefix(String::new());
static NOTHING: Resources = Resources::Exact(String::new());

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resources {
    /// No name is empty, so an empty one matches nothing.
    Exact(String),
    Prefix(String),
}

impl Resources {
    pub fn contains(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => name == exact,
            Self::Prefix(prefix) => name.starts_with(prefix),
        }
    }

    /// Whether every name in `other` is in this too.
    pub fn covers(&self, other: &Self) -> bool {
        match other {
            Self::Exact(name) => name.is_empty() || self.contains(name),
            Self::Prefix(prefix) => matches!(self, Self::Prefix(_)) && self.contains(prefix),
        }
    }

    fn check(&self, rule: Rule) -> Result<(), String> {
        match self {
            Self::Exact(name) if !name.is_empty() => rule.check(name),
            Self::Exact(text) | Self::Prefix(text) => rule.check_prefix(text),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(expecting = "a scope")]
pub struct Scope {
    basins: Option<Resources>,
    streams: Option<Resources>,
    access_tokens: Option<Resources>,
    op_groups: Option<Groups>,
    ops: Option<Vec<Op>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Groups {
    account: Option<Modes>,
    basin: Option<Modes>,
    stream: Option<Modes>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Modes {
    #[serde(default, deserialize_with = "null_is_false")]
    read: bool,
    #[serde(default, deserialize_with = "null_is_false")]
    write: bool,
}

fn null_is_false<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(false))
}

impl Groups {
    fn grant(self, op: Op) -> bool {
        let (level, mode) = op.group();
        let modes = match level {
            Level::Account => self.account,
            Level::Basin => self.basin,
            Level::Stream => self.stream,
        };
        modes.is_some_and(|modes| if mode == Mode::Read { modes.read } else { modes.write })
    }
}

impl Scope {
    pub fn root() -> Self {
        let (all, both) = (Some(EVERYTHING.clone()), Some(Modes { read: true, write: true }));
        let op_groups = Some(Groups { account: both, basin: both, stream: both });
        Self { basins: all.clone(), streams: all.clone(), access_tokens: all, op_groups, ops: None }
    }

    /// Checks the names, and lists each operation once, so that a stored token is small.
    pub fn checked(mut self) -> Result<Self, String> {
        self.basins().check(names::BASIN)?;
        self.streams().check(names::STREAM)?;
        self.access_tokens().check(names::TOKEN_ID)?;
        if let Some(ops) = &mut self.ops {
            let mut seen = BTreeSet::new();
            ops.retain(|op| seen.insert(op.name()));
        }
        Ok(self)
    }

    pub fn basins(&self) -> &Resources {
        self.basins.as_ref().unwrap_or(&NOTHING)
    }

    pub fn streams(&self) -> &Resources {
        self.streams.as_ref().unwrap_or(&NOTHING)
    }

    pub fn access_tokens(&self) -> &Resources {
        self.access_tokens.as_ref().unwrap_or(&NOTHING)
    }

    /// The operations that are listed, and those in the groups.
    pub fn ops(&self) -> Ops {
        let grouped = Op::ALL.iter().filter(|op| self.op_groups.is_some_and(|groups| groups.grant(**op)));
        grouped.chain(self.ops.iter().flatten()).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Resources::{self, Exact, Prefix};

    fn resources() -> impl Strategy<Value = Resources> {
        prop_oneof!["[ab]{0,2}".prop_map(Exact), "[ab]{0,2}".prop_map(Prefix)]
    }

    proptest! {
        #[test]
        fn a_set_covers_another_exactly_if_it_has_all_its_names(outer in resources(), inner in resources()) {
            let names = ["a", "b", "c", "aa", "ab", "ac", "ba", "bb", "bc", "aac", "abc", "bac", "bbc"];
            let has_all = names.iter().all(|name| !inner.contains(name) || outer.contains(name));
            prop_assert_eq!(outer.covers(&inner), has_all);
        }
    }
}
