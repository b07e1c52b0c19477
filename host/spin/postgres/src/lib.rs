//! The store on PostgreSQL, under Spin. Each call is one statement on a function of `schema/postgres.sql`,
//! since Spin's pool would hand an open transaction on to its next borrower.

#![cfg(target_arch = "wasm32")]

mod address;
mod database;
mod errors;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use spin_sdk::pg3::ParameterValue::{Binary, Boolean, Int64, Str};
use tailrace_schema::FORMAT_VERSION;
use tailrace_spin_provider::{
    Entry, Error, Guest, GuestTransaction, Handle, Range, Value, Writes, malformed, poll,
};

use crate::database::{Database, list};

thread_local! {
    /// Names this instance as the holder of a turn.
    static HOLDER: i64 = RandomState::new().hash_one(()).cast_signed();
    /// The keys on which the earlier attempts at the present work met other writers.
    static CONTENDED: RefCell<BTreeSet<Vec<u8>>> = const { RefCell::new(BTreeSet::new()) };
}

struct Store;

#[allow(unsafe_code, reason = "the generated bindings need it")]
mod export {
    use super::Store;
    tailrace_spin_provider::bindings::export!(Store);
}

impl Guest for Store {
    type Transaction = Transaction;

    fn get(keys: Vec<Vec<u8>>) -> Result<Vec<Value>, Error> {
        get(&*Database::borrow()?, &keys)
    }

    fn scan(range: Range, reverse: bool, max_entries: u32, max_bytes: u32) -> Result<Vec<Entry>, Error> {
        let limits = [Boolean(reverse), Int64(max_entries.into()), Int64(max_bytes.into())];
        let parameters: Vec<_> = [Binary(range.start), Binary(range.end)].into_iter().chain(limits).collect();
        let call = format!("tailrace_scan({FORMAT_VERSION}, $1, $2, $3, $4, $5)");
        let rows = Database::borrow()?.read(&call, &parameters)?;
        let entry = |row: [Value; 2]| match row {
            [Some(key), Some(value)] => Ok(Entry { key, value }),
            _ => Err(malformed()),
        };
        rows.into_iter().map(entry).collect()
    }

    fn watch(key: Vec<u8>, seen: Value, timeout_ms: u32) -> Result<Value, Error> {
        poll::<Self>(key, seen, timeout_ms)
    }

    fn count(deltas: Vec<(Vec<u8>, i64)>) {
        let amounts: Vec<String> = deltas.iter().map(|(_, delta)| delta.to_string()).collect();
        let parameters = [list(deltas.iter().map(|(key, _)| Some(key))), Str(amounts.join(","))];
        let call = &format!(
            "tailrace_count({FORMAT_VERSION}, tailrace_list($1), string_to_array($2, ',')::bigint[])"
        );
        if let Err(error) = Database::borrow().and_then(|database| database.write(call, &parameters)) {
            eprintln!("usage counts were lost: {error}");
        }
    }

    fn draining() -> bool {
        false
    }
}

fn get(database: &Database, keys: &[Vec<u8>]) -> Result<Vec<Value>, Error> {
    let call = format!("tailrace_get({FORMAT_VERSION}, tailrace_list($1))");
    let rows = database.read(&call, &[list(keys.iter().map(Some))])?;
    Ok(rows.into_iter().map(|[value]| value).collect())
}

struct Transaction {
    /// The connection is kept to the end. Were it given back, those who wait for this one's turn to end
    /// could take the whole pool.
    database: RefCell<Option<Rc<Database>>>,
    reads: RefCell<Vec<(Vec<u8>, Value)>>,
    has_turn: Cell<bool>,
}

impl Transaction {
    /// The connection. A retry first waits for its turn on the keys that it lost.
    fn database(&self) -> Result<Rc<Database>, Error> {
        if let Some(database) = &*self.database.borrow() {
            return Ok(database.clone());
        }
        let database = Database::borrow()?;
        if !CONTENDED.with_borrow(BTreeSet::is_empty) {
            let parameters = [holder(), CONTENDED.with_borrow(|keys| list(keys.iter().map(Some)))];
            database.read::<0>("tailrace_take_turn($1, tailrace_list($2))", &parameters)?;
            self.has_turn.set(true);
        }
        self.database.replace(Some(database.clone()));
        Ok(database)
    }
}

impl GuestTransaction for Transaction {
    fn new(conflicts: u32) -> Self {
        if conflicts == 0 {
            CONTENDED.take();
        }
        Self { database: RefCell::default(), reads: RefCell::default(), has_turn: Cell::new(false) }
    }

    fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>, Error> {
        let values = get(&*self.database()?, &keys)?;
        self.reads.borrow_mut().extend(keys.into_iter().zip(values.iter().cloned()));
        Ok(values)
    }

    fn commit(this: Handle, writes: Writes) -> Result<(), Error> {
        let this = this.get::<Self>();
        let (database, reads) = (this.database()?, this.reads.take());
        let puts = writes.puts.iter().map(|put| (&put.key, Some(&put.value)));
        let changes = puts.chain(writes.deletes.iter().map(|key| (key, None)));
        let parameters = [
            holder(),
            Boolean(this.has_turn.get()),
            list(reads.iter().map(|(key, _)| Some(key))),
            list(reads.iter().map(|(_, value)| value.as_ref())),
            list(writes.range_deletes.iter().map(|range| Some(&range.start))),
            list(writes.range_deletes.iter().map(|range| Some(&range.end))),
            list(changes.clone().map(|(key, _)| Some(key))),
            list(changes.clone().map(|(_, value)| value)),
        ];
        let call = &format!(
            "tailrace_commit({FORMAT_VERSION}, $1, $2, tailrace_list($3), tailrace_list($4),
            tailrace_list($5), tailrace_list($6), tailrace_list($7), tailrace_list($8))"
        );
        let (contended, is_heard) = database.commit(call, &parameters)?;
        this.has_turn.set(false);
        let has_ranges = !writes.range_deletes.is_empty();
        if is_heard && (has_ranges || changes.clone().next().is_some()) {
            let parameters = [holder(), list(changes.map(|(key, _)| Some(key))), Boolean(has_ranges)];
            // If this fails, the followers on our host look again by themselves.
            _ = database.read::<0>("tailrace_notify($1, tailrace_list($2), $3)", &parameters);
        }
        if contended.is_empty() {
            return Ok(());
        }
        CONTENDED.with_borrow_mut(|keys| keys.extend(contended));
        Err(Error::Conflict)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let (true, Some(database)) = (self.has_turn.get(), self.database.take()) {
            // If this fails, the turn ends by itself.
            let _ = database.read::<0>("tailrace_end_turn($1)", &[holder()]);
        }
    }
}

fn holder() -> spin_sdk::pg3::ParameterValue {
    Int64(HOLDER.with(|holder| *holder))
}
