//! An access token as it is stored. Of its secret, only a digest is kept.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scope::Scope;

#[derive(Serialize, Deserialize)]
pub struct Token {
    /// One from format 1 lacks it until the upgrade has come by.
    pub id: Option<String>,
    pub digest: String,
    pub expires_at: Option<Timestamp>,
    pub auto_prefix_streams: bool,
    pub scope: Scope,
}

/// A secret has 256 random bits, so a plain hash is enough.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
