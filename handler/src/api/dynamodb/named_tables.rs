//! The tables that a request of any operation names, for a fault that is meant for one.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::tables::partiql;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Members {
    table_name: Option<String>,
    table_arn: Option<String>,
    resource_arn: Option<String>,
    stream_arn: Option<String>,
    shard_iterator: Option<String>,
    request_items: Option<BTreeMap<String, IgnoredAny>>,
    transact_items: Option<Vec<BTreeMap<String, Option<Members>>>>,
}

/// A body that is not valid names none.
pub fn of(body: &[u8]) -> Vec<String> {
    let mut names = partiql::table_names(body);
    gather(serde_json::from_slice(body).unwrap_or_default(), &mut names);
    names
}

fn gather(members: Members, names: &mut Vec<String>) {
    let Members { table_name, table_arn, resource_arn, stream_arn, shard_iterator, .. } = members;
    let single = [table_name, table_arn, resource_arn, stream_arn, shard_iterator].into_iter().flatten();
    let texts = single.chain(members.request_items.unwrap_or_default().into_keys());
    // An ARN, and so an iterator, has the name between its first two slashes.
    names.extend(texts.map(|text| text.split('/').nth(1).unwrap_or(&text).to_owned()));
    for action in members.transact_items.into_iter().flatten().flat_map(BTreeMap::into_values).flatten() {
        gather(action, names);
    }
}
