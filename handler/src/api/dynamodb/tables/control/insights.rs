//! Contributor insights on a table or a global index. The setting is echoed, and nothing is measured.

use serde::{Deserialize, Serialize};

use super::description::epoch_secs;
use super::{list_tables, target};
use crate::api::aws::{Class, Constraints, Error, Named, choice, scope};
use crate::api::dynamodb::tables::stored::echoed::{Insights, InsightsMode};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{self, Answer, Object};
use crate::base::Env;
use crate::base::store::Tx;

/// The most summaries in a page, and the most tables that one page looks at.
const MAX_LISTED: usize = 100;
/// In a `NextToken`, it sorts after every index's name.
const PAST_INDEXES: &str = "~";

choice! {
    enum Action {
        Enable = "ENABLE",
        Disable = "DISABLE",
    }
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    contributor_insights_mode: Option<InsightsMode>,
    contributor_insights_status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    index_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_update_date_time: Option<f64>,
    table_name: String,
}

impl Summary {
    fn new(table: &str, index: Option<&str>, insights: Option<Insights>) -> Self {
        Self {
            contributor_insights_mode: insights.map(|insights| insights.mode),
            contributor_insights_status: if is_enabled(insights) { "ENABLED" } else { "DISABLED" },
            index_name: index.map(String::from),
            last_update_date_time: None,
            table_name: table.to_owned(),
        }
    }

    /// Where it stands in a list: by table, and then the table before its indexes.
    fn position(&self) -> (&str, &str) {
        (&self.table_name, self.index_name.as_deref().unwrap_or_default())
    }
}

fn is_enabled(insights: Option<Insights>) -> bool {
    insights.is_some_and(|insights| insights.enabled)
}

pub fn update(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
        index_name: Option<String>,
        contributor_insights_action: Option<Named<Action>>,
        contributor_insights_mode: Option<Named<InsightsMode>>,
    }
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let (name, index) = (target::table(env, request.table_name)?, request.index_name.as_deref());
    checks.name("indexName", index);
    let action = checks.required_choice("contributorInsightsAction", request.contributor_insights_action);
    let mode = checks.choice("contributorInsightsMode", request.contributor_insights_mode);
    checks.finish()?;

    env.transact(|tx| {
        let (mut table, updated_at_ms) = (Table::get_to_manage(tx, &name)?, tx.now_ms());
        let setting = setting(&mut table, index)?;
        *setting = match action {
            Action::Enable => {
                let mode = mode.unwrap_or(InsightsMode::AccessedAndThrottledKeys);
                Some(Insights { enabled: true, mode, updated_at_ms })
            }
            Action::Disable => setting.map(|insights| Insights { enabled: false, updated_at_ms, ..insights }),
        };
        let summary = Summary::new(&name, index, *setting);
        table.save(tx)?;
        Ok(output::json(&summary))
    })
}

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
        index_name: Option<String>,
    }
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let (name, index) = (target::table(env, request.table_name)?, request.index_name.as_deref());
    checks.name("indexName", index);
    checks.finish()?;

    let insights = *setting(&mut env.transact(|tx| Table::get_to_manage(tx, &name))?, index)?;
    let last_update_date_time = insights.map(|insights| epoch_secs(insights.updated_at_ms));
    Ok(output::json(&Summary { last_update_date_time, ..Summary::new(&name, index, insights) }))
}

fn setting<'a>(table: &'a mut Table, index: Option<&str>) -> Result<&'a mut Option<Insights>, Error> {
    let Some(name) = index else { return Ok(&mut table.insights) };
    let index = table.indexes.iter_mut().find(|index| !index.local && index.name == name);
    index.map(|index| &mut index.insights).ok_or_else(|| {
        let message =
            format!("Requested resource not found: Index: {name} not found for table: {}", table.name);
        Error::new(Class::ResourceNotFound, message)
    })
}

/// Lists what is enabled. As on the service, a page may be empty and not the last.
pub fn list(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
        next_token: Option<String>,
        max_results: Option<i64>,
    }
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let only = request.table_name.map(|name| target::table(env, Some(name))).transpose()?;
    checks.number("maxResults", request.max_results, 0..=MAX_LISTED as i64);
    checks.finish()?;
    let limit = request.max_results.filter(|limit| *limit > 0).map_or(MAX_LISTED, |limit| limit as usize);
    let after = request.next_token.as_deref().map(parse_token).transpose()?;

    let (tables, last_looked_at) = match &only {
        Some(name) => (vec![env.transact(|tx| Table::get_to_manage(tx, name))?], None),
        None => tables_from(env, after.map(|(table, _)| table))?,
    };
    let mut summaries: Vec<Summary> = tables.iter().flat_map(enabled).collect();
    summaries.retain(|summary| Some(summary.position()) > after);
    summaries.sort_by(|a, b| a.position().cmp(&b.position()));
    let next = match summaries.len() > limit {
        true => Some(summaries[limit - 1].position()),
        false => last_looked_at.as_deref().map(|table| (table, PAST_INDEXES)),
    };
    let token = next.map(|(table, index)| format!("{table}/{index}"));
    summaries.truncate(limit);
    Ok(Object::default()
        .with("ContributorInsightsSummaries", summaries)
        .with_some("NextToken", token)
        .finish())
}

fn parse_token(token: &str) -> Result<(&str, &str), Error> {
    let position = token.split_once('/').filter(|(table, _)| (3..=255).contains(&table.len()));
    position.ok_or_else(|| Error::validation("Invalid NextToken"))
}

/// A page of tables from `first` on, and the name of its last if there are more.
fn tables_from(env: &Env, first: Option<&str>) -> Result<(Vec<Table>, Option<String>), Error> {
    let (names, last) = list_tables::page(env, first, MAX_LISTED)?;
    let names = || {
        first.filter(|first| scope::may_see(env, first)).into_iter().chain(names.iter().map(String::as_str))
    };
    let find_all =
        |tx: &mut Tx| names().map(|name| Ok(Table::find(tx, name)?)).collect::<Result<Vec<_>, Error>>();
    Ok((env.transact(find_all)?.into_iter().flatten().collect(), last))
}

fn enabled(table: &Table) -> impl Iterator<Item = Summary> {
    let of_indexes = table.indexes.iter().map(|index| (Some(index.name.as_str()), index.insights));
    let all = std::iter::once((None, table.insights)).chain(of_indexes);
    all.filter(|(_, insights)| is_enabled(*insights))
        .map(|(index, insights)| Summary::new(&table.name, index, insights))
}
