//! A mapping as the API shows it.

use serde_json::{Value, json};

use crate::api::lambda::stored::mapping::Mapping;
use crate::api::lambda::stored::progress::Progress;
use crate::base::Env;
use crate::base::store::StoreError;

/// Tools compare the result with the service's words, so a lag is only added once it is worth a look.
const SHOWN_LAG_MS: u64 = 10_000;

pub fn describe(env: &Env, mapping: &Mapping) -> Result<Value, StoreError> {
    let Mapping { uuid, source, function, rules, .. } = mapping;
    let or_unlimited = |most: Option<u32>| most.map_or(-1, i64::from);
    let mut described = json!({
        "UUID": uuid,
        "EventSourceMappingArn": mapping.arn(),
        "EventSourceArn": source.arn(),
        "FunctionArn": function.arn(),
        "StartingPosition": source.position,
        "BatchSize": rules.batch_size,
        "MaximumBatchingWindowInSeconds": rules.window_secs,
        "ParallelizationFactor": rules.parallelization,
        "FunctionResponseTypes": Vec::from_iter(rules.reports_items.then_some("ReportBatchItemFailures")),
        "BisectBatchOnFunctionError": rules.bisects,
        "MaximumRetryAttempts": or_unlimited(rules.max_retries),
        "MaximumRecordAgeInSeconds": or_unlimited(rules.max_age_secs),
        "DestinationConfig": { "OnFailure": {} },
        "TumblingWindowInSeconds": 0,
        "State": if rules.enabled { "Enabled" } else { "Disabled" },
        "StateTransitionReason": "User action",
        "LastModified": mapping.modified_at_ms as f64 / 1e3,
        "LastProcessingResult": result(env, mapping)?,
    });
    if let Some(time_ms) = source.timestamp_ms {
        described["StartingPositionTimestamp"] = (time_ms as f64 / 1e3).into();
    }
    if let Some(destination) = &rules.destination {
        described["DestinationConfig"]["OnFailure"]["Destination"] = destination.text.as_str().into();
    }
    if !rules.patterns.is_empty() {
        let filters = rules.patterns.iter().map(|pattern| json!({ "Pattern": pattern }));
        described["FilterCriteria"] = json!({ "Filters": Vec::from_iter(filters) });
    }
    Ok(described)
}

fn result(env: &Env, mapping: &Mapping) -> Result<String, StoreError> {
    let progress = Progress::load(env, &mapping.uuid)?;
    let result = match &progress.problem {
        _ if env.settings.lambda_endpoint.is_none() => {
            "PROBLEM: The setting lambda_endpoint is not set".into()
        }
        Some(problem) => format!("PROBLEM: {problem}"),
        None if progress.invocations == 0 => "No records processed".into(),
        None => "OK".to_owned(),
    };
    let lag_ms = progress.lag_ms(env, &mapping.source)?;
    Ok(if lag_ms < SHOWN_LAG_MS { result } else { format!("{result}; {} s behind", lag_ms / 1000) })
}
