//! What is particular to the components for Spin.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use handler::store::{Range, Scan, StoreError};

use super::{Platform, SpinStore};
use crate::host::HostStore;
use crate::site::{Client, Kind, Site, entry, put, puts};

fn tapped(site: &Site, tap: impl FnMut(&str) -> Option<String> + Send + 'static) -> Client {
    SpinStore::client(Platform { tap: Box::new(tap), ..Platform::sqlite(site.location.clone(), true) })
}

/// A new instance, and the first word of each statement that it has run.
fn logged(site: &Site, remote: bool) -> (Client, Arc<Mutex<Vec<String>>>) {
    let statements = Arc::new(Mutex::new(Vec::new()));
    let log = statements.clone();
    let tap = Box::new(move |statement: &str| {
        log.lock().unwrap().extend(statement.split(' ').next().map(str::to_owned));
        None
    });
    (SpinStore::client(Platform { tap, ..Platform::sqlite(site.location.clone(), remote) }), statements)
}

#[test]
fn a_transaction_with_its_counts_takes_six_round_trips_on_a_remote_database() {
    let site = Site::new(Kind::SpinLibsql).unwrap();
    site.client().write(put("a", "1"));
    let (client, statements) = logged(&site, true);
    client.transact(|tx| {
        tx.get_many(&[b"a"])?;
        tx.get_many(&[b"b", b"c"])?;
        client.count(&[("a".into(), 2), ("n".into(), 5)]);
        Ok(puts((0..90).map(|n| entry([n], "7"))))
    });
    assert_eq!(*statements.lock().unwrap(), ["SELECT", "PRAGMA", "BEGIN", "SELECT", "INSERT", "COMMIT"]);
    assert_eq!([b"a", b"n", &[0]].map(|key| client.number(key)), [3, 5, 7]);
}

#[test]
fn a_read_is_one_statement_with_the_format_check() {
    let site = Site::new(Kind::SpinSqlite).unwrap();
    let entries = [entry("a", "1"), entry("b", "2"), entry("c", "3")];
    site.client().write(puts(entries.clone()));
    for max_bytes in [2, u32::MAX] {
        let (client, statements) = logged(&site, false);
        let scan = Scan { reverse: true, max_bytes, ..Range::new("a", "z").first(2) };
        assert_eq!(client.scan(&scan).unwrap(), [entries[2].clone(), entries[1].clone()]);
        assert_eq!(*statements.lock().unwrap(), ["SELECT"]);
    }
}

#[test]
fn the_read_that_is_made_without_the_lock_must_still_hold() {
    let site = Site::new(Kind::SpinSqlite).unwrap();
    for reads_again in [false, true] {
        site.client().write(put("k", "before"));
        let client = site.client();
        let mut transaction = client.begin(0);
        transaction.get_many(&[b"k"]).unwrap();
        site.client().write(put("k", "after"));
        if reads_again {
            transaction.get_many(&[b"other"]).unwrap();
        }
        client.count(&[("n".into(), 1)]);
        assert_eq!(transaction.commit(put("result", "")), Err(StoreError::Conflict));
        client.count(&[("n".into(), -1)]);
        assert_eq!(client.everything(), [entry("k", "after")]);
    }
}

#[test]
fn counts_and_puts_stay_apart_across_statements() {
    let site = Site::new(Kind::SpinSqlite).unwrap();
    let (client, key) = (site.client(), |n: u16| n.to_be_bytes().to_vec());
    client.write(puts((0..1400).map(|n| entry(key(n), "10"))));
    let transaction = client.begin(0);
    client.count(&Vec::from_iter((700..1400).map(|n| (key(n), 2))));
    transaction.commit(puts((0..700).map(|n| entry(key(n), "2")))).unwrap();
    let expected = (0..1400).map(|n| entry(key(n), if n < 700 { "2" } else { "12" }));
    assert!(client.everything().into_iter().eq(expected));
}

/// SQLite's WAL-reset bug needs a writer beside a checkpoint.
#[test]
fn the_log_is_checkpointed_only_while_no_one_can_write() {
    let site = Site::new(Kind::SpinSqlite).unwrap();
    let keeper = site.client();
    keeper.write(put("k", ""));
    let size = |path: &str| std::fs::metadata(path).unwrap().len();
    let (path, checkpoints) = (site.location.clone(), Arc::new(AtomicUsize::new(0)));
    let (seen, mut last_size) = (checkpoints.clone(), size(&path));
    let tap = Box::new(move |statement: &str| {
        if statement.contains("wal_checkpoint") {
            let rival = rusqlite::Connection::open(&path).unwrap();
            rival.busy_timeout(Duration::ZERO).unwrap();
            let refusal = rival.execute_batch("BEGIN IMMEDIATE").unwrap_err();
            assert_eq!(refusal.sqlite_error_code(), Some(rusqlite::ErrorCode::DatabaseBusy));
            seen.fetch_add(1, Ordering::Relaxed);
            last_size = size(&path);
        }
        assert_eq!(size(&path), last_size, "SQLite made a checkpoint of its own in `{statement}`");
        None
    });
    let client = SpinStore::client(Platform { tap, ..Platform::sqlite(site.location.clone(), false) });
    // Each is more than a log should hold, so each brings a checkpoint.
    (0..4).for_each(|n| client.write(puts([entry([n], vec![n; 5 << 20])])));
    assert_eq!(checkpoints.load(Ordering::Relaxed), 4);
    assert!(size(&site.location) > 20 << 20 && size(&format!("{}-wal", site.location)) < 6 << 20);
    client.count(&[]);
    assert_eq!(checkpoints.load(Ordering::Relaxed), 5);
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
fn a_transaction_that_a_statement_has_ended_is_busy_only_if_that_statement_was() {
    let site = Site::new(Kind::SpinLibsql).unwrap();
    site.client().write(put("k", "kept"));
    for (text, expected) in [
        ("database disk image is malformed", StoreError::Failed("database disk image is malformed".into())),
        ("SQLITE_BUSY", StoreError::Busy("the transaction was rolled back".into())),
    ] {
        let mut fault = Some(text.to_owned());
        let client = tapped(&site, move |statement| fault.take_if(|_| statement.contains("IN (?, ?)")));
        client.get(b"k").unwrap();
        let mut transaction = client.begin(0);
        transaction.get_many(&[b"a", b"b"]).unwrap_err();
        assert_eq!(transaction.commit(put("k", "lost")), Err(expected));
        assert_eq!(client.everything(), [entry("k", "kept")]);
        client.begin(0).commit(put("k", "kept")).unwrap();
    }
}

#[test]
fn what_a_libsql_server_has_given_up_is_busy_and_is_tried_again() {
    let expired =
        r#"api error: `{"message":"The stream has expired due to inactivity","code":"STREAM_EXPIRED"}`"#;
    for text in [expired, "TRANSACTION_TIMEOUT", "Transaction timed out"] {
        for first_refused in ["SELECT", "BEGIN", "INSERT", "COMMIT"] {
            let site = Site::new(Kind::SpinLibsql).unwrap();
            site.client().write(put("n", "1"));
            let mut platform = Platform::sqlite(site.location.clone(), true);
            platform.gives_up = Some((first_refused, text));
            let client = SpinStore::client(platform);
            // This stops at an error that is not busy.
            client.increment(b"n");
            assert_eq!(client.number(b"n"), 2, "{text} at {first_refused}");
        }
    }
}

#[test]
fn a_database_that_stays_locked_is_busy_and_nothing_is_written() {
    let site = Site::new(Kind::SpinLibsql).unwrap();
    let (holder, client) = (site.client(), site.client());
    holder.get(b"k").unwrap();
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

#[test]
fn a_url_for_our_host_works_under_spin_or_is_refused_by_name() {
    let Some(site) = Site::new(Kind::SpinPostgres) else { return };
    let (_, place) = site.location.split_once('@').unwrap();
    for (query, refusal) in [
        ("target_session_attrs=primary\n", None),
        ("sslmode=allow&application_name=me@home", None),
        // The test's server has no TLS, so these must have asked for it.
        ("sslmode=verify-full", Some("does not support TLS")),
        ("sslmode=verify-ca&sslrootcert=system", Some("does not support TLS")),
        ("sslrootcert=root.crt", Some("SSL_CERT_FILE")),
        ("sslcert=client.crt", Some("`sslcert`")),
        ("target_session_attrs=standby", Some("must be read-write")),
        ("dbname=missing", Some("does not exist")),
    ] {
        let url = format!("postgres://postgres:a@b/c&hunter2@{place}&{query}");
        match (SpinStore::client(Platform::postgres(url)).get(b"k"), refusal) {
            (Ok(None), None) => {}
            (Err(StoreError::Failed(why)), Some(words))
                if why.contains(words) && !why.contains("hunter2") => {}
            (outcome, _) => panic!("{query}: {outcome:?}"),
        }
    }
}
