//! The description of a table that DescribeTable, and each operation that changes one, answers with.

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::capacity::BillingMode;
use super::definition::ProjectionType;
use super::encryption::{self, SseDescription};
use super::listed_key;
use crate::api::dynamodb::tables::stored::echoed::TableClass;
use crate::api::dynamodb::tables::stored::key_schema::ScalarType;
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::{Index, Projected, Table};
use crate::api::dynamodb::tables::stored::throughput::{OnDemand, ProvisionedUnits, Throughput};
use crate::api::dynamodb::tables::wire::output::Object;
use crate::api::dynamodb::tables::wire::table_arn;
use crate::base::Env;
use crate::catalog::changes::{StreamRef, ViewType};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Creating,
    Active,
    Deleting,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct TableDescription<'a> {
    attribute_definitions: Vec<AttributeDescription<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    billing_mode_summary: Option<BillingSummary>,
    creation_date_time: f64,
    deletion_protection_enabled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    global_secondary_indexes: Vec<IndexDescription<'a>>,
    item_count: i64,
    key_schema: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest_stream_arn: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest_stream_label: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    local_secondary_indexes: Vec<IndexDescription<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_demand_throughput: Option<OnDemand>,
    provisioned_throughput: ProvisionedDescription,
    #[serde(rename = "SSEDescription", skip_serializing_if = "Option::is_none")]
    sse_description: Option<SseDescription>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_specification: Option<StreamDescription>,
    table_arn: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    table_class_summary: Option<ClassSummary>,
    table_id: String,
    table_name: &'a str,
    table_size_bytes: i64,
    table_status: Status,
    warm_throughput: WarmDescription,
}

/// A local index has no status and no throughput of its own.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct IndexDescription<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    backfilling: Option<bool>,
    index_arn: String,
    index_name: &'a str,
    index_size_bytes: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    index_status: Option<Status>,
    item_count: i64,
    key_schema: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_demand_throughput: Option<OnDemand>,
    projection: ProjectionDescription<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provisioned_throughput: Option<ProvisionedDescription>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warm_throughput: Option<WarmDescription>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct AttributeDescription<'a> {
    attribute_name: &'a str,
    attribute_type: ScalarType,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct BillingSummary {
    billing_mode: BillingMode,
    last_update_to_pay_per_request_date_time: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ClassSummary {
    table_class: TableClass,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct StreamDescription {
    stream_enabled: bool,
    stream_view_type: ViewType,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ProjectionDescription<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    non_key_attributes: Option<&'a [String]>,
    projection_type: ProjectionType,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ProvisionedDescription {
    number_of_decreases_today: u32,
    #[serde(flatten)]
    units: ProvisionedUnits,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct WarmDescription {
    read_units_per_second: i64,
    status: Status,
    write_units_per_second: i64,
}

/// An answer whose only member describes the table.
pub fn answer(env: &Env, member: &str, table: &Table, status: Status, sizes: &Sizes) -> Vec<u8> {
    let (region, latest_stream) = (&env.region(), table.latest_stream.as_ref());
    let arn = table_arn(region, &table.name);
    let attributes = table
        .attributes
        .iter()
        .map(|key| AttributeDescription { attribute_name: &key.name, attribute_type: key.kind });
    let indexes = |local: bool| {
        let indexes = table.indexes.iter().filter(|index| index.local == local);
        indexes.map(|index| describe_index(index, &arn, sizes)).collect()
    };
    let described = TableDescription {
        attribute_definitions: attributes.collect(),
        billing_mode_summary: table.on_demand_at_ms.map(|at_ms| BillingSummary {
            billing_mode: if table.on_demand { BillingMode::PayPerRequest } else { BillingMode::Provisioned },
            last_update_to_pay_per_request_date_time: epoch_secs(at_ms),
        }),
        creation_date_time: epoch_secs(table.created_at_ms),
        deletion_protection_enabled: table.deletion_protection,
        global_secondary_indexes: indexes(false),
        item_count: sizes.items(table.id),
        key_schema: listed_key::describe(&table.key),
        latest_stream_arn: latest_stream.map(|stream| stream.arn(region, &table.name)),
        latest_stream_label: latest_stream.map(StreamRef::label),
        local_secondary_indexes: indexes(true),
        on_demand_throughput: table.capacity.maximums_in_force(),
        provisioned_throughput: provisioned(&table.capacity),
        sse_description: encryption::describe(env, table),
        stream_specification: table
            .stream()
            .map(|stream| StreamDescription { stream_enabled: true, stream_view_type: stream.view_type }),
        table_arn: &arn,
        table_class_summary: table.class.map(|table_class| ClassSummary { table_class }),
        table_id: uuid(table),
        table_name: &table.name,
        table_size_bytes: sizes.bytes(table.id),
        table_status: status,
        warm_throughput: warm(&table.capacity),
    };
    Object::default().with(member, described).finish()
}

fn describe_index<'a>(index: &'a Index, of_table: &str, sizes: &Sizes) -> IndexDescription<'a> {
    let (projection_type, non_key_attributes) = match &index.projected {
        Projected::All => (ProjectionType::All, None),
        Projected::KeysOnly => (ProjectionType::KeysOnly, None),
        Projected::Include(names) => (ProjectionType::Include, Some(names.as_slice())),
    };
    let status = if index.backfilling { Status::Creating } else { Status::Active };
    let capacity = (!index.local).then_some(&index.capacity);
    IndexDescription {
        backfilling: index.backfilling.then_some(true),
        index_arn: format!("{of_table}/index/{}", index.name),
        index_name: &index.name,
        index_size_bytes: sizes.bytes(index.id),
        index_status: (!index.local).then_some(status),
        item_count: sizes.items(index.id),
        key_schema: listed_key::describe(&index.key),
        on_demand_throughput: capacity.and_then(Throughput::maximums_in_force),
        projection: ProjectionDescription { non_key_attributes, projection_type },
        provisioned_throughput: capacity.map(provisioned),
        warm_throughput: capacity.map(warm),
    }
}

/// What is billed by the request shows zero units.
fn provisioned(capacity: &Throughput) -> ProvisionedDescription {
    ProvisionedDescription {
        number_of_decreases_today: 0,
        units: capacity.provisioned_throughput.unwrap_or_default(),
    }
}

fn warm(capacity: &Throughput) -> WarmDescription {
    let [read_units_per_second, write_units_per_second] = capacity.warm();
    WarmDescription { read_units_per_second, status: Status::Active, write_units_per_second }
}

pub fn epoch_secs(ms: u64) -> f64 {
    ms as f64 / 1000.0
}

fn uuid(table: &Table) -> String {
    let hex = hex::encode(Sha256::digest([table.id, table.created_at_ms].map(u64::to_be_bytes).concat()));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
