//! The ARN of a table.

use crate::base::Env;
use crate::catalog::changes::ACCOUNT_ID;

pub fn table_arn(region: &str, name: &str) -> String {
    format!("arn:aws:dynamodb:{region}:{ACCOUNT_ID}:table/{name}")
}

/// What follows `table/` in an ARN of this account, and of a region that is served.
pub fn local_path<'a>(env: &Env, arn: &'a str) -> Option<&'a str> {
    let region = arn.split(':').nth(3).filter(|region| env.serves_region(region))?;
    arn.strip_prefix(&table_arn(region, ""))
}
