//! Keeps a mapping's lanes in step with the lineage. A shard's heirs get lanes only once all of its own have ended.

use std::collections::BTreeMap;

use super::ticket::Ticket;
use crate::api::lambda::stored::mapping::Mapping;
use crate::api::lambda::stored::progress::Lane;
use crate::catalog::changes::{ChangeStream, Lineage, Shard, ShardId};
use crate::log::ReadError;

pub struct Lanes<'a> {
    pub mapping: &'a Mapping,
    pub stream: &'a ChangeStream,
    pub lineage: Lineage<'a>,
}

/// A shard that has lanes, and the number that they stop at for now, if any.
pub type Reading = (Shard, Option<u64>);

impl Lanes<'_> {
    pub fn first(&self) -> Result<Vec<Lane>, ReadError> {
        Ok(self.lineage.oldest()?.iter().flat_map(|shard| self.open(shard, 0)).collect())
    }

    fn open(&self, shard: &Shard, next: u64) -> impl Iterator<Item = Lane> + use<> {
        let mut starts = self.stream.logs.iter().zip(&self.mapping.source.starts);
        let start = starts.find(|(log, _)| **log == shard.log).map_or(0, |(_, start)| *start);
        Lane::all(shard.id, shard.part, self.mapping.rules.parallelization, next.max(start))
    }

    /// Replaces the lanes that have ended. Gives the shards of those that stay, and whether any were replaced.
    pub fn regroup(
        &self,
        lanes: &mut Vec<Lane>,
        pending: &[Ticket],
    ) -> Result<(BTreeMap<ShardId, Reading>, bool), ReadError> {
        let mut groups = BTreeMap::<_, Vec<&Lane>>::new();
        lanes.iter().for_each(|lane| groups.entry(lane.shard).or_default().push(lane));
        let (mut readings, mut ended, mut opened) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (id, group) in groups {
            let (part, slots) = (group[0].part, group[0].slots);
            let least = group.iter().map(|lane| lane.next).min().unwrap_or(0);
            let most = group.iter().map(|lane| *lane.bounds.first().unwrap_or(&lane.next)).max().unwrap_or(0);
            let is_busy = pending.iter().any(|ticket| ticket.lane.shard == id);
            // The keys go to other slots only once all the lanes stand at one place, so that none overtakes another.
            let barrier = (slots != self.mapping.rules.parallelization).then_some(most);
            match self.lineage.find(id)? {
                None if is_busy => continue,
                // It has passed retention. Its heirs go on from the same place, and so come upon the loss.
                None => opened
                    .extend(self.lineage.heirs(id, part)?.iter().flat_map(|heir| self.open(heir, least))),
                Some(shard) if !is_busy && shard.end.is_some_and(|end| least >= end) => {
                    opened.extend(
                        self.lineage.heirs(id, part)?.iter().flat_map(|heir| self.open(heir, heir.start)),
                    );
                }
                Some(shard) if !is_busy && barrier == Some(least) => opened.extend(self.open(&shard, least)),
                Some(shard) => {
                    readings.insert(id, (shard, shard.end.into_iter().chain(barrier).min()));
                    continue;
                }
            }
            ended.push(id);
        }
        lanes.retain(|lane| ended.binary_search(&lane.shard).is_err());
        lanes.extend(opened);
        Ok((readings, !ended.is_empty()))
    }
}
