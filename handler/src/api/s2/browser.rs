//! What a read may give in its query in place of headers, since a page's `EventSource` can send none.

use super::access::Op;
use super::wire::error::Result;
use super::wire::query::{self, Query};
use crate::api::http::exchange::Request;
use crate::catalog::streams::names::BasinName;

/// A header, where there is one, comes first.
#[derive(Default)]
pub struct InQuery {
    basin: Option<String>,
    pub access_token: Option<String>,
}

impl InQuery {
    /// Only a read has any: a link or a form must not be able to change something.
    pub fn parse(request: &Request, op: Option<Op>) -> Result<Self> {
        if op != Some(Op::Read) {
            return Ok(Self::default());
        }
        let query = Query::parse(&request.query);
        Ok(Self { basin: query.get("basin")?, access_token: query.get("access_token")? })
    }

    pub fn is_used(&self) -> bool {
        self.basin.is_some() || self.access_token.is_some()
    }

    pub fn basin(&self) -> Result<Option<BasinName>> {
        self.basin.clone().map(BasinName::try_from).transpose().map_err(|reason| query::bad("basin", reason))
    }
}
