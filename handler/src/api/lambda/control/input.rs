//! The members that creating and updating a mapping share, and their checks.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::call::invalid;
use crate::api::aws::{Constraints, Error, Named, choice};
use crate::api::lambda::pattern::Pattern;
use crate::api::lambda::stored::destination::Destination;
use crate::api::lambda::stored::function::Function;
use crate::api::lambda::stored::mapping::Rules;
use crate::base::Env;

/// The most that the service grants.
const MAX_FILTERS: usize = 10;
const MIN_AGE_SECS: i64 = 60;

choice! {
    enum ResponseType {
        ReportBatchItemFailures = "ReportBatchItemFailures",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Members {
    function_name: Option<String>,
    enabled: Option<bool>,
    batch_size: Option<i64>,
    maximum_batching_window_in_seconds: Option<i64>,
    parallelization_factor: Option<i64>,
    filter_criteria: Option<FilterCriteria>,
    function_response_types: Option<Vec<Named<ResponseType>>>,
    bisect_batch_on_function_error: Option<bool>,
    maximum_retry_attempts: Option<i64>,
    maximum_record_age_in_seconds: Option<i64>,
    destination_config: Option<DestinationConfig>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct FilterCriteria {
    filters: Option<Vec<Filter>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Filter {
    pattern: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DestinationConfig {
    on_failure: Option<OnFailure>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct OnFailure {
    destination: Option<String>,
}

impl Members {
    /// Changes `rules` by the members that are there, and gives the function if one is named.
    ///
    /// `known` are the other members that the operation reads.
    pub fn apply(self, env: &Env, known: &[&str], rules: &mut Rules) -> Result<Option<Function>, Error> {
        let mut checks = Constraints::quoting();
        checks.length("functionName", self.function_name.as_deref(), 1..=256);
        checks.number("batchSize", self.batch_size, 1..=10_000);
        checks.number("maximumBatchingWindowInSeconds", self.maximum_batching_window_in_seconds, 0..=300);
        checks.number("parallelizationFactor", self.parallelization_factor, 1..=10);
        checks.number("maximumRetryAttempts", self.maximum_retry_attempts, -1..=10_000);
        checks.number("maximumRecordAgeInSeconds", self.maximum_record_age_in_seconds, -1..=604_800);
        if let Some(types) = self.function_response_types {
            checks.count("functionResponseTypes", Some(types.len()), 0..=1);
            rules.reports_items =
                types.into_iter().any(|named| checks.choice("functionResponseTypes", Some(named)).is_some());
        }
        if let Some(FilterCriteria { filters }) = self.filter_criteria {
            checks.count("filterCriteria.filters", filters.as_ref().map(Vec::len), 0..=MAX_FILTERS);
            let pattern =
                |checks: &mut Constraints, filter: Filter| checks.text("pattern", filter.pattern, 0..=4096);
            rules.patterns = checks.each("filterCriteria.filters", filters.unwrap_or_default(), pattern);
        }
        checks.finish()?;

        refuse_unsupported(&self.others, known)?;
        for pattern in &rules.patterns {
            Pattern::parse(pattern)
                .map_err(|why| invalid(format!("Invalid filter pattern definition. {why}")))?;
        }
        if self.maximum_record_age_in_seconds.is_some_and(|secs| (0..MIN_AGE_SECS).contains(&secs)) {
            return Err(invalid(format!("MaximumRecordAgeInSeconds must be -1 or at least {MIN_AGE_SECS}")));
        }
        if let Some(DestinationConfig { on_failure, others }) = self.destination_config {
            refuse_unsupported(&others, &[])?;
            let text =
                on_failure.and_then(|on_failure| on_failure.destination).filter(|text| !text.is_empty());
            rules.destination = text.map(destination).transpose()?;
        }
        rules.enabled = self.enabled.unwrap_or(rules.enabled);
        rules.bisects = self.bisect_batch_on_function_error.unwrap_or(rules.bisects);
        rules.batch_size = self.batch_size.map_or(rules.batch_size, |size| size as u32);
        rules.window_secs =
            self.maximum_batching_window_in_seconds.map_or(rules.window_secs, |secs| secs as u32);
        rules.parallelization =
            self.parallelization_factor.map_or(rules.parallelization, |factor| factor as u8);
        // -1 stands for no limit.
        rules.max_retries =
            self.maximum_retry_attempts.map_or(rules.max_retries, |most| most.try_into().ok());
        rules.max_age_secs =
            self.maximum_record_age_in_seconds.map_or(rules.max_age_secs, |most| most.try_into().ok());
        self.function_name.map(|name| function(env, &name)).transpose()
    }
}

pub fn function(env: &Env, text: &str) -> Result<Function, Error> {
    Function::parse(text, &env.region()).ok_or_else(|| {
        Error::validation(format!("FunctionName is not the name or the ARN of a function: {text:.256}"))
    })
}

fn destination(text: String) -> Result<Destination, Error> {
    Destination::parse(text).ok_or_else(|| {
        invalid(
            "Tailrace supports only an S2 stream as the OnFailure destination: s2://BASIN/STREAM, or its ARN",
        )
    })
}

/// Tools send members that ask for nothing, such as a window of 0 or an empty list.
fn refuse_unsupported(members: &Map<String, Value>, known: &[&str]) -> Result<(), Error> {
    match members.iter().find(|(name, value)| !known.contains(&name.as_str()) && !is_empty(value)) {
        Some((name, _)) => Err(invalid(format!("Tailrace does not support {name:.64} here"))),
        None => Ok(()),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.values().all(is_empty),
        Value::Array(elements) => elements.is_empty(),
        other => other.is_null() || *other == 0 || *other == "",
    }
}
