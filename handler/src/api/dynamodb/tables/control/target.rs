//! What a request is about: a table by its name, or a table or its stream by an ARN.

use jiff::Timestamp;
use serde::Deserialize;

use crate::api::aws::{Class, Constraints, Error, scope};
use crate::api::dynamodb::tables::wire::{input, local_path};
use crate::base::Env;
use crate::base::caller::Access;
use crate::catalog::changes::ACCOUNT_ID;
use crate::catalog::directory;

const MAX_NAME_BYTES: usize = 255;

/// Checks a `TableName` for the operations that report its faults first and alone.
pub fn table(env: &Env, name: Option<String>) -> Result<String, Error> {
    let name = name.ok_or_else(|| {
        Error::validation("The parameter 'TableName' is required but was not present in the request")
    })?;
    let mut checks = Constraints::quoting();
    if !name.starts_with("arn:") {
        checks.name_in_utf16("tableName", &name);
        checks.finish()?;
    }
    let name = input::check_table(&mut checks, env, "tableName", Some(name));
    checks.finish().map(|()| name)
}

/// As `table`, for a request that has no other member.
pub fn only_table(env: &Env, body: &[u8]) -> Result<String, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
    }
    table(env, input::parse::<Request>(body)?.table_name)
}

/// A `ResourceArn` of this account and region.
pub struct Resource {
    pub arn: String,
    pub table: String,
    /// The label, if it is a stream's.
    pub stream: Option<String>,
}

impl Resource {
    /// Finishes the checks of the request's other members too.
    pub fn check(env: &Env, mut checks: Constraints, arn: Option<String>) -> Result<Self, Error> {
        let arn = checks.text("resourceArn", arn, 1..=1283);
        checks.finish()?;
        let refuse = |why: &str| Err(Error::invalid_parameter(format!("{why}: {arn}")));
        let (account, path) = match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, "dynamodb", _, account, path] => (account, path.split('/').collect::<Vec<_>>()),
            ["arn", _, ..] => ("", Vec::new()),
            _ => return refuse("ARNs must start with 'arn:'"),
        };
        let (table, stream) = match path[..] {
            ["table", table] => (table.to_owned(), None),
            ["table", table, "stream", label] => (table.to_owned(), Some(label.to_owned())),
            ["table", _, "index", _] => {
                return refuse(
                    "Invalid resource arn provided, only table or stream is accepted. Provided resource arn",
                );
            }
            _ => return refuse("Provided Arn is not a DynamoDB resource arn"),
        };
        if account != ACCOUNT_ID {
            return Err(Error::new(Class::AccessDenied, "Access is denied"));
        }
        if local_path(env, &arn).is_none() || table.len() > MAX_NAME_BYTES {
            return Err(Error::validation(format!(
                "Invalid TableArn: Invalid ResourceArn provided as input {arn}"
            )));
        }
        scope::require(env, &table, Access::Read)?;
        Ok(Self { arn, table, stream })
    }

    /// Fails if it names a stream that does not exist.
    pub fn check_stream(&self, env: &Env) -> Result<(), Error> {
        let Some(label) = &self.stream else { return Ok(()) };
        let time = format!("{label}Z").parse::<Timestamp>().ok();
        let at_ms = time.and_then(|time| u64::try_from(time.as_millisecond()).ok());
        match at_ms
            .map_or(Ok(None), |at_ms| directory::change_stream(env, &self.table, at_ms, env.now_ms()))?
        {
            Some(_) => Ok(()),
            None => Err(Error::new(
                Class::ResourceNotFound,
                format!("Requested resource not found: Stream: {label} not found for Table: {}", self.table),
            )),
        }
    }
}
