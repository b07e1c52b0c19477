//! A request of the Lambda API, and the mapping that it is about.

use serde::Deserialize;
use serde_json::Value;

use crate::api::aws::stream_arn::StreamArn;
use crate::api::aws::{Class, Error, scope};
use crate::api::lambda::stored::keys;
use crate::api::lambda::stored::mapping::Mapping;
use crate::base::Env;
use crate::base::caller::Access;
use crate::base::store::Tx;

pub const UUID_CHARS: usize = 36;

pub struct Call<'a> {
    pub env: &'a Env<'a>,
    /// The rest of the path, decoded.
    pub subject: &'a str,
    pub query: &'a str,
    pub body: &'a [u8],
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(Class::InvalidParameterValue, message)
}

fn not_found() -> Error {
    Error::new(Class::ResourceNotFound, "The resource you requested does not exist.")
}

impl<'a> Call<'a> {
    pub fn json<T: Deserialize<'a>>(&self) -> Result<T, Error> {
        let body = if self.body.is_empty() { b"{}" } else { self.body };
        // Serde would also fill a struct from an array.
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(Error::new(Class::Serialization, "The body must be a JSON object"));
        }
        serde_json::from_slice(body).map_err(|error| Error::new(Class::Serialization, error.to_string()))
    }

    /// The values that the query has for a name.
    pub fn parameters(&self, name: &str) -> impl Iterator<Item = String> {
        let pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.filter(move |(key, _)| key == name).map(|(_, value)| value.into())
    }

    /// The subject is a UUID, or an ARN that ends in one.
    pub fn uuid(&self) -> Result<&str, Error> {
        let uuid = self.subject.split_once(":event-source-mapping:").map_or(self.subject, |(_, uuid)| uuid);
        if uuid.len() == UUID_CHARS { Ok(uuid) } else { Err(not_found()) }
    }

    /// The mapping that it names, if the caller may know of it.
    pub fn mapping(&self, tx: &mut Tx) -> Result<Mapping, Error> {
        let mapping: Mapping = tx.get_json(&keys::mapping(self.uuid()?))?.ok_or_else(not_found)?;
        scope::require(self.env, &mapping.source.table, Access::Read).map(|()| mapping)
    }

    /// For a fault that is meant for one table.
    pub fn named_tables(&self) -> Vec<String> {
        let in_body =
            self.json::<Value>().ok().and_then(|body| Some(body.get("EventSourceArn")?.as_str()?.into()));
        let arns = self.parameters("EventSourceArn").chain(in_body);
        let mapping = self.env.transact(|tx| self.mapping(tx)).ok();
        let tables = arns.filter_map(|arn| Some(StreamArn::parse(&arn).ok()?.table.to_owned()));
        tables.chain(mapping.map(|mapping| mapping.source.table)).collect()
    }
}
