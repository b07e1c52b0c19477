//! The ARN of a table.

use crate::catalog::changes::ACCOUNT_ID;

pub fn table_arn(region: &str, name: &str) -> String {
    format!("arn:aws:dynamodb:{region}:{ACCOUNT_ID}:table/{name}")
}
