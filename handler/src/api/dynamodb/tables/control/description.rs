//! Table descriptions, and the counts of items and bytes in them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::definition::Capacity;
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::{self, Index, Projected, Table};
use crate::api::dynamodb::tables::wire::output::Object;
use crate::api::dynamodb::tables::write::action::size_bytes;
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, usage};

/// How many items and bytes a table and each of its indexes hold.
///
/// They are usage counters, so that writers do not contend for them. Like the service's, they are estimates.
#[derive(Default)]
pub struct Sizes(BTreeMap<String, i64>);

impl Sizes {
    pub fn read(env: &Env, table_id: u64) -> Result<Self, StoreError> {
        Ok(Self(usage::totals(env, table_id)?.into_iter().collect()))
    }

    fn get(&self, counter: &str, id: u64) -> i64 {
        self.0.get(&format!("{counter}/{id}")).map_or(0, |count| *count.max(&0))
    }

    pub fn total_bytes(&self) -> i64 {
        self.0.iter().filter(|(name, _)| name.starts_with("bytes/")).map(|(_, bytes)| bytes.max(&0)).sum()
    }
}

/// Counts a change to one row of the table or index `id`.
pub fn count(tx: &mut Tx, table: &Table, id: u64, old: Option<&Row>, new: Option<&Row>) {
    let items = i64::from(new.is_some()) - i64::from(old.is_some());
    for (counter, delta) in [("items", items), ("bytes", size_bytes(new) as i64 - size_bytes(old) as i64)] {
        if delta != 0 {
            tx.usage.add_total(table.id, &format!("{counter}/{id}"), delta);
        }
    }
}

/// An answer whose only member describes the table.
pub fn answer(env: &Env, member: &str, table: &Table, status: &str, sizes: &Sizes) -> Vec<u8> {
    let arn = table::arn(&env.settings.region, &table.name);
    let attributes =
        table.attributes.iter().map(|key| json!({"AttributeName": key.name, "AttributeType": key.kind}));
    let mut described = json!({
        "TableName": table.name,
        "TableArn": arn,
        "TableId": uuid(table),
        "TableStatus": status,
        "CreationDateTime": epoch_secs(table.created_at_ms),
        "AttributeDefinitions": attributes.collect::<Value>(),
        "KeySchema": table.key.describe(),
        "ItemCount": sizes.get("items", table.id),
        "TableSizeBytes": sizes.get("bytes", table.id),
        "DeletionProtectionEnabled": table.deletion_protection,
    });
    add_capacity(&mut described, &table.capacity);
    for (member, local) in [("LocalSecondaryIndexes", true), ("GlobalSecondaryIndexes", false)] {
        let indexes = table.indexes.iter().filter(|index| index.local == local);
        let indexes: Vec<Value> = indexes.map(|index| describe_index(index, &arn, sizes)).collect();
        if !indexes.is_empty() {
            described[member] = indexes.into();
        }
    }
    if let Some(at_ms) = table.on_demand_at_ms {
        described["BillingModeSummary"] = json!({
            "BillingMode": if table.on_demand { "PAY_PER_REQUEST" } else { "PROVISIONED" },
            "LastUpdateToPayPerRequestDateTime": epoch_secs(at_ms),
        });
    }
    if let Some(class) = &table.class {
        described["TableClassSummary"] = json!({"TableClass": class});
    }
    if let Some(stream) = &table.latest_stream {
        described["LatestStreamArn"] = stream.arn(&env.settings.region, &table.name).into();
        described["LatestStreamLabel"] = stream.label().into();
    }
    if let Some(stream) = table.stream() {
        described["StreamSpecification"] = json!({"StreamEnabled": true, "StreamViewType": stream.view_type});
    }
    Object::default().with(member, described).finish()
}

fn describe_index(index: &Index, table_arn: &str, sizes: &Sizes) -> Value {
    let mut described = json!({
        "IndexName": index.name,
        "IndexArn": format!("{table_arn}/index/{}", index.name),
        "KeySchema": index.key.describe(),
        "Projection": match &index.projected {
            Projected::All => json!({"ProjectionType": "ALL"}),
            Projected::KeysOnly => json!({"ProjectionType": "KEYS_ONLY"}),
            Projected::Include(names) => json!({"ProjectionType": "INCLUDE", "NonKeyAttributes": names}),
        },
        "ItemCount": sizes.get("items", index.id),
        "IndexSizeBytes": sizes.get("bytes", index.id),
    });
    if !index.local {
        described["IndexStatus"] = if index.backfilling { "CREATING" } else { "ACTIVE" }.into();
        add_capacity(&mut described, &index.capacity);
    }
    if index.backfilling {
        described["Backfilling"] = true.into();
    }
    described
}

fn add_capacity(described: &mut Value, capacity: &Capacity) {
    let provisioned = capacity.provisioned_throughput.unwrap_or_default();
    described["ProvisionedThroughput"] = json!({
        "ReadCapacityUnits": provisioned.read_capacity_units.unwrap_or(0),
        "WriteCapacityUnits": provisioned.write_capacity_units.unwrap_or(0),
        "NumberOfDecreasesToday": 0,
    });
    if let Some(on_demand) = capacity.on_demand_throughput {
        described["OnDemandThroughput"] = json!(on_demand);
    }
    if let Some(warm) = capacity.warm_throughput {
        described["WarmThroughput"] = json!(warm);
        described["WarmThroughput"]["Status"] = "ACTIVE".into();
    }
}

fn epoch_secs(ms: u64) -> f64 {
    ms as f64 / 1000.0
}

fn uuid(table: &Table) -> String {
    let hex = hex::encode(Sha256::digest([table.id, table.created_at_ms].map(u64::to_be_bytes).concat()));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
