//! ExecuteTransaction, whose statements either all read or all write.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::request::{Given, Tables};
use super::statement::{Edit, Select, Statement, Verb};
use crate::api::aws::{Class, Constraints, Error, Named};
use crate::api::dynamodb::tables::consumed::{Consumed, ReturnCapacity};
use crate::api::dynamodb::tables::data::collections::Collections;
use crate::api::dynamodb::tables::data::receipts::Token;
use crate::api::dynamodb::tables::data::request::members::{ReturnValues, actions};
use crate::api::dynamodb::tables::data::together::{self, MAX_ACTIONS};
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::base::Env;
use crate::base::store::Tx;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request<'a> {
    #[serde(borrow)]
    transact_statements: Option<Vec<&'a RawValue>>,
    client_request_token: Option<String>,
    return_consumed_capacity: Option<Named<ReturnCapacity>>,
}

pub fn call(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    Token::check(&mut checks, request.client_request_token.as_deref());
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let listed = actions(&mut checks, "transactStatements", request.transact_statements, MAX_ACTIONS);
    let given = Given::check_all(&mut checks, "transactStatements", listed.clone())?;
    let statements = given
        .iter()
        .enumerate()
        .map(|(at, given)| compile(env, given).map_err(|error| of_statement(at, error)));
    let statements: Vec<Statement> = statements.collect::<Result<_, _>>()?;
    let (mut selects, mut edits) = (Vec::new(), Vec::new());
    for (statement, given) in statements.iter().zip(&given) {
        match statement {
            Statement::Select(select) => selects.push(select),
            Statement::Edit(edit) => edits.push((edit, given)),
        }
    }
    if !selects.is_empty() && !edits.is_empty() {
        return Err(Error::validation(
            "ExecuteTransaction API does not support both read and write operations in the same request.",
        ));
    }
    let token = request.client_request_token.map(|token| Token::new(token, &listed)).transpose()?;

    env.transact(|tx| {
        let tables = Tables::read(tx, statements.iter());
        match edits.is_empty() {
            true => read(tx, &tables, &selects, &consumed),
            false => write(tx, &tables, &edits, token.as_ref(), &consumed),
        }
    })
}

fn compile(env: &Env, given: &Given) -> Result<Statement, Error> {
    match given.compile(env)? {
        Statement::Select(Select { index: Some(_), .. }) => {
            Err(Error::validation("Reads on indices are not supported within transactions."))
        }
        Statement::Edit(edit) if edit.returning != ReturnValues::None => {
            Err(Error::validation("RETURNING clause is not supported in ExecuteTransaction."))
        }
        statement => Ok(statement),
    }
}

/// The error that refuses the whole request for the form of one statement.
fn of_statement(at: usize, error: Error) -> Error {
    match error.class() {
        Class::Validation => {
            Error::validation(format!("Validation failed in TransactStatements[{at}]: {}", error.message()))
        }
        _ => error,
    }
}

fn read(tx: &mut Tx, tables: &Tables, selects: &[&Select], consumed: &Consumed) -> Answer {
    let mut reads = Vec::new();
    for (at, select) in selects.iter().enumerate() {
        reads.push(match tables.get(&select.table) {
            Ok(table) => {
                let key = select.key(table, "ExecuteTransaction").map_err(|error| of_statement(at, error))?;
                table.key.place_of_key(&key).map(|place| (select, table, place))
            }
            Err(error) => Err(error),
        });
    }
    let reads = together::gather(tx, reads.into_iter())?;
    together::read(tx, reads, consumed, |select, row| select.show(row))
}

fn write(
    tx: &mut Tx,
    tables: &Tables,
    edits: &[(&Edit, &Given)],
    token: Option<&Token>,
    consumed: &Consumed,
) -> Answer {
    let mut writes = Vec::new();
    for (at, (edit, given)) in edits.iter().enumerate() {
        let write = tables
            .get(&edit.table)
            .and_then(|table| Ok((edit.write(table, given.shows_item_on_failure)?, table)));
        writes.push(match (write, &edit.verb) {
            (Err(error), Verb::Exists) if error.class() == Class::Validation => {
                return Err(of_statement(at, error));
            }
            (write, _) => write,
        });
    }
    let located = writes.iter().map(|write| {
        let (write, table) = write.as_ref().map_err(Error::clone)?;
        Ok((write, *table, write.place(table)?))
    });
    let located = together::gather(tx, located)?;
    let consumed = together::write(tx, located, token, consumed, &mut Collections::default())?;
    let answer = Object::default().with_json("Responses", Some(Array::default().finish()));
    Ok(answer.with_some("ConsumedCapacity", consumed.all()).finish())
}
