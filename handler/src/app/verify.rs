//! Checks everything that is stored, a page at a time. It writes nothing, and others may write meanwhile.
//!
//! It goes through the entries in key order, and from each stream or table into its logs or rows, so that a
//! problem has a name. A census then finds the logs and rows that it never came to.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::census::Census;
use super::owners::{self, Owner};
use super::sweep;
use crate::api::dynamodb::tables::audit as tables;
use crate::base::findings::{Claim, Findings};
use crate::base::format::Format;
use crate::base::keyspace::Space;
use crate::base::store::{Found, Range, StoreError, parse_json};
use crate::base::{Env, limits};
use crate::catalog::streams::{Stream, keys};
use crate::log::{self, LogId};

/// What a step that checks no entry counts as, towards the end of a page.
const STEP_ENTRIES: u64 = 16;

#[derive(Serialize, Deserialize)]
pub enum Cursor {
    /// From this key on. If the entry there is an owner, the check may be inside it.
    Entries {
        from: Vec<u8>,
        inside: Option<Inside>,
    },
    Census(Census),
}

/// A place among the logs or rows of an owner, which are taken in the order of their ids.
#[derive(Default, Serialize, Deserialize)]
pub struct Inside {
    id: u64,
    after: Vec<u8>,
}

impl Cursor {
    pub fn start() -> Self {
        Self::Entries { from: vec![0], inside: None }
    }

    pub fn decode(text: &str) -> Option<Self> {
        postcard::from_bytes(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()
    }

    fn encode(&self) -> String {
        BASE64_URL_SAFE_NO_PAD
            .encode(postcard::to_allocvec(self).expect("a cursor has no sequence of unknown length"))
    }
}

#[derive(Serialize)]
pub struct Page {
    checked: u64,
    archived_unchecked: u64,
    problems: Vec<String>,
    next: Option<String>,
}

pub fn page(env: &Env, mut cursor: Cursor) -> Result<Page, StoreError> {
    Format::load(env.store)?;
    let deadline_ms = env.clock.monotonic_ms() + limits::VERIFY_PAGE_MS.min(env.time_left_ms());
    let mut check = Check { env, findings: Findings::default(), deadline_ms, steps: 0 };
    let next = loop {
        let next = match cursor {
            Cursor::Entries { from, inside } => Some(check.entries(from, inside)?),
            Cursor::Census(census) => check.census(census)?,
        };
        match next {
            Some(next) if !check.is_spent() => cursor = next,
            next => break next,
        }
    };
    let Findings { checked, archived, problems, .. } = check.findings;
    Ok(Page { checked, archived_unchecked: archived, problems, next: next.as_ref().map(Cursor::encode) })
}

struct Check<'a> {
    env: &'a Env<'a>,
    findings: Findings,
    deadline_ms: u64,
    steps: u64,
}

impl Check<'_> {
    /// Ends a step, and says whether the page must end with it.
    fn is_spent(&mut self) -> bool {
        self.steps += 1;
        self.findings.checked + self.steps * STEP_ENTRIES >= limits::VERIFY_PAGE_ENTRIES
            || self.findings.problems.len() >= limits::VERIFY_PAGE_PROBLEMS
            || self.env.clock.monotonic_ms() >= self.deadline_ms
    }

    /// Checks one scan's worth of the entries that no owner leads to.
    fn entries(&mut self, mut from: Vec<u8>, mut inside: Option<Inside>) -> Result<Cursor, StoreError> {
        let mut owned: Vec<Range> = owners::owned_prefixes().map(|prefix| prefix.range()).into();
        owned.retain(|range| *range != tables::all_tags().range());
        while let Some(range) = owned.iter().find(|range| range.contains(&from)) {
            from.clone_from(&range.end);
        }
        let next_owned = owned.into_iter().map(|range| range.start).filter(|start| *start > from).min();
        let end = next_owned.clone().unwrap_or(vec![u8::MAX; limits::KEY_BYTES]);
        let page = self.env.scan(&owners::page(Range::new(from.clone(), end)))?;
        for entry in &page.entries {
            let inside = inside.take().filter(|_| entry.key == from);
            from = [&entry.key[..], &[0]].concat();
            let Some(owner) = Owner::of(&entry.key) else {
                self.plain(entry);
                continue;
            };
            if let Some(inside) = self.owner(owner, entry, inside)? {
                return Ok(Cursor::Entries { from: entry.key.clone(), inside: Some(inside) });
            }
            if self.is_spent() {
                return Ok(Cursor::Entries { from, inside: None });
            }
        }
        Ok(match if page.is_last { next_owned } else { Some(from) } {
            Some(from) => Cursor::Entries { from, inside: None },
            None => Cursor::Census(Census::default()),
        })
    }

    fn plain(&mut self, Found { key, value }: &Found) {
        let is_sound = value.as_ref().is_ok_and(|value| match Space::of(key) {
            Some(Space::Due) => Format::is_key(key) || sweep::knows(key),
            Some(Space::S2 | Space::DynamoDb) => parse_json::<serde_json::Value>(value).is_ok(),
            space => space.is_some(),
        });
        self.findings.checked += 1;
        if !is_sound {
            self.findings.problems.push(format!("{} is damaged", self.name(key)));
        }
    }

    fn name(&self, key: &[u8]) -> String {
        let Some(id) = owners::id_in(key) else { return owners::entry_name(key) };
        let names = owners::names(self.env, &[id].into(), limits::DAMAGE_NAMING_MS).unwrap_or_default();
        format!("the list of tags of {}", names.get(&id).map_or("a table", String::as_str))
    }

    /// Checks a stream or a table. Returns where it got to, if the page ends inside it.
    fn owner(
        &mut self,
        owner: Owner,
        entry: &Found,
        inside: Option<Inside>,
    ) -> Result<Option<Inside>, StoreError> {
        let key = entry.key.as_slice();
        self.findings.checked += u64::from(inside.is_none());
        let decoded =
            entry.value.as_deref().ok().and_then(|value| Some((value, owner.owned(key, value).ok()?)));
        let Some((value, mut owned)) = decoded else {
            self.findings.problems.push(format!("{}: its definition is damaged", owners::entry_name(key)));
            return Ok(None);
        };
        owned.sort_unstable();
        let inside = inside.unwrap_or_default();
        for (id, name) in owned.into_iter().filter(|(id, _)| *id >= inside.id) {
            self.findings.subject = name;
            let mut after = if id == inside.id { inside.after.clone() } else { Vec::new() };
            if after.is_empty() && owner != Owner::Table {
                self.needs_of_log(owner, (key, value), LogId(id))?;
            }
            while let Some(next) = match owner {
                Owner::Table => tables::audit_rows(self.env, (key, value), id, &after, &mut self.findings)?,
                _ => log::audit(self.env, LogId(id), &after, &mut self.findings)?,
            } {
                after = next;
                if self.is_spent() {
                    return Ok(Some(Inside { id, after }));
                }
            }
        }
        Ok(None)
    }

    /// Checks that a stream has its head, and its basin.
    fn needs_of_log(&mut self, owner: Owner, entry: (&[u8], &[u8]), log: LogId) -> Result<(), StoreError> {
        let present = |key: Vec<u8>, problem: &'static str| Claim {
            given: vec![entry],
            key,
            holds: Box::new(|value| value.is_some()),
            problem: Box::new(move || problem.into()),
        };
        let mut claims =
            vec![present(log::head_key(log).into(), "its head, which holds its tail, is missing")];
        if owner == Owner::Stream {
            if Stream::decode(entry.1)?.deleted_at_ms.is_some() {
                claims.clear();
            }
            claims.push(present(keys::basin(&keys::address(entry.0)?.basin).into(), "its basin is missing"));
        }
        self.findings.test(self.env, &claims)
    }

    fn census(&mut self, mut census: Census) -> Result<Option<Cursor>, StoreError> {
        let step = census.step(self.env)?;
        self.findings.problems.extend(step.orphans.iter().map(|id| {
            format!("the records or items under the id {id} belong to no stream or table that can be read")
        }));
        self.findings
            .problems
            .extend(step.strays.iter().map(|key| format!("{} is damaged", owners::entry_name(key))));
        Ok((!step.is_last).then_some(Cursor::Census(census)))
    }
}
