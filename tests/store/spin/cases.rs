//! What is particular to the components for Spin.

use std::sync::{Arc, Mutex};

use handler::store::StoreError;

use super::{Platform, SpinStore};
use crate::host::HostStore;
use crate::site::{Client, Kind, Site, entry, put, puts};

fn tapped(site: &Site, tap: impl FnMut(&str) -> Option<String> + Send + 'static) -> Client {
    SpinStore::client(Platform { tap: Box::new(tap), ..Platform::sqlite(site.location.clone(), true) })
}

#[test]
fn a_transaction_on_a_remote_database_takes_six_round_trips() {
    let site = Site::new(Kind::SpinLibsql).unwrap();
    site.client().write(put("a", "1"));
    let statements = Arc::new(Mutex::new(Vec::new()));
    let log = statements.clone();
    let client = tapped(&site, move |statement| {
        log.lock().unwrap().extend(statement.split(' ').next().map(str::to_owned));
        None
    });
    client.transact(|tx| tx.get_many(&[b"a", b"b", b"c"]).map(|_| puts((0..100).map(|n| entry([n], "")))));
    assert_eq!(*statements.lock().unwrap(), ["SELECT", "PRAGMA", "BEGIN", "SELECT", "INSERT", "COMMIT"]);
}

#[test]
fn a_lost_answer_is_an_unknown_outcome_and_the_next_call_connects_again() {
    let site = Site::new(Kind::SpinLibsql).unwrap();
    site.client().write(put("n", "0"));
    for (text, total) in [("stream closed", 2), ("SQLITE_BUSY", 4)] {
        let mut loss = Some(text.to_owned());
        let client = tapped(&site, move |statement| loss.take_if(|_| statement == "COMMIT"));
        let outcome = client.begin(0).commit(put("n", (total - 1).to_string()));
        assert_eq!(outcome, Err(StoreError::Failed(text.into())));
        client.increment(b"n");
        assert_eq!(client.number(b"n"), total);
    }
}

#[test]
fn a_database_that_stays_locked_is_busy_and_nothing_is_written() {
    let site = Site::new(Kind::SpinLibsql).unwrap();
    let (holder, client) = (site.client(), site.client());
    let mut lock = holder.begin(0);
    lock.get_many(&[b"k"]).unwrap();
    assert!(matches!(client.begin(0).commit(put("k", "refused")), Err(StoreError::Busy(_))));
    drop(lock);
    client.begin(0).commit(put("later", "")).unwrap();
    assert_eq!(client.everything(), [entry("later", "")]);
}

#[test]
fn each_host_carries_on_where_the_other_left_off() {
    for site in [Kind::SpinSqlite, Kind::SpinPostgres].into_iter().filter_map(Site::new) {
        for round in 1..=2 {
            site.client().increment(b"n");
            let ours = Client(Arc::new(HostStore::open(&site.location).unwrap()));
            ours.increment(b"n");
            assert_eq!(ours.number(b"n"), 2 * round);
        }
    }
}

#[test]
fn an_error_never_shows_the_password() {
    let Some(site) = Site::new(Kind::SpinPostgres) else { return };
    let url = site.location.replace("postgres@", "stranger:hunter2@");
    let error = SpinStore::client(Platform::postgres(url)).get(b"k").unwrap_err();
    assert!(matches!(&error, StoreError::Failed(text) if text.contains("stranger")), "{error}");
    assert!(!error.to_string().contains("hunter2"), "{error}");
}
