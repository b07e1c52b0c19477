//! Upgrades of the schema, and what becomes of nodes that are running on the older one.
//!
//! `schemas/` holds each older schema as it was released. Never edit one.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};
use std::thread::scope;

use handler::store::{Range, StoreError};
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, NoTls, Statement};

use crate::host::TOKIO;
use crate::site::{Kind, PATIENCE, Site, entry, eventually, put};

const BEGIN_UPGRADE: &str = concat!("BEGIN;", include_str!("../../host/schema/postgres.sql"));
const NEWER: &str = "use a newer Tailrace";

/// Sets the database up as the release with schema 1 did, with the entry `k`.
pub fn make_older(site: &Site) {
    if tailrace::store::is_postgres(&site.location) {
        site.sql(include_str!("schemas/postgres-1.sql"));
        site.sql("INSERT INTO tailrace_entries VALUES ('k', 'old')");
    } else {
        site.sql(concat!("PRAGMA journal_mode = WAL;", include_str!("schemas/sqlite-1.sql")));
        site.sql("INSERT INTO tailrace_entries VALUES (CAST('k' AS BLOB), CAST('old' AS BLOB))");
    }
}

pub fn an_older_database_is_upgraded_by_whoever_comes_first(site: &Site) {
    make_older(site);
    scope(|threads| (0..6).for_each(|_| _ = threads.spawn(|| site.client().increment(b"n"))));
    assert_eq!(site.client().everything(), [entry("k", "old"), entry("n", "6")]);
    assert_eq!(site.version(), 2);
}

/// A session that makes the calls of that release, prepared as it prepared them.
struct OldNode {
    client: tokio_postgres::Client,
    statements: [Statement; 4],
    notifications: Mutex<Receiver<String>>,
}

impl OldNode {
    fn connect(site: &Site) -> Self {
        let (client, mut socket) = TOKIO.block_on(tokio_postgres::connect(&site.location, NoTls)).unwrap();
        let (heard, notifications) = channel();
        TOKIO.spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    _ = heard.send(notification.payload().to_owned());
                }
            }
        });
        let statements = [
            "SELECT * FROM tailrace_get($1)",
            "SELECT key, value FROM tailrace_scan($1, $2, $3, $4, $5)",
            "SELECT * FROM tailrace_commit($1, $2, $3, $4, $5, $6, $7, $8)",
            "SELECT FROM tailrace_count($1, $2)",
        ];
        let statements = statements.map(|sql| TOKIO.block_on(client.prepare(sql)).unwrap());
        Self { client, statements, notifications: notifications.into() }
    }

    fn call(&self, statement: usize, parameters: &[&(dyn ToSql + Sync)]) -> Result<(), String> {
        let rows = TOKIO.block_on(self.client.query(&self.statements[statement], parameters));
        rows.map(drop).map_err(|error| error.as_db_error().unwrap().message().into())
    }

    fn commit(&self, keys: &[&[u8]], values: &[&[u8]]) -> Result<(), String> {
        let none: &[&[u8]] = &[];
        self.call(2, &[&1i64, &false, &none, &none, &none, &none, &keys, &values])
    }

    fn every_call(&self, value: &[u8]) -> [Result<(), String>; 5] {
        let (key, counter): (&[u8], &[u8]) = (b"k", b"n");
        [
            self.call(0, &[&vec![key]]),
            self.call(1, &[&key, &counter, &false, &10i64, &10i64]),
            self.commit(&[key], &[value]),
            // A transaction that has read from the node's cache ends in this.
            self.commit(&[], &[]),
            self.call(3, &[&vec![counter], &vec![1i64]]),
        ]
    }

    fn run(&self, sql: &str) {
        TOKIO.block_on(self.client.batch_execute(sql)).unwrap();
    }
}

/// An older database, and a node that has been at work on it for long enough to keep its plans.
fn old_node(kind: Kind) -> Option<(Site, OldNode)> {
    let site = Site::new(kind)?;
    make_older(&site);
    let node = OldNode::connect(&site);
    for _ in 0..8 {
        assert_eq!(node.every_call(b"old"), [const { Ok(()) }; 5]);
    }
    Some((site, node))
}

fn wait_for_a_blocked_session(site: &Site) {
    let sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("a session to wait for a lock", || site.sql(sql) == "1");
}

#[test]
fn a_running_node_of_the_older_release_is_woken_and_refused() {
    for (site, old) in [Kind::HostPostgres, Kind::SpinPostgres].into_iter().filter_map(old_node) {
        old.run("LISTEN tailrace");
        site.client().write(put("k", "new"));
        assert_eq!(old.notifications.lock().unwrap().recv_timeout(PATIENCE).unwrap(), "0 *");
        for outcome in old.every_call(b"late") {
            assert!(outcome.as_ref().is_err_and(|message| message.contains(NEWER)), "{outcome:?}");
        }
        assert_eq!(site.client().everything(), [entry("k", "new"), entry("n", "8")]);
    }
}

#[test]
fn an_older_commit_that_is_under_way_lands_before_the_upgrade() {
    let Some((site, old)) = old_node(Kind::HostPostgres) else { return };
    old.run("BEGIN");
    old.commit(&[b"k"], &[b"in time"]).unwrap();
    scope(|threads| {
        let new = threads.spawn(|| site.client().get(b"k"));
        wait_for_a_blocked_session(&site);
        old.run("COMMIT");
        assert_eq!(new.join().unwrap(), Ok(Some("in time".into())));
    });
}

#[test]
fn an_older_commit_that_waits_behind_the_upgrade_is_rolled_back() {
    let Some((site, old)) = old_node(Kind::HostPostgres) else { return };
    let upgrader = OldNode::connect(&site);
    upgrader.run(BEGIN_UPGRADE);
    scope(|threads| {
        let late = threads.spawn(|| old.commit(&[b"k"], &[b"late"]));
        wait_for_a_blocked_session(&site);
        upgrader.run("COMMIT");
        assert!(late.join().unwrap().unwrap_err().contains(NEWER));
    });
    assert_eq!(site.client().get(b"k"), Ok(Some("old".into())));
}

#[test]
fn an_upgrade_that_is_cut_off_leaves_the_older_schema_whole() {
    let Some((site, old)) = old_node(Kind::HostPostgres) else { return };
    OldNode::connect(&site).run(BEGIN_UPGRADE);
    assert_eq!((site.version(), old.every_call(b"still old")), (1, [const { Ok(()) }; 5]));
    assert_eq!((site.client().get(b"k"), site.version()), (Ok(Some("still old".into())), 2));
}

#[test]
fn an_upgrade_finds_its_schema_behind_another_in_the_path() {
    let Some((site, old)) = old_node(Kind::HostPostgres) else { return };
    // The default path starts with the schema that is named as the role is.
    site.sql("CREATE SCHEMA postgres");
    assert_eq!(site.client().get(b"k"), Ok(Some("old".into())));
    assert_eq!(site.sql("SELECT version FROM public.tailrace_format"), "2");
    assert!(old.commit(&[b"k"], &[b"late"]).unwrap_err().contains(NEWER));
}

#[test]
fn a_running_node_stops_when_a_newer_one_upgrades_the_database() {
    for site in [Kind::HostPostgres, Kind::SpinPostgres].into_iter().filter_map(Site::new) {
        let client = site.client();
        (0..8).for_each(|_| client.increment(b"n"));
        site.sql("CREATE OR REPLACE VIEW tailrace_format AS SELECT 3 AS version");
        for error in [
            client.begin(0).commit(put("n", "late")).err(),
            client.get(b"n").err(),
            client.scan(&Range::new("a", "z").first(1)).err(),
        ] {
            assert!(matches!(&error, Some(StoreError::Failed(why)) if why.contains(NEWER)), "{error:?}");
        }
        assert_eq!(site.sql("SELECT encode(value, 'escape') FROM tailrace_entries"), "8");
    }
}
