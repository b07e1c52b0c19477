//! What an UpdateTable request asks for, and the rules on what one request may combine.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::capacity::{BillingMode, Capacity};
use super::definition::{self, AttributeDefinition, IndexDefinition, NewIndex, StreamSpecification};
use super::encryption::SseSpecification;
use super::target;
use crate::api::aws::{Class, Constraints, Error, Named};
use crate::api::dynamodb::tables::stored::echoed::TableClass;
use crate::api::dynamodb::tables::stored::key_schema::Attribute;
use crate::api::dynamodb::tables::stored::throughput::Throughput;
use crate::api::dynamodb::tables::wire::input::{self, refuse_unsupported};
use crate::base::Env;
use crate::catalog::changes::ViewType;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    table_name: Option<String>,
    attribute_definitions: Option<Vec<AttributeDefinition>>,
    billing_mode: Option<Named<BillingMode>>,
    #[serde(flatten)]
    capacity: Capacity,
    global_secondary_index_updates: Option<Vec<IndexUpdate>>,
    stream_specification: Option<StreamSpecification>,
    table_class: Option<Named<TableClass>>,
    deletion_protection_enabled: Option<bool>,
    #[serde(rename = "SSESpecification")]
    sse_specification: Option<SseSpecification>,
    replica_updates: Option<IgnoredAny>,
    multi_region_consistency: Option<IgnoredAny>,
    global_table_witness_updates: Option<IgnoredAny>,
    global_table_settings_replication_mode: Option<IgnoredAny>,
    disassociation_protection_enabled: Option<IgnoredAny>,
    vector_index_updates: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct IndexUpdate {
    create: Option<IndexDefinition>,
    update: Option<IndexDefinition>,
    delete: Option<IndexDefinition>,
}

pub enum IndexChange {
    Create(NewIndex),
    Update(String, Throughput),
    Delete(String),
}

pub struct Changes {
    pub table: String,
    /// They count only for the key of a new index.
    pub attributes: Option<Vec<Attribute>>,
    pub on_demand: Option<bool>,
    pub capacity: Throughput,
    pub indexes: Vec<IndexChange>,
    pub stream: Option<(bool, Option<ViewType>)>,
    pub class: Option<TableClass>,
    pub deletion_protection: Option<bool>,
    /// The new key, or that there is to be none.
    pub kms_key: Option<Option<String>>,
}

impl Changes {
    pub fn parse(env: &Env, body: &[u8]) -> Result<Self, Error> {
        let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
        refuse_unsupported(&[
            ("ReplicaUpdates", request.replica_updates.is_some()),
            ("MultiRegionConsistency", request.multi_region_consistency.is_some()),
            ("GlobalTableWitnessUpdates", request.global_table_witness_updates.is_some()),
            ("GlobalTableSettingsReplicationMode", request.global_table_settings_replication_mode.is_some()),
            ("DisassociationProtectionEnabled", request.disassociation_protection_enabled.is_some()),
            ("VectorIndexUpdates", request.vector_index_updates.is_some()),
        ])?;
        let table = target::table(env, request.table_name)?;
        let billing_mode = checks.choice("billingMode", request.billing_mode);
        let capacity = request.capacity.check(&mut checks);
        let attributes =
            request.attribute_definitions.map(|given| definition::attributes(&mut checks, given));
        let stream = request.stream_specification.map(|stream| stream.check(&mut checks));
        let encryption = request.sse_specification.map(|sse| sse.check(&mut checks));
        let indexes = request.global_secondary_index_updates;
        let has_empty_list = indexes.as_ref().is_some_and(Vec::is_empty);
        let indexes =
            checks.each("globalSecondaryIndexUpdates", indexes.unwrap_or_default(), IndexChange::check);
        checks.finish()?;
        let changes = Self {
            table,
            attributes,
            on_demand: billing_mode.map(|mode| mode == BillingMode::PayPerRequest),
            capacity,
            indexes: indexes.into_iter().collect::<Result<_, _>>().map_err(Error::invalid_parameter)?,
            stream,
            class: definition::table_class(request.table_class)?,
            deletion_protection: request.deletion_protection_enabled,
            kms_key: encryption.map(|encryption| encryption.key()).transpose()?,
        };
        changes.check_indexes()?;
        changes.check_combination()?;
        if has_empty_list {
            return Err(Error::invalid_parameter("List of GlobalSecondaryIndexUpdates is empty"));
        }
        Ok(changes)
    }

    fn check_indexes(&self) -> Result<(), Error> {
        if let Some(name) = definition::repeated(self.indexes.iter().map(IndexChange::name)) {
            return Err(Error::invalid_parameter(format!(
                "Only one global secondary index update per index is allowed simultaneously. Index: {name}"
            )));
        }
        if self.reindexes() > 1 {
            return Err(Error::new(
                Class::LimitExceeded,
                "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per table",
            ));
        }
        let Some(index) = self.new_index() else { return Ok(()) };
        let attributes = self.attributes.as_ref().ok_or_else(|| {
            Error::invalid_parameter(format!(
                "AttributeDefinitions is not specified for index: {}",
                index.name
            ))
        })?;
        definition::check_distinct(attributes)?;
        index.key.resolve(attributes).map(drop)
    }

    /// The order of the arms is the service's, where a request breaks several rules.
    fn check_combination(&self) -> Result<(), Error> {
        let provisions = self.capacity.provisioned_throughput.is_some();
        let (limits, warms) =
            (self.capacity.on_demand_throughput.is_some(), self.capacity.warm_throughput.is_some());
        let kinds = [
            self.kms_key.is_some(),
            self.class.is_some(),
            self.deletion_protection.is_some(),
            self.stream.is_some(),
            self.on_demand.is_some() || provisions,
            !self.indexes.is_empty(),
            limits,
            warms,
        ];
        let several = match kinds.into_iter().filter(|is_changed| *is_changed).count() {
            0 => {
                return Err(Error::validation(
                    "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, \
                     GlobalSecondaryIndexUpdates, SSESpecification, ReplicaUpdates, MultiAccountReplicaReady, \
                     ReplicaTransitRoleArn, MultiRegionConsistency, DeletionProtectionEnabled, OnDemandThroughput, \
                     WarmThroughput or TableClass is required",
                ));
            }
            count => count > 1,
        };
        Err(Error::invalid_parameter(match self.stream {
            _ if self.on_demand == Some(false) && !provisions => {
                "ProvisionedThroughput must be specified when BillingMode is PROVISIONED"
            }
            Some((true, None)) => "If stream is being enabled then UpdateViewType is required",
            Some((false, Some(_))) => {
                "If stream is being disabled, then UpdateViewType must not be specified"
            }
            _ if several && self.kms_key.is_some() => {
                "Server-Side Encryption modification must be the only operation in the request"
            }
            _ if several && self.class.is_some() => {
                "TableClass modification must be the only operation in the request"
            }
            _ if several && self.deletion_protection.is_some() => {
                "DeletionProtection modification must be the only operation in the request"
            }
            stream if limits && (warms || stream.is_some()) => {
                "OnDemandThroughput can only be combined with BillingMode in an UpdateTable request"
            }
            _ if warms && self.new_index().is_some() => {
                "Create global secondary index cannot be specified when updating WarmThroughput"
            }
            _ if warms && several => "WarmThroughput must be the only operation in the request",
            Some(_) if self.reindexes() > 0 => {
                "You cannot create or delete index while changing stream status"
            }
            Some(_) if provisions || !self.indexes.is_empty() => {
                "You cannot modify stream status while updating table IOPS"
            }
            _ if provisions && self.on_demand.is_none() && self.reindexes() > 0 => {
                "You cannot create or delete index while updating table IOPS"
            }
            _ => return Ok(()),
        }))
    }

    /// How many indexes it creates or deletes.
    fn reindexes(&self) -> usize {
        self.indexes.iter().filter(|change| !matches!(change, IndexChange::Update(..))).count()
    }

    fn new_index(&self) -> Option<&NewIndex> {
        self.indexes.iter().find_map(|change| match change {
            IndexChange::Create(index) => Some(index),
            _ => None,
        })
    }
}

impl IndexChange {
    /// Fails unless the update is of exactly one kind.
    fn check(checks: &mut Constraints, update: IndexUpdate) -> Result<Self, &'static str> {
        match (update.create, update.update, update.delete) {
            (Some(index), None, None) => {
                Ok(Self::Create(checks.within("create", |checks| index.check(checks, false))))
            }
            (None, Some(index), None) => checks.within("update", |checks| {
                let capacity = index.capacity.check(checks);
                Ok(Self::Update(checks.required_name("indexName", index.index_name), capacity))
            }),
            (None, None, Some(index)) => {
                Ok(Self::Delete(checks.required_name("delete.indexName", index.index_name)))
            }
            (None, None, None) => Err("One of GlobalSecondaryIndexUpdate.Update, \
                 GlobalSecondaryIndexUpdate.Create, GlobalSecondaryIndexUpdate.Delete must not be null"),
            _ => {
                Err("Only one global secondary index action is allowed per GlobalSecondaryIndexUpdate object")
            }
        }
    }

    pub fn name(&self) -> &String {
        match self {
            Self::Create(NewIndex { name, .. }) | Self::Update(name, _) | Self::Delete(name) => name,
        }
    }
}
