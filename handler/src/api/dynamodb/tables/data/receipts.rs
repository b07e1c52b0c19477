//! Client request tokens, which let a transaction be sent again without being carried out again.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

use super::digest::Digest;
use crate::api::aws::{Class, Constraints, Error};
use crate::api::dynamodb::tables::stored::keys::{self, Subject};
use crate::api::dynamodb::tables::wire::input;
use crate::base::store::{Intact, StoreError, Tx};

const TOKEN_LIFE_MS: u64 = 10 * 60 * 1000;

/// What a client request token was used for.
#[derive(Serialize, Deserialize)]
struct Receipt {
    digest: String,
    expires_at_ms: u64,
}

/// A request's token, and what identifies its actions.
pub struct Token {
    token: String,
    digest: String,
}

impl Token {
    /// Checks `ClientRequestToken`.
    pub fn check(checks: &mut Constraints, token: Option<&str>) {
        checks.length("clientRequestToken", token, 1..=36);
    }

    /// The order of the actions' members and the space between them do not count.
    pub fn new(token: String, actions: &[&RawValue]) -> Result<Self, Error> {
        let mut digest = Sha256::new();
        for action in actions {
            digest.update(input::parse::<Digest>(action.get().as_bytes())?.0);
        }
        Ok(Self { token, digest: hex::encode(digest.finalize()) })
    }

    /// Whether these actions have been carried out under this token. If not, notes that they now are.
    pub fn is_replay(&self, tx: &mut Tx) -> Result<bool, Error> {
        let token = self.token.as_bytes();
        match tx
            .get_json::<Receipt>(&keys::token(token))?
            .filter(|receipt| tx.now_ms() < receipt.expires_at_ms)
        {
            Some(receipt) if receipt.digest == self.digest => Ok(true),
            Some(_) => Err(Error::new(
                Class::IdempotentParameterMismatch,
                "Specified idempotent token was used with different request parameters within the idempotency window",
            )),
            None => {
                let expires_at_ms = tx.now_ms().saturating_add(TOKEN_LIFE_MS);
                Subject::Token(token).schedule(tx, expires_at_ms);
                tx.put_json(keys::token(token), &Receipt { digest: self.digest.clone(), expires_at_ms })?;
                Ok(false)
            }
        }
    }
}

/// The task that deletes a token's receipt, unless the token has since been used afresh.
pub fn forget_token(tx: &mut Tx, token: &[u8]) -> Result<(), StoreError> {
    match tx.get_json::<Receipt>(&keys::token(token)).intact()?.flatten() {
        Some(receipt) if tx.now_ms() < receipt.expires_at_ms => {
            Subject::Token(token).schedule(tx, receipt.expires_at_ms)
        }
        _ => tx.delete(keys::token(token)),
    }
    Ok(())
}
