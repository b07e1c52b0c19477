//! What is particular to a SQLite file: other programs at work on it, its size, and damage to its pages.

use std::os::unix::fs::FileExt;
use std::thread::scope;

use handler::store::{Range, Scan, StoreError, Writes};
use rusqlite::Connection;
use tailrace::store::{self, ReadOnly, Store};

use crate::host::TOKIO;
use crate::site::{Client, Kind, Site, entry, eventually, number, put, puts};
use crate::upgrade::make_older;

fn ours() -> (Site, Client) {
    let site = Site::new(Kind::HostSqlite).unwrap();
    let client = site.client();
    (site, client)
}

/// One attempt, with no retry to hide a failure.
fn try_increment(client: &Client, key: &[u8]) -> Result<(), StoreError> {
    let mut transaction = client.begin(0);
    let seen = number(&transaction.get_many(&[key])?[0]);
    transaction.commit(put(key, (seen + 1).to_string()))
}

#[test]
fn upkeep_by_another_program_fails_no_write() {
    let (site, client) = ours();
    let upkeep = ["PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA wal_checkpoint(RESTART)", "ANALYZE", "VACUUM"];
    for sql in upkeep {
        try_increment(&client, b"n").unwrap();
        site.sql(sql);
        assert_eq!(try_increment(&client, b"n"), Ok(()), "{sql}");
    }
    let mut total = 8;
    scope(|threads| {
        let other = threads.spawn(|| upkeep.repeat(5).into_iter().for_each(|sql| _ = site.sql(sql)));
        while !other.is_finished() {
            try_increment(&client, b"n").unwrap();
            total += 1;
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    });
    assert_eq!(client.number(b"n"), total);
}

const SET_N: &str = "UPDATE tailrace_entries SET value = CAST('100' AS BLOB) WHERE key = CAST('n' AS BLOB)";

#[test]
fn a_write_by_another_program_is_never_overwritten_from_a_stale_read() {
    // The group that notices the write may be the stale one, the one before it, or one that is long gone.
    for (with_a_group_ahead, waits_for_it) in [(false, false), (true, false), (true, true)] {
        let (site, client) = ours();
        client.increment(b"n");
        let other = Connection::open(&site.location).unwrap();
        other.execute_batch(&format!("BEGIN IMMEDIATE; {SET_N}")).unwrap();
        let mut stale = client.begin(0);
        assert_eq!(stale.get_many(&[b"n"]), Ok(vec![Some("1".into())]));
        scope(|threads| {
            let ahead = with_a_group_ahead.then(|| threads.spawn(|| client.write(put("ahead", ""))));
            let pause = || std::thread::sleep(std::time::Duration::from_millis(50));
            pause();
            threads.spawn(move || {
                pause();
                other.execute_batch("COMMIT").unwrap();
            });
            if let Some(ahead) = ahead.filter(|_| waits_for_it) {
                ahead.join().unwrap();
            }
            let outcome = stale.commit(put("n", "2"));
            assert!(matches!(outcome, Err(StoreError::Busy(_) | StoreError::Conflict)), "{outcome:?}");
        });
        client.increment(b"n");
        assert_eq!(client.number(b"n"), 101);
    }
}

#[test]
fn a_write_by_another_program_comes_to_be_read() {
    let (site, client) = ours();
    client.increment(b"n");
    assert_eq!(client.number(b"n"), 1);
    site.sql(SET_N);
    eventually("the cache to be dropped", || client.number(b"n") == 100);
}

#[test]
fn nothing_is_written_once_another_program_has_upgraded_the_file() {
    let (site, client) = ours();
    site.sql("BEGIN; DROP VIEW tailrace_format; CREATE VIEW tailrace_format AS SELECT 3 AS version; COMMIT");
    for _ in 0..2 {
        let outcome = try_increment(&client, b"n");
        assert!(matches!(&outcome, Err(StoreError::Failed(why)) if why.contains("version 3")), "{outcome:?}");
    }
}

#[test]
fn a_lock_that_lasts_is_busy_for_each_group_that_it_holds_up() {
    let (site, client) = ours();
    let other = Connection::open(&site.location).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    scope(|threads| {
        let first = threads.spawn(|| try_increment(&client, b"a"));
        std::thread::sleep(std::time::Duration::from_millis(200));
        for outcome in [try_increment(&client, b"b"), first.join().unwrap()] {
            assert!(matches!(outcome, Err(StoreError::Busy(_))), "{outcome:?}");
        }
    });
    drop(other);
    try_increment(&client, b"c").unwrap();
    assert_eq!(client.everything(), [entry("c", "1")]);
}

fn bytes_on_disk(site: &Site) -> u64 {
    let size = |suffix| std::fs::metadata(format!("{}{suffix}", site.location)).map_or(0, |file| file.len());
    size("") + size("-wal")
}

fn delete(range: Range) -> Writes {
    Writes { range_deletes: vec![range], ..Writes::default() }
}

/// What is kept is written last, so that its pages have to move.
fn assert_shrinks(site: &Site, client: &Client) {
    for batch in 0..24 {
        client.write(puts((0..16).map(|n| entry([b'a', batch, n], [n; 65_000]))));
    }
    let kept: Vec<_> = (0..16).map(|n| entry([b'b', n], [n; 65_000])).collect();
    client.write(puts(kept.clone()));
    assert!(bytes_on_disk(site) > 24_000_000);
    client.write(delete(Range::new("a", "b")));
    eventually("the file to shrink", || bytes_on_disk(site) < 3_000_000);
    assert!(client.scan(&Range::new("a", "c").first(100)).unwrap() == kept);
    assert_eq!(structure_problems(site), [""; 0]);
}

fn structure_problems(site: &Site) -> Vec<String> {
    TOKIO.block_on(ReadOnly::file(site.location.as_ref()).unwrap().check_structure()).unwrap()
}

#[test]
fn freed_space_goes_back_to_the_file_system() {
    let (site, client) = ours();
    assert_shrinks(&site, &client);
}

#[test]
fn a_file_of_the_older_release_shrinks_once_it_has_been_compacted() {
    let site = Site::new(Kind::HostSqlite).unwrap();
    make_older(&site);
    let client = site.client();
    client.increment(b"n");
    store::sqlite::compact(site.location.as_ref()).unwrap();
    try_increment(&client, b"n").unwrap();
    assert_shrinks(&site, &client);
}

#[test]
fn freed_space_goes_back_under_spin() {
    let site = Site::new(Kind::SpinSqlite).unwrap();
    site.client().write(puts((0..200).map(|n| entry([b'a', n], [n; 65_000]))));
    site.client().write(put("b", "kept"));
    assert!(bytes_on_disk(&site) > 13_000_000);
    site.client().write(delete(Range::new("a", "b")));
    assert!(bytes_on_disk(&site) < 1_000_000);
    assert_eq!(site.client().everything(), [entry("b", "kept")]);
}

#[test]
fn a_damaged_page_fails_only_the_writes_that_lead_to_it() {
    let (site, client) = ours();
    let key = |n: u32| format!("key-{n:05}-{:100}", "").into_bytes();
    client.write(puts((0..2000).map(|n| entry(key(n), "1"))));
    drop(client);
    site.shut_down();
    // The first leaf of the index, which holds the lowest keys.
    let sql = "SELECT pgoffset FROM dbstat WHERE name GLOB '*autoindex*' AND pagetype = 'leaf' ORDER BY path";
    let offset: u32 = Connection::open(&site.location).unwrap().query_row(sql, [], |row| row.get(0)).unwrap();
    let file = std::fs::File::options().write(true).open(&site.location).unwrap();
    file.write_all_at(&[0xFF; 64], offset.into()).unwrap();
    drop(file);

    let client = site.client();
    let commit = |writes| client.begin(0).commit(writes);
    // Whatever shares a group with the first of each may try again. After that it is refused alone.
    for writes in [put(key(0), "2"), delete(Range::new(key(1), key(9)))] {
        assert!(matches!(commit(writes.clone()), Err(StoreError::Busy(_))));
        assert!(matches!(commit(writes), Err(StoreError::Failed(_))));
    }
    assert!(matches!(commit(put("a new key on that page", "")), Err(StoreError::Failed(_))));

    // Counts ride with other commits.
    client.count(&[(key(20), 1)]);
    let mut total = 1;
    eventually("a count to be written", || {
        try_increment(&client, &key(1999)).unwrap();
        total += 1;
        client.count(&[(key(20), 1), ("z".into(), 1)]);
        client.number(b"z") > 0
    });
    assert_eq!(client.number(&key(1999)), total);
    assert!(structure_problems(&site)[0].starts_with("SQLite finds the file damaged"));
}

#[test]
fn a_value_of_another_type_is_its_bytes_or_empty() {
    for site in [Kind::HostSqlite, Kind::SpinSqlite].into_iter().filter_map(Site::new) {
        let not_utf8 = [0xFF_u8, 0, 0xFE];
        site.client().write(puts([entry("a", not_utf8), entry("b", "2"), entry("c", "3"), entry("d", "4")]));
        site.shut_down();
        site.sql("UPDATE tailrace_entries SET value = CAST(value AS TEXT) WHERE key = CAST('a' AS BLOB)");
        site.sql("UPDATE tailrace_entries SET value = 12345 WHERE key = CAST('b' AS BLOB)");
        let (client, expected) =
            (site.client(), [entry("a", not_utf8), entry("b", ""), entry("c", "3"), entry("d", "4")]);
        assert_eq!(client.get(b"a"), Ok(Some(not_utf8.to_vec())));
        assert_eq!(client.get(b"b"), Ok(Some(Vec::new())));
        for (max_bytes, count) in [(4, 3), (u32::MAX, 4)] {
            let scan = Scan { max_bytes, ..Range::new("a", "z").first(9) };
            assert_eq!(client.scan(&scan).unwrap(), expected[..count]);
        }
    }
}

#[test]
fn a_read_only_store_changes_nothing_and_notices_what_others_change() {
    for site in [Kind::HostSqlite, Kind::HostPostgres].into_iter().filter_map(Site::new) {
        make_older(&site);
        let before = site.fingerprint();
        let reader = TOKIO.block_on(ReadOnly::open(&site.location)).unwrap();
        let read = || {
            let mut transaction = reader.begin(0);
            assert_eq!(TOKIO.block_on(transaction.get(vec!["k".into()])), Ok(vec![Some("old".into())]));
            transaction
        };
        let writes = store::Writes { deletes: vec!["k".into()], ..Default::default() };
        assert!(matches!(TOKIO.block_on(read().commit(writes)), Err(store::Error::Failed(_))));
        assert_eq!(TOKIO.block_on(read().commit(Default::default())), Ok(()));
        assert!(site.fingerprint() == before && site.version() == 1);

        let overtaken = read();
        site.sql("DELETE FROM tailrace_entries");
        assert_eq!(TOKIO.block_on(overtaken.commit(Default::default())), Err(store::Error::Conflict));
    }
}
