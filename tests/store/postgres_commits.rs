//! What a commit on PostgreSQL holds while it runs, and how other nodes learn of it, on both hosts.

use std::thread::{scope, sleep};
use std::time::Duration;

use handler::store::{Range, StoreError, Writes};
use tailrace::limits::POSTGRES_RECHECK;
use tailrace_test_postgres::Postgres;

use crate::postgres::{LISTENERS, node};
use crate::site::{Client, Kind, PATIENCE, Site, entry, eventually, put, puts};
use crate::spin::{Platform, SpinStore};

fn both_hosts() -> impl Iterator<Item = Site> {
    [Kind::HostPostgres, Kind::SpinPostgres].into_iter().filter_map(Site::new)
}

#[test]
fn a_commit_that_waits_for_its_standby_holds_no_other_up_and_is_not_acknowledged() {
    let Some(postgres) = Postgres::start() else { return };
    let url = postgres.new_database();
    let local = format!("{url}&options=-c%20synchronous_commit%3Dlocal");
    let spin = |url: &str| SpinStore::client(Platform::postgres(url.into()));
    let (waiter, others) = (node(&url), [node(&local), spin(&local)]);
    postgres.shell("echo \"synchronous_standby_names = 'absent'\" >>data/postgresql.conf");
    postgres.crash();
    postgres.restart();
    eventually("the node to connect again", || waiter.get(b"k").is_ok());

    let waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    scope(|threads| {
        let outcome = threads.spawn(|| waiter.begin(0).commit(put("k", "unreplicated")));
        eventually("the wait", || postgres.sql(&url, &format!("SELECT count(*) {waiting}")) == "1");
        others.iter().for_each(|other| other.increment(b"n"));
        assert_eq!(others[0].everything(), [entry("n", "2")]);

        // PostgreSQL then reports success, with only a warning.
        postgres.sql(&url, &format!("SELECT pg_cancel_backend(pid) {waiting}"));
        let outcome = outcome.join().unwrap();
        assert!(matches!(&outcome, Err(StoreError::Failed(why)) if why.contains("standby")), "{outcome:?}");
    });
}

/// What a watch of `k` returns if `change` comes while it waits.
fn watched(follower: &Client, timeout: Duration, change: impl FnOnce()) -> Option<Vec<u8>> {
    let seen = follower.get(b"k").unwrap();
    scope(|threads| {
        let watching = threads.spawn(|| follower.watch(b"k", seen.as_deref(), timeout.as_millis() as u32));
        sleep(Duration::from_millis(200));
        change();
        watching.join().unwrap().unwrap()
    })
}

#[test]
fn a_watcher_hears_of_a_commit_on_either_host_before_it_would_look_again() {
    for site in both_hosts() {
        let (follower, writer) = (node(&site.location), site.client());
        eventually("the follower to listen", || site.sql(LISTENERS) != "0");
        let clear = Writes { range_deletes: vec![Range::new("a", "z")], ..Writes::default() };
        for (writes, expected) in [(put("k", "new"), Some("new".into())), (clear, None)] {
            assert_eq!(watched(&follower, POSTGRES_RECHECK * 9 / 10, || writer.write(writes)), expected);
        }
    }
}

#[test]
fn a_node_that_closes_announces_its_last_commit() {
    let Some(site) = Site::new(Kind::HostPostgres) else { return };
    let (follower, writer) = (node(&site.location), node(&site.location));
    eventually("both nodes to listen", || site.sql(LISTENERS) == "2");
    let last_words = move || writer.write(put("k", "last"));
    assert_eq!(watched(&follower, POSTGRES_RECHECK * 9 / 10, last_words), Some("last".into()));
}

#[test]
fn a_watcher_finds_a_commit_whose_node_died_before_it_could_notify() {
    let Some(site) = Site::new(Kind::HostPostgres) else { return };
    let follower = node(&site.location);
    eventually("the follower to listen", || site.sql(LISTENERS) == "1");
    // The node's cache now says that there is none.
    follower.transact(|tx| tx.get_many(&[b"k"]).map(|_| Writes::default()));
    let commit = "SELECT tailrace_commit(2, 7, false, '{}', '{}', '{}', '{}', '{k}', '{1}')";
    assert_eq!(watched(&follower, PATIENCE, || _ = site.sql(commit)), Some("1".into()));
    follower.increment(b"k");
    assert_eq!(follower.number(b"k"), 2);
}

#[test]
fn spin_notifies_only_if_a_node_listens() {
    let Some(site) = Site::new(Kind::SpinPostgres) else { return };
    site.client().increment(b"n");
    site.sql(
        "CREATE TABLE notified (); CREATE OR REPLACE FUNCTION
        tailrace_notify(writer bigint, keys bytea[], anything boolean) RETURNS void
        LANGUAGE sql AS 'INSERT INTO notified DEFAULT VALUES'",
    );
    site.client().increment(b"n");
    let _follower = node(&site.location);
    eventually("the follower to listen", || site.sql(LISTENERS) == "1");
    site.client().increment(b"n");
    assert_eq!(site.sql("SELECT count(*) FROM notified"), "1");
}

/// By default the server's lock table has room for 64 locks a connection.
#[test]
fn a_commit_keeps_to_its_share_of_the_lock_table() {
    for (site, most_keys) in both_hosts().zip([248u16, 56]) {
        let client = site.client();
        client.get(b"k").unwrap();
        site.sql(
            "CREATE TABLE held (locks bigint); INSERT INTO held VALUES (0);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                UPDATE held SET locks = (
                    SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'
                );
                RETURN NULL;
            END $$;
            CREATE TRIGGER note AFTER INSERT ON tailrace_entries EXECUTE FUNCTION note()",
        );
        // One lock is on the whole store: shared, or else in place of the others.
        for (count, locks) in [(most_keys, most_keys + 1), (most_keys + 1, 1)] {
            let keys: Vec<_> = (0..count).map(u16::to_be_bytes).collect();
            client.transact(|tx| {
                tx.get_many(&Vec::from_iter(keys.iter().map(|key| &key[..])))?;
                Ok(puts(keys.iter().map(|key| entry(key, ""))))
            });
            assert_eq!(site.sql("SELECT locks FROM held"), locks.to_string());
        }
    }
}
