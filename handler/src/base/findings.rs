//! What a check of stored data has found, and how it compares entries that others may be changing.

use std::fmt::Display;

use super::store::StoreError;
use super::{Env, limits};

/// How often a mismatch must show before it counts.
const CONFIRMATIONS: usize = 8;

#[derive(Default)]
pub struct Findings {
    /// How many entries have been checked.
    pub checked: u64,
    /// How many segments were passed over, since they are in an archive that is not at hand.
    pub archived: u64,
    pub problems: Vec<String>,
    /// The stream or table that is being checked.
    pub subject: String,
}

/// Says whether a value, or the lack of one, is as it should be.
pub type Test<'a> = Box<dyn Fn(Option<&[u8]>) -> bool + 'a>;

/// What must hold of one entry for as long as others are as they were read.
pub struct Claim<'a> {
    /// Keys and their values.
    pub given: Vec<(&'a [u8], &'a [u8])>,
    pub key: Vec<u8>,
    pub holds: Test<'a>,
    pub problem: Box<dyn Fn() -> String + 'a>,
}

impl Findings {
    pub fn add(&mut self, problem: impl Display) {
        self.problems.push(format!("{}: {problem}", self.subject));
    }

    /// Adds a problem for each claim that fails. Damage at its key is left to the check of that entry.
    pub fn test(&mut self, env: &Env, claims: &[Claim]) -> Result<(), StoreError> {
        for claims in claims.chunks(limits::TABLE_READ_ITEMS) {
            let values = env.inspect(&claims.iter().map(|claim| claim.key.as_slice()).collect::<Vec<_>>())?;
            for (claim, value) in claims.iter().zip(values) {
                if value.is_ok_and(|value| !(claim.holds)(value.as_deref())) && claim.keeps_failing(env)? {
                    self.add((claim.problem)());
                }
            }
        }
        Ok(())
    }
}

impl Claim<'_> {
    /// A transaction would settle this, but a check must not write. Reads need not be of one moment, so the
    /// entry is read between two reads of those given, and often, in case they change and change back.
    fn keeps_failing(&self, env: &Env) -> Result<bool, StoreError> {
        let given = || self.given.iter().map(|(key, _)| *key);
        let keys: Vec<&[u8]> = given().chain([self.key.as_slice()]).chain(given()).collect();
        for _ in 0..CONFIRMATIONS {
            let mut values = env.inspect(&keys)?;
            let fails = values.remove(self.given.len()).is_ok_and(|value| !(self.holds)(value.as_deref()));
            let mut pairs = values.iter().zip(self.given.iter().cycle());
            if !fails || !pairs.all(|(now, (_, then))| matches!(now, Ok(Some(now)) if now == then)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
