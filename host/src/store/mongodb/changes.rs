//! Hears what other nodes have changed. Each commit lists its keys in the head, and a change stream follows that.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, Document, bson, doc};
use tokio::time::sleep;

use super::connection::{Connection, failure, in_time};
use super::reads::DOCUMENT_OVERHEAD_BYTES;
use super::{HEAD, set_up};
use crate::limits;
use crate::store::buffer::Group;
use crate::store::grouped::Node;
use crate::store::{Error, Range, Result};

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

pub fn binary(bytes: &[u8]) -> Bson {
    Bson::Binary(Binary { subtype: BinarySubtype::Generic, bytes: bytes.to_vec() })
}

/// `[node, nonce, keys, ends of ranges]`, without the last two if they are many. The nonce is there because a write
/// that changes nothing locks nothing.
pub fn describe(node: i64, group: &Group) -> Bson {
    let nonce = RandomState::new().hash_one(()).cast_signed();
    let (keys, ends) = (group.writes.keys(), group.range_deletes.iter().flat_map(|it| [&it.start, &it.end]));
    let bytes: usize = keys.clone().chain(ends.clone()).map(|key| key.len() + DOCUMENT_OVERHEAD_BYTES).sum();
    if bytes > limits::MONGODB_ANNOUNCED_BYTES {
        return bson!([node, nonce]);
    }
    let (keys, ends) = (keys.map(|key| binary(key)).collect(), ends.map(|end| binary(end)).collect());
    Bson::Array(vec![node.into(), nonce.into(), Bson::Array(keys), Bson::Array(ends)])
}

/// The keys and ranges that `describe` has listed.
fn changed(change: &[Bson]) -> Option<Group> {
    let bytes = |item: &Bson| if let Bson::Binary(item) = item { Some(item.bytes.clone()) } else { None };
    let mut group = Group::default();
    for key in change.get(2)?.as_array()? {
        group.writes.insert(bytes(key)?, None);
    }
    for [start, end] in change.get(3)?.as_array()?.as_chunks().0 {
        group
            .range_deletes
            .push(Some(Range { start: bytes(start)?, end: bytes(end)? }).filter(|it| it.start < it.end)?);
    }
    Some(group)
}

pub async fn listen(connection: &Connection, own_name: i64, node: &Node) {
    let mut was_listening = true;
    loop {
        if let Err(error) = follow(connection, own_name, node, &mut was_listening).await
            && std::mem::take(&mut was_listening)
        {
            tracing::warn!(%error, "reconnecting");
        }
        // Until there is a change stream again, this makes watchers poll.
        sleep(RECONNECT_PAUSE).await;
        node.forget_everything();
    }
}

async fn follow(connection: &Connection, own_name: i64, node: &Node, was_listening: &mut bool) -> Result<()> {
    let head = connection.database.collection::<Document>(HEAD);
    let of_others = doc! { "$match": { "updateDescription.updatedFields.change.0": { "$ne": own_name } } };
    let mut events =
        in_time(head.watch().pipeline([of_others])).await?.map_err(failure)?.with_type::<Document>();
    set_up::ensure_current(connection).await?;
    if !std::mem::replace(was_listening, true) {
        tracing::info!("connected to MongoDB again");
    }
    node.forget_everything();
    while events.is_alive() {
        let Some(event) = in_time(events.next_if_any()).await?.map_err(failure)? else { continue };
        connection.see(event.get_timestamp("clusterTime").ok());
        let fields = event.get_document("updateDescription").and_then(|it| it.get_document("updatedFields"));
        let Some(fields) = fields.ok().filter(|fields| !fields.contains_key("version")) else {
            return set_up::ensure_current(connection).await;
        };
        match fields.get_array("change").map(|change| changed(change)) {
            Ok(Some(group)) => node.hear(&group),
            Ok(None) => node.forget_everything(),
            // A node has taken a turn.
            Err(_) => {}
        }
    }
    Err(Error::Busy("MongoDB has ended the change stream".into()))
}
