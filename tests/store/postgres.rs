//! What is particular to our host on PostgreSQL: several nodes, grouping and lost connections.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, spawn};

use handler::store::StoreError;
use tailrace::store::{self, Entry, Writes};
use tailrace_test_postgres::Postgres;

use crate::host::HostStore;
use crate::site::{Client, Kind, PATIENCE, Site, entry, eventually, put};

pub const LISTENERS: &str = "SELECT count(*) FROM pg_locks JOIN pg_database ON database = oid
    WHERE datname = current_database() AND (locktype, classid, objid) = ('advisory', 1953264128, 2)";

pub fn node(url: &str) -> Client {
    Client(Arc::new(HostStore::open(url).unwrap()))
}

#[test]
fn nodes_that_start_at_once_set_the_database_up_once() {
    let Some(site) = Site::new(Kind::HostPostgres) else { return };
    scope(|threads| (0..8).for_each(|_| _ = threads.spawn(|| node(&site.location).increment(b"n"))));
    assert_eq!(site.client().number(b"n"), 8);
}

#[test]
fn commits_on_one_key_build_on_each_other_and_are_written_together() {
    let Some(site) = Site::new(Kind::HostPostgres) else { return };
    // On one thread, the writer cannot run until this task waits.
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let store = store::open(&site.location).await.unwrap();
        store.begin(0).get(vec!["head".into()]).await.unwrap();
        let mut commits = Vec::new();
        for n in 0..50u8 {
            let mut transaction = store.begin(0);
            let head = transaction.get(vec!["head".into()]).await.unwrap();
            assert_eq!(head, [n.checked_sub(1).map(|last| vec![last])]);
            let puts =
                vec![Entry { key: "head".into(), value: vec![n] }, Entry { key: vec![n], value: vec![] }];
            let mut commit = transaction.commit(Writes { puts, ..Writes::default() });
            let submit = std::future::poll_fn(|context| commit.as_mut().poll(context).is_pending().into());
            assert!(submit.await);
            commits.push(commit);
        }
        for commit in commits {
            commit.await.unwrap();
        }
    });
    assert_eq!(site.sql("SELECT count(*), count(DISTINCT xmin::text) FROM tailrace_entries"), "51|1");
}

#[test]
fn two_nodes_and_spin_share_a_hot_key() {
    let Some(site) = Site::new(Kind::SpinPostgres) else { return };
    let nodes = [node(&site.location), node(&site.location)];
    let clients = [&nodes[0], &nodes[1], &nodes[0], &nodes[1], &site.client(), &site.client()];
    scope(|threads| clients.map(|client| _ = threads.spawn(|| (0..50).for_each(|_| client.increment(b"n")))));
    assert_eq!(nodes[0].number(b"n"), 300);
}

#[test]
fn both_hosts_retry_a_write_after_the_same_errors() {
    for site in [Kind::HostPostgres, Kind::SpinPostgres].into_iter().filter_map(Site::new) {
        let client = site.client();
        client.write(put("k", "kept"));
        site.sql(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE USING ERRCODE = encode(NEW.value, 'escape'); END $$;
            CREATE TRIGGER refuse BEFORE INSERT ON tailrace_entries FOR EACH ROW EXECUTE FUNCTION refuse()",
        );
        for sqlstate in ["40P01", "53100", "53200", "55P03", "57014", "25006"] {
            let outcome = client.begin(0).commit(put("k", sqlstate));
            assert!(matches!(outcome, Err(StoreError::Busy(_))), "{sqlstate}: {outcome:?}");
        }
        // The first two leave it open whether the write was applied, and the others will not pass.
        for sqlstate in ["08P01", "40003", "42501", "55000", "ZZ999"] {
            let outcome = client.begin(0).commit(put("k", sqlstate));
            assert!(matches!(outcome, Err(StoreError::Failed(_))), "{sqlstate}: {outcome:?}");
        }
        assert_eq!(client.everything(), [entry("k", "kept")]);
    }
}

/// Passes bytes on until it has passed `MARK` to the server. Then it cuts the line in place of the answer.
fn cutting_proxy(port: u16) -> u16 {
    fn pump(mut from: TcpStream, mut to: TcpStream, passes: impl Fn(&[u8]) -> bool) {
        let mut buffer = [0; 16384];
        while let Ok(size @ 1..) = from.read(&mut buffer)
            && passes(&buffer[..size])
            && to.write_all(&buffer[..size]).is_ok()
        {}
        _ = to.shutdown(Shutdown::Both);
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_port = listener.local_addr().unwrap().port();
    spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            let (answers, back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            let marked = Arc::new(AtomicBool::new(false));
            let is_marked = marked.clone();
            spawn(move || pump(answers, back, |_| !is_marked.load(Ordering::SeqCst)));
            spawn(move || {
                pump(client, server, |bytes| {
                    marked.fetch_or(bytes.windows(MARK.len()).any(|window| window == MARK), Ordering::SeqCst);
                    true
                });
            });
        }
    });
    proxy_port
}

const MARK: &[u8] = b"lose the answer to this";

#[test]
fn a_lost_answer_is_an_unknown_outcome_and_is_not_sent_again() {
    let Some(site) = Site::new(Kind::HostPostgres) else { return };
    let port: u16 = site.sql("SHOW port").parse().unwrap();
    let client = node(&site.location.replace(&format!(":{port}/"), &format!(":{}/", cutting_proxy(port))));
    let mut transaction = client.begin(0);
    assert_eq!(transaction.get_many(&[b"n"]).unwrap(), [None]);
    // Sent again, this would meet its own write and end in a conflict, and its work would be done twice.
    let outcome = transaction.commit(crate::site::puts([entry("n", "1"), entry("mark", MARK)]));
    assert!(
        matches!(&outcome, Err(StoreError::Failed(why)) if why.contains("may or may not")),
        "{outcome:?}"
    );
    eventually("the write to show", || client.number(b"n") == 1);
    client.increment(b"n");
    assert_eq!(client.number(b"n"), 2);
}

#[test]
fn nodes_are_busy_while_the_database_is_down_and_then_carry_on() {
    let Some(postgres) = Postgres::start() else { return };
    let url = postgres.new_database();
    let (writer, follower) = (node(&url), node(&url));
    writer.increment(b"n");
    postgres.crash();
    assert!(matches!(writer.get(b"n"), Err(StoreError::Busy(_))));
    // The first may go out on the connection that has just been lost.
    _ = writer.begin(0).commit(put("lost", ""));
    assert!(matches!(writer.begin(0).commit(put("refused", "")), Err(StoreError::Busy(_))));

    postgres.restart();
    eventually("both nodes to listen", || postgres.sql(&url, LISTENERS) == "2");
    assert_eq!(follower.everything(), [entry("n", "1")]);
    scope(|threads| {
        let watching = threads.spawn(|| follower.watch(b"n", Some(b"1"), PATIENCE.as_millis() as u32));
        writer.increment(b"n");
        assert_eq!(watching.join().unwrap(), Ok(Some("2".into())));
    });
}
