//! A statement as a request gives it, alone or in a list, and the tables that a list of them names.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::grammar;
use super::statement::Statement;
use crate::api::aws::{Constraints, Error, Named, scope};
use crate::api::dynamodb::tables::data::request::members::ReturnOnFailure;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::{Input, Value};
use crate::api::dynamodb::tables::wire::input;
use crate::base::Env;
use crate::base::caller::Access;
use crate::base::store::Tx;

const MAX_STATEMENT_CHARS: usize = 8192;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Members {
    statement: Option<String>,
    parameters: Option<Vec<Input<Value>>>,
    consistent_read: Option<bool>,
    return_values_on_condition_check_failure: Option<Named<ReturnOnFailure>>,
}

/// A statement and its options, as given.
pub struct Given {
    pub text: String,
    /// Or the message for the first that is not a valid value.
    pub parameters: Result<Vec<Rc<Value>>, String>,
    pub consistent: bool,
    pub shows_item_on_failure: bool,
}

impl Given {
    pub fn check(checks: &mut Constraints, json: &[u8]) -> Result<Self, Error> {
        let members: Members = input::parse(json)?;
        checks.count("parameters", members.parameters.as_ref().map(Vec::len), 1..=usize::MAX);
        Ok(Self {
            text: checks.text("statement", members.statement, 1..=MAX_STATEMENT_CHARS),
            parameters: members.parameters.into_iter().flatten().map(|given| given.0.map(Rc::new)).collect(),
            consistent: members.consistent_read == Some(true),
            shows_item_on_failure: ReturnOnFailure::asked(
                checks,
                members.return_values_on_condition_check_failure,
            ),
        })
    }

    /// Checks each of a list, and finishes the checks.
    pub fn check_all(
        checks: &mut Constraints,
        member: &str,
        list: Vec<&RawValue>,
    ) -> Result<Vec<Self>, Error> {
        checks.finish()?;
        let given = checks.each(member, list, |checks, json| Self::check(checks, json.get().as_bytes()));
        let given = given.into_iter().collect::<Result<_, _>>()?;
        checks.finish().map(|()| given)
    }

    /// The operations are open to a key that only reads, so each statement that does more is checked here.
    pub fn compile(&self, env: &Env) -> Result<Statement, Error> {
        let statement = grammar::parse(&self.text, self.parameters.as_ref().map_err(Error::validation)?)?;
        scope::require(
            env,
            statement.table(),
            if statement.is_read() { Access::Read } else { Access::Write },
        )?;
        Ok(statement)
    }
}

/// The tables of a list of statements. One that is missing is a fault of the statements that name it.
pub struct Tables<'a>(BTreeMap<&'a str, Result<Table, Error>>);

impl<'a> Tables<'a> {
    pub fn read(tx: &mut Tx, statements: impl Iterator<Item = &'a Statement>) -> Self {
        let names: BTreeSet<&str> = statements.map(Statement::table).collect();
        Self(names.into_iter().map(|name| (name, Table::get(tx, name))).collect())
    }

    /// The table of one of those statements.
    pub fn get(&self, name: &str) -> Result<&Table, Error> {
        self.0[name].as_ref().map_err(Error::clone)
    }
}

/// The tables that the body of any of the three operations names. What cannot be read names none.
pub fn table_names(body: &[u8]) -> Vec<String> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "PascalCase")]
    struct One {
        statement: String,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        statement: Option<String>,
        statements: Option<Vec<One>>,
        transact_statements: Option<Vec<One>>,
    }
    let Request { statement, statements, transact_statements } = input::parse(body).unwrap_or_default();
    let listed = statements.into_iter().chain(transact_statements).flatten().map(|one| one.statement);
    let texts =
        statement.into_iter().chain(listed).filter(|text| text.chars().count() <= MAX_STATEMENT_CHARS);
    texts.filter_map(|text| grammar::table_of(&text)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_tables_of_a_request_are_found_without_its_parameters() {
        let listed = ["INSERT INTO one VALUE {'a': ?}", "update \"t-2\" SET a = 'FROM x'", "SELECT 'unended"];
        let listed = listed.map(|text| json!({ "Statement": text }));
        for (body, expected) in [
            (json!({"Statement": "SELECT \"from\" /* FROM x */ FROM \"a.b\".\"index\""}), &["a.b"][..]),
            (json!({ "Statements": listed }), &["one", "t-2"]),
            (json!({ "TransactStatements": listed }), &["one", "t-2"]),
            (json!({"Statement": 5}), &[]),
        ] {
            assert_eq!(super::table_names(body.to_string().as_bytes()), expected);
        }
    }
}
