//! What `wit/store.wit` promises, case by case. `main.rs` runs each on every store.

use std::sync::Barrier;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use handler::store::{Entry, Range, Scan, StoreError, Writes};

use crate::site::{PATIENCE, Site, entry, eventually, number, put, puts};

/// Long enough for another thread to have got going, on most runs. No case fails if it has not.
const A_MOMENT: Duration = Duration::from_millis(100);

fn delete(key: &[u8]) -> Writes {
    Writes { deletes: vec![key.into()], ..Writes::default() }
}

fn delete_range(start: &[u8], end: &[u8]) -> Writes {
    Writes { range_deletes: vec![Range::new(start, end)], ..Writes::default() }
}

pub fn values_come_back_in_the_order_asked(site: &Site) {
    let (writer, reader) = (site.client(), site.client());
    writer.write(puts([entry("a", "old"), entry("empty", ""), entry([0], [0, 0xFF])]));
    writer.write(put("a", "new"));
    let keys: [&[u8]; _] = [b"empty", b"absent", b"a", &[0], b"a"];
    let values =
        [Some(&b""[..]), None, Some(b"new"), Some(&[0, 0xFF]), Some(b"new")].map(|v| v.map(Vec::from));
    assert_eq!(reader.get_many(&keys).unwrap(), values);
    assert_eq!(reader.begin(0).get_many(&keys).unwrap(), values);
    assert!(reader.get_many(&[]).unwrap().is_empty());
    reader.begin(0).commit(Writes::default()).unwrap();
}

pub fn the_largest_key_and_value_are_kept(site: &Site) {
    // Random bytes, since an index may make a repetitive key fit by compressing it.
    let mut random = fastrand::Rng::with_seed(1);
    let (mut key, mut value) = (vec![0; 2400], vec![0; 8 << 20]);
    random.fill(&mut key);
    random.fill(&mut value);
    site.client().write(put(&key, &value));
    let client = site.client();
    assert!(client.everything() == [entry(&key, &value)]);
    client.transact(|tx| {
        assert!(tx.get_many(&[&key])?[0].as_ref() == Some(&value));
        Ok(delete(&key))
    });
    assert_eq!(client.everything().len(), 0);
}

pub fn scans_follow_byte_order_and_stop_at_their_limits(site: &Site) {
    let keys: [&[u8]; _] = [&[0], &[0, 0], &[1], b"A", b"a", b"a\0", b"ab", &[0x7F], &[0x80], &[0xFF, 0xFF]];
    let entries: Vec<_> = keys.iter().enumerate().map(|(n, key)| entry(key, vec![7; n % 4])).collect();
    let client = site.client();
    client.write(puts(entries.iter().rev().cloned()));
    let ranges: [(&[u8], &[u8]); _] =
        [(&[], &[0xFF; 3]), (&[0, 0], b"ab"), (b"a", b"a\0"), (b"b", b"c"), (b"a", b"a"), (&[0x80], b"A")];
    let limits =
        [(1, 1), (1, u32::MAX), (3, u32::MAX), (u32::MAX, u32::MAX), (99, 1), (99, 3), (99, 4), (3, 99)];
    for (start, end) in ranges {
        for (max_entries, max_bytes) in limits {
            for reverse in [false, true] {
                let scan = Scan { range: Range::new(start, end), reverse, max_entries, max_bytes };
                assert_eq!(client.scan(&scan).unwrap(), expected(&entries, &scan), "{scan:?}");
            }
        }
    }
}

fn expected(sorted: &[Entry], scan: &Scan) -> Vec<Entry> {
    let mut entries: Vec<_> =
        sorted.iter().filter(|entry| scan.range.contains(&entry.key)).cloned().collect();
    if scan.reverse {
        entries.reverse();
    }
    let bytes = |count: usize| entries[..count].iter().map(|entry| entry.value.len()).sum::<usize>();
    let filled = (1..entries.len()).find(|count| bytes(*count) >= scan.max_bytes as usize);
    entries.truncate(filled.unwrap_or(usize::MAX).min(scan.max_entries as usize));
    entries
}

pub fn ranges_are_deleted_before_the_other_writes(site: &Site) {
    let client = site.client();
    client.write(puts(["a", "b", "c", "d", "e", "f"].map(|key| entry(key, "old"))));
    client.write(Writes {
        range_deletes: vec![Range::new("b", "e"), Range::new("z", "a"), Range::new("a", "a")],
        deletes: vec!["f".into(), "absent".into()],
        puts: vec![entry("c", "new")],
    });
    assert_eq!(site.client().everything(), [entry("a", "old"), entry("c", "new"), entry("e", "old")]);
}

pub fn a_commit_may_touch_thousands_of_keys(site: &Site) {
    let entries: Vec<_> = (0..3000u32).map(|n| entry(n.to_be_bytes(), n.to_string())).collect();
    let keys: Vec<&[u8]> = entries.iter().map(|entry| &entry.key[..]).collect();
    let client = site.client();
    client.write(puts(entries.clone()));
    client.transact(|tx| {
        assert!(tx.get_many(&keys)?.iter().map(number).eq(0..3000));
        Ok(Writes { deletes: crate::host::owned(&keys[1..]), ..Writes::default() })
    });
    assert_eq!(client.everything(), entries[..1]);
}

pub fn a_dropped_transaction_changes_nothing(site: &Site) {
    let (first, second) = (site.client(), site.client());
    let mut abandoned = first.begin(5);
    abandoned.get_many(&[b"k"]).unwrap();
    drop(abandoned);
    second.begin(0).commit(put("k", "1")).unwrap();
    assert_eq!(first.everything(), [entry("k", "1")]);
}

pub fn a_commit_needs_all_that_it_read_to_be_unchanged(site: &Site) {
    // The rivals are on the other node and on the same one, where there are two.
    let (client, rivals) = (site.client(), [site.client(), site.client()]);
    let cases = [
        ("changed", put("k", "1"), put("k", "2")),
        ("created", delete(b"k"), put("k", "2")),
        ("created empty", delete(b"k"), put("k", "")),
        ("deleted", put("k", "1"), delete(b"k")),
        ("deleted with a range", put("k", "1"), delete_range(b"j", b"l")),
    ];
    for (name, before, change) in cases {
        for (rival, writes) in rivals.iter().flat_map(|r| [(r, put("result", "")), (r, Writes::default())]) {
            client.write(Writes { range_deletes: vec![Range::new("a", "z")], ..before.clone() });
            let mut transaction = client.begin(0);
            transaction.get_many(&[b"other"]).unwrap();
            transaction.get_many(&[b"k"]).unwrap();
            scope(|threads| {
                let rival = threads.spawn(|| rival.write(change.clone()));
                if site.locks() {
                    sleep(A_MOMENT / 5);
                    assert!(!rival.is_finished(), "{name}");
                    assert_eq!(transaction.commit(writes), Ok(()), "{name}");
                } else {
                    rival.join().unwrap();
                    assert_eq!(transaction.commit(writes), Err(StoreError::Conflict), "{name}");
                    assert_eq!(client.get(b"result"), Ok(None), "{name}");
                }
            });
        }
    }
}

pub fn concurrent_transfers_lose_nothing_and_never_deadlock(site: &Site) {
    const TRANSFERS: usize = 40;
    let accounts: [&[u8]; _] = [b"a", b"b", b"c", b"d"];
    // Neighbours name the same two keys in opposite orders.
    let routes = [(0, 1, 1), (1, 0, 2), (2, 3, 4), (3, 2, 8), (0, 3, 16), (2, 1, 32)];
    scope(|threads| {
        for (from, to, amount) in routes {
            threads.spawn(move || {
                let (client, keys) = (site.client(), [accounts[from], accounts[to]]);
                for _ in 0..TRANSFERS {
                    client.transact(|tx| {
                        let balances = tx.get_many(&keys)?;
                        let moved =
                            |n: usize, by: i64| entry(keys[n], (number(&balances[n]) + by).to_string());
                        Ok(puts([moved(0, -amount), moved(1, amount)]))
                    });
                }
            });
        }
        let auditor = site.client();
        for _ in 0..TRANSFERS {
            let scanned = auditor.everything().into_iter().map(|entry| number(&Some(entry.value)));
            assert_eq!(scanned.sum::<i64>(), 0, "a scan is of one moment");
            let mut total = 0;
            auditor.transact(|tx| {
                total = tx
                    .get_many(&accounts[..2])?
                    .iter()
                    .chain(&tx.get_many(&accounts[2..])?)
                    .map(number)
                    .sum();
                Ok(Writes::default())
            });
            assert_eq!(total, 0, "the reads of a commit are of one moment");
        }
    });
    let client = site.client();
    assert_eq!(accounts.map(|key| client.number(key)), [-15, 31, -28, 12].map(|net| net * TRANSFERS as i64));
}

/// The database is new, so they also race to set it up.
pub fn one_of_many_creators_of_a_key_wins(site: &Site) {
    const KEYS: u8 = 10;
    let start = Barrier::new(6);
    scope(|threads| {
        for creator in 0..6 {
            let start = &start;
            threads.spawn(move || {
                let client = site.client();
                start.wait();
                for key in 0..KEYS {
                    client.transact(|tx| match tx.get_many(&[&[b'k', key]])?[0] {
                        None => Ok(puts([entry([b'k', key], [creator]), entry([b'w', key, creator], "")])),
                        Some(_) => Ok(Writes::default()),
                    });
                }
            });
        }
    });
    let entries = site.client().everything();
    let (keys, winners) = entries.split_at(KEYS.into());
    assert_eq!(winners, keys.iter().map(|k| entry([b'w', k.key[1], k.value[0]], "")).collect::<Vec<_>>());
}

pub fn a_watch_returns_a_change_made_before_or_during_it(site: &Site) {
    let (watcher, writers) = (site.client(), [site.client(), site.client()]);
    let timeout_ms = PATIENCE.as_millis() as u32;
    for (writer, key) in writers.iter().flat_map(|writer| [(writer, &b"k"[..]), (writer, &[b'k'; 300])]) {
        let changes = [
            (put(key, ""), Some(vec![])),
            (delete(key), None),
            (put(key, [1]), Some(vec![1])),
            (delete_range(b"j", b"l"), None),
        ];
        let mut seen = None;
        for (change, value) in changes {
            let started = Instant::now();
            scope(|threads| {
                let watching = threads.spawn(|| watcher.watch(key, seen.as_deref(), timeout_ms));
                sleep(A_MOMENT / 5);
                writer.write(change);
                assert_eq!(watching.join().unwrap().as_ref(), Ok(&value));
            });
            assert_eq!(watcher.watch(key, seen.as_deref(), timeout_ms).as_ref(), Ok(&value));
            assert!(started.elapsed() < PATIENCE, "only the timeout ended the watch");
            seen = value;
        }
    }
}

pub fn a_watch_times_out_with_what_was_seen(site: &Site) {
    let (watcher, writer) = (site.client(), site.client());
    writer.write(put("k", "same"));
    scope(|threads| {
        threads.spawn(|| writer.write(puts([entry("k", "same"), entry("other", "")])));
        let started = Instant::now();
        assert_eq!(watcher.watch(b"k", Some(b"same"), A_MOMENT.as_millis() as u32), Ok(Some("same".into())));
        assert!(started.elapsed() >= A_MOMENT);
    });
}

pub fn counts_add_up(site: &Site) {
    let (first, second) = (site.client(), site.client());
    first.write(puts([entry("copied", "40"), entry("full", i64::MAX.to_string())]));
    first.count(&[("a".into(), 5), ("b".into(), -3), ("a".into(), 1 << 40), ("full".into(), 1)]);
    let mut open = second.begin(0);
    open.get_many(&[b"k"]).unwrap();
    second.count(&[("a".into(), 2), ("copied".into(), 2)]);
    drop(open);
    let totals = [("a", (1 << 40) + 7), ("b", -3), ("copied", 42), ("full", i64::MAX)];
    eventually("the counts", || {
        first.everything() == totals.map(|(key, total)| entry(key, total.to_string()))
    });
}
