//! DescribeStream.

use serde_json::{Value, json};

use super::arn::StreamArn;
use super::input::{self, Kind, Shape, Shaped};
use super::not_found;
use crate::api::aws::Constraints;
use crate::api::aws::Error;
use crate::api::aws::choice;
use crate::base::Env;
use crate::catalog::changes::{self, Shard};
use crate::log::{ReadError, Reader};

const MAX_LIMIT: usize = 100;
const SHAPE: Shape = &[
    ("StreamArn", Kind::String),
    ("Limit", Kind::Integer),
    ("ExclusiveStartShardId", Kind::String),
    ("ShardFilter", Kind::Structure(&[("Type", Kind::String), ("ShardId", Kind::String)])),
];

choice! {
    enum FilterType {
        ChildShards = "CHILD_SHARDS",
    }
}

struct Request<'a> {
    arn: StreamArn<'a>,
    limit: usize,
    after_shard_id: &'a str,
    children_only: bool,
}

pub fn call(env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
    let members = Shaped::parse(body, SHAPE)?;
    let request = validate(&members, &env.settings.region)?;
    let missing = || not_found(&format!("Stream: {} not found", request.arn.text));
    let stream = request.arn.find(env, env.now_ms())?.ok_or_else(missing)?;

    let mut shards = stream.shards;
    // Shards close only with their stream, so none has children.
    shards.retain(|shard| !request.children_only && shard.id().as_str() > request.after_shard_id);
    shards.sort_by_key(|shard| shard.id());
    let page = shards.iter().take(request.limit).map(|shard| describe(env, *shard, stream.is_closed));
    let page: Vec<Value> = page.collect::<Result<_, _>>().map_err(|error| match error {
        ReadError::Deleted => missing(),
        ReadError::Store(error) => error.into(),
    })?;

    let mut description = json!({
        "StreamArn": request.arn.text,
        "StreamLabel": changes::label(stream.created_at_ms),
        "StreamStatus": if stream.is_closed { "DISABLED" } else { "ENABLED" },
        "StreamViewType": stream.view_type,
        "CreationRequestDateTime": stream.created_at_ms as f64 / 1000.0,
        "TableName": stream.table,
        "KeySchema": stream.key_schema,
        "Shards": page,
    });
    if let Some(last) = page.last().filter(|_| shards.len() > page.len()) {
        description["LastEvaluatedShardId"] = last["ShardId"].clone();
    }
    Ok(json!({ "StreamDescription": description }).to_string().into_bytes())
}

fn validate<'a>(members: &'a Shaped, region: &str) -> Result<Request<'a>, Error> {
    let (start, filter) = (members.string("ExclusiveStartShardId"), members.structure("ShardFilter"));
    let mut checks = Constraints::unquoted();
    let limit = input::check_limit(&mut checks, members).unwrap_or(MAX_LIMIT);
    input::check_shard_id(&mut checks, "exclusiveStartShardId", start);
    if let Some(filter) = filter {
        checks.choice::<FilterType>("shardFilter.type", filter.named("Type"));
        input::check_shard_id(&mut checks, "shardFilter.shardId", filter.string("ShardId"));
    }
    members.check(checks)?;

    let arn = StreamArn::parse_local(members.string("StreamArn"), region)?;
    if limit > MAX_LIMIT {
        return Err(Error::invalid_parameter("Limit cannot be greater than the maximum: 100"));
    }
    if filter.is_some_and(|filter| !filter.has("Type") || !filter.has("ShardId")) {
        return Err(Error::invalid_parameter("ShardFilter must have both a Type and a ShardId"));
    }
    Ok(Request { arn, limit, after_shard_id: start.unwrap_or_default(), children_only: filter.is_some() })
}

fn describe(env: &Env, shard: Shard, is_closed: bool) -> Result<Value, ReadError> {
    let mut range = json!({ "StartingSequenceNumber": shard.starting_number().to_string() });
    if is_closed {
        let tail = Reader::open(env, shard.log)?.head().tail.seq_num;
        range["EndingSequenceNumber"] = shard.ending_number(tail).to_string().into();
    }
    Ok(json!({ "ShardId": shard.id(), "SequenceNumberRange": range }))
}
