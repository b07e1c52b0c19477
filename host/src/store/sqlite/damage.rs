//! Damage to the file's own structure: how to find it, and how to keep it from failing unrelated writes.
//!
//! A group is written whole or not at all, so one commit that runs into a bad page fails all the others. Once
//! that has happened, commits are tried before they join a group, and one that would fail again is refused alone.

use std::collections::VecDeque;

use parking_lot::RwLock;
use rusqlite::{Connection, ErrorCode};

use super::readers::Readers;
use crate::limits;
use crate::store::{Error, Range, Result, Writes};

pub fn is_damage(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt)
}

/// What SQLite's own check finds wrong. It stops at a hundred findings.
pub fn check(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut findings = Vec::new();
    let outcome = connection.pragma_query(None, "integrity_check", |row| {
        let text: String = row.get(0)?;
        // A line in stars only names the database.
        findings
            .extend(text.lines().filter(|line| *line != "ok" && !line.starts_with("***")).map(str::to_owned));
        Ok(())
    });
    match outcome {
        Err(error) if is_damage(&error) => findings.push(error.to_string()),
        outcome => outcome?,
    }
    Ok(findings.iter().map(|finding| format!("SQLite finds the file damaged: {finding}")).collect())
}

/// The range that holds this key alone.
pub fn only(key: &[u8]) -> Range {
    Range { start: key.to_vec(), end: [key, &[0]].concat() }
}

/// The keys and ranges whose writing has met damage, oldest first.
#[derive(Default)]
pub struct Quarantine(RwLock<VecDeque<Range>>);

impl Quarantine {
    pub fn add(&self, keys: Range) {
        tracing::error!(key = %keys.start.escape_ascii(), "the database file is damaged; run `tailrace verify`");
        let mut places = self.0.write();
        if places.len() == limits::DAMAGED_PLACES {
            places.pop_front();
        }
        places.push_back(keys);
    }

    pub fn clear(&self) {
        self.0.write().clear();
    }

    pub fn holds(&self, key: &[u8]) -> bool {
        self.0.read().iter().any(|place| place.start == key && place.end.strip_suffix(&[0]) == Some(key))
    }

    /// Refuses writes that would meet damage. While none is known, this costs nothing.
    pub fn admit(&self, writes: &Writes, readers: &Readers) -> Result<()> {
        if self.0.read().is_empty() {
            return Ok(());
        }
        let covers_a_place = |range: &Range| {
            self.0.read().iter().any(|place| range.start <= place.start && place.end <= range.end)
        };
        let mut keys = writes.deletes.iter().chain(writes.puts.iter().map(|put| &put.key));
        if writes.range_deletes.iter().any(covers_a_place) || keys.clone().any(|key| self.holds(key)) {
            return Err(Error::Failed("the database file is damaged where this would be written".into()));
        }
        // A new key may belong on a bad page too. Looking for it takes the same path.
        keys.try_for_each(|key| readers.get(key).map(drop))
    }
}
