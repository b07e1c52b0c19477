//! Tables and their items.

use super::{Class, Error};
use crate::Env;
use crate::due::Progress;
use crate::store::{StoreError, Tx};

/// Runs one operation. An operation that DynamoDB does not have is `Class::UnknownOperation`.
pub fn call(_env: &Env, _operation: &str, _body: &[u8]) -> Result<Vec<u8>, Error> {
    Err(Error::new(Class::UnknownOperation, ""))
}

pub(crate) fn run_task(_env: &Env, _tx: &mut Tx, _subject: &[u8]) -> Result<Progress, StoreError> {
    Ok(Progress::Done)
}
