//! BatchExecuteStatement. Each statement succeeds or fails alone, though they share one commit.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::request::{Given, Tables};
use super::single::check_types;
use super::statement::{Select, Statement};
use crate::api::aws::{Class, Constraints, Error, Named};
use crate::api::dynamodb::tables::consumed::{Consumed, ReturnCapacity};
use crate::api::dynamodb::tables::data::batch::{DUPLICATES, MAX_ANSWER_BYTES};
use crate::api::dynamodb::tables::data::request::members::{ReturnValues, actions};
use crate::api::dynamodb::tables::data::together::{self, Located};
use crate::api::dynamodb::tables::stored::keys::Place;
use crate::api::dynamodb::tables::stored::row::{Row, size_bytes};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::api::dynamodb::tables::write::action::Write;
use crate::api::dynamodb::tables::write::change::Writer;
use crate::base::store::Tx;
use crate::base::{Env, limits};

const MAX_STATEMENTS: usize = 25;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request<'a> {
    #[serde(borrow)]
    statements: Option<Vec<&'a RawValue>>,
    return_consumed_capacity: Option<Named<ReturnCapacity>>,
}

enum Job<'a> {
    Read { select: &'a Select, consistent: bool },
    Write { write: Box<Write>, returning: ReturnValues },
}

/// What the statements so far have come to.
struct Tally {
    consumed: Consumed,
    answer_bytes: usize,
    written_bytes: usize,
}

pub fn call(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let listed = actions(&mut checks, "statements", request.statements, MAX_STATEMENTS);
    let given = Given::check_all(&mut checks, "statements", listed)?;
    let statements: Vec<_> = given.iter().map(|given| given.compile(env)).collect();
    if statements.iter().flatten().map(Statement::is_read).collect::<BTreeSet<_>>().len() > 1 {
        return Err(Error::validation(
            "Read and write requests together in the same batch is not supported.",
        ));
    }

    env.transact(|tx| {
        let tables = Tables::read(tx, statements.iter().flatten());
        let jobs = statements
            .iter()
            .zip(&given)
            .map(|(statement, given)| locate(&tables, statement.as_ref().map_err(Error::clone)?, given));
        let jobs: Vec<_> = jobs.collect();
        let keys: BTreeSet<_> =
            jobs.iter().flatten().map(|(_, table, place)| table.item_key(place)).collect();
        if keys.len() < jobs.iter().flatten().count() {
            return Err(Error::validation(DUPLICATES));
        }
        tx.prefetch(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;

        let (mut responses, mut tally) =
            (Array::default(), Tally { consumed: consumed.clone(), answer_bytes: 0, written_bytes: 0 });
        for job in jobs {
            let response = match job {
                Ok((job, table, place)) => {
                    tally.respond(tx, &job, table, place)?.with("TableName", &table.name)
                }
                Err(error) => Object::default().with("Error", reason(error)?),
            };
            let response = response.finish();
            tally.answer_bytes += response.len();
            responses.push(&response);
        }
        let answer = Object::default().with_json("Responses", Some(responses.finish()));
        Ok(answer.with_some("ConsumedCapacity", tally.consumed.all().filter(|all| !all.is_empty())).finish())
    })
}

fn locate<'a>(
    tables: &'a Tables,
    statement: &'a Statement,
    given: &Given,
) -> Result<Located<'a, Job<'a>>, Error> {
    let table = tables.get(statement.table())?;
    match statement {
        Statement::Select(select) => {
            let key = select.key(table, "BatchExecuteStatement")?;
            check_types(table, &key)?;
            Ok((Job::Read { select, consistent: given.consistent }, table, table.key.place_of_key(&key)?))
        }
        Statement::Edit(edit) => {
            let write = edit.write_alone(table, given.shows_item_on_failure)?;
            write
                .place(table)
                .map(|place| (Job::Write { write: Box::new(write), returning: edit.returning }, table, place))
        }
    }
}

impl Tally {
    fn respond(&mut self, tx: &mut Tx, job: &Job, table: &Table, place: Place) -> Result<Object, Error> {
        // There is no list of what is unprocessed, but this is an error that clients send a statement again for.
        if self.answer_bytes >= MAX_ANSWER_BYTES || self.written_bytes >= limits::TABLE_WRITE_BYTES {
            let message = "The statements before this one have used up what one batch may read or write";
            return Ok(
                Object::default().with("Error", json!({"Code": "ThrottlingError", "Message": message}))
            );
        }
        Ok(match self.run(tx, job, table, place) {
            Ok(item) => Object::default().with_json("Item", item),
            Err(error) => Object::default().with("Error", reason(error)?),
        })
    }

    /// Gives the item that the statement answers with, if any.
    fn run(&mut self, tx: &mut Tx, job: &Job, table: &Table, place: Place) -> Result<Option<Vec<u8>>, Error> {
        match job {
            Job::Read { select, consistent } => {
                let row = Row::found(tx.get(&table.item_key(&place))?)?;
                self.consumed.read(table, None, size_bytes(row.as_ref()), *consistent);
                Ok(row.map(|row| select.show(&row)).transpose()?)
            }
            Job::Write { write, returning } => {
                let change = write.decide(tx, table, place)?;
                self.written_bytes += change.store(tx, table, Writer::Client, &mut self.consumed)?;
                Ok(returning.of(&write.action, &change)?.map(Vec::from))
            }
        }
    }
}

/// An error as one statement's, unless it must be the whole request's.
fn reason(error: Error) -> Result<Value, Error> {
    match error.class() {
        Class::AccessDenied => Ok(json!({"Code": "AccessDenied", "Message": error.message()})),
        _ => together::reason(&error).ok_or(error),
    }
}
