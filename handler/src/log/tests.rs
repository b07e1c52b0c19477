//! The log against a plain list of records.

use std::ops::ControlFlow;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::app::sweep;
use crate::app::testing::Native;
use crate::base::keyspace::Space;
use crate::base::store::Store;

#[derive(Clone, Debug)]
enum Step {
    Append { records: Vec<(u64, usize)>, retention: Retention },
    Trim(u64),
    Advance(u64),
    Sweep,
}

fn step() -> impl Strategy<Value = Step> {
    let size = prop_oneof![8 => 0..600usize, 1 => 30_000..70_000usize];
    let retention = prop_oneof![6 => (1..40u64).prop_map(Retention::AgeSecs), 4 => Just(Retention::AgeSecs(4000)), 1 => Just(Retention::Forever)];
    prop_oneof![
        6 => (vec((0..60u64, size), 1..6), retention).prop_map(|(records, retention)| Step::Append { records, retention }),
        1 => (0..40u64).prop_map(Step::Trim),
        2 => prop_oneof![3 => 0..15_000u64, 1 => 0..300_000u64].prop_map(Step::Advance),
        2 => Just(Step::Sweep),
    ]
}

fn create(server: &Native) -> LogId {
    server.commit(|tx| {
        let writer = Writer::create(tx, 0).unwrap();
        let id = writer.id();
        writer.save(tx).unwrap();
        id
    })
}

fn append(server: &Native, id: LogId, records: &[(u64, usize)], retention: Retention) -> Vec<Position> {
    server.commit(|tx| {
        let mut writer = Writer::open(tx, id).unwrap().unwrap();
        let positions = records.iter().map(|&(timestamp, size)| {
            let write = |out: &mut Vec<u8>| out.extend(vec![7; size]);
            writer.append(tx, timestamp, retention, size as u32 + 8, write).unwrap()
        });
        let positions = positions.collect();
        writer.save(tx).unwrap();
        positions
    })
}

fn read(reader: &Reader, from: u64, now_ms: u64) -> Result<Vec<(Position, usize)>, ReadError> {
    let mut seen = Vec::new();
    reader.read(from, now_ms, Want { records: 2, metered_bytes: 500 }, |record| {
        seen.push((Position { seq_num: record.seq_num, timestamp: record.timestamp }, record.payload.len()));
        Ok::<_, ReadError>(ControlFlow::Continue(()))
    })?;
    Ok(seen)
}

fn stored_entries(server: &Native) -> usize {
    let count = |space: Space| server.store.scan(&space.key().range().first(u32::MAX)).unwrap().len();
    count(Space::Chunk) + count(Space::TimeIndex)
}

proptest! {
    #[test]
    fn reads_and_seeks_agree_with_a_list(steps in vec(step(), 1..30), from in 0..50u64, time in 0..70u64) {
        let server = Native::default();
        let (env, id) = (server.env(), create(&server));
        let mut model: Vec<(Position, usize, u64)> = Vec::new();
        for step in steps {
            match step {
                Step::Append { records, retention } => {
                    let expiry = reclaim::expiry(env.now_ms(), retention).0;
                    for (at, (timestamp, size)) in append(&server, id, &records, retention).into_iter().zip(records) {
                        let floor = model.last().map_or(0, |last| last.0.timestamp);
                        prop_assert_eq!(at, Position { seq_num: model.len() as u64, timestamp: timestamp.max(floor) });
                        model.push((at, size, expiry));
                    }
                }
                Step::Trim(seq_num) => {
                    server.commit(|tx| {
                        let mut writer = Writer::open(tx, id).unwrap().unwrap();
                        writer.trim(tx, seq_num);
                        writer.save(tx).unwrap();
                    });
                    model.iter_mut().take(seq_num as usize).for_each(|record| record.2 = 0);
                }
                Step::Advance(ms) => server.clock.advance(ms),
                Step::Sweep => prop_assert!(!sweep::run(&env).unwrap()),
            }
            let (reader, now_ms) = (Reader::open(&env, id).unwrap(), env.now_ms());
            let live = |keep: &dyn Fn(Position) -> bool| -> Vec<_> {
                model.iter().filter(|r| r.2 > now_ms && keep(r.0)).map(|r| (r.0, r.1)).collect()
            };
            let expected = live(&|at| at.seq_num >= from);
            prop_assert_eq!(reader.first_retained(from, now_ms), Ok(expected.first().map(|r| r.0.seq_num)));
            prop_assert_eq!(read(&reader, from, now_ms), Ok(expected));
            prop_assert_eq!(read(&reader, reader.seek(time).unwrap(), now_ms), Ok(live(&|at| at.timestamp >= time)));
        }
        if model.iter().all(|record| record.2 != u64::MAX) {
            server.clock.advance(5_000_000);
            sweep::run(&env).unwrap();
            prop_assert_eq!((Reader::open(&env, id).unwrap().head().stored_bytes(), stored_entries(&server)), (0, 0));
        }
    }
}

#[test]
fn records_behind_older_ones_that_are_kept_forever_are_still_freed() {
    let server = Native::default();
    let (env, id) = (server.env(), create(&server));
    append(&server, id, &[(0, 92)], Retention::Forever);
    append(&server, id, &[(0, 70_000); 300], Retention::AgeSecs(5));
    server.clock.advance(10_000);
    sweep::run(&env).unwrap();
    assert_eq!(Reader::open(&env, id).unwrap().head().stored_bytes(), 100);
    assert_eq!(stored_entries(&server), 2);
}

#[test]
fn a_small_append_is_always_in_the_head() {
    let server = Native::default();
    let (env, id) = (server.env(), create(&server));
    for _ in 0..20 {
        let first = append(&server, id, &[(0, 100), (0, 200)], Retention::Forever)[0];
        let reader = Reader::open(&env, id).unwrap();
        assert!(reader.head().open_seq_num() <= first.seq_num);
        assert!(reader.head().open_chunk.len() <= crate::base::limits::OPEN_CHUNK_BYTES);
    }
    assert_eq!(read(&Reader::open(&env, id).unwrap(), 0, env.now_ms()).unwrap().len(), 40);
}

#[test]
fn a_deleted_log_is_freed_and_a_reader_is_told() {
    for size in [2_000, 70_000] {
        let server = Native::default();
        let (env, id) = (server.env(), create(&server));
        append(&server, id, &[(0, size); 3], Retention::Forever);
        let reader = Reader::open(&env, id).unwrap();
        server.commit(|tx| Writer::open(tx, id).unwrap().unwrap().delete(tx));
        sweep::run(&env).unwrap();
        assert_eq!(stored_entries(&server), 0);
        assert_eq!(read(&reader, 0, env.now_ms()), Err(ReadError::Deleted));
    }
}

#[test]
fn a_task_for_the_middle_of_a_deleted_log_leaves_its_readers_no_gap() {
    let server = Native::default();
    let (env, id) = (server.env(), create(&server));
    append(&server, id, &[(0, 70_000); 4], Retention::Forever);
    let reader = Reader::open(&env, id).unwrap();
    server.commit(|tx| Writer::open(tx, id).unwrap().unwrap().delete(tx));
    let subject = [id.0, 0, 2].map(u64::to_be_bytes);
    server.commit(|tx| _ = reclaim::reclaim(&env, tx, subject.as_flattened()).unwrap());
    assert_eq!(read(&reader, 0, env.now_ms()).map(|records| records.len()), Ok(4));
}

#[test]
fn a_reader_stops_at_its_own_tail_when_later_writes_seal_the_open_chunk() {
    let server = Native::default();
    let (env, id) = (server.env(), create(&server));
    append(&server, id, &[(1, 2_000)], Retention::Forever);
    append(&server, id, &[(5, 1)], Retention::Forever);
    let reader = Reader::open(&env, id).unwrap();
    append(&server, id, &[(9, 2_000)], Retention::Forever);
    assert_eq!([reader.seek(2), reader.seek(6)], [Ok(1), Ok(2)]);
    assert_eq!(read(&reader, 0, env.now_ms()).unwrap().len(), 2);
}
