//! Client request tokens, which let a transaction be sent again without being carried out again.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

use super::digest::Digest;
use crate::api::aws::{Class, Error};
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

/// Identifies the actions, whatever the order of their members and the space between them.
pub fn digest(actions: &[&RawValue]) -> Result<String, Error> {
    let mut digest = Sha256::new();
    for action in actions {
        digest.update(input::parse::<Digest>(action.get().as_bytes())?.0);
    }
    Ok(hex::encode(digest.finalize()))
}

/// Whether these actions have been carried out under this token. If not, notes that they now are.
pub fn is_replay(tx: &mut Tx, token: &[u8], digest: &str) -> Result<bool, Error> {
    match tx.get_json::<Receipt>(&keys::token(token))?.filter(|receipt| tx.now_ms() < receipt.expires_at_ms) {
        Some(receipt) if receipt.digest == digest => Ok(true),
        Some(_) => Err(Error::new(
            Class::IdempotentParameterMismatch,
            "The request uses the same client token as a previous, but non-identical request",
        )),
        None => {
            let receipt =
                Receipt { digest: digest.into(), expires_at_ms: tx.now_ms().saturating_add(TOKEN_LIFE_MS) };
            Subject::Token(token).schedule(tx, receipt.expires_at_ms);
            tx.put_json(keys::token(token), &receipt)?;
            Ok(false)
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
