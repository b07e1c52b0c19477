//! Moves segments to the archive: it notes the object, uploads it, reads it back, and only then leaves stubs.

use super::job::{Job, Kind};
use super::keys;
use super::object::{self, Object, STORED_BYTES, State};
use crate::base::store::{Found, Intact, Range, Scan, Source, StoreError, Tx, parse_json};
use crate::base::{Env, limits, random, usage};
use crate::log::piece::Piece;
use crate::log::stub::{ObjectId, Stub};
use crate::log::{self, Head, segment};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// Pieces in one scan, and objects in the look back for where the last upload ended.
const SCAN_PIECES: u32 = 4096;
const EARLIER_OBJECTS: u32 = 16;

/// `job` is kept up to date with its place in the queue.
pub fn run(env: &Env, job: &mut Job) -> Result<(), StoreError> {
    let head =
        env.get(&log::keys::head(job.log)).intact()?.flatten().and_then(|value| Head::decode(&value).ok());
    // Only a table's stream counts towards the server itself. Where its shards roll, even a read at its tail may
    // have to seek where they closed, and that must not wait for the archive.
    let head = head.filter(|head| head.owner != usage::SERVER || env.settings.shard_roll_secs.is_none());
    let Some(head) = head else { return env.transact(|tx| job.take(tx)).map(drop) };
    let (segments, rest) = gather(env, job, &head)?;
    let mut next = rest.map(|from| Job {
        due_ms: env.now_ms(),
        kind: Kind::MoveOn,
        records: from..job.records.end,
        ..*job
    });

    let bytes: usize = segments.iter().map(|segment| segment.value.len()).sum();
    let idle_at_ms = head.last_append_ms.saturating_add(DAY_MS);
    let may_grow = next.is_none() && env.now_ms() < idle_at_ms;
    let mut uploaded = None;
    if bytes >= if may_grow { limits::ARCHIVE_MIN_BYTES } else { limits::ARCHIVE_IDLE_MIN_BYTES } {
        let Some(upload) = upload(env, job, &segments)? else { return Ok(()) };
        uploaded = Some(upload);
    } else if may_grow && bytes >= limits::ARCHIVE_IDLE_MIN_BYTES {
        next = Some(Job { due_ms: idle_at_ms.next_multiple_of(DAY_MS), kind: Kind::Move, ..job.clone() });
    }
    env.transact(|tx| {
        job.take(tx)?;
        next.as_ref().map_or(Ok(()), |next| next.add(tx))?;
        uploaded.as_ref().map_or(Ok(()), |upload| upload.leave_stubs(tx, &segments))
    })
}

/// An object's worth of the job's segments, and where the rest of them start.
fn gather(env: &Env, job: &Job, head: &Head) -> Result<(Vec<Piece>, Option<u64>), StoreError> {
    let mut from = job.records.start;
    if job.kind == Kind::Move {
        let earlier = keys::objects(job.log).range().before(&keys::objects(job.log).number(from));
        let earlier = env.scan(&Scan { reverse: true, ..earlier.first(EARLIER_OBJECTS) })?.entries;
        let is_stored =
            |value: &Vec<u8>| parse_json::<Object>(value).is_ok_and(|object| object.state == State::Stored);
        let last = earlier.iter().find(|entry| entry.value.as_ref().is_ok_and(is_stored));
        from = last.and_then(|entry| keys::object_id(&entry.key)).map_or(0, |id| id.last_seq_num + 1);
    }
    let range = Range::new(log::keys::chunk(job.log, from), log::keys::chunk(job.log, job.records.end));
    let page =
        env.scan(&Scan { max_bytes: limits::ARCHIVE_OBJECT_BYTES as u32, ..range.first(SCAN_PIECES) })?;
    let last =
        page.entries.last().filter(|_| !page.is_last).and_then(|last| log::keys::last_seq_num(&last.key));

    // What is damaged stays, and so does what is about to be freed.
    let soon_ms = env.now_ms() + u64::from(env.settings.archive_after_secs) * 1000;
    let worth_moving = |Found { key, value }| {
        Piece::decode(&key, value.ok()?).filter(|Piece { summary, value, .. }| {
            segment::is_segment(value)
                && !segment::is_stub(value)
                && summary.last.seq_num >= head.trim_point
                && summary.expires_at_ms > soon_ms
        })
    };
    Ok((
        page.entries.into_iter().filter_map(worth_moving).collect(),
        last.map(|last| last.max(from).saturating_add(1)),
    ))
}

struct Upload {
    id: ObjectId,
    object: Object,
    /// One for each segment.
    stubs: Vec<Vec<u8>>,
    /// It deletes the object, unless the upload comes to its end.
    undo: Job,
}

/// Returns `None` if another node has taken the job.
fn upload(env: &Env, job: &mut Job, segments: &[Piece]) -> Result<Option<Upload>, StoreError> {
    let (Some(first), Some(last)) = (segments.first(), segments.last()) else { return Ok(None) };
    let (archive, owner) = object::reach(env)?;
    let id = ObjectId {
        log: job.log,
        last_seq_num: last.summary.last.seq_num,
        nonce: u64::from_be_bytes(random::bytes()?),
    };
    let (mut bytes, mut stubs) = (Vec::new(), Vec::new());
    for segment in segments {
        stubs.push(Stub::encode(&segment.value, id, bytes.len() as u64)?);
        bytes.extend(&segment.value);
    }
    let (until_ms, first_seq_num) = (env.now_ms() + limits::ARCHIVE_UPLOAD_MS, first.first_seq_num());
    let object = Object {
        first_seq_num,
        bytes: bytes.len() as u64,
        owner: owner.into(),
        state: State::Uploading { until_ms },
    };
    let undo = Job {
        due_ms: until_ms,
        kind: Kind::Collect,
        log: job.log,
        records: first_seq_num..last.summary.end(),
    };
    let claimed = env.transact(|tx| {
        let claimed = job.put_off(tx, limits::ARCHIVE_UPLOAD_MS)?;
        if claimed.is_some() {
            undo.add(tx)?;
            tx.put_json(keys::object(id), &object)?;
        }
        Ok::<_, StoreError>(claimed)
    })?;
    let Some(claimed) = claimed else { return Ok(None) };
    *job = claimed;

    archive.write(&id.name(), bytes)?;
    let stored = archive.read(&id.name(), 0..object.bytes, Source::Origin, None)?.unwrap_or_default();
    let rest = segments.iter().try_fold(&stored[..], |rest, segment| rest.strip_prefix(&segment.value[..]));
    if rest.is_none() {
        return Err(StoreError::Failed(format!("the archive did not keep {} as it was sent", id.name())));
    }
    Ok(Some(Upload { id, object, stubs, undo }))
}

impl Upload {
    fn leave_stubs(&self, tx: &mut Tx, segments: &[Piece]) -> Result<(), StoreError> {
        // If it has been given up, the object may be gone already.
        if tx.get_json(&keys::object(self.id)).intact()?.flatten().as_ref() != Some(&self.object) {
            return Ok(());
        }
        let places: Vec<_> = segments
            .iter()
            .map(|segment| log::keys::chunk(self.id.log, segment.summary.last.seq_num))
            .collect();
        tx.prefetch(&places.iter().map(|key| &**key).collect::<Vec<_>>())?;
        let (mut stubs, mut is_overtaken) = (Vec::new(), false);
        for ((place, segment), stub) in places.into_iter().zip(segments).zip(&self.stubs) {
            // It may have been freed, merged or moved meanwhile.
            match tx.get(&place).intact()?.flatten() {
                Some(value) if value == segment.value => stubs.push((place, stub.clone())),
                Some(value) => is_overtaken |= segment::is_stub(&value),
                None => {}
            }
        }
        self.undo.take(tx)?;
        let now = Job { due_ms: tx.now_ms(), ..self.undo.clone() };
        if is_overtaken {
            // The archive would hold those segments twice. The rest get an object of their own.
            stubs.clear();
            Job { kind: Kind::MoveOn, ..now.clone() }.add(tx)?;
        }
        if stubs.is_empty() {
            now.add(tx)?;
        }
        stubs.into_iter().for_each(|(place, stub)| tx.put(place, stub));
        tx.usage.add_total(usage::SERVER, STORED_BYTES, self.object.bytes as i64);
        tx.put_json(keys::object(self.id), &Object { state: State::Stored, ..self.object.clone() })
    }
}
