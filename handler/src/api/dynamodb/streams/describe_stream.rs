//! DescribeStream.

use serde_json::{Value, json};

use super::input::{self, Kind, Shape, Shaped};
use super::not_found;
use crate::api::aws::Constraints;
use crate::api::aws::Error;
use crate::api::aws::choice;
use crate::api::aws::stream_arn::StreamArn;
use crate::base::Env;
use crate::catalog::changes::{self, ChangeStream, Lineage, Shard, ShardId};
use crate::log::ReadError;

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
    parent: Option<&'a str>,
}

pub fn call(env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
    let members = Shaped::parse(body, SHAPE)?;
    let request = validate(env, &members)?;
    let missing = || not_found(&format!("Stream: {} not found", request.arn.text));
    let now_ms = env.now_ms();
    let stream = request.arn.find(env, now_ms)?.ok_or_else(missing)?;
    let shards = shards(env, &stream, &request, now_ms).map_err(|error| match error {
        ReadError::Deleted => missing(),
        ReadError::Store(error) => error.into(),
    })?;
    let page: Vec<Value> = shards.iter().take(request.limit).map(describe).collect();

    let mut description = json!({
        "StreamArn": request.arn.text,
        "StreamLabel": changes::label(stream.created_at_ms),
        "StreamStatus": if stream.closed_at_ms.is_some() { "DISABLED" } else { "ENABLED" },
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

fn validate<'a>(env: &Env, members: &'a Shaped) -> Result<Request<'a>, Error> {
    let (start, filter) = (members.string("ExclusiveStartShardId"), members.structure("ShardFilter"));
    let mut checks = Constraints::unquoted();
    let limit = input::check_limit(&mut checks, members).unwrap_or(MAX_LIMIT);
    input::check_shard_id(&mut checks, "exclusiveStartShardId", start);
    if let Some(filter) = filter {
        checks.choice::<FilterType>("shardFilter.type", filter.named("Type"));
        input::check_shard_id(&mut checks, "shardFilter.shardId", filter.string("ShardId"));
    }
    members.check(checks)?;

    let arn = StreamArn::parse_local(env, members.string("StreamArn"))?;
    if limit > MAX_LIMIT {
        return Err(Error::invalid_parameter("Limit cannot be greater than the maximum: 100"));
    }
    if filter.is_some_and(|filter| !filter.has("Type") || !filter.has("ShardId")) {
        return Err(Error::invalid_parameter("ShardFilter must have both a Type and a ShardId"));
    }
    let parent = filter.and_then(|filter| filter.string("ShardId"));
    Ok(Request { arn, limit, after_shard_id: start.unwrap_or_default(), parent })
}

/// The shards of the page, and at least one more if any follow.
fn shards(env: &Env, stream: &ChangeStream, request: &Request, now_ms: u64) -> Result<Vec<Shard>, ReadError> {
    let lineage = Lineage::of(env, stream, [], now_ms)?;
    let Some(parent) = request.parent else { return lineage.list(request.after_shard_id, request.limit + 1) };
    let mut children = ShardId::parse(parent).map_or(Ok(Vec::new()), |parent| lineage.children(parent))?;
    children.retain(|shard| shard.id.to_string().as_str() > request.after_shard_id);
    Ok(children)
}

fn describe(shard: &Shard) -> Value {
    let mut described = json!({
        "ShardId": shard.id.to_string(),
        "SequenceNumberRange": { "StartingSequenceNumber": shard.starting_number().to_string() },
    });
    if let Some(number) = shard.ending_number() {
        described["SequenceNumberRange"]["EndingSequenceNumber"] = number.to_string().into();
    }
    if let Some(parent) = shard.parent {
        described["ParentShardId"] = parent.to_string().into();
    }
    described
}
