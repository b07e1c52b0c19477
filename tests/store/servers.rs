//! What MongoDB and Cassandra must both do beyond the contract, where their limits differ from the store's.

use std::sync::Barrier;
use std::thread::scope;

use handler::store::{Range, Scan, StoreError, Writes};

use crate::host::TOKIO;
use crate::site::{Site, entry, number, put, puts};

/// More than either database takes in one message.
pub fn one_commit_and_one_read_may_be_large(site: &Site) {
    let entries: Vec<_> = (0..5).map(|n| entry([n], vec![n; (7 << 20) * usize::from(n != 3)])).collect();
    site.client().write(puts(entries.clone()));
    site.shut_down();
    let client = site.client();
    assert!(client.everything() == entries);
    let backwards = Scan { range: Range::new([0], [9]), reverse: true, max_entries: 9, max_bytes: 15 << 20 };
    assert!(client.scan(&backwards).unwrap().iter().eq(entries[1..].iter().rev()));
    let keys: [&[u8]; _] = [&[4], &[0], &[1], &[1, 1], &[2], &[3]];
    let stored =
        keys.map(|key| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.clone()));
    client.transact(|tx| {
        assert!(tx.get_many(&keys)? == stored);
        Ok(put("read", ""))
    });
}

pub fn what_is_too_large_is_refused_alone(site: &Site) {
    let client = site.client();
    for writes in [put([7; 2601], ""), put("k", vec![0; (8 << 20) + 1])] {
        let outcome = client.begin(0).commit(writes);
        assert!(matches!(&outcome, Err(StoreError::Failed(why)) if why.contains("longer")), "{outcome:?}");
    }
    client.write(put("k", "v"));
    assert_eq!(client.everything(), [entry("k", "v")]);
}

/// Snapshot isolation alone would let both through, as they write different keys.
pub fn of_two_that_each_read_what_the_other_writes_only_one_commits(site: &Site) {
    let (clients, have_read) = ([site.client(), site.client()], Barrier::new(2));
    for round in 0..30 {
        let keys = [[round, 0], [round, 1]];
        scope(|threads| {
            for (client, own) in clients.iter().zip(keys) {
                let have_read = &have_read;
                threads.spawn(move || {
                    let mut is_first = true;
                    client.transact(|tx| {
                        let taken: i64 = tx.get_many(&[&keys[0], &keys[1]])?.iter().map(number).sum();
                        if std::mem::take(&mut is_first) {
                            have_read.wait();
                        }
                        Ok(if taken == 0 { put(own, "1") } else { Writes::default() })
                    });
                });
            }
        });
        assert_eq!(keys.iter().map(|key| clients[0].number(key)).sum::<i64>(), 1, "round {round}");
    }
}

pub fn nodes_share_an_identity_that_a_copy_lacks(site: &Site) {
    let identity = |site: &Site| {
        TOKIO.block_on(async {
            let store = tailrace::store::open(&site.location).await.unwrap();
            let identity = store.identity().await.unwrap();
            store.close().await;
            identity
        })
    };
    let (original, copy) = (identity(site), site.another());
    TOKIO.block_on(tailrace::copy::run(&site.location, &copy.location)).unwrap();
    assert_eq!(identity(site), original);
    assert_ne!(identity(&copy), original);
}
