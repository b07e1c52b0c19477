//! Reading about what cannot exist here: backups, exports, imports, bulk operations, global tables, Kinesis
//! destinations and resource policies. A list is empty, and a description gets the service's not-found error.

use serde::Deserialize;

use super::target::{self, Resource};
use crate::api::aws::{Class, Constraints, Error, Named, choice};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::base::Env;

const NONE: [(); 0] = [];
const MAX_BACKUPS: i64 = 100;
/// In a page of exports, imports or bulk operations.
const MAX_JOBS: i64 = 25;

choice! {
    enum BackupType {
        User = "USER",
        System = "SYSTEM",
        AwsBackup = "AWS_BACKUP",
        All = "ALL",
    }
}

/// The members of all these requests. Each operation looks at its own.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    table_name: Option<String>,
    table_arn: Option<String>,
    resource_arn: Option<String>,
    backup_arn: Option<String>,
    export_arn: Option<String>,
    import_arn: Option<String>,
    bulk_operation_arn: Option<String>,
    global_table_name: Option<String>,
    backup_type: Option<Named<BackupType>>,
    time_range_lower_bound: Option<f64>,
    time_range_upper_bound: Option<f64>,
    exclusive_start_backup_arn: Option<String>,
    exclusive_start_global_table_name: Option<String>,
    next_token: Option<String>,
    limit: Option<i64>,
    max_results: Option<i64>,
    page_size: Option<i64>,
}

fn parse(body: &[u8]) -> Result<(Request, Constraints), Error> {
    Ok((input::parse(body)?, Constraints::quoting()))
}

fn empty(member: &str) -> Vec<u8> {
    Object::default().with(member, NONE).finish()
}

pub fn list_backups(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = parse(body)?;
    request.table_name.map(|name| target::table(env, Some(name))).transpose()?;
    checks.number("limit", request.limit, 1..=MAX_BACKUPS);
    checks.length("exclusiveStartBackupArn", request.exclusive_start_backup_arn.as_deref(), 37..=1024);
    checks.choice("backupType", request.backup_type);
    checks.finish()?;
    match request.time_range_lower_bound.zip(request.time_range_upper_bound) {
        Some((lower, upper)) if lower > upper => {
            Err(Error::invalid_parameter("Time range lower bound must be less than or equal to upper bound"))
        }
        _ => Ok(empty("BackupSummaries")),
    }
}

pub fn list_exports(_: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = parse(body)?;
    checks.number("maxResults", request.max_results, 1..=MAX_JOBS);
    list_jobs(&request, checks, "ExportSummaries")
}

pub fn list_imports(_: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = parse(body)?;
    checks.number("pageSize", request.page_size, 1..=MAX_JOBS);
    list_jobs(&request, checks, "ImportSummaryList")
}

pub fn list_bulk_operations(_: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = parse(body)?;
    checks.number("maxResults", request.max_results, 1..=MAX_JOBS);
    list_jobs(&request, checks, "BulkOperationsSummaryList")
}

/// No token is valid, since none is ever handed out.
fn list_jobs(request: &Request, mut checks: Constraints, member: &str) -> Answer {
    checks.length("tableArn", request.table_arn.as_deref(), 1..=1024);
    checks.finish()?;
    match &request.next_token {
        Some(token) => {
            Err(Error::validation(format!("Invalid Request: Provided nextToken is invalid: {token:.1024}")))
        }
        None => Ok(empty(member)),
    }
}

pub fn list_global_tables(_: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = parse(body)?;
    checks.name("exclusiveStartGlobalTableName", request.exclusive_start_global_table_name.as_deref());
    checks.number("limit", request.limit, 1..=i64::MAX);
    checks.finish().map(|()| empty("GlobalTables"))
}

pub fn describe_backup(_: &Env, body: &[u8]) -> Answer {
    not_found("Backup", parse(body)?.0.backup_arn, Class::BackupNotFound)
}

pub fn describe_export(_: &Env, body: &[u8]) -> Answer {
    not_found("Export", parse(body)?.0.export_arn, Class::ExportNotFound)
}

pub fn describe_import(_: &Env, body: &[u8]) -> Answer {
    not_found("Import", parse(body)?.0.import_arn, Class::ImportNotFound)
}

pub fn describe_bulk_operation(_: &Env, body: &[u8]) -> Answer {
    not_found("Bulk operation", parse(body)?.0.bulk_operation_arn, Class::ResourceNotFound)
}

fn not_found(kind: &str, arn: Option<String>, class: Class) -> Answer {
    Err(match arn.filter(|arn| arn.starts_with("arn:") && (37..=1024).contains(&arn.len())) {
        Some(arn) => Error::new(class, format!("{kind} not found: {arn}")),
        None => Error::validation(format!("Invalid {kind} ARN")),
    })
}

/// DescribeGlobalTable and DescribeGlobalTableSettings.
pub fn describe_global_table(_: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = parse(body)?;
    let name = checks.required_name("globalTableName", request.global_table_name);
    checks.finish()?;
    Err(no_global_table(Class::GlobalTableNotFound, &name))
}

pub fn describe_auto_scaling(env: &Env, body: &[u8]) -> Answer {
    Err(no_global_table(Class::ResourceNotFound, &target::only_table(env, body)?))
}

fn no_global_table(class: Class, name: &str) -> Error {
    Error::new(class, format!("Global table with name: '{name}' does not exist."))
}

pub fn describe_kinesis(env: &Env, body: &[u8]) -> Answer {
    let name = target::only_table(env, body)?;
    env.transact(|tx| Table::get_to_manage(tx, &name))?;
    Ok(Object::default().with("KinesisDataStreamDestinations", NONE).with("TableName", name).finish())
}

pub fn get_resource_policy(env: &Env, body: &[u8]) -> Answer {
    let (request, checks) = parse(body)?;
    let resource = Resource::check(env, checks, request.resource_arn)?;
    env.transact(|tx| Table::get_to_manage(tx, &resource.table))?;
    resource.check_stream(env)?;
    let message = format!("Resource-based policy not found for the provided ResourceArn: {}", resource.arn);
    Err(Error::new(Class::PolicyNotFound, message))
}
