//! What a change stream is called: its table and its label, which together make its ARN.

use jiff::Timestamp;

/// The account in every ARN.
pub const ACCOUNT_ID: &str = "000000000000";

/// A stream's label is its creation time: `2026-10-23T14:03:56.871`.
pub fn label(created_at_ms: u64) -> String {
    let time = i64::try_from(created_at_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    let mut label = format!("{:.3}", time.unwrap_or(Timestamp::MAX));
    label.pop();
    label
}

pub fn arn(region: &str, table: &str, created_at_ms: u64) -> String {
    format!("arn:aws:dynamodb:{region}:{ACCOUNT_ID}:table/{table}/stream/{}", label(created_at_ms))
}
